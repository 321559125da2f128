"""Formulas as SVG outlines, so that a picture looks the same with no fonts installed."""

import re
import unicodedata
import zlib
from dataclasses import dataclass
from functools import lru_cache
from importlib.resources import files
from xml.etree import ElementTree

import ziamath
from markupsafe import Markup
from ziamath.tex import tex2mml

from .figure import Label

FONT = str(files("ziamath") / "fonts" / "STIXTwoMath-Regular.ttf")
EM = 200  # outlines are made at this size, with whole-number coordinates, and scaled
_PAIR = re.compile(r"(-?[\d.]+(?:e-?\d+)?)[ ,](-?[\d.]+(?:e-?\d+)?)")
# ziamath stretches bars and hats too eagerly, and spaces the signs for derivatives as operators.
_MENDS = [
    (
        r"<m[oi][^>]*>(&#x02016;|&#x0007C;|&#x02207;|&#x02202;|:|&#x02299;|&#x02298;)</m[oi]>",
        r"<mtext>\1</mtext>",
    ),
    ("&#x003F5;", "&#x1D700;"),  # an italic epsilon
    (r'<mo stretchy="false">&#710;</mo>', "<mtext>&#710;</mtext>"),
]


@dataclass(frozen=True)
class Line:
    """SVG with its origin at the left of the baseline, and the glyphs that it refers to."""

    body: Markup
    glyphs: tuple[tuple[str, str], ...]
    width: float
    ascent: float
    descent: float

    @property
    def height(self) -> float:
        return self.ascent + self.descent


@lru_cache(maxsize=4096)
def typeset(label: Label, size: float) -> Line:
    if r"\text{" in label.latex:  # a name that is not mathematics, and may be in any script
        return plain(label.text, size)
    ziamath.config.svg2 = False
    latex = re.sub(
        r"\\(odot|oslash|times)\b", r"{\\,\\\1\\,}", label.latex.replace(r"\mathbf{1}", "𝟏")
    )
    mathml = tex2mml(latex)
    for pattern, mended in _MENDS:
        mathml = re.sub(pattern, mended, mathml)
    math = ziamath.Math(mathml, size=EM)
    glyphs: dict[str, str] = {}
    parts = []
    for element in math.svgxml().iter():
        if element.tag == "path" and (first := _PAIR.search(element.attrib["d"])):
            x, y = map(float, first.groups())
            outline = _PAIR.sub(
                lambda p, x=x, y=y: f"{float(p[1]) - x + 0.01:.0f} {float(p[2]) - y + 0.01:.0f}",  # type: ignore[misc]
                element.attrib["d"],
            )
            outline = re.sub(r" ?([A-Z]) ?", r"\1", outline)
            name = f"g{zlib.crc32(outline.encode()):x}"  # equal ids always mean equal outlines
            glyphs[name] = outline
            parts.append(f'<use href="#{name}" x="{x:.0f}" y="{y:.0f}"/>')
        elif element.tag == "rect":
            element.attrib.pop("fill", None)
            parts.append(ElementTree.tostring(element, encoding="unicode"))
    box, k = math.node.bbox, size / EM
    body = f'<g transform="scale({k:g})">{"".join(parts)}</g>'
    ascent, descent = max(box.ymax * k, 0.8 * size), max(-box.ymin * k, 0.3 * size)
    return Line(Markup(body), tuple(glyphs.items()), box.xmax * k, ascent, descent)


def plain(text: str, size: float) -> Line:
    """Text that the viewer sets, in whatever font has its letters."""
    width = size * sum(1 if unicodedata.east_asian_width(c) in "WF" else 0.56 for c in text)
    body = Markup(
        '<text font-family="STIX Two Math, serif" font-size="{}" text-anchor="middle" x="{:.1f}"'
        ' xml:space="preserve">{}</text>'
    ).format(size, width / 2, text)
    return Line(body, (), width, 0.9 * size, 0.3 * size)


def words(text: str, size: float) -> Line:
    """A caption of our own, in upright letters."""
    return typeset(Label(r"\ ".join(rf"\mathrm{{{word}}}" for word in text.split()), text), size)


def inline(label: Label, size: float = 18) -> Markup:
    """A formula to set in a line of HTML."""
    line = typeset(label, size)
    paths = Markup("").join(Markup('<path id="{}" d="{}"/>').format(*g) for g in line.glyphs)
    return Markup(
        '<svg class="math" role="img" aria-label="{}" width="{w:.1f}" height="{h:.1f}"'
        ' viewBox="0 {:.1f} {w:.1f} {h:.1f}" style="vertical-align:{:.1f}px" fill="currentColor">'
        "<defs>{}</defs>{}</svg>"
    ).format(
        label.text, -line.ascent, -line.descent, paths, line.body, w=line.width + 2, h=line.height
    )
