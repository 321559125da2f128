"""The verdicts on a derivation's claims, each blamed only for what is its own."""

import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from itertools import chain
from typing import Any, NamedTuple

from ..derivations.derivation import again, at_other_lengths, counterpart, located, upstream_of
from ..derivations.judging import judged
from ..derivations.senses import in_other_senses
from ..derivations.sheet import BLOCK_END, Claim, Sheet
from ..derivations.typesetting import readable, widened
from ..engine import ops
from ..engine.graph import Expr
from ..formulas.read.derivatives import WITH_ROWS
from ..formulas.read.scope import rests_on
from ..formulas.read.syntax import BadInput, Span
from ..result import WORSE, DeferredScale, Mistake, Result, Stated, listed

STATIONARY = (
    "the gradient is not 0 everywhere. If this is an equation to solve, it is no claim:"
    " leave out the = 0"
)
DOTS = r"it holds if \cdot is the entrywise product, and fails otherwise: if so, write \odot"
OTHER_LAYOUT = "the other layout convention"
TWO_SENSES = (
    "one symbol is used in two senses: for the total derivative, and with the other named steps"
    " held fixed. Write df/dw and ∂f/∂w in one statement, or make f a helper function f(h, w)"
)


def check_sheet(sheet: Sheet) -> list[Result]:
    return list(by_link(sheet).values())


def by_link(sheet: Sheet) -> dict[Span, Result]:
    """One result for each right-hand side, over all its unrolled indices and lengths."""
    with located(sheet.source):
        if not sheet.claims:
            raise BadInput("there is no claim to check: add a line such as dF/dW = ...")
    found: dict[Span, list[Case]] = {}
    for each in chain([sheet], at_other_lengths(sheet)):
        explained = {text for text, cases in found.items() if _worst(cases).verdict == "wrong"}
        for claim, result in Checker(each, explained).results.items():
            found.setdefault(claim.written.text, []).append(Case(each, claim, result))
        if all(_worst(cases).verdict == "wrong" for cases in found.values()):
            break
    unrolled = sheet.reading.sizes or any(claim.numbers for claim in sheet.claims)
    return {text: _merged(found[text]) for text in (sorted(found) if unrolled else found)}


class Case(NamedTuple):
    sheet: Sheet
    claim: Claim
    result: Result


def _worst(cases: Sequence[Case]) -> Result:
    """Of wrong ones, the first that is explained."""

    def badness(result: Result) -> tuple[int, bool]:
        return WORSE.index(result.verdict), not result.follows_from

    return max((case.result for case in cases), key=badness)


def _merged(cases: Sequence[Case]) -> Result:
    result, sizes = _worst(cases), dict(cases[0].sheet.reading.sizes)
    sheet, claim = next((case.sheet, case.claim) for case in cases if case.result is result)
    if result.verdict in ("wrong", "undecided"):
        own = claim.numbers | ({} if result.counterexample else dict(sheet.reading.sizes))
        text = ", ".join(f"{letter} = {n}" for letter, n in own.items())
        return (
            replace(result, notes=[*result.notes, ("for", text)])
            if own and claim.written.tree
            else result
        )
    if not sizes:
        return result
    lengths: dict[tuple[int, ...], bool] = {}
    for case in cases:
        key = tuple(n for _, n in case.sheet.reading.sizes)
        lengths[key] = lengths.get(key, True) and case.result.verdict == "proved"
    said = []
    for word, is_proved in (("proved", True), ("equal at random points", False)):
        if own_lengths := [
            ", ".join(map(str, n)) for n in sorted(lengths) if lengths[n] == is_proved
        ]:
            values = [f"({n})" if len(sizes) > 1 else n for n in own_lengths]
            said.append(f"{word} for {', '.join(sizes)} = {listed(values)}")
    if result.verdict == "approximate":
        return result
    return replace(result, verdict="tested", reason="unrolled, it is " + ", and ".join(said))


