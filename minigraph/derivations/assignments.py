"""Definitions: `h = ...`, `dW += ...`, `d[mask] = 0`, `N, D = X.shape` and `f(z) = ...`."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from ..engine.functions import graph, var
from ..engine.graph import Expr, walk
from ..formulas.read.brackets import listed_at
from ..formulas.read.indexed import Each, unbound_letters
from ..formulas.read.modules import USUAL, imported
from ..formulas.read.parse import parse
from ..formulas.read.scope import Binding, Scope, is_array, new_memory
from ..formulas.read.spelling import identifier
from ..formulas.read.syntax import BadInput, Misfit, Node, Span, Undeclared
from ..formulas.read.vocabulary import built_in
from .claims import chain
from .remarks import is_bound, refuse_remark
from .sheet import Claim, Sheet
from .statements import Statement
from .targets import Target, is_further_member, is_phrase, named, phrase

_DEF = re.compile(r"def\s+(?P<name>\w+)\s*\((?P<takes>[^()]*)\)\s*:\s*return\b\s*")
_HANDLE = re.compile(r"(?P<name>\w+)\s*=\s*(?:@\s*\(|lambda\s)(?P<takes>[\w\s,]*)[:)]\s*")
_CALL = re.compile(r"(?P<name>[^=]+?)\s*\((?P<takes>(?:[^()]|(?<=\{)\([^()]*\))*)\)")
_ENTRY_OF_A_CALL = re.compile(_CALL.pattern + r"_\{?(?P<index>[a-z])\}?")
_EQUATION = re.compile(_CALL.pattern + r"\s*(?::?=(?!=)|[≡≔≜]|\\(?:equiv|coloneqq|triangleq)\b)\s*")
_UPDATES = {"numpy": ("**", "@"), "matlab": (".*", "./", ".^", "^"), "latex": ()}


def function(sheet: Sheet, statement: Statement) -> bool:
    """f(z) = ... is a helper function. J(θ) = ..., for a declared θ, is a step as well."""
    forms = (form.match(sheet.text, *statement.span) for form in (_DEF, _HANDLE, _EQUATION))
    match = next(filter(None, forms), None)
    name = match and sheet.name_at(match.span("name"))
    if not match or not name:
        return False
    listed = re.split(r"[,;]|\|+|\\\||\\mid\b", match["takes"])
    takes = tuple(identifier(word, sheet.notation) or "" for word in listed)
    old = sheet.scope.find(name)
    if all(takes) and old:
        sheet.introduce(name, match.span("name"))
    is_part = sheet.notation == "matlab" and match.re is _EQUATION and _is_array(old)  # d(k) = 0
    if (
        not all(takes)
        or is_part
        or is_further_member(sheet, statement.parts[0])
        or (old and old.kind == "variable")
    ):
        return False
    chained = match.re is _EQUATION and len(statement.parts) > 2
    parts = statement.parts[1:] if match.re is _EQUATION else [(match.end(), statement.span[1])]
    if chained and is_undefined(sheet, parts[0], takes):
        return False
    inner = sheet.scope
    for parameter in takes:
        if not (known := inner.find(parameter)) or known.kind != "variable":
            inner = inner.having(Binding(parameter, "variable"))
    target = named(sheet, match.span("name"), parts[0], inner)
    assert target
    for letter in target.letters:
        inner = inner.having(Binding(letter, "variable"))
    tree = parse(sheet.text, parts[0], inner)
    if is_bound(sheet, tree) and not target.letters:
        at_scalars = _with_any_arguments(sheet.scope, takes, scalar=True)
        refuse_remark(sheet, tree, sheet.formula(name, tree, parts[0], scope=at_scalars))
    scripts = "".join(script for name in takes for script in re.findall(r"[_^].*", name))
    letters = [x for x in unbound_letters(tree) if x not in (*inner.indices, *target.letters)]
    loose = [x for x in letters if not inner.find(x) or x in scripts]
    if loose and is_phrase(sheet, statement.parts[0]):  # h(x^{(i)}) = ... y^{(i)} ...
        return False
    sheet.introduce(target.name, match.span("name"))
    if name.endswith("'") and match.re is _EQUATION and sheet.notation == "latex":
        if _is_gradient(sheet, name[:-1], takes):
            return False
        if has_slope := _has_slope(sheet, statement.parts[0], takes):
            _for_any_argument(sheet, takes, statement.parts, scalar=True)
        chained &= not has_slope
    if match.re is _EQUATION and _is_step(sheet, target._replace(takes=takes), tree, parts):
        chain(sheet, target._replace(takes=takes), parts)
        return True
    family, scope = target.family([]), replace(sheet.scope, indices={})
    scope = scope.with_indices({letter: graph(n) for letter, n in sheet.scope.numbers.items()})
    helper = Binding(
        target.name, "function", None, tree, scope, parts[0], (*target.letters, *takes)
    )
    sheet.bind(replace(helper, family=family))
    if chained:
        _for_any_argument(sheet, takes, parts)
    return True


def _is_array(known: Binding | None) -> bool:
    return bool(
        known and not known.parameters and isinstance(known.value, Expr) and known.value.dims
    )


def _is_step(sheet: Sheet, target: Target, tree: Node, parts: list[Span]) -> bool:
    """It is if it has a value as it stands. Arguments that it doesn't use are only decoration."""
    mentioned = {sheet.scope.key(x.value) for x in tree.walk() if x.kind in ("name", "counter")}
    for name in target.takes:
        if not (known := sheet.scope.find(name)) or known.kind != "variable":
            if sheet.scope.key(name) in mentioned or sheet.notation != "latex":
                return False
        elif _is_of_members(known) and sheet.scope.key(name) in _whole_names(sheet, tree):
            return False  # h(x) = θᵀx is for one of the x^{(i)}
    if target.name.endswith("'"):
        return False
    each = Node("each", Each(target.letters, ()), (tree,), tree.span) if target.letters else tree
    value = sheet.formula(target.name, each, parts[0]).value
    if isinstance(value, Misfit) and value.kind != "shape":
        raise BadInput(value.cause, *value.spans)
    is_decoration = sheet.notation == "latex" and mentioned.isdisjoint(
        map(sheet.scope.key, target.takes)
    )
    return isinstance(value, Expr) and (
        value.ndim == len(target.letters) or len(parts) > 1 or is_decoration
    )


