"""Cut a file into statements. Whatever is not mathematics is blanked, so offsets never move."""

import re
import unicodedata
from dataclasses import dataclass, replace
from functools import cache
from itertools import pairwise

from ..formulas.read.references import LETTER
from ..formulas.read.syntax import DEEPEST, MOST_STATEMENTS, BadInput, Span
from ..formulas.read.vocabulary import ARROW, DOTS
from . import typesetting

NOTATIONS = ("numpy", "matlab", "latex")
MOST_LINKS = 200
_ALIKE = dict(zip("−–‐‑’‘′“”∗⋅∥ϵϕµ◦○•⁄", "----'''\"\"*·‖εφμ∘∘∙/", strict=True))
_HEADER = re.compile(r"(?im)^[^\S\n]*notation[^\S\n]*:[^\S\n]*([^\s#%;]*)[^\S\n]*;?")
_BLANKED = {
    "numpy": r'(?s:""".*?""")|#.*|\\\n',
    "matlab": r"(?ms:^[ ]*%\{[ ]*$.*?^[ ]*%\}[ ]*$)|[#%].*|\.\.\..*\n?",
}
_OPERATOR = r"[-+=⊙∘·×/]|\\(?:odot|circ|bullet|cdot|times|equiv)\b"
_WHERE = re.compile(
    r"(?<!operatorname\{)\bwhere\b(?!\s*[(=])|\\(?:text|mathrm|mbox)\{\s*(?:where|with)\s*\}"
)
_EITHER = re.compile(r"-(?:(?!\\nabla|\\partial|[∇∂]|/\s*d|\{d)[^=])*=(?!=)")
_EQUALS = re.compile(
    r"==|:=|[<>!~]=|(?:\*\*|\.?[-+*/^@])?=|[≡≔≜]|\\(?:equiv|coloneqq|triangleq)\b|[][(){}]|" + ARROW
)
_CLAUSE = re.compile(  # it ends a line, and says for which indices that is
    r"(?<=[^\s;,])[ ,]*(?P<open>\( *)?(?:(?:\b(?:for|if|when)\b(?: +(?:all|each|every|any)\b)?"
    r"(?: *(?:\\forall|∀))?|\\forall|∀)|(?:(?<=,)|(?<=, )|(?<=  )|(?<=  \())"
    rf"(?=(?:{LETTER} *, *)*{LETTER} *(?:=|\\in|∈)[^=;\n]*{DOTS}[^=;\n]*(?:$|[;\n,])"
    rf"|{LETTER} *(?:\\neq?|≠) *{LETTER}[ ).,]*(?:$|[;\n])))(?P<limits>[^;\n]*)"
)
_LEADING_CLAUSE = re.compile(
    r"(?m)^ *(?:if|for|when)\b(?P<limits>[^:\n]*[=≠<>\\][^:\n]*):\s*(?=\S)"
)
_BOUND = re.compile(r"[<>≤≥]|\\(?:[lg]t|[lg]eq?)(?![A-Za-z])")
_DERIVATIVE = re.compile(r"\\nabla|\\partial|[∇∂]|/\s*d|frac\s*\{\s*d")
_IN_A_SET = re.compile(r"(?:\\in(?![A-Za-z])|∈)\s*(?:\\math\w+\s*\{?R\}?|ℝ|R)(?:\^.*)?$", re.S)


@dataclass(frozen=True)
class Statement:
    span: Span
    parts: list[Span]  # what stands between its signs of equality
    signs: list[str]
    limits: Span | None = None  # what follows its `for`


@cache
def _plain(letter: str) -> str:
    """One letter for one: what a page or a PDF has for a space, a minus or a bracket."""
    if letter != "\n" and (letter.isspace() or unicodedata.category(letter) == "Cf"):
        return " "
    styled = (
        "\U0001d400" <= letter <= "\U0001d7cd" or "\uff01" <= letter <= "\uff5e" or letter == "ℎ"
    )
    return _ALIKE.get(letter, unicodedata.normalize("NFKC", letter)[0] if styled else letter)


def _blank(match: re.Match[str]) -> str:
    return " " * len(match[0])


def declared_notation(text: str) -> str | None:
    found = None
    for match in _HEADER.finditer("".join(map(_plain, text))):
        word = {"python": "numpy", "octave": "matlab", "text": "latex"}.get(
            match[1].lower(), match[1].lower()
        )
        if word not in NOTATIONS or found not in (None, word):
            raise BadInput(f"a file has one notation: {', '.join(NOTATIONS)}", match.span(1))
        found = word
    return found


def cleaned(text: str, notation: str) -> str:
    text = _HEADER.sub(_blank, "".join(map(_plain, text)))
    if notation == "latex":
        return typesetting.plain(text)
    return re.sub(_BLANKED[notation], _blank, text)


def trimmed(text: str, span: Span, junk: str = "") -> Span:
    piece = text[span[0] : span[1]]
    start = span[0] + len(piece) - len(piece.lstrip())
    return start, max(start, span[0] + len(piece.rstrip(" \n" + junk)))


def _lines(text: str, notation: str, block: Span) -> list[Span]:
    """A statement ends at a line's end or a semicolon, unless a bracket is open."""
    spans, start, opened = [], block[0], []
    for match in re.compile(r"[][(){}⟨⟩;,\n]|\\[lr]angle|\Z").finditer(text, *block):
        letter, at = match[0], match.start()
        if letter in (*"([{⟨", r"\langle"):
            opened.append(at)
            if len(opened) > DEEPEST:
                raise BadInput(f"brackets are nested over {DEEPEST} deep", match.span())
        elif letter in (*")]}⟩", r"\rangle"):
            if not opened:
                raise BadInput("this bracket closes nothing", match.span())
            opened.pop()
        elif not opened and (letter != "," or _ends_at_comma(text[start:at], notation)):
            spans.append((start, at))
            start = at + 1
    if opened:
        raise BadInput("this bracket is never closed", (opened[0], opened[0] + 1))
    return spans


