"""The verdicts on a derivation's claims, each blamed only for what is its own."""

from dataclasses import replace

from ..engine.graph import Expr
from ..reading.derivation import located, read_as
from ..reading.scope import rests_on
from ..reading.sheet import Claim, Sheet
from ..reading.syntax import BadInput, Misfit
from ..result import Result
from .verdict import ill_shaped, judge, symmetric_part


def judged(sheet: Sheet, claim: Claim) -> Result:
    """The verdict on one claim as it stands."""
    value, true = claim.written.value, claim.true
    if isinstance(value, Misfit):
        quoted = sheet.source.quoted(value.spans, claim.line)
        return replace(ill_shaped(claim.subject, value.cause), quoted=quoted)
    if claim.after and claim.symmetric:
        true = symmetric_part(true)
    defined: list[Expr] = [] if claim.objective is None else [claim.objective]
    result = judge(true, value, defined, claim.subject, claim.symmetric)
    if result.verdict == "wrong" and (trap := claim.written.trap):
        quoted = sheet.source.quoted(trap.spans, claim.line)
        return replace(result, quoted=quoted, notes=[("shapes", trap.cause)])
    return result


def check_sheet(sheet: Sheet) -> list[Result]:
    with located(sheet.source):
        if not sheet.claims:
            raise BadInput("there is no claim to check: add a line such as dF/dW = ...")
    results: dict[Claim, Result] = {}
    ideal: Sheet | None = None
    for index, claim in enumerate(sheet.claims):
        result = judged(sheet, claim)
        if result.verdict == "wrong" and (origin := _origin(claim, results)):
            ideal = ideal or read_as(sheet.source, sheet.notation, sheet.question, ideal=True)
            if judged(ideal, ideal.claims[index]):
                reason = f"only because line {origin} is"
                result = replace(
                    result, reason=reason, follows_from=origin, mistakes=[], quoted=(), notes=()
                )
        results[claim] = replace(result, file=sheet.source.name, line=claim.line)
    return list(results.values())


def _origin(claim: Claim, results: dict[Claim, Result]) -> int | None:
    """The line of the first wrong claim that this one builds on."""
    used = {binding.tree for binding in rests_on(claim.written)}
    link = claim.after
    while link:
        used |= {binding.tree for binding in rests_on(link.written)}
        link = link.after
    wrong = [r for c, r in results.items() if r.verdict == "wrong" and c.written.tree in used]
    return min((r.follows_from or r.line or 0 for r in wrong), default=None)