def _is_of_members(known: Binding) -> bool:
    """As an argument, x is one of the x^{(i)} or of the vectors x_i, but θ is all of the θ_j."""
    family = known.family
    return bool(family and (family.raised or getattr(known.value, "ndim", 0) > len(family.letters)))


def _whole_names(sheet: Sheet, tree: Node) -> set[Any]:
    """The names that never have indices."""
    indexed = [node.args[0] for node in tree.walk() if node.kind == "entry"]
    every, with_indices = (
        {sheet.scope.key(x.value) for x in nodes if x.kind == "name"}
        for nodes in (tree.walk(), indexed)
    )
    return every - with_indices


def _is_gradient(sheet: Sheet, name: str, takes: tuple[str, ...]) -> bool:
    """J'(θ) = ... is a claim and no more, if J is a step or has several arguments."""
    known = sheet.scope.find(name)
    return bool(known and (known.kind == "step" or known.parameters[1:]))


def _has_slope(sheet: Sheet, head: Span, takes: tuple[str, ...]) -> bool:
    """Is f' known already, as the slope of f? Then what a line says of it is a claim too."""
    scope = _with_any_arguments(sheet.scope, takes, scalar=True)
    try:
        sheet.meaning(scope).value(parse(sheet.text, head, scope))
    except BadInput:
        return False
    return True


def _with_any_arguments(scope: Scope, takes: tuple[str, ...], scalar: bool) -> Scope:
    """Each is a new scalar, or one of a family. Other variables stay as they are declared."""
    for name in takes:
        known = scope.find(name)
        is_whole = known and (known.kind == "variable" or known.family)
        if not known and name.endswith("^2"):
            scope = scope.having(Binding(name, "variable", _square(scope, name, scalar)))
        elif scalar or not known or not is_whole or _is_of_members(known):
            dims = ()
            if known and known.family and not scalar:
                dims = known.value.dims[len(known.family.letters) :]
            scope = scope.having(
                Binding(name, "variable", var(name + "'" if known else name, *dims))
            )
    return scope


def _square(scope: Scope, name: str, is_new: bool) -> Expr:
    """The σ² in f(μ, σ²) is the square of σ, if that is declared, and is never negative."""
    root = scope.find(name.removesuffix("^2"))
    if root and isinstance(root.value, Expr) and not root.value.dims and not is_new:
        return root.value**2
    return var(name, domain="positive")