class Checker:
    """Judges each claim of one reading. A right-hand side is explained only once."""

    def __init__(self, sheet: Sheet, explained: set[Span]) -> None:
        self.sheet, self.explained = sheet, set(explained)
        self.results: dict[Claim, Result] = {}
        self.two_senses: set[Claim] = set()
        self.solving: set[Claim] = set()  # a gradient is set to 0 there
        self.mending: Any = None
        for claim in sheet.claims:
            result = judged(sheet, claim, explain=claim.written.text not in self.explained)
            result = self._wrong(claim, result) if result.verdict == "wrong" else result
            self.results[claim] = self._placed(claim, result)

    @cached_property
    def ideal(self) -> Sheet:
        return again(self.sheet, ideal=True)

    @cached_property
    def layouts(self) -> dict[str, Sheet]:
        found = {}
        for layout in {"", "numerator", "denominator"} - {self.sheet.scope.layout}:
            with suppress(BadInput):
                found[layout] = again(self.sheet, layout=layout)
        return dict(sorted(found.items()))

    def _wrong(self, claim: Claim, result: Result) -> Result:
        sheet, reading, own = self.sheet, self.sheet, claim
        if self._is_to_solve(claim):
            self.solving.add(claim)
            return Result("undecided", result.subject, STATIONARY)
        if sheet.scope.layout == "denominator":
            with suppress(BadInput):
                other = counterpart(claim, with_rows := again(sheet, layout=WITH_ROWS))
                if other and (holding := judged(with_rows, other, explain=False)):
                    return holding
        if self._holds_entrywise(claim):
            return Result("undecided", result.subject, DOTS)
        meant = list(in_other_senses(sheet, claim))
        if self.two_senses.intersection(_built_on(claim, self.results)):
            meant.append(counterpart(claim, self.ideal) or claim)
        if any(judged(sheet, other, explain=False) for other in meant):
            self.two_senses.add(claim)
            return Result("undecided", result.subject, TWO_SENSES)
        causes = _wrong_before(claim, self.results)
        if causes and (ideal_claim := counterpart(claim, self.ideal)):
            if ideal := judged(self.ideal, ideal_claim):
                origin = min(cause.follows_from or cause.line or 0 for cause in causes)
                result = replace(
                    result, reason=f"only because line {origin} is", follows_from=origin
                )
                return replace(result, mistakes=[], quoted=(), notes=())
            if ideal.verdict == "wrong" and any(map(_is_at_fault, causes)):
                result = replace(result, reason=ideal.reason, mistakes=ideal.mistakes)
                result = replace(result, quoted=ideal.quoted, notes=ideal.notes)
                reading, own = self.ideal, ideal_claim
        if claim.written.text in self.explained:
            return result
        from ..repair.diagnose import Mending, diagnosed  # right claims need not wait for it

        self.explained.add(claim.written.text)
        self.mending = self.mending or Mending()
        return self._in_another_layout(claim, diagnosed(reading, own, result, self.mending))

    def _entrywise(self, span: Span) -> Sheet | None:
        """The text with ⊙ for each · in the span, if there is one. No offset moves."""
        source = self.sheet.source
        new = re.sub(r"\\cdot\b", r"\\odot", source[span]).replace("·", "⊙")
        if self.sheet.notation == "latex" and new != source[span]:
            with suppress(BadInput):
                text = source.text[: span[0]] + new + source.text[span[1] :]
                return again(self.sheet, replace(source, text=text))
        return None

    @cached_property
    def _all_entrywise(self) -> Sheet | None:
        return self._entrywise((0, len(self.sheet.source.text)))

    def _holds_entrywise(self, claim: Claim) -> bool:
        for sheet in filter(None, [self._entrywise(claim.written.text), self._all_entrywise]):
            other = counterpart(claim, sheet)
            if other and (other.true, other.written.value) != (claim.true, claim.written.value):
                if judged(sheet, other, explain=False):
                    return True
        return False

    def _in_another_layout(self, claim: Claim, result: Result) -> Result:
        sides = [claim.written, *([claim.left] if claim.left else [])]
        if not any(x.has_layout for side in sides for x in side.derivatives):
            return result
        for layout, sheet in self.layouts.items():
            other = counterpart(claim, sheet)
            if other and (other.true, other.written.value) != (claim.true, claim.written.value):
                if judged(sheet, other, explain=False):
                    fix = f"add the line 'layout: {layout}'"
                    fix = f"make that line 'layout: {layout}'" if self.sheet.scope.layout else fix
                    fix = fix if layout else "take out the line 'layout'"
                    mistake = Mistake("layout", f"{OTHER_LAYOUT}. It holds if you {fix}.")
                    notes = [("layout", f"it holds if you {fix}"), *result.notes]
                    return replace(result, reason=OTHER_LAYOUT, mistakes=[mistake], notes=notes)
        return result

    def _is_to_solve(self, claim: Claim) -> bool:
        """Is it dF/dx = ... = 0, as in the search for a minimum, or does it follow from that?"""
        value, is_document = claim.written.value, self.sheet.source.is_document
        is_zero = isinstance(value, Expr) and ops.literal(value) == 0
        if is_zero and is_document and claim.left and claim.left.derivatives:
            return True
        if claim.objective is None:
            ends = (x.written.text[1] for x in self.solving)
            between = (self.sheet.source.text[end : claim.written.text[0]] for end in ends)
            return any(BLOCK_END not in x and (is_document or "\n" not in x) for x in between)
        return is_zero and (claim.after is not None or is_document)

    def _placed(self, claim: Claim, result: Result) -> Result:
        sheet, (start, end) = self.sheet, claim.written.text
        file = sheet.source.file_at(start)
        statement = max((s for s in sheet.statements if s.span[0] <= start), key=lambda s: s.span)
        text = _shown(sheet, (start, end))
        before = [part for part in statement.parts if part[0] < start]
        left = (
            before[:2]
            if claim.written.name and claim.left and claim.left.text in before
            else before[:1]
        )
        equation = " = ".join([*(_shown(sheet, part) for part in left), text])
        if claim.wrt is None or "(...)" in claim.subject or claim.written.ranges:
            text = equation  # only its whole line says what it is about
        given = [] if claim.objective is None else upstream_of(sheet, claim.objective)
        stated = Stated(text, sheet.notation, claim.objective, claim.wrt, equation, given)
        return replace(result, file=file.name, cell=file.cell, line=claim.line, stated=stated)


