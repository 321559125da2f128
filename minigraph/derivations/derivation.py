"""Read a whole derivation: find its notation, and run its statements in order."""

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from itertools import pairwise
from typing import Any

from ..engine import ops
from ..engine.functions import dim, graph
from ..engine.graph import Expr, named_sizes, names, walk
from ..formulas.read.indexed import MOST_UNROLLED, UnrollSizes
from ..formulas.read.scope import Binding, rests_on
from ..formulas.read.spelling import name_of
from ..formulas.read.syntax import BadInput, Misfit, Source, Span, Undeclared
from ..formulas.read.vocabulary import ARROW, NOT_READ, UPDATE
from ..formulas.write.write import write
from .assignments import add_at, assign, function, is_undefined, take_import
from .claims import answer, chain
from .declarations import DECLARATION, declare, given
from .macros import expanded
from .senses import find_partials
from .sheet import ADD_AT, AS_WRITTEN, Claim, Lengths, Question, Reading, Sheet, TellApart
from .statements import NOTATIONS, Statement, declared_notation
from .targets import scripts_of
from .trailing import in_order_of_need, words
from .unrolling import Runner

LENGTHS = (3, 2, 4)  # at which a recurrence is unrolled
MOST_UNROLLED_SIZES = 3
MOST_THRESHOLDS = 3  # that get a length of their own
_THRESHOLD = re.compile(
    r"(?:[-+<>=≤≥≠]|\\(?:[lg]eq?|[lg]t|neq?)"
    r"|(?:min|max)(?:\W|left)*(?:[^,\n]*,)??)\s*(\d\d?)(?!\d|\.\d)"
)
_LOOP = r"loops are not read: write a matrix product such as D @ X.T, or in LaTeX a \sum_i"
_SIDE_CONDITION = re.compile(r"(?P<name>\S+?)\s*(?P<sign>>|≥|\\geq?)\s*0")
_PROGRAM = "this is a program, and only formulas are read here: paste those alone"
REFUSED = {"if": "conditions are not read: multiply by a mask, such as (z > 0)"}
REFUSED |= dict.fromkeys(["for", "while"], _LOOP)
REFUSED |= dict.fromkeys(["def", "function", "return", "end", "class"], _PROGRAM)
# Where no reading succeeds, these tell whose error to show.
_SIGNS = {
    "numpy": r"@(?!\s*\(\w+\))|\*\*|\.T\b|\bnp\.|axis\s*=",
    "matlab": r"\.[*/^]|;\s*$|\w'(?!\()|\)'",
    "latex": r"\\[A-Za-z]{2}|\\,|\^T|[⊙ᵀ‖√²∑]|[_^]\{",
}
_NUMPY_ALONE = r"@(?!\s*\()|\*\*"  # no other notation reads these


@contextmanager
def located(source: Source) -> Iterator[None]:
    try:
        yield
    except BadInput as error:
        error.source = error.source or source
        raise


def _run(sheet: Sheet, statement: Statement) -> None:
    text, start = sheet[statement.span], statement.span[0]
    if sheet.notation == "numpy" and re.match(r"(?:import|from)\s", text):
        return take_import(sheet, statement.span)
    _refuse_update(sheet, statement)
    find_partials(sheet, statement)
    if match := re.match(r"given\s", text):
        return given(sheet, statement, match.end())
    if ADD_AT.match(text) and sheet.notation == "numpy":
        return add_at(sheet, statement)
    if len(statement.parts) > 2 and all(is_undefined(sheet, x) for x in statement.parts[:2]):
        # In h(x) = a = f(z), a is defined first.
        parts, signs = statement.parts, statement.signs
        _run(sheet, Statement((parts[1][0], statement.span[1]), parts[1:], signs[1:]))
        return _run(sheet, Statement((start, parts[1][1]), parts[:2], signs[:1]))
    if function(sheet, statement):
        return None
    if (word := re.match(r"(\w+)\b(?!\s*[-+*/:=.])", text)) and word[1] in REFUSED:
        raise BadInput(REFUSED[word[1]], (start, start + word.end()))
    if statement.signs:
        same = statement.signs[0] == "=="
        return chain(sheet, None, statement.parts) if same else assign(sheet, statement)
    if sheet.question and sheet.question.asked:
        return answer(sheet, *sheet.question.asked, statement.parts)
    if match := DECLARATION.fullmatch(text):
        return declare(sheet, match, statement.span)
    if match := _SIDE_CONDITION.fullmatch(text):
        return _confirm(sheet, match, statement.span)
    for pattern, cause in NOT_READ.items() if sheet.notation == "latex" else ():
        if match := re.compile(rf"(?=\\)(?:{pattern})").search(sheet.text, *statement.span):
            raise BadInput(cause, match.span())
    kinds = "a declaration (W: k x n), a definition (h = ...) or a claim (dF/dW = ...)"
    raise BadInput(f"a statement is {kinds}", statement.span)


