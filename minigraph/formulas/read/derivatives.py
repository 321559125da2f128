"""What a derivative means: of what, for which variable, with what held fixed, in which layout."""

from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from typing import TYPE_CHECKING, Any, NamedTuple

from ...arrays.jacobians import jacobian
from ...arrays.linalg import tensordot
from ...arrays.shaping import reshape, squeeze
from ...engine import ops
from ...engine.backprop import grad
from ...engine.functions import broadcast, var
from ...engine.graph import Expr, inside, substitute, walk
from ...engine.shapes import SYMMETRIC, Refused
from ...engine.sizes import Size, names_in
from ...engine.stable import StandIns
from ..indices.building import entry
from ..indices.closing import closed
from ..indices.places import COUNTER, counter, free_letters
from ..indices.ranges import natural_ranges
from .copies import no_entry, refuse_copy
from .scope import Topic
from .syntax import BadInput, Misfit, Missing, Node

if TYPE_CHECKING:
    from .meaning import Meaning

LAYOUTS = "add the line 'layout: numerator' or 'layout: denominator'"
WITH_ROWS = "denominator, with a row for a vector in a scalar"  # as some of its books have it
UNNAMED = "the formula below"
NAME_IT = (
    "a gradient is for a declared variable or a named step:"
    " give this a name of its own, on a line before the objective"
)
ONE_ENTRY = r"write one entry, as in \frac{\partial y_k}{\partial W_{ij}}"


MOST_OPERATIONS = 30_000  # a derivative of a derivative of ... soon has more


@lru_cache(maxsize=8)
def _gradients(objective: Expr) -> dict[Expr, Expr]:
    """Those known so far. A claim's left side and the claims after it ask for the same ones."""
    return {}


@lru_cache(maxsize=8)
def _operations(root: Expr) -> int:
    return len(walk([root]))


def gradient(objective: Expr, wrt: Expr) -> Expr:
    """A file that asks for a third gradient gets all the others from the same backward pass."""
    known = _gradients(objective)
    if wrt not in known and len(known) == 2:
        skipped = StandIns([objective]).bypassed  # each of those would take a pass of its own
        rest = [
            x for x in walk([objective]) if x.name and x.domain != "labels" and x not in skipped
        ]
        with suppress(ValueError):  # one that was not asked for may have no gradient
            known |= zip(rest, grad(objective, rest), strict=True)
    if wrt not in known:
        known[wrt] = grad(objective, wrt)
    return known[wrt]


class Below(NamedTuple):
    """What stands under the line: a variable, perhaps at some places or transposed."""

    variable: Expr
    places: list[Expr | None]
    firsts: list[Size]
    is_transposed: bool

    @property
    def rank(self) -> int:
        places = [*self.places, *[None] * self.variable.ndim]
        return sum(x is None and n != 1 for x, n in zip(places, self.variable.dims, strict=False))


def _reader(meaning: "Meaning", node: Node) -> "Meaning":
    """A derivative of what a question defines is read in the question's own names."""
    asked, bottom = meaning.scope.question, node.args[1].bare()
    if not asked or not asked.behind(node.args[0].bare()):
        return meaning
    if (own := meaning.scope.behind(bottom)) and not asked.behind(bottom):
        why = "is not a step of the objective that was set, so it has no gradient"
        raise BadInput(f"{own.name} {why}", bottom.span)
    asked = replace(asked, indices=meaning.scope.indices, partials=meaning.scope.partials)
    return type(meaning)(meaning.source, asked)


def _top(meaning: "Meaning", node: Node) -> Expr:
    top = node.args[0].bare()
    loss = meaning.scope.find(top.value) if top.kind == "name" else None
    try:
        value = meaning.given(loss) if loss and loss.kind == "loss" else meaning.array(top)
    except Misfit as misfit:
        if isinstance(misfit, Missing):
            raise
        raise BadInput(misfit.cause, *misfit.spans) from None
    if meaning.trap:
        raise BadInput(meaning.trap.cause, *meaning.trap.spans)
    return value


