"""The numeric test: look for a point at which a claim fails. Random points come first. Then the
search climbs into a narrow domain, and to the far side of each threshold."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain
from typing import Any

import numpy as np

from ..engine import ops
from ..engine.graph import Expr
from .points import USUAL, Point, conform
from .refute import Outcome, Trial
from .rounding import BENT, Program, gap, is_step, may_fail

POINTS = 28  # that must agree before the search ends
ENOUGH = 3  # for a verdict, when the objective is defined at few of the points drawn
ATTEMPTS = 150
CLIMB, CLIMBS = 400, 5  # the steps of one search for a narrow domain, and the searches
WORK = 2e7  # entries computed, after which the search makes do with less
NOWHERE = "no point was found where the objective and its gradient are finite"


def hunt(trial: Trial, proved: bool) -> tuple[list[Point], Point | None, str]:
    """The points that agree, one that does not, and else why too few could be compared.

    Of a proved claim the numbers are only a second opinion, so less is asked of them.
    """
    agreed: list[Point] = []
    inside: Point | None = None
    work = 0
    wanted = POINTS + 2 * max(len(trial.space.regimes) - POINTS // 2, 0) * (not proved)
    faint: Point | None = None  # it refutes, but floats would show two equal numbers

    def tells(point: Point) -> bool:
        nonlocal faint
        faint = faint or point
        true, claimed = trial.values(point)
        return not np.allclose(true, claimed, rtol=0, atol=1e-12 * np.abs(true).max())

    for point, outcome in _drawn(trial, proved):
        if outcome == "different" and tells(point):
            return agreed, point, ""
        inside = inside if outcome == "outside" else point
        agreed += [point] * (outcome == "same" or (proved and outcome == "unclear"))
        work += _work(trial, point)
        if len(agreed) >= wanted or (work > WORK and len(agreed) >= ENOUGH) or work > 10 * WORK:
            break
    for point in (
        chain(_across(trial, agreed), _beside(trial, agreed)) if agreed and not proved else ()
    ):
        if trial.compare(point) == "different" and tells(point):
            return agreed, point, ""
    if faint or len(agreed) >= ENOUGH:
        return agreed, faint, ""
    return agreed, None, _obstacle(trial, inside) if inside else NOWHERE


def _obstacle(trial: Trial, inside: Point) -> str:
    value, _ = trial.program.run(inside)
    if any(x.op is ops.INV and np.isnan(value[x]).all() for x in value):
        return "it inverts a matrix that is singular at the points tried"
    return "rounding error or overflow swamps the two sides at the points tried"


def _work(trial: Trial, point: Point) -> int:
    return trial.space.entries(point) + 100 * len(trial.space.nodes)


def _drawn(trial: Trial, quick: bool) -> Iterator[tuple[Point, Outcome]]:
    """Usual values first, then one regime after another, then mixtures of them."""
    space, rng = trial.space, trial.rng
    regimes = [USUAL] * 3 + space.regimes
    climbs, missed = CLIMBS if space.variables else 0, 0
    home: Point | None = None  # the last point inside the domain
    for attempt in range(ATTEMPTS):
        listed = attempt < 2 or (attempt % 2 == 0 and attempt < 2 * len(regimes))
        regime = regimes[attempt // 2] if listed else None
        point = space.draw(space.sizes(rng, attempt), rng, regime)
        outcome = trial.compare(point, quick)
        missed = missed + 1 if outcome == "outside" else 0
        if missed > 3 and (climbs or home):
            if climbs and (not home or missed % 8 == 0):
                climbs -= 1
                point = _climbed(trial, point, partial(_outside, trial), CLIMB)
            elif home:
                nearby = (space.mutate(home, rng) for _ in range(8))
                point = next((p for p in nearby if _outside(trial, p) < 0), point)
            outcome = trial.compare(point, quick)
        home = point if outcome != "outside" and space.variables else home
        yield point, outcome


def _climbed(trial: Trial, point: Point, distance: Callable[[Point], float], steps: int) -> Point:
    """A random walk that never lets the distance grow, and ends once it is below 0."""
    least = distance(point)
    for _ in range(steps):
        if least < 0:
            break
        found = distance(moved := trial.space.mutate(point, trial.rng))
        point, least = (moved, found) if found <= least else (point, least)
    return point


@np.errstate(all="ignore")
def _outside(trial: Trial, point: Point) -> float:
    """How far the point is from the objective's domain."""
    for program in (trial.objective, trial.domain):  # the first is much the quicker
        value, _ = program.run(point)
        if not all(np.isfinite(value[root]).all() for root in program.roots):
            roots = (x for x in program.order if may_fail(x) and x not in program.forms)
            depths = [np.abs(value[x.args[0]][~np.isfinite(value[x])]) for x in roots]
            return float(np.fmin(1 + np.log1p(np.concatenate([[], *depths])), 100).sum())
    return -1