def _for_any_argument(
    sheet: Sheet, takes: tuple[str, ...], parts: list[Span], scalar: bool = False
) -> None:
    """The links of σ(z) = a = b, as claims."""
    outer, sheet.scope = sheet.scope, _with_any_arguments(sheet.scope, takes, scalar)
    try:
        chain(sheet, None, parts)
    except BadInput as error:
        for part in parts[1:]:
            link = Binding("", "claim", error, None, outer, part)
            sheet.claims.append(Claim(sheet.source.line(part[0]), "the identity", graph(0), link))
    sheet.scope = outer


def is_undefined(sheet: Sheet, span: Span, takes: Sequence[str] = ()) -> bool:
    """Is it one name, or one call, that has no meaning yet?"""
    call = _CALL.fullmatch(sheet.text, *span) if sheet.notation == "latex" else None
    name = sheet.name_at(call.span("name") if call else span)
    if sheet.notation != "latex" or not name or name in takes:
        return False
    try:
        if (tree := sheet.parse(span, head=True)).kind == "member":
            return tree.args[0].kind == "number"
    except Undeclared as error:
        return error.spans[0][0] == span[0]
    except BadInput:
        pass
    return False


def assign(sheet: Sheet, statement: Statement) -> None:
    head, sign = statement.parts[0], statement.signs[0]
    several = re.fullmatch(r"[(\[]?\s*([\w~]+(?:[\s,]+[\w~]+)+),?\s*[)\]]?", sheet[head])
    if sheet.notation != "latex" and several and sign == "=":
        return _unpack(sheet, re.findall(r"[\w~]+", several[1]), statement.parts[1])
    name, right = sheet.name_at(head), statement.parts[1:]
    if sign == "=" and name and not _is_identity(sheet, name):
        target = named(sheet, head, right[0])
        assert target
        if _is_settled(sheet, target):
            return None
        sheet.introduce(target.name, head)
        chain(sheet, target, right)
        return _refuse_doubtful(sheet, target, head)
    if sign == "=" and (entries := _entries_of_a_call(sheet, head)):
        return chain(sheet, entries, right)
    if sign == "=" and is_phrase(sheet, head):
        return chain(sheet, phrase(sheet, head, right[0]), right)
    target_tree = sheet.parse(head, head=True)
    if sign != "=" or target_tree.kind == "index":
        return _update(sheet, target_tree, statement)
    if sheet.notation != "latex" and target_tree.kind != "derivative":
        raise BadInput("only a name can be assigned to; for an identity, write ==", head)
    return chain(sheet, None, statement.parts)


def _entries_of_a_call(sheet: Sheet, head: Span) -> Target | None:
    """s(z)_i = ... defines what s_i(z) = ... does. So does σ(z)_i, which is no sigmoid then."""
    match = _ENTRY_OF_A_CALL.fullmatch(sheet.text, *head) if sheet.notation == "latex" else None
    name = match and sheet.name_at(match.span("name"))
    if not match or not name or sheet.scope.find(name) or (built_in(name) and name != "sigma"):
        return None
    takes, _ = listed_at(sheet.text, match.end("name"), head[1])
    if not takes or not all(map(sheet.scope.find, takes)) or sheet.scope.find(match["index"]):
        return None
    return Target(name, (match["index"],), match["name"] + "_{#1}", takes=tuple(takes))


def _is_settled(sheet: Sheet, target: Target) -> bool:
    """A line for every layer l, with no `for`, leaves alone a layer that has a line of its own."""
    old = sheet.scope.find(target.name)
    is_general = bool(sheet.scope.numbers) and not sheet.clause.is_written
    is_own = old and not (old.scope and old.scope.numbers)
    return bool(is_general and is_own and target.name not in sheet.pending)


def _refuse_doubtful(sheet: Sheet, target: Target, head: Span) -> None:
    new = sheet.scope.find(target.name)
    assert new
    if sheet.source.is_document and new.earlier and new.earlier.kind == "variable":
        steps = [b.value for b in sheet.defined if b.kind == "step" and isinstance(b.value, Expr)]
        if new.earlier.value in walk(steps):
            advice = "an update or a solution is no claim, so put 'minigraph: skip' before it"
            raise BadInput(f"{target.name} is a variable of the equations above: {advice}", head)
    if sheet.scope.numbers and _is_array(new):
        for node in new.tree.walk() if new.tree else ():
            start = sheet.scope.find(node.value) if node.kind == "name" else None
            if start and start.tree and (start.tree.kind, start.tree.value) == ("number", 0):
                advice = r"give it a size, as in \mathbf{0}_k"
                raise BadInput(f"{start.name} is the number 0 here: {advice}", start.text)