def _below(meaning: "Meaning", node: Node, top: Expr) -> Below:
    node = node.bare()
    is_transposed = node.kind == "transpose"
    node = node.args[0].bare() if is_transposed else node
    name, *places = node.args if node.kind == "entry" else (node,)
    if node.kind in ("binary", "call") and meaning.scope.notation == "latex":
        part = meaning.array(node)
        if free_letters(part) or part.ndim > 1 or not part.args:
            raise BadInput(NAME_IT, node.span)
        return Below(part.named(UNNAMED), [], meaning.scope.firsts(part, None), is_transposed)
    newest, beneath = meaning.named(name.bare()), set(walk([top]))
    used = [x for x in newest.versions() if isinstance(x, Expr) and x in beneath]
    if len(used) > 1 and used[-1].op is ops.VAR:
        why = f"{newest.name} is both a variable and a later step, and the objective has both"
        raise BadInput(f"{why}: give the step a name of its own", node.span)
    wrt = [*used, newest.value][0]
    if not isinstance(wrt, Expr) or not wrt.name or wrt.domain == "labels":
        raise BadInput("a gradient is for a declared variable or a named step", node.span)
    if len(places) > wrt.ndim:
        raise BadInput(f"{newest.name} does not have so many indices", node.span)
    at = [None if x.kind == "slice" else meaning.array(x) for x in places]
    if places and name.kind == "name":
        refuse_copy(meaning, node, axis=0, is_below=True)
    if len(at) == 1 and newest.kind == "variable" and not newest.family:
        shared = [x for x in natural_ranges(top) if counter(x.letter) is at[0]]
        if shared and not {*names_in(shared[0].length)} <= {*names_in(wrt.dims[0])}:
            raise no_entry(meaning, node)  # ∂h_t/∂W_t
    return Below(wrt, at, meaning.scope.firsts(wrt, newest.family), is_transposed)


def ends(meaning: "Meaning", node: Node) -> tuple[Expr, Expr]:
    reader = _reader(meaning, node)
    top = _top(reader, node)
    variable = _below(reader, node.args[1], top).variable
    top = _through(reader, top, variable)
    return closed(top, natural_ranges(top)), variable


def _without_steps(step: Expr, kept: set[Expr]) -> Expr:
    """The step's formula, with the steps in it written out unless they are kept."""
    new: dict[Expr, Expr] = {}
    for node in walk([step], lambda x: () if x in kept else x.args):
        args = [new.get(x, x) for x in node.args]
        if node not in kept:
            new[node] = args[0] if node.op is ops.NAMED else node.op(*args, **node.params)
    return new[step]


def _through(meaning: "Meaning", top: Expr, step: Expr) -> Expr:
    """After z = Wx, a = σ(Wx) goes through z, though it does not say so."""
    beneath = set(walk([top]))
    if step.op is not ops.NAMED or step in beneath:
        return top
    if step.name == UNNAMED:
        return _in_terms_of(top, step)
    body = _without_steps(step, beneath)
    if body in beneath and body.args:
        new = {body: step}
        for node in (x for x in walk([top]) if x not in new):
            if any(x in new for x in node.args):  # a step that changes loses its name
                args = [new.get(x, x) for x in node.args]
                new[node] = args[0] if node.op is ops.NAMED else node.op(*args, **node.params)
        return new[top]
    is_related = any(x.op is ops.VAR and x in beneath for x in walk([step]))
    if is_related and not meaning.scope.numbers:  # a later step of a recurrence gives 0
        advice = f"write it with {step.name}, or declare {step.name} as a variable"
        raise Refused(f"what is differentiated does not use the step {step.name}: {advice}")
    return top


def _in_terms_of(top: Expr, step: Expr) -> Expr:
    """∂L/∂σ(z) has one meaning if L has z only in σ(z). A positive σ is the root of σ²."""
    (part,) = step.args
    inverse = {x: ops.SQRT(step) for x in part.args if x.domain == "positive" and part is x**2}
    inverse |= {x: ops.EXP(step) for x in part.args if x.op is ops.VAR and part.op is ops.LOG}
    (top,) = substitute([top], {part: step, **inverse})
    outside = set(walk([top], lambda x: () if x is step else x.args))
    if step not in outside or any(x.op is ops.VAR and x in outside for x in walk([part])):
        raise Refused(NAME_IT)
    return top


def _whole(part: Expr) -> Expr:
    """p, for the entry p_1."""
    whole = part
    while whole.op in ops.LAYOUT:
        whole = whole.args[0]
    return whole if whole.name else part


def unknown_derivative(topic: Topic) -> Expr:
    return var("the whole derivative", *(size for x in topic for size in x.dims))


def _probe(topic: Topic) -> Expr:
    """A function of the variables, whose derivative is the unknown one."""
    probe = unknown_derivative(topic)
    for x in reversed(topic[1:]):
        probe = tensordot(probe, x, x.ndim)
    return probe


