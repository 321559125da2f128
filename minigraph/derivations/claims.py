"""Claims: `dF/dW = ...`, `d = dF/dh = ...`, `a == b`, and chains of such links."""

from collections.abc import Sequence
from dataclasses import replace

from ..engine.graph import Expr
from ..engine.sizes import plus
from ..formulas.indices.building import entry
from ..formulas.indices.places import Range, counter
from ..formulas.read.derivatives import gradient
from ..formulas.read.indexed import Each, Unroll
from ..formulas.read.scope import Binding, Scope, rests_on
from ..formulas.read.spelling import name_of, spelled
from ..formulas.read.syntax import BadInput, Misfit, Missing, Node, Span
from ..formulas.write import names
from .remarks import refuse_remark, without_sign
from .sheet import MEANINGS, Claim, Sheet
from .targets import Target, apart_from_twin, named


def _for_each(sheet: Sheet, tree: Node, each: Each, conditions: Sequence[Node] = ()) -> Node:
    """The formula for each value of the indices, as one array."""
    if sheet.notation != "latex" or (each.letters == () and not conditions):
        return tree
    return Node("each", each, (tree, *conditions), tree.span)


def _take_letters(sheet: Sheet, letters: Sequence[str]) -> None:
    sheet.scope = sheet.scope.with_indices({letter: counter(letter) for letter in letters})


def _first(sheet: Sheet, target: Target | None, tree: Node, text: Span, scope: Scope) -> Binding:
    """What a chain begins with. Its indices are the target's, or else all that are free in it."""
    letters = target.letters if target else None
    each = Each(letters, (*sheet.clause.ranges.values(),))
    first = sheet.formula(
        target.name if target else "", _for_each(sheet, tree, each), text, scope=scope
    )
    refuse_remark(sheet, tree, first)
    fault = first.value
    if (
        isinstance(fault, Misfit)
        and fault.kind != "shape"
        and text[0] <= fault.spans[0][0] < text[1]
    ):
        raise BadInput(fault.cause, *fault.spans)
    return first if first.ranges or isinstance(fault, Misfit) else replace(first, tree=tree)


def _define(sheet: Sheet, target: Target, step: Binding) -> Binding:
    family = target.family(step.ranges or [Range(letter, 1, 1) for letter in target.letters])
    return sheet.define(replace(step, name=target.name, parameters=target.takes, family=family))


def chain(sheet: Sheet, target: Target | None, parts: list[Span]) -> None:
    """a = b = c: each link is a claim. A name at the head, or after a derivative, is defined."""
    _take_letters(sheet, target.letters if target else ())
    if not target and len(parts) > 2 and spelled(sheet[parts[0]]) == "0":
        parts = [*parts[1:], parts[0]]  # 0 = ∇F = ... sets the gradient to 0, as a last = 0 does
    tree = sheet.parse(parts[0], head=target is None or len(parts) > 1 or bool(target.letters))
    if tree.kind == "derivative" and tree.args[2:] and parts[1:]:
        parts = [*parts[:-1], without_sign(sheet, parts[-1])]
    if not target and tree.kind == "derivative" and len(parts) > 2 and _is_new(sheet, parts[1]):
        target, parts = named(sheet, parts[1], parts[0]), [parts[0], *parts[2:]]
        _take_letters(sheet, target.letters if target else ())
    if target and tree.kind == "derivative" and target.name in sheet.pending:
        target = apart_from_twin(sheet, target, None)
    earlier = sheet.pending.pop(target.name, None) if target else None
    if earlier and earlier.tree and earlier.scope and tree.kind != "derivative":
        # δ = dF/dz came earlier: here is δ
        scope = replace(sheet.scope, indices=earlier.scope.indices)
        first = sheet.formula(earlier.name, earlier.tree, earlier.text, scope=scope)
        tree, parts = (
            earlier.tree.args[0] if earlier.ranges else earlier.tree,
            [earlier.text, *parts],
        )
    else:
        first = _first(sheet, target, tree, parts[0], sheet.scope)
    is_derivative = tree.kind == "derivative"
    if target and first.ranges and not earlier:
        target = apart_from_twin(sheet, target, [own.length for own in first.ranges])
    old = sheet.scope.find(target.name) if target else None
    is_update = bool(old and parts[1:] and not is_derivative and old in rests_on(first))
    if target and (not is_derivative or len(parts) == 1):
        if sheet.clause.conditions:
            advice = r"write it with \begin{cases}, or declare a domain such as 'positive'"
            raise BadInput(f"a definition takes no condition: {advice}", parts[0])
        if not is_update:  # each link of w = w - ∂F/∂w = w - 2x has the old w
            _define(sheet, target, first)
    if target and is_derivative and len(parts) == 1:
        sheet.pending[target.name] = first
    if len(parts) == 1:
        return
    if isinstance(first.value, Misfit):
        raise BadInput(first.value.cause, *first.value.spans)
    if not isinstance(first.value, Expr):
        raise BadInput("this is not a formula", parts[0])
    head = Claim(0, "the identity", first.value, first, left=first)
    head = _of_derivative(sheet, head, tree) if is_derivative else head
    ranges = _renamed(first, target.letters, parts[1]) if target and earlier else first.ranges
    _take_letters(sheet, [own.letter for own in ranges])
    try:
        links(sheet, head, parts[1:], target if is_derivative else None, ranges, bool(target))
    except Unroll as unroll:
        unroll.range = next((own for own in ranges if own.letter == unroll.letter), None)
        raise
    if target and is_update:
        _define(sheet, target, first)


