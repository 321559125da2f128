"""What a model's attributes are made from, as the assignments in the user's files show.

Attributes and a dict's keys go by their last names, with a dot: `.W` is self.W and params["W"].
"""

import ast
import inspect
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from executing import Source

from .editing import called
from .ownership import is_users_frame
from .program import Program

MEASURES = {"shape", "size", "ndim", "dtype", "len", "zeros_like", "ones_like", "full_like"}
COPIES = {"copy", "deepcopy", "array", "asarray", "astype", "get", "getattr", "pop"}
COPIES |= {"float", "float32", "float64"}
SCOPES = (ast.FunctionDef, ast.ClassDef, ast.Lambda)


class Assignment(NamedTuple):
    target: str
    sources: frozenset[str]  # with those of the local names among them
    copied: frozenset[str] | None  # its names, if nothing is computed from them
    scope: ast.AST
    owner: str  # the class, if the target is on self


def _name(node: ast.AST) -> str | None:
    match node:
        case ast.Name(name):
            return name
        case ast.Attribute(attr=name) | ast.Subscript(slice=ast.Constant(str() as name)):
            return "." + name
        case ast.Subscript(array):
            return _name(array)
    return None


def _sources(node: ast.AST) -> Iterator[str]:
    word = called(node) if isinstance(node, ast.Call) else getattr(node, "attr", "")
    if word not in MEASURES:
        yield from filter(None, [_name(node)])
        for child in ast.iter_child_nodes(node):
            yield from _sources(child)


def _computes(node: ast.AST) -> bool:
    if isinstance(node, ast.BinOp):
        return any(isinstance(x, ast.Name) for x in ast.walk(node))
    if isinstance(node, ast.Subscript) and isinstance(node.slice, ast.Slice):
        return True
    is_measure = getattr(node, "attr", "") in MEASURES
    return is_measure or (isinstance(node, ast.Call) and called(node) not in COPIES)


def _pairs(target: ast.expr, value: ast.expr) -> Iterator[tuple[ast.expr, ast.expr]]:
    match target, value:
        case ast.Tuple(targets), ast.Tuple(values) if len(targets) == len(values):
            yield from zip(targets, values, strict=True)
        case ast.Tuple(targets), _:
            yield from ((each, value) for each in targets)
        case _:
            yield target, value


def _assigned(node: ast.AST, scope: ast.AST) -> Iterator[tuple[ast.expr, ast.expr]]:
    """The targets and values of one node. What a method returns counts as an attribute."""
    match node:
        case ast.Assign(targets, value):
            for target in targets:
                yield from _pairs(target, value)
        case ast.AnnAssign(target, _, ast.expr() as value) | ast.For(target, value):
            yield from _pairs(target, value)
        case ast.AugAssign(ast.Name() as target, _, value):
            yield target, value
        case ast.Call(ast.Attribute(target, "append"), [value]):
            yield target, value
        case ast.Call(ast.Name("setattr"), [holder, ast.Constant(str() as name), value]):
            yield ast.Attribute(holder, name), value
        case ast.Call(_, args, options):  # a parameter goes by its function and its place or name
            for place, value in (*enumerate(args), *((x.arg, x.value) for x in options)):
                target = ast.Attribute(ast.Name(""), f"{called(node)}({place})")
                yield (value, ast.Tuple(args)) if place == "out" else (target, value)
        case ast.Dict(keys, values):
            named = ((key, x) for key, x in zip(keys, values, strict=True) if key)
            yield from ((ast.Subscript(node, key), x) for key, x in named)
        case ast.Return(ast.expr() as value) if isinstance(scope, ast.FunctionDef):
            yield ast.Attribute(ast.Name("self"), scope.name), value


def _in_scope(scope: ast.AST, owner: str) -> Iterator[Assignment]:
    nodes, pairs = list(ast.iter_child_nodes(scope)), []
    for node in nodes:
        if isinstance(node, SCOPES):
            yield from _in_scope(node, node.name if isinstance(node, ast.ClassDef) else owner)
        else:
            nodes += ast.iter_child_nodes(node)
            pairs += [(x, set(_sources(value)), value) for x, value in _assigned(node, scope)]
    local: dict[str | None, set[str]] = {}
    if isinstance(scope, ast.FunctionDef) and scope.name == "__init__":
        for i, x in enumerate(scope.args.args[1:]):
            local[x.arg] = {f".{owner}({i})", f".{owner}({x.arg})"}
    for target, sources, _ in pairs:
        local.setdefault(_name(target), set()).update(sources)
    for target, sources, value in pairs:
        if (name := _name(target) or "").startswith("."):
            copied = None if any(map(_computes, ast.walk(value))) else frozenset(sources)
            while more := {y for x in sources if x[0] != "." for y in local.get(x, ())} - sources:
                sources = sources | more
            is_own = "self" in _sources(target)
            yield Assignment(name, frozenset(sources), copied, scope, owner if is_own else "")


@lru_cache(maxsize=32)
def _in_file(tree: ast.AST) -> list[Assignment]:
    return list(_in_scope(tree, ""))


def assignments(program: Program) -> list[Assignment]:
    """Those in the files of the model's classes, and of the code that has asked for the check."""
    classes = [x for x in program.state.objects if isinstance(x, type)]
    methods = [x for each in classes for x in vars(each).values() if inspect.isfunction(x)]
    files = {x.__code__.co_filename for x in (*program.state.functions, *methods)}
    frame = inspect.currentframe()
    while frame := frame and frame.f_back:
        if is_users_frame(frame):
            files.add(frame.f_code.co_filename)
    trees = filter(None, (Source.for_filename(name).tree for name in sorted(files)))
    owners = {"", *(x.__name__ for x in classes)}
    return [x for tree in trees for x in _in_file(tree) if x.owner in owners]


def made_from(name: str, every: list[Assignment]) -> set[str]:
    """As L is in `self.L = cholesky(self.S)`, or in `self.S, self.L = S, cholesky(S)`. An
    attribute that is made from its own last value is being trained, and is a weight itself."""
    made, steps = {"." + name}, [x for x in every if x.target not in x.sources]
    copied = {(x.scope, y) for x in every if x.target in made for y in x.copied or ()}
    copied -= {(scope, y) for scope, y in copied if y in ("self", "np") or y[1:] in COPIES}

    def is_made(x: Assignment) -> bool:
        """A plain copy of what the weight started from is only data."""
        from_a_copy = x.copied is None and any((x.scope, y) in copied for y in x.sources)
        return from_a_copy or not made.isdisjoint(x.sources)

    while more := {x.target for x in steps if is_made(x)} - made:
        made |= more
    return {x[1:] for x in made} - {name}


def is_computed(name: str, every: list[Assignment]) -> bool:
    """As `self.scale = width**-0.5` is, which makes it no option of its own."""
    own = [x for x in every if x.target == "." + name]
    own = [x for x in own if getattr(x.scope, "name", "").endswith("init__")] or own
    own += [x for x in every if x.target[-1] == ")" and any(x.target in y.sources for y in own)]
    return any(x.copied is None for x in own if x.target not in x.sources)
