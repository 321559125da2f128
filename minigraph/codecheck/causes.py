"""Numbers that may be the cause of a gap: masks, guards, tolerances, and tiny coefficients. The
code is run again with each kind out of the way."""

import ast
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from typing import Any, NamedTuple

from ..result import Mistake, Verdict, listed
from ..verify.guards import LARGEST, Guard, named
from .aiming import BOUNDING, MASK
from .arguments import Setting
from .editing import SourceFile, called, source_files
from .numbers import attempt
from .process import Overdue, Watchdog
from .program import Program

PROTECTED = {"log": "a log", "log2": "a log", "log10": "a log", "sqrt": "a root", "rsqrt": "a root"}
PROTECTED |= dict.fromkeys(["inv", "cholesky", "slogdet", "solve"], "a determinant")
FILLING = ("where", "masked_fill", "masked_fill_", "full", "full_like")
LOOP, TERM, SCORES = "a loop", "a term", "the scores"  # what a number ends, scales or masks
LOOSEST, TIGHT = 1e-3, 1e-11  # tolerances
SMALL = 1e-4  # such as batch norm's 1e-5: too large to pass as a guard, but worth naming
SECONDS = 10  # for the check of a loop that may now never end
OUT_OF_TIME = "it is off, and the time ran out to see if its tolerance of {} is the cause"
Site = tuple[str, tuple[int, ...], str]  # an operand's file and place, and what it protects
# The edited code can reach only a module's names.
values_seen: dict[Site, set[float | None]] = {}
replacements: dict[Site, float] = {}


class Cause(NamedTuple):
    verdict: Verdict
    reason: str
    mistakes: Sequence[Mistake] = ()


def operand(x: Any, site: Site) -> Any:
    """What the edited code calls on each operand that may be a guard."""
    values_seen.setdefault(site, set()).add(x if isinstance(x, float) else None)
    return replacements.get(site, x)


def _protected(node: ast.AST) -> tuple[ast.expr, str] | None:
    """The part of the node that must be kept off 0, and what a report calls the node."""
    match node:
        case ast.Call(args=[x, *_]) if called(node) in PROTECTED:
            return x, PROTECTED[called(node)]
        case ast.BinOp(_, ast.Div(), x) | ast.AugAssign(_, ast.Div(), x):
            return x, "a divisor"
        case ast.BinOp(x, ast.Pow(), ast.UnaryOp() | ast.Constant(float())):
            return x, "the base of a power"
    return None


def _settings(nodes: Sequence[ast.AST]) -> dict[str, list[ast.expr | ast.AugAssign]]:
    """For each name, the values that it is given, and each `+=` on it or on an alias of it."""
    found: dict[str, list[ast.expr | ast.AugAssign]] = defaultdict(list)
    for node in nodes:
        if isinstance(node, ast.Assign):
            found[ast.unparse(node.targets[0])].append(node.value)
    for node in nodes:
        if isinstance(node, ast.AugAssign) and isinstance(node.op, ast.Add):
            aliases = [x for x in found[ast.unparse(node.target)] if isinstance(x, ast.Name)]
            for name in (node.target, *aliases):
                found[ast.unparse(name)].append(node)
    return found


def _sites(nodes: Sequence[ast.AST]) -> dict[ast.AST, str]:
    """The nodes whose values go into a log, a root or a divisor, at once or through a name."""
    settings = _settings(nodes)
    functions = (x for x in nodes if isinstance(x, ast.FunctionDef))
    owner = {node: function for function in functions for node in ast.walk(function)}
    waiting: list[tuple[ast.AST, str]] = [x for node in nodes if (x := _protected(node))]
    sites: dict[ast.AST, str] = {}
    for root, protects in waiting:
        for node in (x for x in ast.walk(root) if x not in sites):
            sites[node] = protects
            if isinstance(node, ast.Name | ast.Attribute):
                for setting in settings[ast.unparse(node)]:
                    if setting.lineno <= node.lineno or owner.get(setting) is not owner.get(node):
                        waiting.append((setting, protects))
    return sites


def _stopping_tests(nodes: Sequence[ast.AST]) -> Iterator[ast.expr]:
    """The conditions on which a loop ends."""
    for loop in (x for x in nodes if isinstance(x, ast.For | ast.While)):
        if isinstance(loop, ast.While):
            yield loop.test
        for statement in loop.body:
            match statement:
                case ast.If(test, [*_, ast.Break() | ast.Return()]):
                    yield test


