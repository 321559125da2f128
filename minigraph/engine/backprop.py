"""Backprop: from the graph of an objective to the graphs of its gradients."""

from collections.abc import Sequence
from typing import Any, overload

from . import ops
from .branches import Taken
from .functions import broadcast, filled, graph, var
from .graph import Expr, brief, inside, misfit, names, no_slope, substitute, walk
from .jumps import Jumps
from .shapes import SYMMETRIC, ShapeError
from .stable import StandIns
from .ties import Ties, one_sided

Target = Expr | str


def backprop(output: Expr, seed: Expr, targets: set[Expr], forms: StandIns) -> dict[Expr, Expr]:
    """The delta of each node between the targets and the output, whose own delta is the seed."""
    for node in walk([output], forms.inputs):
        if node.op.formula and node.op.rule is None:
            forms[node] = node.op.formula(*node.args, **node.params)
    # Taking transposes last makes a shared weight's terms come in the order of its uses.
    order = walk([output], lambda n: sorted(forms.inputs(n), key=lambda x: x.op is ops.TRANSPOSE))
    live = set(targets)
    for node in order:
        if any(x in live for x in forms.inputs(node)):
            live.add(node)

    deltas = {output: seed}
    step = {node.args[0]: node for node in order if node.op is ops.NAMED and not node.args[0].name}
    ties, taken = Ties(order), Taken(order, forms)
    jumps = Jumps(order, ties)
    for node in reversed(order):  # every use of a node comes before the node itself
        if node not in deltas:
            continue
        delta = deltas[node] = jumps.from_one_side(node, deltas[node])
        inputs = forms.inputs(node)
        if node in forms:
            shares: Sequence[Expr | None] = [delta]
        elif node in ties.followers:
            shares = one_sided(node, delta, ties.followers[node])
        elif node.op.has_slope or _moves_with(node, targets, forms):
            shares = taken.shares(node, delta, step.get(node, node))
        else:
            continue
        for index, (x, share) in enumerate(zip(inputs, shares, strict=True)):
            if share is not None and x in live:
                share = taken.leaving(node, index, share)
                deltas[x] = share + deltas[x] if x in deltas else share  # paths add
    return {node: taken.cleared(node, delta) for node, delta in deltas.items()}


def _moves_with(node: Expr, targets: set[Expr], forms: StandIns) -> bool:
    """Does a path lead from the node to a target, through no op whose slope is 0?"""
    reached = walk([node], lambda x: () if x.op.rule is no_slope else forms.inputs(x))
    return not targets.isdisjoint(reached[:-1])


def isolated(step: Expr) -> tuple[Expr, dict[Expr, Expr]]:
    """One step of backprop: the step, with a variable for each named thing that it uses."""
    leaves = {x: var(x.name, *x.dims) if x.args else x for x in inside(step) if x.name}
    return substitute([step], leaves)[0], leaves


def find(target: Target, known: dict[str, Expr]) -> Expr:
    """The variable or named step that is meant."""
    if isinstance(target, str):
        if target not in known:
            raise ValueError(f"nothing is named {target!r}; the graph has {', '.join(known)}")
        return known[target]
    if not isinstance(target, Expr) or not target.name:
        what = brief(target) if isinstance(target, Expr) else f"a {type(target).__name__}"
        raise TypeError(
            f"a gradient is taken for a variable or a named step, and {what} is neither:"
            ' use mg.var, or .named("h") where the step is built'
        )
    names([known.get(target.name, target), target])
    return target


@overload
def vjp(output: Expr, wrt: Target, upstream: Any) -> Expr: ...
@overload
def vjp(output: Expr, wrt: list[Any] | tuple[Any, ...], upstream: Any) -> list[Expr]: ...
def vjp(output: Expr, wrt: Any, upstream: Any) -> Expr | list[Expr]:
    """The gradient in `wrt` of any loss whose gradient in `output` is `upstream`."""
    if not isinstance(wrt, list | tuple):
        return vjp(output, [wrt], upstream)[0]
    output, upstream = graph(output), graph(upstream)
    known = names(walk([output, upstream]))
    targets = [find(target, known) for target in wrt]
    if labels := [x.name for x in targets if x.domain == "labels"]:
        raise ValueError(f"{labels[0]} holds labels, which have no gradient")
    try:
        if upstream.ndim != output.ndim:
            raise ShapeError
        both = ops.ADD(output, upstream)
    except ShapeError as error:
        raise misfit("vjp({0}, ..., {1})", [output, upstream], error) from None

    # A gradient may mention no variable that has its sizes, so its seed carries them.
    bound = tuple(both.bound.items())
    seed = filled(1, both.sum(), bound=bound) * upstream
    forms = StandIns([output])
    shared = backprop(output, seed, set(targets), forms)
    gradients = []
    for x in targets:
        deltas = shared
        if x in forms.bypassed:  # a stable form skips x, so go again without that form
            deltas = backprop(output, seed, {x}, StandIns([output], opaque={x}))
        if x not in deltas:
            gradients.append(filled(0, x, bound=bound))
        elif x.domain in SYMMETRIC:
            gradients.append((deltas[x] + deltas[x].mT) / 2)
        else:
            gradients.append(deltas[x])
    return gradients


@overload
def grad(objective: Expr, wrt: Target) -> Expr: ...
@overload
def grad(objective: Expr, wrt: list[Any] | tuple[Any, ...]) -> list[Expr]: ...
def grad(objective: Expr, wrt: Any) -> Any:
    """The gradient of a scalar in a variable or a named step, or a list for a list of them."""
    objective = graph(objective)
    if any(size != 1 for size in objective.dims):
        advice = "the objective must be a scalar. Sum it, or use mg.vjp with an upstream gradient"
        raise misfit("grad({0}, ...)", [objective], advice)
    return vjp(objective, wrt, broadcast(graph(1), objective.dims))
