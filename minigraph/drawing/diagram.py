"""The figure as SVG. Values run forward on solid blue, and deltas run back on dashed orange."""

from dataclasses import dataclass
from itertools import accumulate, pairwise
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from .figure import Card, Figure, Label
from .layout import BLUE, ORANGE, place
from .typeset import Line, typeset, words

TEMPLATES = Environment(
    loader=PackageLoader("minigraph.drawing"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    finalize=lambda value: f"{value:.1f}" if isinstance(value, float) else value,
)
SIZE, SMALL = 18, 13  # of formulas, and of shapes and captions
PAD, MARGIN = 10.0, 14.0
LANE = 5.5  # each pass runs this far to its side of a link's road
HEAD = 9.0  # the length of an arrowhead
PLUS = 8.0  # the radius of the sign where shares add
SLIDE = 1200  # pixels of width
Stretch = tuple[float, float, float]  # from here to there along the flow, at this place across it


@dataclass(frozen=True)
class Band:
    """One half of a card: centred lines."""

    lines: list[tuple[Line, str]]  # each with its style

    @property
    def height(self) -> float:
        return sum(line.height + 3 for line, _ in self.lines) + PAD if self.lines else 0.0

    def placed(self, top: float) -> list[dict[str, Any]]:
        y, placed = top + PAD / 2 + 1.5, []
        for line, style in self.lines:
            placed.append(
                {"line": line, "style": style, "x": -line.width / 2, "y": y + line.ascent}
            )
            y += line.height + 3
        return placed


def _card(card: Card) -> dict[str, Any]:
    """A card's parts, around the middle of the line between its halves."""
    upper = Band([(typeset(card.forward, SIZE), "ink"), (typeset(card.shape, SMALL), "faint")])
    lower = Band([(typeset(label, SIZE), "back") for label in card.backward])
    width = max(44, *(line.width for line, _ in upper.lines + lower.lines)) + 2 * PAD + 4
    top = -upper.height if lower.lines else -upper.height / 2
    return {
        "title": "\n".join([card.forward.text, card.shape.text, *(b.text for b in card.backward)]),
        "variable": not card.node.args,
        "width": width,
        "top": top,
        "bottom": top + upper.height + lower.height,
        "upper": upper.placed(top),
        "lower": lower.placed(0),
    }


def _ports(wanted: list[float], low: float, high: float) -> list[float]:
    """Where roads meet a card's side: as near their own line as they can be, and apart."""
    order = sorted(range(len(wanted)), key=wanted.__getitem__)
    apart = min(2 * LANE + 10, (high - low) / max(len(wanted) - 1, 1))
    ports, last = list(wanted), low - apart
    for k, i in enumerate(order):
        last = ports[i] = min(max(wanted[i], last + apart), high - apart * (len(order) - 1 - k))
    return ports


def _arrow(stretches: list[Stretch], side: float, across: bool) -> dict[str, Any]:
    """Straight stretches joined by bends. `side` keeps two lanes apart on a steep bend."""

    def at(u: float, v: float) -> str:
        return f"{u:.1f},{v:.1f}" if across else f"{v:.1f},{u:.1f}"

    way = 1 if stretches[-1][1] > stretches[0][0] else -1
    path = f"M{at(stretches[0][0], stretches[0][2])}"
    for (_, end, v), (start, _, w) in pairwise(stretches):
        middle = (end + start) / 2 - side * max(-1.6, min(1.6, 1.6 * (w - v) / (start - end)))
        path += f"L{at(end, v)}C{at(middle, v)} {at(middle, w)} {at(start, w)}"
    _, tip, v = stretches[-1]
    angle = (0 if across else 90) + (0 if way > 0 else 180)
    return {"path": f"{path}L{at(tip - way * HEAD, v)}", "tip": at(tip, v), "angle": angle}


def arrange(figure: Figure, across: bool) -> dict[str, Any]:
    """Everything that the template needs. u runs along the forward pass, and v across it."""

    def turned(a: Any, b: Any) -> Any:
        return (a, b) if across else (b, a)

    cards = [_card(card) for card in figure.cards]
    rules = [typeset(link.rule, SIZE - 2) if link.rule else None for link in figure.links]
    extents = [turned((-c["width"] / 2, c["width"] / 2), (c["top"], c["bottom"])) for c in cards]
    labels = [turned(r.width, r.height) if r else (0.0, 0.0) for r in rules]
    room = [(2 * LANE, 2 * LANE + breadth) for _, breadth in labels]
    layout = place(figure, [2 * max(-low, high) for _, (low, high) in extents], room)

    # Each road's place across: at its source, at each stop, and at its target.
    roads = [[0.0, *road, 0.0] for road in layout.roads]
    for i, (centre, (_, (low, high))) in enumerate(zip(layout.centres, extents, strict=True)):
        for end, near, side in ((0, 1, "source"), (-1, -2, "target")):
            mine = [
                r for r, link in zip(roads, figure.links, strict=True) if getattr(link, side) == i
            ]
            ports = _ports([r[near] for r in mine], centre + low + 14, centre + high - 14)
            for road, port in zip(mine, ports, strict=True):
                road[end] = centre if side == "source" and len(figure.returning(i)) > 1 else port

    lengths = [0.0] * (max(layout.columns) + 1)
    gaps = [0.0] * len(lengths)
    for column, ((start, end), _) in zip(layout.columns, extents, strict=True):
        lengths[column] = max(lengths[column], end - start + 2 * HEAD)
    for link, road, (length, _) in zip(figure.links, roads, labels, strict=True):
        first = layout.columns[link.source]
        lengths[first + 1] = max(lengths[first + 1], length)
        for column, (v, w) in enumerate(pairwise(road), first):
            gaps[column] = max(gaps[column], min(6 + 4.5 * abs(w - v) ** 0.5, 80))
    starts = [0.0, *accumulate(map(sum, zip(lengths, gaps, strict=True)))]
    spans = [(start, start + length) for start, length in zip(starts, lengths, strict=False)]

    edges = []  # where each card begins and ends, along
    for i, card in enumerate(cards):
        (start, end), span = extents[i][0], spans[layout.columns[i]]
        u = (sum(span) - start - end) / 2 if figure.cards[i].node.args else span[1] - HEAD - end
        card["x"], card["y"] = turned(u, layout.centres[i])
        card["plus"] = turned(end, 2.6 * LANE) if len(figure.returning(i)) > 1 else None
        edges.append((u + start, u + end))
    links, far = [], [c + e[1][1] for c, e in zip(layout.centres, extents, strict=True)]
    for link, rule, road, (length, breadth) in zip(figure.links, rules, roads, labels, strict=True):
        crossed = spans[layout.columns[link.source] : layout.columns[link.target] + 1]
        crossed[0] = edges[link.source][1], crossed[0][1]
        crossed[-1] = crossed[-1][0], edges[link.target][0]
        lane, adds = LANE if rule else 0, bool(cards[link.source]["plus"])
        out = [(a, b, v - lane) for (a, b), v in zip(crossed, road, strict=True)]
        back = [(b, a, v + lane) for (a, b), v in zip(crossed, road, strict=True)]
        if adds:  # the shares meet at the plus sign
            out[0] = (*crossed[0], road[0] - 2.6 * LANE)
            back[0] = (crossed[0][1] + PLUS, crossed[0][0] + PLUS, road[0] + 2.6 * LANE)
        links.append({"link": link, "forward": _arrow(out, -lane, across)})
        if rule:
            x, y = turned((sum(crossed[1]) - length) / 2, road[1] + LANE + (2 if across else 7))
            links[-1]["backward"] = _arrow(back[::-1], lane, across)
            links[-1]["rule"] = {"line": rule, "style": "back", "x": x, "y": y + rule.ascent}
        far += [road[1] + 2 * LANE + breadth, max(road) + LANE]
    nearest = [c + e[1][0] for c, e in zip(layout.centres, extents, strict=True)]
    low = min(nearest + [min(road) - LANE for road in roads])
    size = turned(spans[-1][1] - 2 * HEAD, max(far) - low)
    legend = [words("forward: values", SMALL + 1)]
    if any(card.backward for card in figure.cards):
        top = figure.cards[-1].name.latex if not figure.cards[-1].node.dims else "L"
        caption = rf"\mathrm{{backward:}}\ \delta_z = \partial {top} / \partial z"
        legend.append(typeset(Label(caption, "backward: δ"), SMALL + 1))
    lines = [item["line"] for card in cards for item in card["upper"] + card["lower"]]
    return {
        "width": max(size[0], sum(line.width + 66 for line in legend)) + 2 * MARGIN,
        "height": size[1] + 2 * MARGIN + 34,
        "origin": turned(MARGIN - HEAD, MARGIN - low),
        "cards": cards,
        "links": links,
        "legend": legend,
        "glyphs": dict(g for line in (*lines, *legend, *rules) if line for g in line.glyphs),
        "across": across,
    }


def best_arrangement(figure: Figure, direction: str | None) -> dict[str, Any]:
    """Left to right, unless top to bottom comes out clearly larger on a slide."""
    if direction is not None:
        return arrange(figure, direction == "right")
    across = arrange(figure, True)
    if across["width"] <= SLIDE * 1.2:
        return across
    down = arrange(figure, False)
    return down if down["width"] < across["width"] else across


def svg(scene: dict[str, Any], width: float | None = None) -> str:
    zoom = (width or scene["width"]) / scene["width"]
    colours = {
        "ink": "#14202b",
        "faint": "#566573",
        "back": "#8f3900",
        "blue": BLUE,
        "orange": ORANGE,
    }
    template = TEMPLATES.get_template("diagram.svg")
    return template.render(scene, zoom=zoom, colour=colours, margin=MARGIN, radius=PLUS)
