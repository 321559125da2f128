"""Code that clips its gradient on purpose. A run without the clips shows if the rest is right."""

import ast
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import replace

import numpy as np

from ..formulas.read.syntax import Source
from ..result import Mistake, Result, listed
from .arguments import Setting
from .differences import Probe
from .editing import SourceFile, called, source_files
from .numbers import attempt
from .program import Outputs, Program

CLIPS = ("clip", "clamp", "minimum", "maximum")


def _clipped(call: ast.Call) -> ast.expr | None:
    """g, of np.clip(g, -5, 5), g.clip(-5, 5) or np.minimum(5, g)."""
    if not any(word in called(call) for word in CLIPS):
        return None
    if isinstance(call.func, ast.Attribute) and ast.unparse(call.func.value) not in ("np", "numpy"):
        return call.func.value
    arrays = [x for x in call.args if any(isinstance(y, ast.Name) for y in ast.walk(x))]
    is_relu = called(call) == "maximum" and "0" in map(ast.unparse, call.args)
    return arrays[0] if arrays and not is_relu else None


def _is_rescaling(statement: ast.stmt) -> bool:
    match statement:
        case ast.AugAssign(op=ast.Mult() | ast.Div()):
            return True
        case ast.Assign(value=ast.BinOp(op=ast.Mult() | ast.Div())):
            return True
    return False


class Unclipped(ast.NodeTransformer):
    """It takes the clips out of some lines, and notes every line that has one in `found`.
    What was clipped is multiplied by the factor."""

    def __init__(self, lines: list[int], factor: float = 1) -> None:
        self.lines, self.factor = lines, factor
        self.found: list[int] = []

    def _without(self, node: ast.stmt | ast.expr, rest: ast.AST) -> ast.AST:
        self.found.append(node.lineno)
        return ast.copy_location(self.visit(rest), node) if node.lineno in self.lines else node

    def visit_Call(self, node: ast.Call) -> ast.AST:
        if (array := _clipped(node)) is not None:
            return self._without(node, ast.BinOp(array, ast.Mult(), ast.Constant(self.factor)))
        return self.generic_visit(node)

    def visit_Assign(self, node: ast.Assign) -> ast.AST:
        match node.targets:  # g[g > 5] = 5
            case [ast.Subscript(slice=ast.Compare(comparators=[bound]))]:
                if ast.unparse(bound) == ast.unparse(node.value) != "0":
                    return self._without(node, ast.Pass())
        return self.generic_visit(node)

    def visit_If(self, node: ast.If) -> ast.AST:
        match node:  # if norm > 5: g *= 5 / norm
            case ast.If(ast.Compare(ops=[ast.Gt() | ast.GtE()]), body, []):
                if all(map(_is_rescaling, body)):
                    return self._without(node, ast.Pass())
        return self.generic_visit(node)


def _lines_with_clips(file: SourceFile) -> list[int]:
    survey = Unclipped([])
    survey.visit(file.tree)
    return sorted(file.reached_lines().intersection(survey.found))


def _without(file: SourceFile, lines: list[int], factor: float = 1) -> AbstractContextManager[None]:
    edited = Unclipped(lines, factor).visit(ast.parse(file.source.text))
    return file.running(ast.fix_missing_locations(edited))


def outside_the_loss(program: Program, setting: Setting, before: Outputs) -> set[tuple[str, int]]:
    """The files and lines of the clips that the loss does not use."""
    found = set()
    for file in source_files(program):
        for line in _lines_with_clips(file):
            with _without(file, [line], factor=0.5):
                if program.losses([setting])[0] == before.loss:
                    found.add((file.path, line))
    return found


def as_the_cause(
    result: Result, program: Program, failure: Probe, holds: Callable[[], bool]
) -> Result | None:
    """The report, if clips that the loss does not use are all that is wrong."""
    name, before = failure.block.argument, failure.outputs
    for file in source_files(program):
        lines, active = [], []
        for line in _lines_with_clips(file):
            with _without(file, [line]):
                after = attempt(program, failure.setting)
            if after and after.loss == before.loss:
                lines.append(line)
                if not np.array_equal(after.gradients[name], before.gradients[name]):
                    active.append(line)
        # A backward pass may need some of its clips, as it does for the slope of a maximum.
        for chosen in filter(None, [lines, *([line] for line in active if lines[1:])]):
            with _without(file, chosen):
                if holds():
                    shown = [line for line in active if line in chosen] or chosen
                    return _reported(result, file.source, shown)
    return None


def _reported(result: Result, source: Source, lines: list[int]) -> Result:
    where = f"line{'s' if lines[1:] else ''} {listed(lines)}"
    why = f"Without the clipping in {where}, it holds. Check it before you clip it."
    return replace(
        result,
        reason=f"it is right up to the clipping in {where}",
        mistakes=[Mistake("clipped", why)],
        file=source.name,
        line=lines[0],
        quoted=[source.text.split("\n")[line - 1].strip() for line in lines],
        notes=[("why", why), *(note for note in result.notes if note[0] == "given")],
    )