def _shown(sheet: Sheet, span: Span) -> str:
    """A formula on one line. It keeps the sizes of its brackets, if it has nothing else to hide."""
    typed = sheet.source.text[slice(*widened(sheet.source.text, span))]
    bare = re.sub(r"\\(?:left|right)(?![A-Za-z.])", "", typed)
    is_clean = "".join(bare.split()) == "".join(sheet[span].split())
    is_whole = typed.count(r"\left") == typed.count(r"\right")
    return " ".join((typed if is_clean and is_whole else readable(sheet[span])).split())


def _is_at_fault(wrong: Result) -> bool:
    is_convention = any(isinstance(mistake, DeferredScale) for mistake in wrong.mistakes)
    return not is_convention and not wrong.follows_from


def _wrong_before(claim: Claim, results: dict[Claim, Result]) -> list[Result]:
    return [results[c] for c in _built_on(claim, results) if results[c].verdict == "wrong"]


def _built_on(claim: Claim, earlier: Iterable[Claim]) -> list[Claim]:
    sides = [claim.written]
    if claim.left and claim.objective is None:  # an identity has a formula on the left too
        sides.append(claim.left)
    used = {binding.tree for binding in rests_on(*sides)}
    link = claim.after
    while link:
        used |= {binding.tree for binding in rests_on(link.written)}
        link = link.after
    return [c for c in earlier if c.written.tree and c.written.tree in used]