def _across(trial: Trial, agreed: list[Point]) -> Iterator[Point]:
    """Points ever closer behind each bend, and each edge of the claim's own domain.

    Far behind a threshold, a sigmoid further on may have flattened the difference away.
    """
    shared = set(trial.domain.order)
    steps = int(WORK // _work(trial, agreed[0])) if trial.space.variables else 0
    with np.errstate(all="ignore"):  # where the gradient is 0, a mask may hide what is wrong
        starts = sorted(agreed[:12], key=lambda x: not trial.domain.run(x)[0][trial.true].all())
    starts.insert(1, min(agreed, key=trial.space.operations))
    for node in sorted(trial.program.order, key=lambda x: x in shared):
        own = node not in shared  # a bend that only the claim has is the likeliest to be wrong
        for inputs, side in _bends(node, own) if node not in trial.program.forms else ():
            short = partial(_short_of, trial, Program(inputs), side)
            for start in starts[: 3 if own and node.op in BENT else 2]:
                if steps > 0 and short(start) >= 0:
                    far = _climbed(trial, start, short, min(steps, CLIMB // 4))
                    crossed = short(far) < 0
                    steps -= CLIMB // (16 if crossed else 4)
                    yield from _approach(trial, start, far, short) if crossed else ()


def _beside(trial: Trial, agreed: list[Point]) -> Iterator[Point]:
    """Points ever closer to where the truth jumps. A claim may jump a little way off."""
    steps = [x for x in trial.domain.order if is_step(x)]

    def masks(point: Point) -> list[Any]:
        value, _ = trial.domain.run(point)
        return [value[x].tolist() for x in steps]

    for start in agreed[:2] if steps and 100 * _work(trial, agreed[0]) < WORK else ():
        far, here = trial.space.draw(start, trial.rng, USUAL), masks(start)
        low, high = 0.0, float(masks(far) != here)
        while high - low > 1e-6:
            middle = (low + high) / 2
            point = _between(trial, start, far, middle)
            low, high = (middle, high) if masks(point) == here else (low, middle)
        yield from (_between(trial, start, far, share) for share in (low, high) if high)


def _bends(node: Expr, own: bool) -> list[tuple[Sequence[Expr], int]]:
    """What is compared where the node bends or ends, with each side that is worth a visit."""
    if node.op in BENT:
        return [(node.args, -1), (node.args, 1)]
    if not own or not may_fail(node):
        return []
    x = node.args[0]
    return [(x.args[:1] if x.op is ops.POW else [x], -1)]  # the root of a square bends too


def _approach(
    trial: Trial, start: Point, far: Point, short: Callable[[Point], float]
) -> Iterator[Point]:
    """By bisection, back from a point that is across towards one that is not."""
    yield far
    low, high = 0.0, 1.0
    while high > 1e-12 and high - low > high / 8:
        middle = (low + high) / 2 if low else high / 8
        if short(point := _between(trial, start, far, middle)) < 0:
            high = middle
            yield point
        else:
            low = middle


@np.errstate(all="ignore")
def _short_of(trial: Trial, inputs: Program, side: int, point: Point) -> float:
    """How far the nearest entry is from that side of a bend."""
    value, _ = inputs.run(point)
    distance = float(np.min(-side * gap([value[x] for x in inputs.roots])))
    return np.inf if distance < 0 <= _outside(trial, point) else distance


def _between(trial: Trial, a: Point, b: Point, share: float) -> Point:
    values = {
        x.name: conform(old + share * (b.values[x.name] - old), x.params["domain"])
        for x in trial.space.variables
        for old in [a.values[x.name]]
    }
    return replace(a, values=values)
