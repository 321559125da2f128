"""The verdict on one equation between two graphs."""

from collections.abc import Sequence

import numpy as np

from ..engine import ops
from ..engine.functions import broadcast, graph
from ..engine.graph import Expr
from ..engine.shapes import Bindings, ShapeError, describe
from ..result import Mistake, Result
from .points import MOST_ENTRIES, Point
from .refute import Trial
from .shrink import counterexample


def misfit(true: Expr, claimed: Expr, defined: Sequence[Expr], subject: str) -> str | None:
    """Why the claim cannot have the right shape at every size, if so."""
    given = Bindings()
    for root in (*defined, true):
        given.merge(root.bound)
    needed = Bindings(given)
    shapes = f"the claim {describe(claimed.dims)} but {subject} {describe(true.dims)}"
    try:
        needed.merge(claimed.bound)
        for a, b in zip(true.dims, claimed.dims, strict=True):
            needed.fit(a, b)
    except ValueError as error:
        return f"{shapes}; {error}" if isinstance(error, ShapeError) and str(error) else shapes
    narrowed = [f"{name} is {size}" for name, size in needed.items() if name not in given]
    return f"the claim fits only when {' and '.join(narrowed)}" if narrowed else None


def ill_shaped(subject: str, why: str) -> Result:
    mistakes = [Mistake("shape", why)]
    return Result("wrong", subject, "the shapes don't fit", mistakes, notes=[("shapes", why)])


def symmetric_part(x: Expr) -> Expr:
    return graph((1 * x + x.T) / 2)  # 1 * x, because two masks cannot be added


def judge(
    true: Expr,
    claimed: Expr,
    defined: Sequence[Expr] = (),
    subject: str = "the claim",
    symmetric: bool = False,
) -> Result:
    """Is `claimed` equal to `true` wherever that and all of `defined` are finite?

    With `symmetric`, only the claim's symmetric part counts.
    """
    if ops.literal(claimed) == 0 and not claimed.dims:  # people write 0 for a zero of any shape
        claimed = broadcast(claimed, true.dims)
    if reason := misfit(true, claimed, defined, subject):
        return ill_shaped(subject, reason)
    trial = Trial(true, symmetric_part(claimed) if symmetric else claimed, defined)
    if trial.space.entries(trial.space.sizes(np.random.default_rng(0))) > MOST_ENTRIES:
        limit = f"testing it at the declared sizes takes over {MOST_ENTRIES:,} entries"
        return Result("undecided", subject, f"{limit}; give the sizes names, not numbers")
    agreed, found, obstacle = trial.search()
    if found:
        example = counterexample(trial, found)
        defined_there = np.isfinite(example.claimed).all()
        reason = "" if defined_there else "it is undefined where the true value exists"
        return Result("wrong", subject, reason, counterexample=example)
    if obstacle:
        return Result("undecided", subject, obstacle)
    return Result("tested", subject, f"equal at {len(agreed)} random points{_sizes(agreed)}")


def _sizes(points: list[Point]) -> str:
    ranges = []
    for name in points[0].sizes:
        low, high = (pick(point.sizes[name] for point in points) for pick in (min, max))
        ranges.append(f"{name} = {low}" if low == high else f"{name} from {low} to {high}")
    return ", with " + ", ".join(ranges) if ranges else ""
