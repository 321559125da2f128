"""The few functions that a plan calls besides NumPy's own."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ..engine import ops
from ..engine.shapes import Array


class NotFinite(Exception):
    """Data with a NaN or an infinity cannot be factored: that would spread it to every entry."""


def triangle(*data: Array) -> Array:
    """The square L with L @ L.T = Z @ Z.T, for Z the data stacked by rows. L.T is R in Z.T = QR."""
    rows = sum(map(len, data))
    r: Any = np.empty((0, rows))
    stride = max(4 * rows, 2048)
    for start in range(0, data[0].shape[1], stride):  # in pieces, so that Z is never formed
        piece = np.vstack([x[:, start : start + stride] for x in data])
        r = np.linalg.qr(np.vstack([r, piece.T]), mode="r")
    if not np.isfinite(r).all():
        raise NotFinite
    return np.ascontiguousarray(r.T)


def _shortcut(name: str, quick: np.ufunc) -> Callable[..., Any]:
    """Where all is finite, the engine's careful kernel comes to one ufunc."""

    def kernel(a: Any, b: Any, out: Array | None = None) -> Any:
        if out is not None and np.isfinite(np.sum(a) + np.sum(b)):
            return quick(a, b, out=out)
        return np.positive(ops.ELEMENTWISE[name].kernel(a, b), out=out)

    return kernel


def shift(top: Any, out: Array | None = None) -> Any:
    """What to subtract before an exponential: the largest entry, if that is finite."""
    return np.positive(np.where(np.isfinite(top), top, 0), out=out)


def unit(top: Any, out: Array | None = None) -> Any:
    """A power of two near the largest entry, by which to divide before squaring."""
    return np.ldexp(1.0, np.frexp(shift(top))[1] - 1, out=out)


OWN: dict[str, Callable[..., Any]] = {
    "shift": shift,
    "unit": unit,
    "gate": _shortcut("gate", np.multiply),
    **{name: _shortcut(name, getattr(np, name)) for name in ("less", "less_equal")},
}


def elementwise(name: str) -> Callable[..., Any]:
    """The kernel of that name, which takes `out`: one of ours, the engine's, or NumPy's."""
    if name in OWN:
        return OWN[name]
    kernel = ops.ELEMENTWISE[name].kernel if name in ops.ELEMENTWISE else getattr(np, name)
    if isinstance(kernel, np.ufunc):
        return kernel
    return lambda *args, out=None: np.positive(kernel(*args), out=out)