def value(meaning: "Meaning", node: Node) -> tuple[Expr, Topic]:
    """The total derivative, unless a ∂ holds other arguments or other steps fixed."""
    reader = _reader(meaning, node)
    top = _top(reader, node)
    below = [_below(reader, x, top) for x in node.args[1:]]
    for x in below:
        top = _through(reader, top, x.variable)
    _refuse_other_argument(reader, node, top, below[0])
    fixed: dict[Expr, Expr] = {}  # what is held, by the variable that stands in for it
    top, below[0] = _holding(reader, node, top, below[0], fixed)
    _refuse_doubts(meaning, node, top, below)
    ranges = natural_ranges(top)
    slopes = closed(top, ranges)
    topic = (_whole(slopes), *sorted((x.variable for x in below), key=lambda x: x.name))
    if node is meaning.probed:
        (slopes,) = substitute([slopes], {topic[0]: _probe(topic)})
    places: list[Expr | None] = [*(counter(own.letter) for own in ranges), *[None] * top.ndim]
    firsts: list[Size] = [*(own.first for own in ranges), *meaning.scope.firsts(top, None)]
    if all(size == 1 for size in top.dims) and not ranges:
        places, firsts = [], []
    for x in below:
        if _operations(slopes) > MOST_OPERATIONS:
            raise BadInput(
                f"this is a derivative of over {MOST_OPERATIONS:,} operations", node.span
            )
        is_scalar = all(size == 1 for size in slopes.dims) and not places
        slopes = gradient(slopes, x.variable) if is_scalar else jacobian(slopes, x.variable)
        places += [*x.places, *[None] * x.variable.ndim][: x.variable.ndim]
        firsts += x.firsts
    slopes = entry(slopes, places, firsts)
    fixed |= {x.variable: x.variable.args[0] for x in below if x.variable.name == UNNAMED}
    slopes = substitute([slopes], fixed)[0] if fixed else slopes
    return _laid_out(meaning, node.value, slopes, top, below), topic


def pulled_back(meaning: "Meaning", upstream: Expr, node: Node) -> Expr | None:
    """The chain rule's product with a Jacobian of three or four axes. It is None for any other."""
    if not upstream.dims or node.args[2:] or node.value == "∇":
        return None
    reader = _reader(meaning, node)
    top = _top(reader, node)
    below = _below(reader, node.args[1], top)
    is_whole = not (below.places or below.is_transposed or free_letters(top, upstream))
    if _rank(top) + below.rank <= 2 or not is_whole or below.variable.domain in SYMMETRIC:
        return None
    is_turned = (
        meaning.scope.layout == "numerator" if _rank(top) == 2 else upstream.dims != top.dims
    )
    upstream = meaning.transposed(upstream) if is_turned else upstream
    if upstream.dims != top.dims or below.variable.name == UNNAMED:
        return None
    held = var("the upstream gradient", *top.dims)
    fixed = {held: upstream}
    top, below = _holding(reader, node, _through(reader, top, below.variable), below, fixed)
    total = (held * top).sum()
    (slopes,) = substitute([gradient(total, below.variable)], fixed)
    return _laid_out(meaning, node.value, slopes, total, [below])


def at_a_point(meaning: "Meaning", node: Node) -> Expr:
    """∇f(v) and ∇²f(x + t v), where f's one argument is declared and has their shape."""
    name, start = node.value.lstrip("∇"), node.args[0].bare()
    helper = meaning.scope.find(name)
    assert helper
    own, point = meaning.scope.find(helper.parameters[0]), meaning.array(node.args[0])
    while start.kind == "binary" and start.value in ("+", "-"):
        start = start.args[0]
    dims = own.value.dims if own and own.kind == "variable" and own.value is not None else ()
    point = broadcast(point, dims) if ops.literal(point) == 0 else point
    used = [meaning.scope.behind(x) for x in node.args[0].walk()]
    is_shift = start.kind in ("name", "member", "entry", "number")
    is_shift &= own not in used or meaning.scope.behind(start) is own
    if node.args[1:] or not dims or point.dims != dims or not is_shift:
        advice = r"name its argument, as in z = Ax, and write \nabla_z"
        raise Refused(f"this may be of {name} alone, or of the whole: {advice}")
    moved = var("the point", *point.dims)
    top = meaning.expand(helper, [moved], node)
    is_second = node.value.startswith("∇∇")
    if top.dims or free_letters(top) or (is_second and point.ndim > 1):
        raise Refused(f"the ∇ of {name} is not read at a point: {ONE_ENTRY}")
    if any(x.domain in SYMMETRIC and x.dims == point.dims for x in walk([point])):
        raise Refused(r"say which symmetric matrix the gradient is for, as in \nabla_S F")
    slopes = jacobian(gradient(top, moved), moved) if is_second else gradient(top, moved)
    return meaning.entering(substitute([slopes], {moved: point})[0])


