"""What a picture says: a card for each step, and a link for each use of one step by another."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from ..engine.backprop import find, vjp
from ..engine.functions import var
from ..engine.graph import Expr, names, substitute, walk
from ..notation.write import spell, write
from .boxes import with_boxes

SHORT = 22  # characters of a delta that is worth writing out in full


@dataclass(frozen=True)
class Label:
    """One line of mathematics, to typeset and to read as plain text."""

    latex: str
    text: str

    def __add__(self, other: "Label | str") -> "Label":
        other = other if isinstance(other, Label) else Label(other, other)
        return Label(self.latex + other.latex, self.text + other.text)


@dataclass
class Card:
    node: Expr
    name: Label
    shape: Label
    forward: Label
    backward: list[Label] = field(default_factory=list)


@dataclass(frozen=True)
class Link:
    source: int
    target: int
    rule: Label | None  # what the target sends back, if the source needs a delta


@dataclass(frozen=True)
class Figure:
    cards: list[Card]  # in the order of the forward pass
    links: list[Link]

    def returning(self, index: int) -> list[Link]:
        """The links that bring a share of delta back to a card."""
        return [link for link in self.links if link.source == index and link.rule]


class Wording:
    """Formulas in terms of the cards' names."""

    def __init__(self, nodes: Sequence[Expr]) -> None:
        given = {node.name: None for node in nodes}
        given |= {size: None for node in nodes for size in node.dims if isinstance(size, str)}
        self.latex, self.text = spell(given, "latex"), spell(given, "text")
        self._has_delta = any(text.startswith("δ") for text in self.text.values())

    def name(self, node: Expr) -> Label:
        return Label(self.latex[node.name], self.text[node.name])

    def shape(self, node: Expr) -> Label:
        if not node.dims:
            return Label(r"\mathrm{scalar}", "scalar")
        latex, text = (
            [table.get(str(s), str(s)) for s in node.dims] for table in (self.latex, self.text)
        )
        return Label(r" \times ".join(latex), " × ".join(text))

    def delta(self, step: Expr) -> Expr:
        """A variable that stands for the step's delta."""
        name, own = f"δ of {step.name}", self.name(step)
        self.latex[name], self.text[name] = rf"\delta_{{{own.latex}}}", f"δ_{own.text}"
        if re.fullmatch(r"z\d+", step.name) and not self._has_delta:  # the books' δ₂, for z₂
            self.latex[name], self.text[name] = r"\delta" + own.latex[1:], "δ" + own.text[1:]
        return var(name, *step.dims)

    def formula(self, node: Expr, steps: Sequence[Expr], search: bool = True) -> Label:
        lines = []
        for notation, spelled in (("latex", self.latex), ("text", self.text)):
            written = write(
                [node],
                notation,
                steps=steps,
                known=steps,
                spelled=spelled,
                search=search,
                share=False,
            )
            comma = r", \quad " if notation == "latex" else ",  "
            lines.append(comma.join([*written.bodies, *map(" = ".join, written.where.items())]))
        return Label(*lines)


def _inputs(step: Expr) -> list[Expr]:
    inside = walk(step.args, lambda node: () if node.name else node.args)
    return [node for node in inside if node.name]


def figure(graph: Expr, wrt: Any = None, backward: bool = True, every: bool = False) -> Figure:
    root = with_boxes(graph, every)
    known = names(walk([root]))
    words = Wording(list(known.values()))
    wanted = [x for x in known.values() if not x.args] if wrt is None else wrt
    wanted = wanted if isinstance(wanted, list | tuple) else [wanted]
    live = {find(getattr(x, "name", None) or x, known) for x in wanted}
    nodes = [x for x in known.values() if x.args or x.dims or x in live]  # λ and ε need no card
    steps = [node for node in nodes if node.args]
    for step in steps:
        if live.intersection(_inputs(step)):
            live.add(step)
    targets = [node for node in nodes if node in live and backward]
    gradients = vjp(root, targets, words.delta(root) if root.dims else 1)
    closed = {x: words.formula(g, steps) for x, g in zip(targets, gradients, strict=True)}

    cards = [Card(x, words.name(x), words.shape(x), words.name(x)) for x in nodes]
    place = {node: i for i, node in enumerate(nodes)}
    links = []
    for step in steps:
        leaves = {x: var(x.name, *x.dims) if x.args else x for x in _inputs(step)}
        (local,) = substitute([step], leaves)
        cards[place[step]].forward += Label(" = ", " = ") + words.formula(
            local, [local], search=False
        )
        delta = words.delta(step)
        upstream = 1 if step in closed and closed[step].text == "1" else delta
        for x in (x for x in leaves if x in place):
            share = vjp(local, leaves[x], upstream) if x in closed else None
            rule = None if share is None else words.formula(share, [delta, local])
            links.append(Link(place[x], place[step], rule))

    result = Figure(cards, links)
    top = Label("L", "L") if root.dims else words.name(root)
    for x in targets:
        own = words.name(x)
        head = Label(rf"\nabla_{{{own.latex}}} {top.latex}", f"∇_{own.text} {top.text}")
        head = words.name(words.delta(x)) if x.args else head
        shares = [link.rule for link in result.returning(place[x]) if link.rule]
        given = [head + Label(r"\ \mathrm{given}", " given")]
        cards[place[x]].backward = (
            given if x is root and x.dims else _delta(head, shares, closed[x])
        )
    return result


def _delta(head: Label, shares: list[Label], closed: Label) -> list[Label]:
    """The sum of the shares, and what that comes to if it is short."""
    if not shares:
        return [head + " = " + closed]
    total = shares[0]
    for share in shares[1:]:
        if any(sign in share.text for sign in "<>≤≥"):
            share = Label("(", "(") + share + ")"
        total += (
            Label(" ", " ") + share if share.text.startswith("−") else Label(" + ", " + ") + share
        )
    if sorted(closed.text.replace(" ", "")) == sorted(total.text.replace(" ", "")):
        return [head + " = " + total]
    if len(shares) == 1 and len(closed.text) <= len(total.text) + 8:
        return [head + " = " + closed]
    return [head + " = " + total] + [Label("= ", "= ") + closed] * (len(closed.text) <= SHORT)
