"""From a number that was solved for to the constant that was meant, such as -1/(2m) or 1/ln 2.

A quantity is a graph in a formula, and a piece of text in code.
"""

from collections.abc import Iterable
from fractions import Fraction
from itertools import combinations
from math import log2, prod
from typing import Generic, NamedTuple, TypeVar

import numpy as np

Q = TypeVar("Q")
LARGEST_DENOMINATOR = 100


class Base(NamedTuple, Generic[Q]):
    quantity: Q
    value: float
    cost: float  # as against 1 for a factor of 2. Only those of at most 1 are paired


class Product(NamedTuple, Generic[Q]):
    cost: float
    rational: Fraction
    powers: tuple[tuple[Q, int], ...]


class Products(Generic[Q]):
    """Fractions, times powers of one or two quantities."""

    def __init__(self, bases: Iterable[Base[Q]]) -> None:
        powers = [(x, p, n**p, cost * abs(p)) for x, n, cost in bases for p in (1, -1, 2, -2)]
        pairs = combinations([power for power in powers if power[3] <= 1], 2)
        self.products = [
            (),
            *((x,) for x in powers),
            *((a, b) for a, b in pairs if a[0] is not b[0] and a[2] * b[2] != 1),
        ]
        self.values = np.array([prod(power[2] for power in powers) for powers in self.products])

    def equal_to(self, c: float, error: float = 1e-10) -> list[Product[Q]]:
        """The simplest first. With a large relative error, only short fractions mean anything."""
        if not 1e-11 < abs(c) < 1e11:
            return []
        rest = abs(c) / self.values
        # A fraction p/q is believed if few of that length would fit some product by chance.
        longest = max(0.1 / (error * len(rest)), 4.5) if error > 1e-9 else np.inf
        denominators = np.arange(1, int(min(longest**0.5, LARGEST_DENOMINATOR)) + 1)
        tops = np.outer(np.maximum(rest, 1 / rest), denominators)
        whole = np.abs(tops - tops.round()) < np.minimum(error * tops, max(1e-3, 4 * error))
        whole &= tops * denominators < longest
        found = []
        for k in np.flatnonzero(whole.any(axis=1)):
            q = int(whole[k].argmax()) + 1
            p = int(tops[k, q - 1].round())
            rational = Fraction(p, q) ** (1 if rest[k] > 1 else -1) * (1 if c > 0 else -1)
            cost = log2(p * q) + sum(power[3] for power in self.products[k])
            found.append(Product(cost, rational, (*(power[:2] for power in self.products[k]),)))
        found.sort(key=lambda x: x.cost)
        return [x for x in found if x.cost <= found[0].cost + 2.5]