def _refuse_other_argument(meaning: "Meaning", node: Node, top: Expr, below: Below) -> None:
    """After g(z) = ..., ∂g/∂x is 0, or else it is the slope of g at x."""
    written = node.args[0].bare()
    known = meaning.scope.find(written.value) if written.kind == "name" else None
    is_bare = "(" not in meaning.source[written.span]
    helper = meaning.helper(written)
    if helper and below.variable.name in helper.parameters and below.variable not in walk([top]):
        slope = rf"\nabla {helper.name}(v)" if below.rank else f"{helper.name}'(v)"
        advice = f"write {slope} for the slope at v"
        raise Refused(f"this is 0, or the slope of {helper.name} at another point: {advice}")
    if known and len(known.parameters) == 1 and is_bare and below.variable not in set(walk([top])):
        cause = f"{known.name} is a function of {known.parameters[0]} alone"
        raise Refused(f"{cause}: write its argument, or do not declare {known.parameters[0]}")


def _holding(
    meaning: "Meaning", node: Node, top: Expr, below: Below, fixed: dict[Expr, Expr]
) -> tuple[Expr, Below]:
    """The top again, with a variable in place of each thing that is held."""
    written, wrt, symbol = node.args[0].bare(), below.variable, meaning.scope.symbol(node)

    def stand_in(x: Expr) -> Expr:
        fixed[variable := var(f"held value {len(fixed)}", *x.dims)] = x
        return variable

    def held(x: Any) -> Any:
        if not isinstance(x, Expr) or x.mask or x is wrt or wrt not in walk([x]):
            return x
        return stand_in(x)

    helper = meaning.helper(written)
    if symbol.sign == "∂" and helper and not below.is_transposed:
        own, given = meaning.value(node.args[1]), list(map(meaning.value, written.args))
        if any(x is own for x in given):
            moved = stand_in(own) if below.places else own
            given = [moved if x is own else held(x) for x in given]
            below = Below(moved, [], [], False) if below.places else below
            return meaning.expand(helper, given, written), below
    if symbol in meaning.scope.partials:
        step = meaning.array(written.args[0]) if written.kind == "entry" else top
        (partly,) = substitute([step], {x: held(x) for x in inside(step) if x.name})
        return substitute([top], {step: partly})[0], below
    return top, below


def _rank(x: Expr) -> int:
    return sum(size != 1 for size in x.dims)


def _refuse_doubts(meaning: "Meaning", node: Node, top: Expr, below: list[Below]) -> None:
    ranks, text = [_rank(top), *(x.rank for x in below)], meaning.source[node.span]
    if sum(ranks) > 2 and (ranks[0] or below[1:]):
        advice = f"Check one layer with a line such as 'given G = dL/dout', or {ONE_ENTRY}"
        advice = advice if meaning.scope.notation == "latex" else advice.split(", or")[0]
        raise Refused(f"{text} would have {sum(ranks)} axes, and at most 2 are read. {advice}")
    if len(below) == 2 and ranks[1:] == [1, 1] and below[0].variable is not below[1].variable:
        if below[0].is_transposed == below[1].is_transposed:
            raise Refused(
                r"say which of the two runs along the rows, as in \partial x \partial y^\top"
            )
    is_hessian = node.args[0].bare().kind == "derivative"
    if node.value == "∇" and ranks == [1, 1] and not (meaning.scope.layout or is_hessian):
        raise Refused(f"books disagree on which way the ∇ of a vector lies: {LAYOUTS}")
    for x in below:
        letters = {place for place in x.places if place is not None and place.op is COUNTER}
        is_general = len(letters) == len(x.places) != 1 and not free_letters(top) and not below[1:]
        if x.variable.domain in SYMMETRIC and not (is_general and not ranks[0]):
            advice = "claim the gradient of a scalar, or declare it as any matrix"
            raise Refused(f"books disagree on this derivative in a symmetric matrix: {advice}")


def _laid_out(meaning: "Meaning", sign: str, slopes: Expr, top: Expr, below: list[Below]) -> Expr:
    """The axes come in the order top, below. A layout or a ᵀ may turn them."""
    layout, ranks = meaning.scope.layout, [_rank(top), *(x.rank for x in below)]
    if ranks[0] and not any(ranks[1:]):
        value = meaning.entering(reshape(slopes, top.dims))
        return meaning.transposed(value) if layout == WITH_ROWS and ranks[0] == 1 else value
    slopes = squeeze(slopes) if ranks[0] or below[1:] else slopes
    if ranks == [1, 1]:
        is_row = top.ndim == 2 and top.dims[0] == 1
        is_turned = not below[0].is_transposed and (is_row or layout in ("denominator", WITH_ROWS))
    elif ranks == [0, 1, 1]:
        is_turned = below[0].is_transposed and not below[1].is_transposed
    else:
        is_turned = any(x.is_transposed for x in below) or (sign != "∇" and layout == "numerator")
    value = meaning.entering(slopes)
    return meaning.transposed(value) if is_turned and value.ndim <= 2 else value