def _ends_at_comma(before: str, notation: str) -> bool:
    return notation != "numpy" and "=" in before[:200]


def _statement(text: str, span: Span) -> Statement:
    cuts, depth = [], 0
    for match in _EQUALS.finditer(text, *span):
        depth += (match[0] in "([{") - (match[0] in ")]}")
        if not depth and match[0] not in (")", "]", "}", "<=", ">=", "!=", "~="):
            cuts.append(match)
    cuts = [cut for cut in cuts if cut[0] != "=="] or cuts  # in m = a == b, it makes a mask
    if len(cuts) > MOST_LINKS:
        raise BadInput(
            f"a statement has at most {MOST_LINKS} equals signs", cuts[MOST_LINKS].span()
        )
    edges = [span[0], *(edge for cut in cuts for edge in cut.span()), span[1]]
    parts = [trimmed(text, pair) for pair in zip(edges[::2], edges[1::2], strict=True)]
    if cuts and (in_a_set := _IN_A_SET.search(text, *parts[-1])):
        parts[-1] = trimmed(text, (parts[-1][0], in_a_set.start()))
    return Statement(span, parts, [c[0] if c[0][-1] == "=" and c[0] != ":=" else "=" for c in cuts])


def _clauses(text: str, block: Span) -> tuple[str, dict[Span, int]]:
    """The text without its `for` clauses. Each has a place in the statement that it is for."""
    found, at = {}, block[0]
    for lead in list(_LEADING_CLAUSE.finditer(text, *block)):
        found[trimmed(text, lead.span("limits"))] = lead.end()
        text = text[: lead.start()] + " " * len(lead[0]) + text[lead.end() :]
    while match := _CLAUSE.search(text, at, block[1]):
        before, at = text[text.rfind("\n", 0, match.start()) + 1 : match.start()], match.start() + 1
        if sum(map(before.count, "([{")) <= sum(map(before.count, ")]}")):
            limits = trimmed(text, match.span("limits"), ".,)" if match["open"] else ".,")
            found[limits] = match.start()
            text, at = (
                text[: match.start()] + " " * len(match[0]) + text[match.end() :],
                match.end(),
            )
    return text, found


def statements(text: str, notation: str, block: Span | None = None) -> list[Statement]:
    """The statements of cleaned text, in the order to run them: "where" lines come first."""
    block = block or (0, len(text))
    text, clauses = _clauses(text, block) if notation == "latex" else (text, {})
    if control := re.compile(r"[\x00-\x08\x0e-\x1f\x7f]").search(text, *block):
        cause = f"there is a control character here, U+{ord(control[0]):04X}"
        raise BadInput(f"{cause}, as in text copied from a terminal: delete it", control.span())
    spans: list[Span] = []
    for span in _lines(text, notation, block):
        start, end = trimmed(text, span, ".," if notation == "latex" else "")
        if start == end:
            continue
        line, last = text[start:end], text[slice(*spans[-1])][-200:] if spans else ""
        is_equation = notation == "latex" and typesetting.is_equation(line)
        goes_on = re.match(_OPERATOR, line) and (line[0] != "-" or not is_equation)
        if is_equation and "=" in last and _EITHER.match(line):
            advice = "join it to the line above, or move its sign to the other side"
            raise BadInput(f"this line may or may not be a new equation: {advice}", (start, end))
        if last and (
            (line[0] == "=" and line[:2] != "==")
            or (notation == "latex" and (goes_on or re.search(f"(?<![_^])(?:{_OPERATOR})$", last)))
            or (last.startswith("def ") and last.endswith(":") and line.startswith("return "))
        ):
            spans[-1] = spans[-1][0], end
        else:
            spans.append((start, end))
        if len(spans) > MOST_STATEMENTS:
            raise BadInput(f"a file holds at most {MOST_STATEMENTS:,} statements", (start, end))

    order: list[Span] = []
    margin = None  # of the "where" whose list is still open
    for start, end in spans:
        column = start - text.rfind("\n", 0, start)
        where = (
            _WHERE.search(text, start, end)
            if notation == "latex"
            else _WHERE.match(text, start, end)
        )
        if where and where.start() > start:
            order.append(trimmed(text, (start, where.start())))
        if where:
            start, margin = trimmed(text, (where.end(), end))[0], column
        elif margin is not None and column <= margin:
            margin = None
        if start < end:
            order.insert(len(order) - (margin is not None and bool(order)), (start, end))
    found = {span: _statement(text, span) for span in order}
    for before, span in pairwise(order):  # dF/dx = 1, x > 0
        is_on_its_line = before[1] < span[0] and "\n" not in text[before[1] : span[0]]
        is_bound = not found[span].signs and _BOUND.search(text, *span)
        if notation == "latex" and is_on_its_line and is_bound and before in found:
            if found[before].signs and _DERIVATIVE.search(text, *found[before].parts[0]):
                found[before] = replace(found[before], limits=span)
                del found[span]
    for clause, at in clauses.items():
        if owner := max((span for span in found if span[0] <= at), default=None):
            found[owner] = replace(found[owner], limits=clause)
    return list(found.values())
