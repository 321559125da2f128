"""What numbers alone show of a wrong gradient: a factor, a transpose, a decay term, a place."""

from bisect import bisect_left
from collections.abc import Iterator, Mapping
from itertools import combinations, product
from math import log, prod
from typing import Any

import numpy as np

from ...engine.shapes import Array
from ...result import Counterexample, Mistake, listed
from .differences import MARGIN, Probe

DIRECTIONS = 5
MOST_WRITTEN = 200  # entries of a true gradient that is worked out whole
Finding = tuple[str, Mistake]  # a headline, and the mistake


def spelled(c: float, error: float, known: Mapping[str, float]) -> str:
    """The number, and the simplest product of known quantities that gives it."""
    bases = [(name, n) for name, n in {"ln 2": log(2), **known}.items() if n > 0 and n != 1]
    for count in range(3):
        for chosen, plain in product(combinations(bases[:12], count), [1, 2, 0.5][: 5 - 2 * count]):
            for signs in product((1, -1), repeat=count):
                powers = list(zip(chosen, signs, strict=True))
                value = plain * prod(n**sign for (_, n), sign in powers)
                if abs(value - abs(c)) <= error < 1e-3 * abs(c):
                    top, bottom = (
                        [f"{plain**side:g}"] * (plain**side > 1)
                        + [name for (name, _), sign in powers if sign == side]
                        for side in (1, -1)
                    )
                    under = f"({' * '.join(bottom)})" if bottom[1:] else "".join(bottom)
                    text = "-" * bool(c < 0) + (" * ".join(top) or "1") + (under and f"/{under}")
                    return f"{text} = {c:.5g}" if count else text
    return f"{c:.5g}"


