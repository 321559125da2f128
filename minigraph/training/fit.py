"""`mg.fit`: minimise an objective with SciPy's L-BFGS or conjugate gradients."""

import sys
import warnings
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy
from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeRemainingColumn
from scipy.optimize import Bounds, minimize

from ..engine.functions import graph
from ..engine.interpreter import Values
from ..engine.shapes import Array
from .minimum import Surroundings
from .problem import Problem
from .threads import on_one_thread

# SciPy's own tolerances would stop a fit long before it has converged.
METHODS: dict[str, tuple[str, dict[str, Any]]] = {
    "lbfgs": ("L-BFGS-B", {"ftol": 0, "gtol": 0, "maxfun": 2**31 - 1, "maxls": 50}),
    "cg": ("CG", {"gtol": 0}),
}
REASONS = {
    "running": "it is still running",
    "maxiter": "it reached maxiter",
    "converged": "it converged, as far as rounding allows",
    "stalled": "no step gains, as at a kink, in a very narrow valley or with a wrong gradient",
    "undefined": "further on, the objective is undefined",
    "callback": "the callback stopped it",
    "interrupted": "it was interrupted",
}


@dataclass(frozen=True, eq=False)
class Fit:
    """The best point so far. `history` has the objective at the start and after each iteration."""

    values: dict[str, Array]
    value: float
    history: list[float]
    evaluations: int
    stopped: str  # a key of REASONS
    message: str

    @property
    def iterations(self) -> int:
        return len(self.history) - 1

    def __repr__(self) -> str:
        fall = f"{self.history[0]:.6g} to {self.value:.6g}"
        return f"The objective went from {fall} in {self.iterations} iterations: {self.message}."


def fit(
    objective: Any,
    start: Values,
    fixed: Values | None = None,
    *,
    maxiter: int = 400,
    method: str = "lbfgs",
    gradient: Values | None = None,
    callback: Callable[[Fit], Any] | None = None,
    progress: bool | None = None,
) -> Fit:
    """Minimise a scalar graph over the variables in `start`. Ctrl-C returns the best point so far.

    gradient: graphs by name, to follow in place of the derived gradients.
    callback: gets the fit after each iteration, and stops it by returning True.
    progress: whether to show a bar. By default, only a terminal gets one.
    """
    if method not in METHODS:
        raise ValueError(f'method is "lbfgs" or "cg", not {method!r}')
    if not isinstance(maxiter, int | np.integer) or maxiter < 0:
        raise ValueError(f"maxiter is a whole number from 0, not {maxiter!r}")
    problem = Problem(graph(objective), start, fixed or {}, gradient or {})
    history, stopped = [problem.value], "running"

    def so_far(detail: str = "") -> Fit:
        values, message = problem.unpacked(problem.x.copy()), REASONS[stopped] + detail
        return Fit(values, problem.value, history[:], problem.evaluations, stopped, message)

    def after_iteration(_: Array) -> None:
        nonlocal stopped
        history.append(problem.value)
        bar.update(task, advance=1, description=f"objective {problem.value:.6g}")
        if callback and callback(so_far()):
            stopped = "callback"
            raise StopIteration

    columns = BarColumn(), MofNCompleteColumn(), TimeRemainingColumn(), "{task.description}"
    shown = sys.stderr.isatty() if progress is None else progress
    bar = Progress(
        *columns, console=Console(stderr=True), transient=True, redirect_stdout=sys.stdout.isatty()
    )
    task = bar.add_task("", total=maxiter)
    name, options = METHODS[method]
    bounds = (
        Bounds(problem.low, problem.high)
        if method == "lbfgs" and (problem.low == 0).any()
        else None
    )
    try:
        with on_one_thread(scipy), bar if shown else nullcontext():
            while stopped == "running" and (done := len(history) - 1) < maxiter:
                before, problem.undefined = problem.value, None
                with np.errstate(all="ignore"):
                    minimize(
                        problem,
                        problem.x,
                        method=name,
                        jac=True,
                        bounds=bounds,
                        callback=after_iteration,
                        options=options | {"maxiter": maxiter - done},
                    )
                # A line search may fail on stale curvature, so only a fresh start's failure counts.
                stuck = problem.value == before or len(history) - 1 == done
                if stopped == "running" and stuck and len(history) - 1 < maxiter:
                    stopped = _look_around(problem)
                    if stopped == "running":
                        after_iteration(problem.x)
        if stopped == "converged" and gradient and not _is_true_minimum(problem):
            stopped = "stalled"
    except StopIteration:
        stopped = "callback"
    except KeyboardInterrupt:
        stopped = "interrupted"
    stopped = "maxiter" if stopped == "running" else stopped
    if stopped != "undefined" or problem.undefined is None:
        return so_far()
    result = so_far(f" ({problem.fault(problem.undefined)})")
    warnings.warn(f"the fit stopped early: {result.message}", RuntimeWarning, stacklevel=2)
    return result


@np.errstate(all="ignore")
def _look_around(problem: Problem) -> str:
    """Why the optimiser is stuck, as a key of REASONS. "running" means that a step was found."""
    if not problem.is_stationary():
        return "stalled" if problem.undefined is None else "undefined"
    around = Surroundings(problem)
    if around.descend():
        return "running"
    polished = around.polish()
    if not around.has_digits():
        return "stalled"
    if around.is_level() and not around.is_saddle():
        return "stalled" if around.may_hide_a_valley() else "converged"
    return "running" if polished else "stalled"


def _is_true_minimum(problem: Problem) -> bool:
    """A gradient that was given may vanish where the derived one does not."""
    try:
        derived = Problem(problem.objective, problem.unpacked(problem.x), problem.step.fixed, {})
    except FloatingPointError:
        return False
    return _look_around(derived) == "converged"