def _refuse_update(sheet: Sheet, statement: Statement) -> None:
    """An algorithm's ← is an =, if it gives a value to a new name or to a derivative."""
    for before, after in pairwise(statement.parts):
        if arrow := re.compile(ARROW).search(sheet.text, before[1], after[0]):
            letters, name = scripts_of(sheet, before)[0], sheet.name_at(before)
            is_old = sheet.scope.find(letters) or (name and sheet.scope.find(name))
            left, right = ("".join(sheet[side].split()) for side in (before, after))
            uses_itself = letters in words(sheet, after) if name else left in right
            if is_old or uses_itself or before != statement.parts[0]:
                raise BadInput(UPDATE, arrow.span())


def _confirm(sheet: Sheet, condition: re.Match[str], span: Span) -> None:
    """λ > 0, after an equation, must be what the declaration of λ says."""
    known = sheet.scope.find(name_of(condition["name"]) or "")
    wanted = "positive" if condition["sign"] == ">" else "nonnegative"
    if not known or getattr(known.value, "domain", None) not in (wanted, "positive", "unit"):
        raise BadInput(f"end the declaration of {condition['name']} with '{wanted}'", span)


def _forget(sheet: Sheet, statement: Statement, error: BadInput) -> None:
    """After a definition that cannot be read, its name must not keep an older meaning."""
    head = statement.parts[0]
    bracket = re.compile(r"\((?![^{}]*\})|$").search(sheet.text, *head)
    assert bracket
    whole = sheet.name_at((head[0], bracket.start())) if statement.signs else None
    for name in (whole, scripts_of(sheet, head)[0]) if whole else ():
        if (old := sheet.scope.find(name)) and old.kind in ("step", "claim", "function"):
            line = sheet.source.line(head[0])
            lost = BadInput(f"it uses {old.name}, and line {line} could not be read")
            sheet.scope = sheet.scope.having(replace(old, value=lost))
            return


def _run_from_a_readable_link(runner: Runner, statement: Statement) -> None:
    """In F = a = b, an `a` that cannot be read is undecided, and F is then b."""
    sheet, (head, *links) = runner.sheet, statement.parts
    try:
        runner.run(statement)
    except BadInput as error:
        is_chain = sheet.notation == "latex" and links[1:] and set(statement.signs) == {"="}
        if not is_chain or isinstance(error, Misfit) or not error.spans:
            raise
        if not links[0][0] <= error.spans[0][0] < links[0][1]:
            raise
        count = len(sheet.claims)
        try:
            rest = replace(statement, parts=[head, *links[1:]], signs=statement.signs[1:])
            _run_from_a_readable_link(runner, rest)
        except BadInput:
            raise error from None
        unread = Binding("", "claim", error, None, sheet.scope, links[0])
        claim = Claim(sheet.source.line(links[0][0]), "the identity", graph(0), unread)
        sheet.claims.insert(count, claim)