def _renamed(first: Binding, letters: Sequence[str], at: Span) -> tuple[Range, ...]:
    """The axes of a named derivative, under the indices that a later line gives them."""
    if len(letters) > first.value.ndim:
        raise BadInput(f"{first.name} does not have so many indices", at)
    firsts = [*(own.first for own in first.ranges), *[1] * len(letters)]
    axes = zip(letters, firsts, first.value.dims, strict=False)
    return tuple(Range(letter, start, plus(start, size, -1)) for letter, start, size in axes)


def _is_start(known: Binding, scope: Scope) -> bool:
    """Is it an h_0 that is declared on its own, and reached by an index that is 0?"""
    is_own = not (known.scope and known.scope.numbers)
    return is_own and 0 in scope.numbers.values() and scope.some_member(known.name) is not None


def _of_derivative(sheet: Sheet, head: Claim, tree: Node) -> Claim:
    meaning = sheet.meaning(head.written.scope)
    top, variable = meaning.ends(tree)
    start = meaning.scope.behind(tree.args[1].bare())
    if start and sheet.may_wait and not sheet.clause.is_written and _is_start(start, meaning.scope):
        raise Missing(f"a claim for every step is not for {start.name}", tree.span)
    is_scalar = all(size == 1 for size in top.dims)
    head = replace(head, objective=top if is_scalar else top.sum(), variable=variable)
    total = gradient(top, variable) if is_scalar else None
    if total is not None and head.true in (total, meaning.entering(total)):
        true = head.true if head.written.ranges else total
        return replace(head, subject=_subject(sheet, tree, "d"), true=true, wrt=variable)
    return replace(head, subject=_subject(sheet, tree, "∂"))


def answer(sheet: Sheet, objective: Expr, wrt: Expr, parts: list[Span]) -> None:
    """A bare formula, for the gradient that a caller asked about."""
    subject = f"d{objective.name or 'F'}/d{wrt.name}"
    nothing = sheet.formula("", Node("number", 0, (), parts[0]), parts[0])
    head = Claim(0, subject, gradient(objective, wrt), nothing, objective, wrt, variable=wrt)
    links(sheet, head, parts, None, (), True)


def _written(sheet: Sheet, name: str, part: Span, true: Expr, ranges: Sequence[Range]) -> Binding:
    """One link. Its value is the error if it cannot be read."""
    letters = tuple(own.letter for own in ranges)
    each = Each(letters, (*ranges,), tuple(x for x in letters if x not in sheet.clause.ranges))
    try:
        tree = sheet.parse(part)
        written = sheet.formula(
            name, _for_each(sheet, tree, each, sheet.clause.conditions), part, true
        )
        refuse_remark(sheet, tree, written)
        if not isinstance(written.value, Expr | Misfit):
            raise BadInput("a number or an array is needed here", part)
    except Missing:
        raise
    except BadInput as error:
        return Binding(name, "claim", error, None, sheet.scope, part)
    return replace(written, kind="claim", ranges=written.ranges or (*ranges,))


