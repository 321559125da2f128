"""How many planted mistakes are mended. An argument sets the number of trials."""

import json
import sys
import time
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from random import Random

sys.path.insert(0, str(Path(__file__).parents[1]))

from helpers import lines, run
from plant import KINDS, mistaken


def trial(seed):
    """Even seeds plant one mistake, taking the kinds in turn. Odd seeds add a second."""
    random, kinds = Random(seed), [KINDS[seed // 2 % len(KINDS)]]
    if seed % 2:  # these two replace the whole formula, so they come first
        kinds.append(
            random.choice([k for k in KINDS if k not in ("another variable", "tied entries")])
        )
    problem, claim = mistaken(random, kinds)
    start = time.process_time()
    done = run("check", "-", "--json", text=lines(problem.text(claim)))
    if done.stderr:
        return seed, kinds, f"refused: {done.stderr.splitlines()[0]}", 0
    result = json.loads(done.stdout)
    seconds, repair = time.process_time() - start, result["repair"]
    outcome = "not mended" if result["verdict"] == "wrong" else f"VERDICT {result['verdict']}"
    if repair:
        outcome = "mended" if problem.is_right(repair) else "FALSE REPAIR"
    return seed, kinds, outcome, seconds


if __name__ == "__main__":
    with ProcessPoolExecutor() as pool:
        results = list(pool.map(trial, range(int((*sys.argv, 1024)[1])), chunksize=4))
    for size, name in ((1, "single"), (2, "double")):
        own = [r for r in results if len(r[1]) == size]
        tally = Counter(r[2] for r in own)
        print(f"{name}: {tally['mended'] / len(own):.1%} of {len(own)} mended", dict(tally))
        for kind in KINDS:
            mended = [r[2] == "mended" for r in own if kind in r[1]]
            print(f"  {kind:<24}{sum(mended):>4} of {len(mended)}")
    print("seeds not mended:", *(r[0] for r in results if r[2] != "mended"))
    seconds = sorted(r[3] for r in results)
    print(f"seconds a check: median {seconds[len(seconds) // 2]:.2f}, longest {seconds[-1]:.2f}")
