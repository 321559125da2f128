"""`mg.draw`: a graph's picture, as a file or in a notebook."""

import os
from pathlib import Path
from typing import Any

import resvg_py

from ..engine.functions import graph
from ..files import save
from ..layers import Sequential
from .diagram import best_arrangement, svg
from .figure import Figure, figure
from .layout import dot_source
from .typeset import FONT

FORMATS = ("svg", "png", "dot")


class Drawing:
    """A diagram, which shows itself in a notebook and gives itself in each format."""

    def __init__(self, figure: Figure, direction: str | None, width: float | None) -> None:
        self.figure, self.width = figure, width
        self.scene = best_arrangement(figure, direction)

    def svg(self) -> str:
        return svg(self.scene, self.width)

    def png(self) -> bytes:
        source = self.svg()
        fonts: dict[str, Any] = {"font_files": [FONT], "skip_system_fonts": "<text" not in source}
        return resvg_py.svg_to_bytes(source, zoom=1 if self.width else 2, **fonts)

    def dot(self) -> str:
        return dot_source(self.figure, self.scene["across"])

    def _repr_svg_(self) -> str:
        return self.svg()


def draw(
    what: Any,
    path: str | os.PathLike[str] | None = None,
    *,
    wrt: Any = None,
    backward: bool = True,
    every_op: bool = False,
    direction: str | None = None,
    width: float | None = None,
) -> Drawing:
    """Draw a graph or a Sequential, and save it if a path is given. Its ending picks the format.

    wrt: send deltas back only along the paths to this variable, or to these.
    backward: False draws the forward pass alone.
    every_op: a box for each operation, and not only for each named step.
    direction: "right" or "down". By default, whichever suits a slide.
    width: in pixels.
    """
    ending = "svg" if path is None else Path(path).suffix.lower().lstrip(".")
    if ending not in FORMATS:
        raise ValueError(f"{path} must end in one of {', '.join('.' + f for f in FORMATS)}")
    if direction not in (None, "right", "down"):
        raise ValueError(f'direction is "right" or "down", not {direction!r}')
    if width is not None and not 50 <= width <= 10_000:
        raise ValueError(f"width is from 50 to 10,000 pixels, not {width}")
    root = what.steps()[-1] if isinstance(what, Sequential) else graph(what)
    drawing = Drawing(figure(root, wrt, backward, every_op), direction, width)
    if path is not None:
        save(path, getattr(drawing, ending)())
    return drawing
