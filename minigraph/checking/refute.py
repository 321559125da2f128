"""The numeric test: look for a point at which two graphs differ by more than rounding explains."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from ..engine import ops
from ..engine.graph import Expr
from .points import USUAL, Point, Space
from .rounding import MARGIN, RERUNS, Program, Values

POINTS = 28  # that must agree before the search ends
ENOUGH = 3  # for a verdict, when the objective is defined at few of the points drawn
ATTEMPTS = 150
STEPS = 2000  # of the search for a point inside a narrow domain
NOWHERE = "no point was found where the objective and its gradient are finite"
Outcome = Literal["same", "different", "outside", "unclear"]


@dataclass
class Trial:
    """A claim beside the truth. Only points where all of `defined` are finite count."""

    true: Expr
    claimed: Expr
    defined: Sequence[Expr] = ()
    rng: np.random.Generator = field(default_factory=lambda: np.random.default_rng(0))

    def __post_init__(self) -> None:
        roots = [*self.defined, self.true, self.claimed]
        self.space, self.program = Space(roots), Program(roots)
        self.domain = Program(roots[:-1])

    def _inside(self, value: Values) -> bool:
        return all(np.isfinite(value[root]).all() for root in (*self.defined, self.true))

    @np.errstate(all="ignore")
    def compare(self, point: Point) -> Outcome:
        exact, ranges = self.program.run(point)
        if any("over" in kind for kind in ranges.values()):
            return "unclear"
        if not self._inside(exact):
            return "outside"
        reruns = [self.program.rerun(point, exact, ranges, self.rng) for _ in range(RERUNS)]
        if not all(map(self._inside, reruns)):
            return "unclear"
        a, b = exact[self.true], exact[self.claimed]
        noise_a, noise_b = (
            np.max([np.abs(run[root] - exact[root]) for run in reruns], axis=0)
            for root in (self.true, self.claimed)
        )
        if not np.isfinite(b).all():
            sure = MARGIN * noise_a.max() <= 1e-6 * np.abs(a).max() + 1e-12
            undefined = sure and not ranges and self.program.undefined(self.claimed, exact, reruns)
            return "different" if undefined else "unclear"
        noise = noise_a + noise_b + 1e-15 * np.abs(a)
        if (np.abs(a - b) > 10 * MARGIN * noise).any():
            return "different"
        sharp = MARGIN * noise.max() <= 1e-6 * np.abs(a).max()
        zero = (np.abs(a) <= MARGIN * noise_a).all() and (np.abs(b) <= MARGIN * noise_b).all()
        agree = (np.abs(a - b) <= MARGIN * noise).all()
        return "same" if agree and (sharp or (zero and noise.max() < 1e-9)) else "unclear"

    @np.errstate(all="ignore")
    def _violation(self, point: Point) -> float:
        """How far the point is from the objective's domain; 0 inside it."""
        value, _ = self.domain.run(point)
        if self._inside(value):
            return 0
        total = 1.0
        for node in self.domain.order:
            if node.op in (ops.LOG, ops.LOG2, ops.SQRT, ops.POW) and node not in self.domain.forms:
                depth = np.abs(value[node.args[0]][~np.isfinite(value[node])])
                total += np.nan_to_num(1 + np.log1p(depth), nan=100, posinf=100).sum()
        return total

    def points(self) -> Iterator[tuple[Point, Outcome]]:
        """Usual values first, then one regime after another, then mixtures of them."""
        space, rng = self.space, self.rng
        regimes = [USUAL] * 3 + space.regimes
        steps = STEPS if space.variables else 0
        missed = 0
        for attempt in range(ATTEMPTS):
            regime = (
                regimes[attempt // 2] if attempt % 2 == 0 and attempt < 2 * len(regimes) else None
            )
            regime = USUAL if attempt < 2 else regime
            point = space.draw(space.sizes(rng, equal=attempt % 7 == 6), rng, regime)
            outcome = self.compare(point)
            missed = missed + 1 if outcome == "outside" else 0
            if missed > 3 and steps > 0:
                distance, stop = self._violation(point), max(steps - STEPS // 5, 0)
                while distance and steps > stop:
                    steps -= 1
                    nearer = self._violation(moved := space.mutate(point, rng))
                    point, distance = (moved, nearer) if nearer <= distance else (point, distance)
                outcome = self.compare(point)
            yield point, outcome

    def search(self) -> tuple[list[Point], Point | None, str]:
        """The points that agree, one that does not, and else why too few could be compared."""
        agreed: list[Point] = []
        inside = False
        wanted = POINTS + 2 * max(len(self.space.regimes) - POINTS // 2, 0)
        work = 0
        for point, outcome in self.points():
            if outcome == "different":
                return agreed, point, ""
            inside |= outcome != "outside"
            agreed += [point] * (outcome == "same")
            work += self.space.entries(point) + 100 * len(self.space.nodes)
            if len(agreed) >= wanted or (work > 2e7 and len(agreed) >= ENOUGH) or work > 2e8:
                break
        if len(agreed) >= ENOUGH:
            return agreed, None, ""
        if inside:
            return agreed, None, "rounding error swamps the two sides at the points tried"
        return agreed, None, NOWHERE
