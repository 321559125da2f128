"""The time to draw each tutorial example in a fresh process, after imports, and its page's size."""

import subprocess
import sys
import time

if sys.argv[1:]:
    start = time.perf_counter()
    import numpy  # noqa: F401

    peer = time.perf_counter() - start
    from minigraph.drawing.draw import draw
    from minigraph.ufldl.errata import examples

    example = examples()[int(sys.argv[1])]
    start = time.perf_counter()
    drawing = draw(example.objective, wrt=example.wrt)
    for ending in ("svg", "html"):
        size = len(getattr(drawing, ending)().encode())
        spent = time.perf_counter() - start
        print(f"{example.slug}.{ending}: {spent / peer:.1f} ({spent:.2f} s), {size / 1000:.0f} KB")
else:
    for index in "012":
        subprocess.check_call([sys.executable, __file__, index])
