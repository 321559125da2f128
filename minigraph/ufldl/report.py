"""The errata as one self-contained page, with its diagrams beside it."""

from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from ..drawing.draw import draw
from ..drawing.figure import Label
from ..drawing.typeset import inline
from ..engine.backprop import grad
from ..engine.graph import Expr, substitute
from ..files import save
from ..notation.write import write
from ..reading.scope import rests_on
from ..table import HEADINGS
from .errata import DERIVATIONS, Erratum, Example, errata, examples

CONCERNS = {"sparse-coding": ["E6"], "topographic": ["E2", "E3", "E5"], "ica": ["E1", "E4"]}


def _math(graph: Expr, search: bool = True) -> Markup:
    lines = []
    for notation, comma in (("latex", r", \quad "), ("text", ", ")):
        written = write([graph], notation, search=search)
        lines.append(comma.join([*written.bodies, *map(" = ".join, written.where.items())]))
    return inline(Label(*lines), 20)


def _section(example: Example, folder: Path) -> dict[str, Any]:
    layers, x = example.layers, example.input
    stepped = substitute([example.objective], {layers(x): layers.steps(x)[-1].args[0]})[0]
    drawing = draw(stepped, folder / f"{example.slug}.svg", wrt=example.wrt, direction="right")
    tables = zip(layers.table(x, "latex").rows, layers.table(x).rows, strict=True)
    sheet = example.sheet
    helpers = [b for b in rests_on(sheet.claims[0].written)[1:] if b.kind == "step"]
    lines = [f"{b.name} = {sheet.source[b.text]}" for b in helpers]
    printed, mended = (
        r", \quad ".join([str(text), *lines]) for text in (example.printed, example.result.repair)
    )
    return {
        "example": example,
        "objective": _math(example.objective, search=False),
        "table": [
            [cell[0] and inline(Label(*cell), 17) for cell in zip(*row, strict=True)]
            for row in tables
        ],
        "diagram": Markup(drawing.svg()),
        "printed": inline(Label(printed, printed), 20),
        "mended": inline(Label(mended, mended), 20),
        "derived": _math(grad(example.objective, example.wrt)),
        "concerns": CONCERNS[example.slug],
    }


def write_report(folder: Path) -> list[Erratum]:
    worked = examples()
    found = errata(worked)
    pages = Environment(
        loader=PackageLoader("minigraph.ufldl"), autoescape=True, undefined=StrictUndefined
    )
    page = pages.get_template("errata.html").render(
        errata=found, sections=[_section(example, folder) for example in worked], headings=HEADINGS
    )
    save(folder / "index.html", page)
    for path in sorted(DERIVATIONS.glob("*.mg")):
        if not (folder / path.name).exists():  # the page invites its reader to edit these
            save(folder / path.name, path.read_bytes())
    return found