class Patterns:
    """`known` has the sizes and scalars that a wrong constant may be made of."""

    def __init__(self, probe: Probe, known: Mapping[str, float]) -> None:
        self.probe, self.known, self.rng = probe, known, np.random.default_rng(2)
        self.name, self.shape = probe.block.name, probe.x.shape
        self.base = int(probe.program.in_octave)  # what the first index is called

    def whole(self, mask: Any = 1, place: str = "") -> Finding | None:
        """Is the truth, where the mask is 1, a mixture of the claim and the parameter itself?"""
        probe, g, name = self.probe, self.probe.claimed, self.name
        vs = [probe.direction(self.rng, mask) for _ in range(DIRECTIONS)]
        slopes, errors, _ = np.array([probe.slope(v) for v in vs]).T + [[0], [1e-300], [0]]  # noqa: RUF005
        entries = int(np.broadcast_to(mask, self.shape).sum())

        def fit(base: Any, *terms: Array) -> list[tuple[float, str]] | None:
            A = np.array([[np.sum(x * v) for x in (base, *terms)] for v in vs]) / errors.max()
            b, A = slopes / errors.max() - A[:, 0], A[:, 1:]
            if not np.isfinite(errors).all() or np.linalg.matrix_rank(A) < len(terms):
                return None
            inverse = np.linalg.pinv(A)
            c, spans = inverse @ b, 4 * np.linalg.norm(inverse, axis=1)
            if np.abs(A @ c - b).max() > 2 or (spans > 0.01 * np.abs(c)).any():
                return None
            found = [(x, spelled(x, e, self.known)) for x, e in zip(c, spans, strict=True)]
            meant = all(text != f"{x:.5g}" or x == round(x) for x, text in found)
            return found if entries > len(terms) or (meant and len(terms) == 1) else None

        def finding(kind: str, headline: str, text: str) -> Finding:
            return headline, Mistake(kind, f"{place and f'in {place}, '}{text}")

        if found := fit(0, g):
            if found[0][1] == "-1":
                return finding("sign", "a wrong sign", "the true gradient is minus this one")
            text = f"the true gradient is this one times {found[0][1]}"
            return finding(
                "constant-factor", f"off by a factor of {found[0][1].split(' =')[0]}", text
            )
        if g.ndim == 2 and g.shape == g.T.shape and (found := fit(0, g.T)) and found[0][1] == "1":
            return finding("layout", "it is transposed", "the true gradient is its transpose")
        if found := fit(g, probe.x):
            (c, text), what = found[0], f"a multiple of {name} itself"
            text = f"the true gradient is this one plus c * {name}, for c = {text}"
            if c > 0:
                return finding("missing-term", f"{what} is missing", f"{text}, as in weight decay")
            return finding("extra-term", f"it has {what} too many", f"{text}, as in weight decay")
        if found := fit(0, g, probe.x):
            (a, factor), (c, text) = found
            decay = spelled(c / (1 - a), 1e-6 * abs(c / (1 - a)), self.known)
            text = f"the true gradient is this one times {factor}, apart from a term c * {name}"
            headline = f"off by a factor of {factor.split(' =')[0]}, apart from its weight decay"
            return finding("factor-on-one-term", headline, f"{text} in both, for c = {decay}")
        return None

    def _mask(self, axis: int, indices: Any) -> Array:
        mask = np.zeros(self.shape)
        np.moveaxis(mask, axis, 0)[indices] = 1
        return mask

    def _is_off(self, mask: Array) -> bool:
        v = self.probe.direction(self.rng, mask)
        slope = self.probe.slope(v)
        return bool(abs(np.sum(self.probe.claimed * v) - slope.value) > MARGIN / 4 * slope.error)

    def _wrong_along(self, axis: int) -> list[int] | range:
        """The indices that are wrong, or a range that holds them all."""
        n = self.shape[axis]

        def right(ends: Any) -> int:
            def is_off(k: int) -> bool:
                return self._is_off(self._mask(axis, ends(k + 1)))

            return 0 if is_off(0) else bisect_left(range(n), True, key=is_off)

        between = range(right(lambda k: slice(k)), n - right(lambda k: slice(n - k, n)))
        return (
            [i for i in between if self._is_off(self._mask(axis, i))]
            if len(between) <= 16
            else between
        )

    def place(self) -> tuple[Array, str] | None:
        """The rows or columns to which the error is confined."""
        mask, words = np.ones(self.shape), []
        nouns = {1: ["entry"], 2: ["row", "column"]}.get(len(self.shape))
        for axis, n in enumerate(() if self.probe.symmetric else self.shape):
            wrong = self._wrong_along(axis) if n > 1 else []
            if 0 < len(wrong) < n:
                mask *= self._mask(axis, list(wrong))
                noun, shown = (
                    nouns[axis] if nouns else f"axis-{axis} slice",
                    [i + self.base for i in wrong],
                )
                noun = noun.replace("y", "ie") + "s" if len(wrong) > 1 else noun
                run = len(wrong) > 2 and shown[-1] - shown[0] < len(wrong)
                words.append(f"{noun} {f'{shown[0]} to {shown[-1]}' if run else listed(shown)}")
        return (mask, ", ".join(words)) if words else None

    def findings(self) -> Iterator[Finding]:
        """The most telling first."""
        if found := self.whole():
            yield found
        elif place := self.place():
            if found := self.whole(*place):
                yield f"{found[0]}, in {place[1]}", found[1]
            else:
                text = f"it is wrong in {place[1]}, and the rest agrees at this point"
                yield f"only in {place[1]}", Mistake("some-entries", text)

    def counterexample(self) -> Counterexample:
        """The true gradient whole if it is small, and else one wrong entry of it."""
        probe, entry = self.probe, None
        indices: Array = np.arange(probe.x.size)
        claimed = (probe.claimed + probe.claimed.T) / 2 if probe.symmetric else probe.claimed

        def unit(index: Any) -> Array:
            v: Array = np.zeros(self.shape)
            v.flat[index] = 1
            return (v + v.T) / 2 if probe.symmetric else v

        if len(indices) <= MOST_WRITTEN:
            step = probe.step / 10
            ends = probe.losses([t * step * unit(i) for i in indices for t in (1, -1)])
            true: Array = ((ends[::2] - ends[1::2]) / (2 * step)).reshape(self.shape)
        else:
            largest = np.nan_to_num(np.abs(claimed), nan=np.inf).reshape(1, -1).argmax(1)
            if not np.isfinite(claimed).all() or self._is_off(unit(largest)):
                indices = largest
            while len(indices) > 1:
                first, second = np.array_split(indices, 2)
                indices = first if self._is_off(unit(first)) else second
            entry = tuple(map(int, np.unravel_index(indices[0], self.shape)))
            claimed, true = np.array(claimed[entry]), np.array(probe.slope(unit(indices)).value)
            entry = tuple(i + self.base for i in entry)
        return Counterexample(
            dict(probe.setting.sizes), values_at(probe), claimed, true, entry=entry
        )


def values_at(probe: Probe) -> dict[str, Array]:
    upstream = {f"dout{i or ''}": x for i, x in enumerate(probe.outputs.upstream)}
    return {**probe.setting.values, **upstream}
