"""From the text of one formula to its syntax tree, by the notation's grammar."""

import math
import re
from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import replace
from fractions import Fraction
from functools import cache, partial
from typing import Any

from lark import Lark, Token, UnexpectedInput
from lark.utils import TextSlice
from platformdirs import user_cache_path

from .dots import written_out
from .matlab_arrays import with_commas, with_indices
from .modules import without_modules
from .scan import LOOSE, Scanner
from .scope import Scope
from .spelling import BRACED
from .syntax import BadInput, Node, Span, is_indicator

_DERIVATIVE = re.compile(r"(?P<partial>∂|\\partial)|∇|\\nabla")
_WITH_A_SLASH = (
    r"()(?<![\w\\.])(d)(\w+|(?= *\\))((?: *\\\w+ *(?:\{\\?\w+\}|\w)?)?\s*/\s*)(d)(?=[\w\\])"
)
_HINTS = {
    "numpy": {
        "^": "a power is **",
        "'": "a transpose is .T",
        "\\": "is this LaTeX?",
        ".": "is this MATLAB?",
    },
    "matlab": {
        "*": "a power is .^",
        "@": "a product is *",
        "~": "write the opposite comparison, or 1 - mask",
        ".": "a transpose is '",
        "[": "index with ( )",
    },
    "latex": {"@": "write a product by putting its factors side by side"},
}


def _number(token: Token, span: Span) -> Fraction | float:
    if token.value == "inf":
        return math.inf
    mantissa, _, exponent = token.value.lower().partition("e")
    if len(mantissa) > 60 or len(exponent) > 5 or abs(int(exponent or 0)) > 240:
        raise BadInput("a number has at most 60 digits, and an exponent of at most 240", span)
    return int(token.value) if token.value.isdigit() else Fraction(token.value)


def _build(rule: str, children: list[Any]) -> Node:
    spans = [c.span if isinstance(c, Node) else (c.start_pos, c.end_pos) for c in children]
    span = min(start for start, _ in spans), max(end for _, end in spans)
    args = tuple(child for child in children if isinstance(child, Node))
    tokens = [child for child in children if not isinstance(child, Node)]
    if rule == "number":
        return Node(rule, _number(tokens[0], span), (), span)
    if rule == "binary" and tokens[0].value == "/" and _last(args[0]).loose:  # log x/2
        raise BadInput(LOOSE, args[1].span)
    if rule == "name" and isinstance(tokens[0].value, Node):
        return tokens[0].value
    if rule in _OF_LATEX:
        return _OF_LATEX[rule](args, tokens, span)
    if rule in ("name", "binary", "keyword"):
        return Node(rule, tokens[0].value, args, span)
    if rule in ("string", "attribute"):
        return Node(rule, tokens[-1].value.strip("'\""), args, span)
    if rule == "call":  # x.sum() is sum(x)
        callee, *rest = args
        if callee.kind not in ("name", "attribute"):
            raise BadInput(
                "this is not a function: is a * missing before the bracket?", callee.span
            )
        return Node(rule, ("." if callee.args else "") + callee.value, (*callee.args, *rest), span)
    if rule == "applied":
        name, power, *indices = tokens[-1].value if tokens[0].type == "LBAR" else tokens[0].value
        node = Node(
            "call", name, (*indices, *args), span, loose=tokens[0].type in ("FUNCTION", "SUM")
        )
        return Node("binary", "^", (node, Node("number", power, (), span)), span) if power else node
    if rule == "positive":  # it has the value of its operand, as brackets do, but is a copy
        return Node("group", "+", args, span)
    if rule == "invert":
        return Node("call", ".invert", args, span)
    if rule == "ellipsis":
        return Node("name", "Ellipsis", (), span)
    if rule == "tuple" and tokens[0].value == "[":
        return Node(rule, "list", args, span)
    if rule == "index" and len(args) == 2 and len(tokens) == 3 and args[1].kind != "slice":
        args = args[0], Node("tuple", None, args[1:], args[1].span)  # the comma of x[a,]
    if rule == "slice":  # its value says which of start, stop and step each argument is
        places = [sum(x.start_pos < arg.span[0] for x in tokens) for arg in args]
        return Node(rule, tuple(places), args, span)
    if rule == "joined":
        return Node("blocks", (*(x.value for x in tokens[1 : len(args)]),), args, span)
    if rule == "beside":
        return _beside(args[0], args[1])
    if rule == "fraction":
        return Node("binary", "frac", args, span)
    if rule == "operator" and len(args) < 2:  # the token holds the names
        return Node("derivative", None, (*args, *tokens[0].value), span)
    if rule in ("quotient", "nabla", "operator"):
        top, *below = args if rule == "quotient" else (args[-1], *args[:-1])
        below = _one_for_each_order(below, tokens, span)
        if top.kind == "call" and not top.args:
            top = replace(top, args=(below[0],))
        return Node("derivative", None, (top, *below), span)
    return Node(rule, None, args, span)


