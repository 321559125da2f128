"""The report on code whose gradient is wrong: what numbers show, and then what its trace does."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import replace

import numpy as np

from ...engine import ops
from ...engine.graph import Expr, substitute, walk
from ...reading.sheet import Claim
from ...reading.syntax import BadInput
from ...result import Mistake, Result, listed
from ..repair.choose import Repair
from ..repair.diagnose import UNKNOWN, Mending
from ..repair.task import OutOfReach
from ..verdict import UNDEFINED, judge
from .arguments import spread
from .differences import Probe
from .editing import Code
from .locating import located
from .numbers import Evidence, Point
from .patterns import Patterns, values_at
from .proving import Reading
from .tracer import NUMERIC
from .transcript import Transcript

GUARDING = (ops.ADD, ops.SUB, ops.MAXIMUM, ops.MINIMUM)
SMALL = 1e-5  # a guard such as the 1e-8 in log(p + 1e-8) is no larger


def by_numbers(result: Result, evidence: Evidence, given: Point | None) -> Result:
    probe = evidence.failure
    assert probe
    patterns = Patterns(probe, _known(probe))
    example = patterns.counterexample()
    if evidence.true is not None:
        example = replace(example, claimed=probe.claimed, true=evidence.true, entry=None)
    reason, mistake, notes = "", UNKNOWN, []
    if not np.isfinite(probe.claimed).all():
        reason = UNDEFINED
    elif found := next(patterns.findings(), None):
        reason, mistake = found
        notes.append(("numbers", mistake.text))
    notes += _at_the_given(Probe(probe.program, probe.block, *given), probe) if given else []
    notes += result.notes
    return Result("wrong", result.subject, reason, [mistake], None, example, notes=notes)


def _at_the_given(given: Probe, failure: Probe) -> Iterator[tuple[str, str]]:
    name, x = given.block.argument, given.x
    v = given.direction(np.random.default_rng(0))
    if given.setting is not failure.setting and given.compare(v) != "different":
        size = f"{name} has entries of about {spread(failure.setting.values[name]):.1g}"
        yield "given", f"a test at the given point passes. It fails where {size}"
    if x.ndim == 2 and len(x) == len(x.T) > 1 and x.any() and np.allclose(x, x.T, atol=0):
        if not given.symmetric and given.compare(v + v.T) == "same":
            yield (
                "also",
                f'if {name} is always symmetric, add shapes={{"{name}": "n x n symmetric"}}',
            )


def _known(probe: Probe) -> dict[str, float]:
    """The numbers that a wrong constant may be made of."""
    arguments, in_octave = probe.program.arguments, probe.program.in_octave
    values = {str(path[-1]): x for path, x in arguments.leaves.items()} | values_at(probe)
    shapes = {k: np.shape(x) for k, x in values.items() if isinstance(x, NUMERIC)}
    known = {name: float(values[name]) for name in shapes if not shapes[name]}
    known |= probe.setting.sizes
    form = "size({}, {})" if in_octave else "{}.shape[{}]"
    for name in sorted(shapes, key=lambda name: name in arguments.wrt):
        for axis, n in enumerate(shapes[name], in_octave):
            known |= {} if n in known.values() else {form.format(name, axis): n}
    return known


def _guards(claim: Claim) -> list[float]:
    """The small constants of the loss, if the claim would be right without them."""
    assert claim.objective is not None
    added = [x for node in walk([claim.objective]) if node.op in GUARDING for x in node.args]
    bare = walk(added, lambda x: x.args if x.op in (ops.SPREAD, ops.NAMED) else ())
    numbers = {x: x.params["value"] for x in bare if x.op is ops.NUMBER}
    small = {x: abs(c - round(c)) for x, c in numbers.items() if 0 < abs(c - round(c)) <= SMALL}
    if not small or not isinstance(claim.written.value, Expr):
        return []
    swaps = {x: ops.NUMBER(value=round(numbers[x], 0)) for x in small}
    true, claimed, loss = substitute([claim.true, claim.written.value, claim.objective], swaps)
    right = judge(true, claimed, [loss], wrt=claim.wrt, explain=False)
    return sorted(set(map(float, small.values()))) if right else []


def _unguarded(result: Result, small: list[float]) -> Result:
    numbers = listed(f"{c:g}" for c in small)
    text = f"It would be right if the loss did not have the small constant {numbers}."
    result = replace(result, reason=f"it leaves out the loss's {numbers}")
    return replace(
        result, mistakes=[Mistake("small-constant", text)], notes=[("why", text), *result.notes]
    )


class Explainer:
    """It keeps the repairs that it has found, since one may mend several gradients."""

    def __init__(self) -> None:
        self.mendings = {True: Mending(), False: Mending()}
        self.repairs: list[tuple[Result, Transcript, Repair]] = []

    def by_trace(
        self,
        result: Result,
        readings: Iterable[Reading],
        name: str,
        recheck: Callable[[], str | None],
    ) -> Result:
        """The first report that has a repair, or else the first that names anything."""
        for report, written, repair in self.repairs:
            if Code(written, recheck).confirmed(repair.texts, "") == repair.verdict:
                notes = [note for note in report.notes if note[0] == "mended"]
                return replace(
                    report,
                    subject=result.subject,
                    counterexample=result.counterexample,
                    notes=notes,
                )
        reports = []
        for reading in readings:
            if small := _guards(reading.claims[name]):
                return _unguarded(result, small)
            plain = replace(result, reason="") if result.counterexample else result
            code, mending = (
                Code(reading.transcript, recheck),
                self.mendings[reading.transcript.general],
            )
            with suppress(OutOfReach, BadInput), np.errstate(all="ignore"):
                report, mended = located(plain, reading, name, code, mending)
                reports.append(replace(report, reason=report.reason or result.reason))
                if mended:
                    self.repairs.append((reports[-1], reading.transcript, mended))
                    return reports[-1]
        return reports[0] if reports else result
