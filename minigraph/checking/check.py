"""`mg.check`: the verdict on a gradient that was derived by hand."""

from collections.abc import Mapping
from typing import Any

from ..engine.backprop import find, grad
from ..engine.functions import graph
from ..engine.graph import Expr, names, walk
from ..engine.shapes import SYMMETRIC
from ..result import Result, combined
from .verdict import judge


def check(objective: Expr, wrt: Any, claim: Any) -> Result:
    """Is `claim` the gradient of the objective in `wrt`, a variable or a named step?

    For a list of variables, give a list of claims in the same order, or a dict by name.
    """
    objective = graph(objective)
    known = names(walk([objective]))
    if isinstance(wrt, list | tuple):
        targets = [find(x, known) for x in wrt]
        if isinstance(claim, Mapping):
            by_name = {getattr(key, "name", key): value for key, value in claim.items()}
            claim = [by_name[x.name] for x in targets if x.name in by_name]
        if not targets or not isinstance(claim, list | tuple) or len(claim) != len(targets):
            raise ValueError(f"give one claim for each of [{', '.join(x.name for x in targets)}]")
        if len(set(targets)) < len(targets):
            raise ValueError("a variable is listed twice: check its claims one at a time")
        return combined(
            {x.name: check(objective, x, c) for x, c in zip(targets, claim, strict=True)}
        )
    x = find(wrt, known)
    subject = f"d{objective.name or 'F'}/d{x.name}"
    symmetric = x.params.get("domain") in SYMMETRIC
    return judge(grad(objective, x), graph(claim), [objective], subject, symmetric)