def _update(sheet: Sheet, target: Node, statement: Statement) -> None:
    owner, sign = target.args[0] if target.kind == "index" else target, statement.signs[0]
    if owner.kind != "name" or len(statement.parts) > 2:
        raise BadInput("only a name can be updated", target.span)
    if sign[:-1] not in ("", "+", "-", "*", "/", *_UPDATES[sheet.notation]):
        raise BadInput(f"{sign} is not read", statement.span)
    kind, old = ("assigned", target.args) if target.kind == "index" else ("binary", (target,))
    tree = Node(kind, sign[:-1], (*old, sheet.parse(statement.parts[1])), statement.span)
    _change(sheet, owner, tree, statement.parts[1])


def take_import(sheet: Sheet, span: Span) -> None:
    paths, scope = imported(sheet.text, span), sheet.scope
    helpers = " ".join(sheet[x.text] for x in sheet.defined if x.parameters)
    for name, path in paths.items():
        if old := scope.find(name):
            raise BadInput(f"this imports {name}, which is already a {old.kind}", span)
        is_new = path != scope.imports.get(name, USUAL.get(name, "numpy." + name))
        if is_new and re.search(rf"(?<![\w.]){name}\b", helpers):
            raise BadInput(f"a function above uses {name}: put this import before it", span)
        if path.endswith("numpy"):
            prefixed = re.findall(rf"\b{name}\.(\w+)", sheet.text)
            scope = replace(scope, prefixed=scope.prefixed.union(prefixed))
    sheet.scope = replace(scope, imports=scope.imports | paths)


def add_at(sheet: Sheet, statement: Statement) -> None:
    """np.add.at(x, key, new) is x[key] += new, but for an index that repeats."""
    call = sheet.parse(statement.span)
    if call.value != ".at" or len(call.args) != 3 or call.args[0].kind != "name":
        raise BadInput("write np.add.at(name, indices, values)", statement.span)
    owner, key, new = call.args
    keys = key.args if key.kind == "tuple" and not key.value and key.args[1:] else (key,)
    _change(sheet, owner, Node("assigned", "add.at", (owner, *keys, new), statement.span), new.span)


def _change(sheet: Sheet, owner: Node, tree: Node, text: Span) -> None:
    """An update in place, which all that share the array's memory see."""
    updated = sheet.formula(owner.value, tree, text)
    before = sheet.scope.find(owner.value)
    if not before or not (is_array(before) or before.memory.is_array):
        sheet.define(updated)  # a number is replaced, not changed
        return
    updated = sheet.define(replace(updated, memory=before.memory))
    for other in sheet.scope.bindings.values():
        if other.memory.data & before.memory.data and other is not updated:
            stale = f"this changes {other.name} too, as a view of it: add .copy()"
            is_same = other.memory.view is before.memory.view
            value = updated.value if is_same else BadInput(stale, owner.span)
            sheet.bind(replace(updated, name=other.name, value=value, memory=other.memory))


def _is_identity(sheet: Sheet, name: str) -> bool:
    """A^T = ... is an equation between known things, and defines nothing."""
    base, _, high = name.partition("^")
    return bool(high in ("T", "-1", "-T") and sheet.scope.find(base) and not sheet.scope.find(name))


def _unpack(sheet: Sheet, names: list[str], span: Span) -> None:
    tree = sheet.parse(span)
    if tree.kind == "tuple" and len(tree.args) == len(names):
        parts = [sheet.formula(n, x, x.span) for n, x in zip(names, tree.args, strict=True)]
    else:
        meaning = sheet.meaning()
        values = meaning.value(tree)
        if not isinstance(values, tuple) or len(values) != len(names):
            raise BadInput(f"{len(names)} values are needed here, as a shape gives", span)
        whole = Binding("", "step", trap=meaning.trap, derivatives=tuple(meaning.derivatives))
        parts = [
            replace(whole, name=name, value=graph(value), memory=new_memory())
            for name, value in zip(names, values, strict=True)
        ]
        for i, memory in enumerate(meaning.memory(tree, sheet.scope).parts):
            parts[i] = replace(parts[i], memory=memory)
    for part in parts:
        sheet.define(part)
