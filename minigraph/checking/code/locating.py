"""Find a mistake in a transcript, and tell it in the user's own source. A repair is shown only
after the code has run with it, and has been checked afresh."""

import ast
import gc
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from os.path import relpath
from types import CodeType, FunctionType
from typing import Any

from ...reading.scope import Scope
from ...reading.syntax import BadInput, Misfit, Source, Span
from ...result import Result
from ..repair.diagnose import Mending, changed_lines, diagnosis, mended_lines, reported
from ..repair.findings import Finding
from ..repair.task import Editor, OutOfReach, Task
from .proving import Reading
from .tracer import Place, Step
from .transcript import NAME, Line, span_of

WHOLE = (
    ast.stmt,
    ast.Tuple,
    ast.Dict,
    ast.List,
    ast.keyword,
)  # in these, no formula needs brackets


def file_name(code: CodeType) -> str:
    short = code.co_filename
    with suppress(ValueError):  # on another drive
        short = relpath(short)
    return min(short, code.co_filename, key=len)


def _functions(code: CodeType) -> Iterator[CodeType]:
    yield code
    for inner in code.co_consts:
        yield from _functions(inner) if isinstance(inner, CodeType) else ()


@contextmanager
def _running(old: Source, new: Source, codes: set[CodeType]) -> Iterator[None]:
    """For a while, the functions that have these codes run the new text. No module is run again."""
    before, after = (list(_functions(compile(x.text, "<mended>", "exec"))) for x in (old, new))
    at = {(a.co_qualname, a.co_firstlineno): b for a, b in zip(before, after, strict=True)}
    with ExitStack() as undo:
        for function in gc.get_referrers(*codes):
            if isinstance(function, FunctionType) and (code := function.__code__) in codes:
                undo.callback(setattr, function, "__code__", code)
                function.__code__ = at[code.co_qualname, code.co_firstlineno]
        yield


class Code(Editor):
    """The user's code behind a transcript. `recheck` gives a fresh verdict on the running code."""

    def __init__(self, reading: Reading, recheck: Callable[[], Result]) -> None:
        self.written, self.recheck = reading.transcript, recheck

    def is_open(self, span: Span) -> bool:
        return self.written.line_at(span) is not None

    def scope(self, span: Span, scope: Scope) -> Scope:
        if not (line := self.written.line_at(span)):
            return scope
        known = {k: b for k, b in scope.bindings.items() if self._spelled(k, line)}
        return replace(scope, bindings=known)

    def _spelled(self, name: str, line: Line) -> str | None:
        """How the code can refer to a value on that line."""
        meaning, names = self.written.meanings.get(name), _place(line).names
        if name in line.spelled or not isinstance(meaning, tuple):
            own = (
                text
                for step, text in names.items()
                if self.written.names.get(step) == name
                or (step.label and step.label == getattr(meaning, "label", ""))
            )
            return line.spelled.get(name) or next(own, None)
        size = meaning[1]
        counts = [text for step, text in names.items() if step.count == size]
        axes = [
            f"{text}.shape[{step.shape.index(size)}]"
            for step, text in names.items()
            if size in (step.shape or ())
        ]  # type: ignore[union-attr]
        return next(iter(counts + axes), None)

    def said(self, text: str, line: Line) -> str:
        """Text in the transcript's names, in the user's."""

        def spelled(match: re.Match[str]) -> str:
            name = match[0][: match[0].index("_") + 1]
            meaning = self.written.meanings.get(name)
            if (
                isinstance(meaning, tuple)
                and isinstance(meaning[0], str)
                and not meaning[0].isdigit()
            ):
                return self._spelled(name, line) or meaning[0]
            return self._spelled(name, line) or _description(meaning)

        return NAME.sub(spelled, " ".join(text.split()))

    def origin(self, span: Span) -> tuple[Line, Span]:
        if not (line := self.written.line_at(span)):
            raise OutOfReach
        first, last = (
            line.origins[min(i - line.start, len(line.origins) - 1)] for i in (span[0], span[1] - 1)
        )
        return line, (first[0], last[1])

    def source(self, *lines: Line) -> Source:
        if len({_place(line).file for line in lines}) > 1:
            raise OutOfReach
        return Source(file_name(_place(lines[0]).code), _place(lines[0]).file.text)

    def edits(self, texts: Mapping[Span, str]) -> tuple[Source, dict[Span, str]]:
        edits = {}
        for span, text in texts.items():
            line, origin = self.origin(span)
            node: Any = _place(line).node
            call = isinstance(node.parent, ast.Call) and node is not node.parent.func
            bare = line.step.updates or call or isinstance(node.parent, WHOLE)
            edits[origin] = ("{}" if bare else "({})").format(self.said(text, line))
        return self.source(*(self.origin(span)[0] for span in texts)), edits

    def confirmed(self, texts: Mapping[Span, str], verdict: str) -> str | None:
        with suppress(Exception):
            source, edits = self.edits(texts)
            codes = {_place(self.origin(span)[0]).code for span in texts}
            with _running(source, source.edited(edits), codes):
                return result.verdict if (result := self.recheck()) else None
        return None

    def finding(self, found: Finding, line: Line) -> Finding:
        line = self.origin(found.spans[0])[0] if found.spans else line
        spans = tuple(self.origin(span)[1] for span in found.spans)
        words = {key: self.said(getattr(found, key), line) for key in ("advice", "marked")}
        return replace(found, spans=spans, **words)  # type: ignore[arg-type]