def restricted(sheet: Sheet, x: Expr, claim: Claim) -> Expr:
    """The left side, at just those values of the indices that the link is for."""
    link, whole = claim.written, claim.ranges
    if not link.tree or (link.ranges == whole and not claim.conditions):
        return x
    hole = Node("name", "", (), link.text)
    left = entry(x, [counter(own.letter) for own in whole], [own.first for own in whole])
    each = Each(tuple(own.letter for own in whole), link.ranges)
    meaning = MEANINGS[sheet.notation](sheet.source, link.scope or sheet.scope, {hole: left})
    return meaning.value(_for_each(sheet, hole, each, claim.conditions))  # type: ignore[no-any-return]


def _refuse_two_meanings(sheet: Sheet, sides: Sequence[Binding]) -> None:
    """After z = x² and then x = e^t, the x in z is the declared one or the new one."""
    for old in (x for x in rests_on(*sides) if x.kind == "variable"):
        new = sheet.scope.find(old.name)
        if new and new.kind == "step" and new.earlier is old and old not in rests_on(new):
            advice = "define it before the lines that use it, or give it a new name"
            cause = f"{names.latex(old.name)} was used as a variable above, and is defined here"
            raise BadInput(f"{cause}, so a later claim may mean either: {advice}", new.text)


def links(
    sheet: Sheet,
    head: Claim,
    parts: list[Span],
    target: Target | None,
    ranges: Sequence[Range],
    is_named: bool,
) -> None:
    """A link that cannot be read is undecided, so long as some other one can be."""
    sides = [_written(sheet, target.name if target else "", x, head.true, ranges) for x in parts]
    read = [side for side in sides if side.tree]
    if sheet.notation == "latex":
        _refuse_two_meanings(sheet, [head.written, *read])
    if not read and (head.objective is not None or not is_named):
        raise sides[0].value
    before: Claim | None = None
    head = replace(head, ranges=(*ranges,), conditions=sheet.clause.conditions)
    for written in sides:
        true = restricted(sheet, head.true, replace(head, written=written))
        if target and written is read[-1]:
            is_true = sheet.reading.ideal or sheet.clause.conditions
            shown = replace(written, value=sheet.meaning().entering(head.true), ranges=(*ranges,))
            _define(sheet, target, shown if is_true else written)
        if isinstance(written.value, Expr) and not ranges:
            written = replace(written, value=sheet.meaning().leaving(written.value, true.dims))
        sign = len(sheet.text[: written.text[0]].rstrip()) - 1
        line = sheet.source.line(sign if sheet.text[sign] in "=≡" else written.text[0])
        claim = replace(head, line=line, written=written, true=true)
        claim = claim if true is head.true else replace(claim, wrt=None)
        last = before.written.value if before and not sheet.reading.ideal else None
        if before and isinstance(last, Expr) and last.dims == true.dims:
            if before.written.ranges == written.ranges:
                claim = replace(claim, subject="this link", true=last, after=before)
        sheet.claims.append(claim)
        before = claim if written.tree else before


def _is_new(sheet: Sheet, span: Span) -> bool:
    """Is it a name that has no meaning yet?"""
    try:
        sheet.meaning().value(sheet.parse(span, head=True))
    except BadInput:
        return bool(sheet.name_at(span))
    return False


def _subject(sheet: Sheet, derivative: Node, sign: str) -> str:
    def shown(node: Node) -> str:
        if node.kind == "transpose":
            return shown(node.args[0].bare()) + "ᵀ"
        if sheet.notation != "latex":
            return (
                str(node.value) if node.kind == "name" or sheet.meaning().helper(node) else "(...)"
            )
        if node.kind in ("name", "entry", "member") and (name := name_of(sheet[node.span])):
            return names.text(name)
        is_phrase = node.value in dict(sheet.scope.phrases).values()
        is_named = (node.kind == "name" and not is_phrase) or sheet.meaning().helper(node)
        return names.text(node.value) if is_named else "(...)"

    top, *below = (shown(x.bare()) for x in derivative.args)
    return f"{sign}{'²' if below[1:] else ''}{top}/{''.join(sign + x for x in below)}"
