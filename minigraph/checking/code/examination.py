"""The verdict on each gradient of a program: numbers decide, and a trace proves or explains."""

import re
import traceback
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from ...engine.interpreter import evaluate
from ...engine.shapes import describe
from ...result import Mistake, Result, listed
from ..points import Space
from ..verdict import CLASH, ill_shaped, judged
from .arguments import Setting, spread
from .differences import Block, Probe
from .numbers import ENOUGH, Evidence, Numbers, Point, attempt, is_repeatable
from .patterns import Patterns
from .program import Misuse, Program
from .proving import Reading, Trace, guards

if TYPE_CHECKING:
    from ..repair.diagnose import Mending

SHAPES = re.compile(r"shape|broadcast|dimension|aligned|nonconformant")
UNSTEADY = (
    "two identical calls differ, though the states of random and np.random are restored for each:"
    " seed any other generator inside the function, or pass it as an argument"
)


class Examination:
    """Without `explain`, a wrong gradient gets its verdict and no more."""

    def __init__(self, program: Program, explain: bool = True) -> None:
        self.program, self.arguments, self.explain = program, program.arguments, explain
        self.points: list[Point] = []
        self.crash: tuple[Setting, Exception] | None = None
        self.mendings: dict[bool, Mending] = {}
        errors = []
        for setting in self.arguments.settings(np.random.default_rng(0)):
            try:
                outputs = program.run(setting)
            except Exception as error:
                if SHAPES.search(str(error)) and not isinstance(error, Misuse):
                    self.crash = setting, error
                    break
                if self.arguments.start and not setting.seed:
                    raise
                errors.append(error)
            else:
                self.points += [(setting, outputs)] * bool(np.isfinite(outputs.loss))
        if errors and not self.points:
            raise errors[0]
        self.steady = not self.points or is_repeatable(program, *self.points[0])

    @cached_property
    def trace(self) -> Trace | None:
        if self.program.in_octave or not (self.crash or self.points):
            return None
        trace = Trace(self.program, *(self.crash or (self.points[0][0], None)))
        attempt(self.program, trace.setting)  # whatever state the code keeps is plain again
        return trace

    def _readings(self, name: str) -> Iterator[Reading | str]:
        """With names for the fixed sizes and scalars, and then with their values."""
        if self.trace:
            for general in (True, False):
                yield self.trace.trusted(general, name, self.points[:ENOUGH])

    def result(self, block: Block) -> Result:
        name, subject = block.argument, f"the gradient for {block.name}"
        if not self.steady:
            return Result("undecided", subject, UNSTEADY)
        if self.crash:
            return self._crashed(block, subject, *self.crash)
        for setting, outputs in self.points:
            if (own := outputs.gradients[name].shape) != (wanted := setting.values[name].shape):
                why = f"the gradient {describe(own)} but {name} {describe(wanted)}"
                return self._located(ill_shaped(subject, why), block)
        evidence = Numbers(self.program, block).evidence(self.points)
        if evidence.verdict == "wrong" and not self.explain:
            return Result("wrong", subject)
        result, notes = Result(evidence.verdict, subject, evidence.reason), []
        for reading in self._readings(name):
            if isinstance(reading, str):
                notes = [("trace", f"it stops, so numbers alone decide. {reading}")]
                continue
            assert reading.sheet
            algebra, notes = judged(reading.sheet, reading.claims[name], explain=False), []
            if algebra.verdict == "proved":
                if evidence.verdict == "wrong":
                    return Result("undecided", subject, CLASH)
                return Result("proved", subject, f"by exact algebra{self._given(reading)}")
            if (
                algebra.verdict == "wrong"
                and evidence.verdict != "wrong"
                and not reading.transcript.general
            ):
                evidence = self._second_look(reading, block) or evidence
            if algebra:
                break
        if evidence.failure:
            return self._wrong(block, replace(result, notes=notes), evidence)
        return replace(result, reason=result.reason + self._given(None) * bool(result), notes=notes)

    def _given(self, reading: Reading | None) -> str:
        """How far a verdict reaches."""
        fixed, free = self.arguments.fixed, self.arguments.free
        sizes = f", for every {listed(free)}" if free else ", at these shapes"
        return sizes * bool(reading) + (f", with {listed(fixed)} as given" if fixed else "")

    def _second_look(self, reading: Reading, block: Block) -> Evidence | None:
        """The trace is wrong somewhere. Is that at a point which the verdict speaks of?"""
        trace, name, claim = self.trace, block.argument, reading.claims[block.argument]
        assert trace and claim.objective is not None
        if block.shape or getattr(claim.written.value, "dims", None) != claim.true.dims:
            return None
        off = [point for point in self.points if trace.differs(reading, name, *point)]
        if len(off) >= ENOUGH and all(trace.matches(reading, name, *point) for point in off):
            point = trace.point(reading, off[0][0], off[0][1].upstream)
            true = evaluate(claim.true, point.values | point.sizes)
            return Evidence("wrong", failure=Probe(self.program, block, *off[0]), true=true)
        rng, points = np.random.default_rng(3), []
        for regime in Space([claim.objective, claim.written.value]).regimes:
            setting = self.arguments.drawn_in(rng, regime, 0)
            outputs = attempt(self.program, setting)
            points += (
                [(setting, outputs)]
                if outputs and trace.differs(reading, name, setting, outputs)
                else []
            )
        evidence = Numbers(self.program, block).evidence(points)
        return evidence if evidence.failure else None

    def _wrong(self, block: Block, result: Result, evidence: Evidence) -> Result:
        probe = evidence.failure
        assert probe
        patterns = Patterns(probe, self._known(probe))
        example = patterns.counterexample()
        if evidence.true is not None:
            example = replace(example, claimed=probe.claimed, true=evidence.true, entry=None)
        finite = np.isfinite(probe.claimed).all()
        found = next(patterns.findings(), None) if finite else None
        reason = (
            found[0] if found else "" if finite else "it is undefined where the true value exists"
        )
        mistake = found[1] if found else Mistake("unknown", "it differs from the true value")
        notes = [("numbers", mistake.text)] * bool(found) + self._cautions(block, probe)
        result = Result(
            "wrong",
            result.subject,
            reason,
            [mistake],
            counterexample=example,
            notes=[*notes, *result.notes],
        )
        return self._located(result, block)

    def _cautions(self, block: Block, probe: Probe) -> list[tuple[str, str]]:
        setting, outputs = self.points[0]
        if probe.setting is setting or not self.arguments.start:
            return []
        given = Probe(self.program, block, setting, outputs)
        if given.compare(given.direction(np.random.default_rng(0))) == "different":
            return []
        x = probe.setting.values[block.argument]
        where = f"where the entries of {block.argument} are about {spread(x):.1g} in size"
        return [("hidden", f"a test at the given point passes. It fails at another, {where}")]

    def _known(self, probe: Probe) -> dict[str, float]:
        """The numbers that a wrong constant may be made of."""
        values = {str(path[-1]): x for path, x in self.arguments.leaves.items()} | dict(
            probe.setting.values
        )
        known = {
            k: float(x)
            for k, x in values.items()
            if isinstance(x, int | float) or getattr(x, "shape", None) == ()
        }
        known |= probe.setting.sizes
        form = "size({}, {})" if self.program.in_octave else "{}.shape[{}]"
        for name, x in sorted(values.items(), key=lambda pair: pair[0] in self.arguments.wrt):
            for axis, n in enumerate(getattr(x, "shape", ()), self.program.in_octave):
                known |= {} if n in known.values() else {form.format(name, axis): n}
        return known

    def _located(self, result: Result, block: Block) -> Result:
        from ..repair.diagnose import Mending  # right code need not wait for these
        from .locating import located

        def recheck() -> Result:
            return Examination(self.program, explain=False).result(block)

        best = result
        for reading in self._readings(block.argument) if self.explain and not block.shape else ():
            if isinstance(reading, Reading):
                if small := guards(reading.claims[block.argument]):
                    numbers = listed(f"{c:g}" for c in small)
                    text = (
                        f"it would be right if the loss did not have the small constant {numbers}"
                    )
                    mistakes = [Mistake("small-constant", text)]
                    return replace(
                        result,
                        reason=f"it leaves out the loss's {numbers}",
                        mistakes=mistakes,
                        notes=[("why", text), *result.notes],
                    )
                mending = self.mendings.setdefault(reading.transcript.general, Mending())
                found = located(
                    replace(result, reason=result.reason * (not result.counterexample)),
                    reading,
                    block.argument,
                    mending,
                    recheck,
                )
                if found is not None and found.edits:
                    return found
                best = found if best is result and found is not None else best
        return replace(best, reason=best.reason or result.reason)

    def _crashed(self, block: Block, subject: str, setting: Setting, error: Exception) -> Result:
        """NumPy refuses some shapes. That is a verdict only if the loss itself can be computed."""
        trace, name = self.trace, block.argument
        frame = [f for f in traceback.extract_tb(error.__traceback__) if "numpy" not in f.filename][
            -1
        ]
        result = ill_shaped(subject, str(error).strip())
        if trace and not trace.tracer.stopped and trace.loss.shape is not None:
            if trace.gradients[name].shape is not None:
                return Result(
                    "undecided", subject, "the code raises an error before it returns this"
                )
        elif len(self.arguments.wrt) > 1 or np.isnan(self.program.losses([setting])[0]):
            raise error
        if not self.program.in_octave:
            result = replace(result, file=frame.filename, line=frame.lineno)
        return self._located(result, block)