def _place(line: Line) -> Place:
    assert line.step.place
    return line.step.place


def _description(meaning: Any) -> str:
    """What to call a value that has no name where it is spoken of."""
    if not isinstance(meaning, Step):
        return str(meaning[0] if isinstance(meaning, tuple) else meaning)
    if not (place := meaning.place) or not (node := place.node) or meaning.label:
        return meaning.label or "an array"
    if isinstance(node, ast.AugAssign) or isinstance(node.parent, ast.Assign):
        node = node.target if isinstance(node, ast.AugAssign) else node.parent.targets[0]
        node = node.value if meaning.updates and "[" in meaning.template else node
    return " ".join(place.file.text[slice(*span_of(node, place.file.text))].split())


def located(
    result: Result, reading: Reading, name: str, mending: Mending, recheck: Callable[[], Result]
) -> Result | None:
    """The result with its mistake named, if the transcript shows it."""
    assert reading.sheet
    code, claim = Code(reading, recheck), reading.claims[name]
    with suppress(OutOfReach, BadInput):
        found = diagnosis(Task(reading.sheet, claim, code), mending)
        fault = (
            claim.written.value if isinstance(claim.written.value, Misfit) else claim.written.trap
        )
        own = [
            x
            for x in code.written.lines
            if x.origins and x.step is code.written.meanings[claim.written.tree.value]
        ]  # type: ignore[union-attr]
        marks = [each.spans[0] for each in found.located] or (fault.spans[:1] if fault else ())
        lines = [code.origin(span)[0] for span in marks] or own
        if not lines or not (found.general or marks):
            return None
        source, line = code.source(*lines), lines[0]
        number = source.line(code.origin(marks[0])[1][0]) if marks else _place(line).line
        result, mended = (
            replace(result, file=source.name, line=number),
            [("mended", "no small edit was found")],
        )
        if fault:
            at, _ = code.origin(fault.spans[0])
            notes = [("shapes", code.said(fault.cause, at)), *result.notes]
            quoted = source.quoted([code.origin(span)[1] for span in fault.spans], number)
            result = replace(
                result, notes=notes, quoted=quoted if code.source(at) == source else ()
            )
        if found.repair:
            _, edits = code.edits(found.repair.texts)
            mended = [("mended", f"{mended_lines(source, edits)}      {found.repair.verdict}")]
            result = replace(result, edits=changed_lines(source, edits))
            if len(edits) == 1:
                result = replace(
                    result, repair=next(iter(edits.values())), repair_line=result.edits[0][0]
                )
        found = replace(
            found,
            general=found.general and code.finding(found.general, line),
            located=[code.finding(each, line) for each in found.located],
            terms=code.said(found.terms, line),
            hidden=code.said(found.hidden, line),
        )
        return reported(result, found, mended, source, number, None)
    return None
