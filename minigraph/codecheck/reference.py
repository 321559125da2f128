"""A right gradient of the wrong loss is still a wrong answer, so the loss is compared too."""

from collections.abc import Sequence
from contextlib import suppress

import numpy as np

from ..engine.shapes import Array, describe
from ..result import Counterexample, Mistake, Result, Verdict, combined
from . import aiming, causes
from .arguments import Setting, length
from .program import Program
from .state import State
from .task import Function

SLIGHT = 1e-5  # a guard such as log(p + 1e-8) leaves a smaller gap at most points
LARGE = 1e-2  # a gap that counts though only a few points have it
ASKED = "the loss is not the one that was asked for", "the loss differs from the reference's"
NEVER = "its loss and the reference's are never both finite"
OF_THE_RULE = "its rule gives another output", "the rule's own output differs from the function's"


def _values(program: Program, function: Function, settings: Sequence[Setting]) -> list[Array]:
    found = [np.array(np.nan)] * len(settings)
    for i, setting in enumerate(settings):
        with suppress(Exception):  # it may refuse the point
            found[i] = program.value_by(function, setting)
    return found


def _gap(own: Array, true: Array) -> float:
    if not np.isfinite(own).all() or not np.isfinite(true).all():
        return np.nan
    if own.size != true.size:
        return 1
    gap = length(own.ravel() - true.ravel())
    return gap and gap / max(length(own), length(true))


def _agree(program: Program, gaps: Sequence[float], usual: int, tame: int) -> bool:
    """At most of the usual points, and at all the tame ones, which come next. At the others,
    saturation may leave a gap, so only a large one counts, and only at two."""
    is_off = np.nanmedian(gaps[:usual]) > max(SLIGHT, program.noise)
    is_off |= any(gap > max(10 * SLIGHT, program.noise) for gap in gaps[usual:tame])
    return not is_off and sum(gap > LARGE for gap in gaps) < 2


def against(
    reference: Function, program: Program, result: Result, words: tuple[str, str] = ASKED
) -> Result:
    """Both sides of each threshold are tried, of the reference and of the code."""
    with program.restoring():
        settings = list(program.arguments.settings(np.random.default_rng(0)))
        usual, marks = len(settings), aiming.marks(program, State([reference]).functions)
        settings += [*aiming.longer(program, marks), *aiming.smaller(program, marks)]
        tame = len(settings)
        settings += aiming.beside(program, settings[0], marks)
        true = _values(program, reference, settings)
        gaps = list(map(_gap, own := _values(program, program.first, settings), true))
        if np.isnan(gaps).all():
            program.value_by(reference, settings[0])  # its own error says most, if it has one
            return _with_passes(result, "undecided", NEVER)

        def holds() -> bool:
            edited = _values(program, program.first, settings)
            return _agree(program, [*map(_gap, edited, true)], usual, tame)

        agree = _agree(program, gaps, usual, tame)
        cause = None if agree else causes.cause(program, settings[:1], holds, "wrong")
    if agree or (cause and not cause.mistakes):
        gap = np.nanmedian(gaps)
        why = f"{words[1]} by about {gap:.0e} of itself"
        return _with_passes(result, "approximate", why) if gap > 1e3 * program.noise else result
    worst = int(np.flatnonzero(np.array(gaps) >= np.nanmax(gaps) / 2)[0])
    at = program.as_passed(settings[worst])
    example = Counterexample(dict(at.sizes), dict(at.values), own[worst], true[worst])
    return _reported(result, example, _ratio(own, true), *words)


def _with_passes(result: Result, verdict: Verdict, why: str) -> Result:
    passed = {name: Result(verdict, x.subject, why) for name, x in result.parts.items() if x}
    return combined({**result.parts, **passed})


@np.errstate(all="ignore")
def _ratio(own: Sequence[Array], true: Sequence[Array]) -> str:
    each = (b.ravel() / a.ravel() for a, b in zip(own, true, strict=True) if a.size == b.size)
    ratios = [x for array in each for x in array if np.isfinite(x)]
    is_constant = ratios and np.allclose(ratios, ratios[0], 1e-6, 0)
    return f", which is this one times {ratios[0]:.5g}" if is_constant else ""


def _reported(
    result: Result, example: Counterexample, ratio: str, reason: str, text: str
) -> Result:
    if is_misshapen := example.claimed.size != example.true.size:
        ratio = f": it {describe(example.claimed.shape)}, and that {describe(example.true.shape)}"
    text += ratio
    parts, mistakes = {}, [Mistake("wrong-loss", text)]
    for name, part in result.parts.items():
        notes = [("why", text)]  # a repair of the gradient would only fit it to the wrong loss
        if part.verdict != "undecided":
            notes.append(("also", f"the gradient is {'right' if part else 'wrong'} for this one"))
        shown = None if is_misshapen else example
        parts[name] = Result("wrong", part.subject, reason, mistakes, None, shown, notes=notes)
    return combined(parts)