def _one_for_each_order(below: list[Node], tokens: list[Any], span: Span) -> list[Node]:
    """∂x² is ∂x ∂x."""
    order = next((x.value for x in tokens if x.type == "PARTIAL2"), 1)
    last = below[-1]
    if (order, len(below), last.kind, last.value) == (2, 1, "binary", "^"):
        below = [last.args[0]] * 2 if last.args[1].bare().value == 2 else below
    if len(below) != order:
        raise BadInput(r"write a second derivative as \frac{\partial^2 F}{\partial x^2}", span)
    return below


def _over(args: tuple[Node, ...], tokens: list[Any], span: Span) -> Node:
    kind, limits = tokens[0].value
    return Node("over", kind, (*args, *limits.ranges, *limits.conditions), span)


def _entry(args: tuple[Node, ...], tokens: list[Any], span: Span) -> Node:
    if isinstance(tokens[0].value, str):  # [z]_+ and (z)^+
        return Node("call", tokens[0].value, args, span)
    return Node("entry", None, (*args, *tokens[0].value), span)


def _between(args: tuple[Node, ...], tokens: list[Any], span: Span) -> Node:
    both = (Node("binary", x.value, args[i : i + 2], span) for i, x in enumerate(tokens))
    return Node("binary", "⊙", (*both,), span)


def _table(kind: str, args: tuple[Node, ...], tokens: list[Any], span: Span) -> Node:
    """Its value has the sign before each cell but the first: ; starts a row."""
    if kind == "blocks" and tokens[0].value != "[":
        advice = "arrays are stacked in [ ], and a function is defined before it is used"
        raise BadInput(f"a list in ( ) is not read: {advice}", span)
    return Node(kind, (*(x.value for x in tokens if x.type == "COMMA"),), args, span)


_OF_LATEX: dict[str, Callable[[tuple[Node, ...], list[Any], Span], Node]] = {
    "over": _over,
    "entry": _entry,
    "between": _between,
    "blocks": partial(_table, "blocks"),
    "cases": partial(_table, "cases"),
    "factorial": lambda args, tokens, span: Node("call", "factorial", args, span),
}


def _last(product: Node) -> Node:
    return (
        product.args[1]
        if product.kind == "binary" and product.value in (" ", "·", "×")
        else product
    )


def _beside(left: Node, right: Node) -> Node:
    """Books disagree on how far a slash, or a function without brackets, reaches."""
    span = left.span[0], right.span[1]
    if left.kind == "binary" and left.value == "/":
        advice = r"write \frac{a}{b} c or \frac{a}{b c}"
        raise BadInput(f"this may or may not be under the slash: {advice}", right.span)
    last = _last(left)
    is_pi = right.value in ("pi", math.pi)
    if last.kind == right.kind == "number" and not is_pi:
        raise BadInput(r"write this as one number, or put \cdot between the two", span)
    two_pi = last.loose and last.args[0].kind == "number" and is_pi  # in ln 2π
    if two_pi or (last is not left and is_indicator(last, right)):
        inner = _beside(last.args[0] if last is left else last, right)
        return replace(left, args=(*left.args[:-1], inner), span=span)
    last = last.args[0] if last.value == "^" and last.span == last.args[0].span else last  # tanh² x
    if last.loose and right.kind not in ("call", "over"):
        raise BadInput(LOOSE, right.span)
    return Node("binary", " ", (left, right), span)


class _Builder:
    def __getattr__(self, rule: str) -> Callable[[list[Any]], Node]:
        if rule.startswith("_") or rule.isupper():
            raise AttributeError(rule)
        return lambda children: _build(rule, children)


@cache
def _parser(notation: str) -> Lark:
    """Its tables take long to build, so Lark keeps them in the user's own cache folder."""
    options: dict[str, Any] = {"keep_all_tokens": True, "maybe_placeholders": False}
    with suppress(OSError):
        folder = user_cache_path("minigraph", ensure_exists=True)
        options["cache"] = str(folder / f"{notation}.tables")
    builder: Any = _Builder()
    return Lark.open(f"{notation}.lark", __file__, parser="lalr", transformer=builder, **options)


