"""What a check finds, as plain data, and its short report."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np

from .engine.shapes import Array

Verdict = Literal["proved", "tested", "undecided", "wrong"]
WORSE: tuple[Verdict, ...] = ("proved", "tested", "undecided", "wrong")


@dataclass(frozen=True)
class Mistake:
    kind: str
    text: str

    def __str__(self) -> str:
        return self.text


@dataclass(frozen=True, eq=False)
class Counterexample:
    """A point, and the two values there.

    Arrays too large to hold come in short: along an axis of size n, entry i stands for
    `repeats[n][i]` equal entries.
    """

    sizes: dict[str, int]
    values: dict[str, Array]
    claimed: Array
    true: Array
    repeats: dict[int, list[int]] = field(default_factory=dict)

    @property
    def worst(self) -> tuple[int, ...]:
        """The entry at which the claim is furthest off."""
        gap = np.nan_to_num(np.abs(self.claimed - self.true), nan=np.inf)
        return tuple(map(int, np.unravel_index(gap.argmax(), gap.shape)))

    @property
    def digits(self) -> int:
        """Enough significant digits to show the difference."""
        a, b = self.claimed[self.worst], self.true[self.worst]
        return next((d + 1 for d in range(3, 16) if f"{a:.{d}g}" != f"{b:.{d}g}"), 17)

    def rows(self) -> list[tuple[str, str]]:
        at = [f"{name} = {size}" for name, size in self.sizes.items()]
        at += [f"{name} = {numbers(value, 6)}" for name, value in self.values.items()]
        index = self.worst if self.true.size > SHOWN else ()
        entry = f" at entry {list(index)}" if index else ""
        return [
            ("at", ", ".join(at)),
            ("claimed", numbers(self.claimed[index], self.digits) + entry),
            ("true", numbers(self.true[index], self.digits) + entry),
        ]


SHOWN = 16  # entries; a larger array is only described


def numbers(array: Array, digits: int = 4) -> str:
    if array.size > SHOWN:
        return f"<{' x '.join(map(str, array.shape))} array>"
    if array.ndim:
        return f"[{', '.join(numbers(row, digits) for row in array)}]"
    return "undefined" if np.isnan(array) else f"{array + 0.0:.{digits}g}"


@dataclass(frozen=True, eq=False)
class Result:
    """The verdict on one claim, or on several in `parts`. True only if the claim holds."""

    verdict: Verdict
    subject: str = "the claim"
    reason: str = ""  # what the verdict rests on
    mistakes: list[Mistake] = field(default_factory=list)
    repair: str | None = None
    counterexample: Counterexample | None = None
    parts: "Mapping[str, Result]" = field(default_factory=dict)

    def __bool__(self) -> bool:
        return self.verdict in ("proved", "tested")

    def rows(self) -> list[tuple[str, str]]:
        rows = [(mistake.kind, mistake.text) for mistake in self.mistakes]
        return rows + (self.counterexample.rows() if self.counterexample else [])

    def __repr__(self) -> str:
        if self.parts:
            return "\n".join(map(str, self.parts.values()))
        head = f"{self.subject} is {self.verdict}" + (self.reason and f": {self.reason}")
        return "\n".join([head, *(f"  {label:<8} {text}" for label, text in self.rows())])


def worst(verdicts: Iterable[Verdict]) -> Verdict:
    return max(verdicts, key=WORSE.index)


def combined(parts: Mapping[str, Result]) -> Result:
    """One result for several variables: the worst verdict, and its evidence."""
    verdict = worst(part.verdict for part in parts.values())
    first = next(part for part in parts.values() if part.verdict == verdict)
    mistakes: list[Any] = [mistake for part in parts.values() for mistake in part.mistakes]
    return Result(verdict, "", first.reason, mistakes, first.repair, first.counterexample, parts)