def _read_once(source: Source, notation: str, question: Question | None, reading: Reading) -> Sheet:
    sheet = Sheet(source, notation, question, reading)
    runner = Runner(sheet, _run)
    lost: dict[str, int] = {}  # the line of each definition that could not be read, by its letters
    for statement in in_order_of_need(sheet, sheet.statements):
        count = len(sheet.unread)
        with sheet.tolerant():
            _run_from_a_readable_link(runner, statement)
        for error in sheet.unread[count:]:
            error.spans = error.spans or (statement.span,)
            if isinstance(error, Undeclared):
                if line := lost.get(scripts_of(sheet, error.spans[0])[0]):
                    name = source[error.spans[0]]
                    error.cause = f"it uses {name}, and line {line} could not be read"
            if statement.signs:
                head = statement.parts[0]
                lost[scripts_of(sheet, head)[0]] = source.line(head[0])
            _forget(sheet, statement, error)
    runner.finish()
    if any(isinstance(binding.value, Misfit) for binding in sheet.defined):
        claimed = {b.value for c in sheet.claims for b in rests_on(c.written) if _unfit(b)}
        for misfit in dict.fromkeys(b.value for b in sheet.defined if _unfit(b)):
            if misfit not in claimed:
                with sheet.tolerant():
                    raise BadInput(misfit.cause, *misfit.spans)
    return sheet


def read_as(
    source: Source, notation: str, question: Question | None = None, reading: Reading = AS_WRITTEN
) -> Sheet:
    """A size that has to be unrolled is given a number, and the reading starts again."""
    with located(source):
        source = expanded(source) if notation == "latex" else source
    if question and question.lengths and not reading.sizes:
        first = unrolled_at(dict(question.lengths), lengths_for(source, question), 0)
        reading = replace(reading, sizes=first)
    with located(source):
        while True:
            try:
                if question and question.at:
                    question = question.at(reading.sizes)
                return _read_once(source, notation, question, reading)
            except TellApart as clash:
                reading = replace(reading, calligraphic=reading.calligraphic + clash.letter)
            except UnrollSizes as unroll:
                sizes = [*dict(reading.sizes), *unroll.sizes]
                if len(set(sizes)) == len(reading.sizes) or len(sizes) > MOST_UNROLLED_SIZES:
                    cause = f"at most {MOST_UNROLLED_SIZES} sizes are unrolled, and they are"
                    raise BadInput(f"{cause} the file's own: here are {', '.join(sizes)}") from None
                first = unrolled_at(sizes, lengths_for(source, question), 0)
                reading = replace(reading, sizes=first)


def lengths_for(source: Source, question: Question | None = None) -> tuple[int, ...]:
    """A file that has T - 4, t > 6 or min(t, 5) needs a longer run too, and so does its answer."""
    text = source.text + "\n" + (question.text if question else "")
    numbers = {int(digits) for digits in _THRESHOLD.findall(text)}
    longer = [n + 2 for n in sorted(numbers, reverse=True) if 2 < n <= MOST_UNROLLED - 2]
    return (*longer[:MOST_THRESHOLDS], *LENGTHS)


def unrolled_at(sizes: Iterable[str], lengths: Sequence[int], turn: int) -> Lengths:
    return tuple((size, lengths[(turn + i) % len(lengths)]) for i, size in enumerate(sizes))


def again(sheet: Sheet, source: Source | None = None, **changes: Any) -> Sheet:
    """The same text in another reading, or an edited one in the same."""
    reading = replace(sheet.reading, **changes)
    return read_as(source or sheet.source, sheet.notation, sheet.question, reading)


def counterpart(claim: Claim, other: Sheet) -> Claim | None:
    """The same claim in another reading of the same text."""
    same = (c for c in other.claims if c.written.text == claim.written.text)
    return next((c for c in same if c.numbers == claim.numbers), None)


def other_lengths(sheet: Sheet) -> Iterator[Lengths]:
    lengths = lengths_for(sheet.source, sheet.question)
    for turn in range(1, len(lengths)) if sheet.reading.sizes else ():
        yield unrolled_at(dict(sheet.reading.sizes), lengths, turn)


def at_other_lengths(sheet: Sheet) -> Iterator[Sheet]:
    """A length at which the file has no meaning is left out, as 2 is if it has h_3."""
    for sizes in other_lengths(sheet):
        with suppress(BadInput):
            yield again(sheet, sizes=sizes)


def _unfit(binding: Binding) -> bool:
    return isinstance(binding.value, Misfit)


