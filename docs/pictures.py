"""Makes the pictures in the README and the manual."""

from pathlib import Path

import minigraph as mg

HERE = Path(__file__).parent / "pictures"

W, x = mg.var("W", "k", "n"), mg.var("x", "n")
h = (W @ x).named("h")
r = (W.T @ h - x).named("r")
mg.draw(mg.sum(r**2), HERE / "ica.svg", wrt=W)
