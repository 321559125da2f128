"""Whether the loss calls a library's solver, whose tolerance leaves an error in its slopes."""

import re
from types import FrameType

from .arguments import Setting
from .octave import OctaveFunction
from .ownership import is_users_frame
from .process import observed
from .program import Program

_TOLERANCE = re.compile(r"(?i)\w*tol(erance)?|epsabs")
EXACT = ("minigraph", "numpy", "jax._src.numpy", "scipy.linalg")  # a tolerance ends no search here
_IN_OCTAVE = re.compile(
    r"fmin\w+|fzero|fsolve|sqp|ode\d+s?|lsode|quad\w*|integral|pcg|gmres|lsq\w+"
)


def library_solver(program: Program, setting: Setting) -> str | None:
    """A solver is known by its taking a tolerance. The name is the one that the code calls."""
    if isinstance(program.first, OctaveFunction):
        return next(filter(_IN_OCTAVE.fullmatch, program.first.words), None)
    found: list[str] = []

    def on_call(frame: FrameType, event: str, _: object) -> None:
        code, module = frame.f_code, str(frame.f_globals.get("__name__"))
        if event != "call" or found or module.startswith(EXACT) or is_users_frame(frame):
            return
        if any(
            map(_TOLERANCE.fullmatch, code.co_varnames[: code.co_argcount + code.co_kwonlyargcount])
        ):
            while frame.f_back and not is_users_frame(frame.f_back):
                frame = frame.f_back
            found.append(frame.f_code.co_name)

    with observed(on_call):
        program.losses([setting])
    return next(iter(found), None)