def read(source: Source, question: Question | None = None, notation: str | None = None) -> Sheet:
    """With no notation named, every notation that can read the text must mean the same by it."""
    with located(source):
        if (
            notation := "latex"
            if source.is_document
            else declared_notation(source.text) or notation
        ):
            return read_as(source, notation, question)
        sheets, errors = [], {}
        text = re.sub(r"[#%].*|(?<=[(=,]) ?'[^']*'", "", source.text)
        for notation in NOTATIONS:
            try:
                sheets.append(read_as(source, notation, question))
            except BadInput as error:
                errors[notation] = error
            else:
                if (
                    notation == "numpy"
                    and re.search(_NUMPY_ALONE, text)
                    and not _unread_links(sheets[0])
                ):
                    return sheets[0]
        if not sheets:

            def likelihood(notation: str) -> tuple[int, list[int]]:
                reached = [source.line(start) for start, _ in errors[notation].spans[:1]]
                return len(re.findall(_SIGNS[notation], text, re.M)), reached

            raise errors[max(errors, key=likelihood)]
        fewest = min(map(_unread_links, sheets))
        sheets = [sheet for sheet in sheets if _unread_links(sheet) == fewest]
        for other in sheets[1:]:
            _refuse_difference(sheets[0], other)
    return sheets[0]


def _unread_links(sheet: Sheet) -> int:
    return sum(claim.written.tree is None for claim in sheet.claims)


def _refuse_difference(a: Sheet, b: Sheet) -> None:
    def lines(sheet: Sheet) -> list[Binding]:
        return sheet.defined + [claim.written for claim in sheet.claims]

    def sense(binding: Binding) -> Any:
        if not isinstance(binding.value, Expr):
            return type(binding.value)
        named = [x for x in walk([binding.value]) if x.op is ops.NAMED]
        return write([binding.value], "matlab", known=named).bodies

    same = len(lines(a)) == len(lines(b))
    pairs = zip(lines(a), lines(b), strict=False)
    apart = next((x for x, y in pairs if x.value is not y.value and sense(x) != sense(y)), None)
    if apart or not same or [c.subject for c in a.claims] != [c.subject for c in b.claims]:
        choices = f"'notation: {a.notation}' or 'notation: {b.notation}'"
        cause = f"this means one thing in {a.notation} and another in {b.notation}"
        raise BadInput(f"{cause}: begin with the line {choices}", *([apart.text] if apart else []))


def about(objective: Expr, wrt: Expr, *others: Expr) -> Question:
    """The question of one gradient of a graph.

    A text may use the graph's names and sizes, and the variables of any other graphs.
    """
    nodes = walk([wrt, objective, *(x for x in walk(others) if x.op is ops.VAR)])
    known = names(nodes)
    sizes = named_sizes(nodes)
    bindings = [Binding(size, "size", dim(size)) for size in sizes]
    bindings += [Binding(name, "step" if x.args else "variable", x) for name, x in known.items()]
    if not objective.name and "F" not in (*known, *sizes):
        bindings.append(Binding("F", "step", objective))
    return Question(tuple(bindings), (objective, wrt))


def objective_of(sheet: Sheet) -> Expr:
    """The last scalar that depends on a variable, but for those that only help to state a claim."""
    forward = set(walk([claim.objective for claim in sheet.claims if claim.objective is not None]))
    helpers = {
        b for claim in sheet.claims if claim.wrt is not None for b in rests_on(claim.written)
    }
    for binding in reversed(sheet.defined):
        if binding.kind == "loss":
            return sheet.meaning().given(binding)
        x = binding.value
        if binding.kind == "step" and isinstance(x, Expr) and all(size == 1 for size in x.dims):
            varies = any(node.op is ops.VAR for node in walk([x]))
            if varies and (binding not in helpers or x in forward):
                with located(sheet.source):
                    if binding.trap:
                        raise BadInput(binding.trap.cause, *binding.trap.spans)
                return x
    for claim in reversed(sheet.claims):
        if claim.objective is not None:
            return claim.objective
    with located(sheet.source):
        raise BadInput("there is no scalar objective: add a line such as F = sum(...)")


def upstream_of(sheet: Sheet, objective: Expr) -> list[Expr]:
    """The `given` gradients, if the objective only stands for some loss that has them."""
    for binding in (x for x in reversed(sheet.defined) if x.kind == "loss" and x.value):
        if sheet.meaning().given(binding) is objective:
            return [x for x in walk(up for up, _ in binding.value) if x.name]
    return []