def _watched(file: SourceFile) -> ast.Module:
    tree, lines = ast.parse(file.source.text), file.reached_lines()
    nodes = [x for x in ast.walk(tree) if getattr(x, "lineno", None) in lines]

    def wrapped(x: ast.expr, protects: str) -> ast.expr:
        if isinstance(x, ast.Starred):
            return x
        site = file.source.name, (x.lineno, x.col_offset, x.end_col_offset), protects
        text = f"__import__('sys').modules[{__name__!r}].operand(None, {site!r})"
        call: Any = ast.parse(text, mode="eval").body
        for new in ast.walk(call):
            ast.copy_location(new, x)
        call.args[0] = x
        return call  # type: ignore[no-any-return]

    sites = _sites(nodes)
    for node in nodes:
        protects = sites.get(node)
        match node:
            case ast.BinOp(a, ast.Add(), b) if protects:
                node.left, node.right = wrapped(a, protects), wrapped(b, protects)
            case ast.BinOp(a, ast.Mult(), b):
                is_jitter = protects == "a determinant"
                role = protects if protects and is_jitter else TERM
                node.left, node.right = wrapped(a, role), wrapped(b, role)
            case ast.AugAssign(value=value) if protects:
                node.value = wrapped(value, protects)
            case ast.Assign([ast.Subscript()], value):
                node.value = wrapped(value, SCORES)
            case ast.Call() if called(node) in FILLING or (protects and called(node) in BOUNDING):
                role = SCORES if called(node) in FILLING else protects or ""
                node.args = [wrapped(x, role) for x in node.args]
                for keyword in node.keywords:
                    keyword.value = wrapped(keyword.value, role)
    for test in _stopping_tests(nodes):
        for node in (x for x in list(ast.walk(test)) if isinstance(x, ast.Compare)):
            node.left, *node.comparators = (
                wrapped(x, LOOP) for x in (node.left, *node.comparators)
            )
    return tree


def _constants(*roles: str) -> dict[Site, float]:
    """The operands in those roles that were the same float at every call."""
    found = {}
    for site, (value, *others) in values_seen.items():
        if site[-1] in roles and value is not None and not others:
            found[site] = value
    return found


def _take_out_guards(largest: float) -> list[Guard]:
    """A guard is a small number, or as little off 1."""
    guards = []
    for site, value in _constants(*PROTECTED.values(), "a divisor", "the base of a power").items():
        whole = float(value > 0.5)
        if value > 0 and 0 < abs(value - whole) <= largest * (1 + 1e-9):
            replacements[site] = whole
            guards.append(Guard(abs(value - whole), site[-1]))
    return guards


def _replace(role: str, low: float, high: float, new: float) -> str:
    """Those in the role that lie between the two numbers, in words."""
    found = {site: x for site, x in _constants(role).items() if low < x <= high}
    replacements.update(dict.fromkeys(found, new))
    return listed(sorted({f"{x:.3g}" for x in found.values()}))


def _cause(holds: Callable[[], bool], verdict: Verdict) -> Cause | None:
    if (masks := _replace(SCORES, -1e30, MASK, -1e30)) and holds():
        return Cause("tested", f"it holds at every point tried, with {masks} for minus infinity")
    if (guards := named(_take_out_guards(LARGEST))) and holds():
        return Cause("approximate", f"it holds without {guards}")
    if tolerances := _replace(LOOP, TIGHT, LOOSEST, TIGHT):
        try:
            with Watchdog().watching() as watchdog, watchdog.limit(SECONDS):
                is_the_cause = holds()
        except Overdue:
            return Cause("undecided", OUT_OF_TIME.format(tolerances))
        if is_the_cause:
            reason = f"it holds if its loop runs to a tolerance of {TIGHT}, not {tolerances}"
            return Cause("approximate", reason + (guards and f", and without {guards}"))
    larger = [guard for guard in _take_out_guards(SMALL) if guard.size > LARGEST * (1 + 1e-9)]
    if (numbers := listed(dict.fromkeys(f"{x.size:.3g}" for x in larger))) and holds():
        text = f"It would be right if the loss did not have the small constant {numbers}."
        return Cause(
            "wrong", f"it leaves out the loss's {numbers}", [Mistake("small-constant", text)]
        )
    if verdict == "approximate" and (factors := _replace(TERM, 0, SMALL, 0.0)) and holds():
        text = f"It would be right without the terms that have the factor {factors}."
        return Cause(
            "wrong", f"it is off in a term with {factors}", [Mistake("missing-term", text)]
        )
    return None


def cause(
    program: Program, settings: list[Setting], holds: Callable[[], bool], verdict: Verdict
) -> Cause | None:
    """`verdict` is what the slopes alone say, and `holds` tells if the code now does better."""
    with ExitStack() as edits:
        edits.callback(values_seen.clear)
        edits.callback(replacements.clear)
        for file in source_files(program):
            edits.enter_context(file.running(_watched(file)))
        for setting in settings:
            attempt(program, setting)
        return _cause(holds, verdict)