def _marked(text: str, span: Span, scope: Scope, head: bool) -> str:
    """The text with the d's of dF/dx turned into ∂, unless dF is a name."""

    def mark(match: re.Match[str]) -> str:
        top = match[3] or ""
        unknown = scope.notation != "latex" and not scope.find(top)
        if top and not head and (scope.find("d" + top) or unknown):
            return match[0]
        return f"{match[1]}{'∂':>{len(match[2])}}{top}{match[4]}{'∂':>{len(match[5])}}"

    piece = re.sub(_WITH_A_SLASH, mark, text[slice(*span)])
    if scope.notation == "latex":
        d = r"d|\\(?:mathrm|text|operatorname)\s*(?:\{d\}|d)|\{\\rm d\}"
        has_delta = any(x.name.startswith(("delta", "δ")) for x in scope.bindings.values())
        d = f"({d})" if has_delta else rf"({d}|\\delta(?![A-Za-z]|\s*[_^]))"
        rest = rf"((?:[^{{}}]|{BRACED})*\}}\s*\{{\s*)"
        piece = re.sub(rf"(\\[dt]?frac\s*\{{\s*){d}(\w*){rest}{d}(?=\s*[\w\\])", mark, piece)
    return text[: span[0]] + piece + text[span[1] :]


def _signed(node: Node, written: str, marked: str) -> Node:
    """The tree, with each derivative's sign as it was written."""
    args = tuple(_signed(x, written, marked) for x in node.args)
    sign = _DERIVATIVE.search(marked, *node.span) if node.kind == "derivative" else None
    if sign is None:
        return replace(node, args=args)
    if written[sign.start()] != marked[sign.start()]:
        return replace(node, value="d", args=args)
    return replace(node, value="∂" if sign["partial"] else "∇", args=args)


def _expected(found: Token | None, kinds: Collection[str]) -> str:
    """What to write in place of a token, where the grammar has room for these kinds."""
    if "NAME" in kinds and "CLOSE" not in kinds and "RPAR" not in kinds:
        return "a name, a number or an opening bracket is expected"
    is_half_a_derivative = "PER" in kinds and "PLUS" not in kinds
    if is_half_a_derivative or (found is not None and found.type in ("PARTIAL2", "PER")):
        return r"write a derivative as \frac{\partial F}{\partial x}"
    return "an operator, the matching bracket or the formula's end is expected"


def parse(text: str, span: Span, scope: Scope, head: bool = False) -> Node:
    """`head` is for the left of an equation, where dF/dx can only be a derivative."""
    if span[0] == span[1]:
        raise BadInput("a formula is missing here", span)
    notation, written, text = scope.notation, text, _marked(text, span, scope, head)
    tree: Any
    last = None  # the token before one that cannot be read
    try:
        if notation == "latex":
            parser: Any = _parser(notation).parse_interactive()
            for token in Scanner(text, scope, head).tokens(*span):
                parser.feed_token(token)
                last = token
            tree = written_out(parser.feed_eof())
        else:
            plain = with_commas(text, span) if notation == "matlab" else text
            tree = _parser(notation).parse(TextSlice(plain, *span))
    except UnexpectedInput as error:
        found = getattr(error, "token", None)
        if last is not None and last.type == "FUNCTION":
            name = last.start_pos or 0, last.end_pos or 0
            advice = (
                "give it an argument. For an array of its values, define one, as in p_i = f(x_i)"
            )
            raise BadInput(f"{text[slice(*name)]} is a function: {advice}", name) from None
        if found is not None and found.type == "$END":
            raise BadInput("the formula stops short", (span[1], span[1])) from None
        at = error.pos_in_stream or 0
        end = found.end_pos if found is not None else at + 1
        hint = _HINTS[notation].get(text[at], "")
        if not text[at].isascii() and notation != "latex":
            hint = "Unicode maths needs the line 'notation: latex'"
        elif getattr(error, "expected", None) == {"PARTIAL"}:
            hint = r"this derivative lacks its lower ∂, as in \frac{\partial F}{\partial x}"
        elif text[at] == "}" and re.search(r"\{\s*(∂|\\partial)[^=]*$", text[span[0] : at]):
            hint = "does this fraction lack a ∂, above or below?"
        elif re.match(r"(for|if)\b", text[at:]):
            hint = "loops and conditions are not read, so write it with whole arrays and masks"
        elif text[at].isalnum() and notation != "latex":
            hint = "is an operator missing before it?"
        hint = hint or _expected(found, getattr(error, "expected", ()))
        raise BadInput(f"{text[at:end]} cannot stand here: {hint}", (at, end)) from None
    assert isinstance(tree, Node)
    tree = with_indices(tree, scope) if notation == "matlab" else tree
    tree = without_modules(tree, scope) if notation == "numpy" else tree
    return _signed(tree, written, text) if _DERIVATIVE.search(text, *span) else tree
