"""Points on both sides of the numbers that the code compares against, as in `if x[i] >= 3.2`, and
sizes past its whole numbers, as in `range(0, len(X), 32)`."""

import dis
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from itertools import groupby, pairwise, product
from math import prod, sqrt
from types import CellType, FunctionType
from typing import Any

import numpy as np

from ..engine.shapes import DISCRETE
from ..verify.guards import LARGEST
from ..verify.numeric.evaluation import conform
from .arguments import Arguments, Setting
from .octave import OctaveFunction
from .options import numbers
from .ownership import codes_in, words
from .paths import last_name
from .program import Program
from .task import parameters

MOST_THRESHOLDS, MOST_LENGTHS = 6, 3
LONGEST, MOST_ENTRIES = 2000, 300_000  # of a size, and of the arrays at one point
BESIDE = ((1.01, 1.1), (0.5, 0.99))  # just past a threshold, and short of it
SCALES = np.geomspace(0.25, 4, 9)  # for a threshold on something that is made from the entries
MASK = -1e4  # such a number stands for minus infinity, so no point is to reach it
BOUNDING = {"clip", "clamp", "maximum", "minimum", "max", "min"}
Line = tuple[str, int | None]


def _by_name(function: FunctionType, program: Program) -> dict[str, Any]:
    cells = zip(function.__code__.co_freevars, function.__closure__ or (), strict=True)
    named = function.__globals__ | {
        x: cell.cell_contents for x, cell in cells if cell != CellType()
    }
    named |= {name: p.default for name, p in parameters(function).items()}
    return named | {last_name(path): x for path, x in numbers(program).items()}


def _mentioned(
    program: Program, functions: Iterable[FunctionType]
) -> Iterator[tuple[Line, bool, list[float]]]:
    """Each line of the code, whether it compares, and the numbers that it has or names."""
    for function in functions:
        named = _by_name(function, program)
        for code in codes_in(function.__code__):
            steps = list(dis.get_instructions(code))
            named |= {b.argval: a.argval for a, b in pairwise(steps) if _sets_a_number(a, b)}
            for line, own in groupby(steps, lambda x: x.positions and x.positions.lineno):
                yield (code.co_filename, line), *_on_one_line(list(own), named)


def _sets_a_number(a: dis.Instruction, b: dis.Instruction) -> bool:
    return a.opname in ("LOAD_CONST", "LOAD_SMALL_INT") and b.opname.startswith("STORE")


def _on_one_line(steps: list[dis.Instruction], named: dict[str, Any]) -> tuple[bool, list[float]]:
    loaded = [x.argval for x in steps if x.opname.startswith("LOAD")]
    flat = [y for x in loaded for y in (x if type(x) is tuple else [x])]
    values: list[Any] = [named.get(x) if type(x) is str else x for x in flat]
    compares = any(x.opname == "COMPARE_OP" and x.argrepr not in ("==", "!=") for x in steps)
    return compares, [x for x in values if type(x) in (int, float, np.float64) and x > MASK]


def _in_octave(program: Program) -> list[OctaveFunction]:
    return [x for x in (program.first, program.second) if isinstance(x, OctaveFunction)]


def thresholds(program: Program, clips: Collection[Line] = ()) -> list[float]:
    """The numbers on the lines that compare, and on those with the clips."""
    found = [x for file in _in_octave(program) for x in file.thresholds]
    for line, compares, own in _mentioned(program, program.state.functions):
        found += own if compares or line in clips else []
    return found


def numbers_in(program: Program, functions: Iterable[FunctionType]) -> list[float]:
    """Those of the functions that compare or clip."""
    found = []
    for function in functions:
        lines = list(_mentioned(program, [function]))
        if any(compares for _, compares, _ in lines) or set(words(function.__code__)) & BOUNDING:
            found += [x for _, _, own in lines for x in own]
    return found


def _lengths(program: Program) -> list[float]:
    found = [x for file in _in_octave(program) for x in file.integers]
    for _, compares, own in _mentioned(program, program.state.functions):
        found += [x for x in own if compares or isinstance(x, int)]
    return found


def _by_value(
    arguments: Arguments, start: Setting, number: float, rng: np.random.Generator
) -> Iterator[Setting]:
    names = [name for name in arguments.wrt if arguments.domain(name) not in DISCRETE]
    for sign, (low, high) in product((1, -1), BESIDE):
        values = {}
        for name in names:
            x = start.values[name].copy()
            x.flat[::2] = sign * number * rng.uniform(low, high, (x.size + 1) // 2)
            values[name] = conform(x, arguments.domain(name))
        yield start.having(values)
    for i, scale in enumerate(SCALES if number > 1 else ()):
        values = {}
        for name in names:
            shape = start.values[name].shape
            signs = (-1.0) ** (i + np.arange(prod(shape))).reshape(shape)
            x = signs * scale * number * (1.02 + 0.4 * rng.uniform(size=shape) ** 2)
            values[name] = conform(x, arguments.domain(name))
        yield start.having(values)


def beside(program: Program, start: Setting, found: Iterable[float]) -> Iterator[Setting]:
    """Points on both sides of the thresholds. The usual points already lie around 1 and 2."""
    rng, sizes = np.random.default_rng(4), (abs(x) for x in found if LARGEST < abs(x) < np.inf)
    for number in sorted(dict.fromkeys(sizes), key=lambda x: x in (1, 2))[:MOST_THRESHOLDS]:
        yield from _by_value(program.arguments, start, number, rng)


def longer(program: Program, others: Iterable[float]) -> Iterator[Setting]:
    """Each free size in turn is past the code's numbers: at a multiple of one, and off any.
    x[4:] meets x[:-4] only past 8."""
    arguments, rng = program.arguments, np.random.default_rng(5)
    if not arguments.free:
        return
    found = {int(abs(x)) for x in (*_lengths(program), *others) if abs(x) <= LONGEST}
    for n in sorted(x for x in found if x > 3)[-MOST_LENGTHS:]:
        for size, name in product((2 * n, 3 * n + 1) if n <= 100 else (n + 1,), arguments.free):
            regime = 0, min(3 / sqrt(size), 1)  # so that long sums do not saturate
            with suppress(ValueError):  # the arrays would be too large
                yield arguments.drawn_in(rng, regime, 0, {name: size}, MOST_ENTRIES)
