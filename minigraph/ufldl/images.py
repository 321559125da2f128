"""Natural images, and patches of them, as the sparse coding and ICA exercises prepare them."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ..engine.shapes import Array, to_float

# They ship with scikit-image, and are CC0 or in the public domain.
PHOTOGRAPHS = ("camera", "grass", "gravel", "brick", "chelsea", "coffee", "astronaut", "rocket")
ENDINGS = (".png", ".jpg", ".jpeg", ".tif", ".tiff", ".bmp", ".pgm", ".webp", ".gif")


def whiten(image: Any) -> Array:
    """Flatten a grey image's spectrum with f·exp(−(f/0.4)⁴), and scale it to variance 0.1."""
    image = to_float(image, "an image")
    if image.ndim != 2 or not np.isfinite(image).all() or image.min() == image.max():
        raise ValueError("an image to whiten must be a grey matrix, finite and not all one shade")
    f = np.hypot(np.fft.fftfreq(image.shape[0])[:, None], np.fft.fftfreq(image.shape[1]))
    white = np.fft.ifft2(np.fft.fft2(image) * f * np.exp(-((f / 0.4) ** 4))).real
    return np.asarray(white * np.sqrt(0.1 / white.var()))


def natural_images(source: str | os.PathLike[str] | None = None) -> list[Array]:
    """Whitened grey images: from a picture, a folder of them, or the tutorial's IMAGES.mat.

    With no source, they are scikit-image's photographs.
    """
    from PIL import Image

    if source is None:
        from skimage import data

        return [whiten(Image.fromarray(getattr(data, n)()).convert("F")) for n in PHOTOGRAPHS]
    path = Path(source).expanduser()
    if path.suffix.lower() == ".mat":
        return _from_mat(path)
    inside = sorted(path.glob("[!.]*")) if path.is_dir() else []
    files = [file for file in inside if file.suffix.lower() in ENDINGS] if path.is_dir() else [path]
    if not files:
        raise ValueError(f"{path} has no pictures, which end in {', '.join(ENDINGS)}")
    images = []
    for file in files:
        try:
            with Image.open(file) as picture:
                images.append(whiten(picture.convert("F")))
        except (OSError, ValueError, Image.DecompressionBombError) as error:
            raise ValueError(f"{file} cannot be used: {error}") from None
    return images


def _from_mat(path: Path) -> list[Array]:
    from scipy.io import loadmat, matlab

    try:
        stack = loadmat(os.fspath(path), variable_names=["IMAGES"]).get("IMAGES")
    except (OSError, ValueError, IndexError, NotImplementedError, matlab.MatReadError) as error:
        raise ValueError(
            f"{path} cannot be read as a MATLAB file of version 7 or older: {error}"
        ) from None
    if stack is None or stack.ndim not in (2, 3):
        raise ValueError(f"{path} has no array IMAGES, of rows x columns x images")
    return list(np.moveaxis(np.atleast_3d(to_float(stack, "IMAGES")), 2, 0))  # already whitened


def sample_patches(images: Sequence[Array], side: int, count: int, seed: int = 0) -> Array:
    """Square patches from random places, one to a column."""
    shapes = np.array([np.shape(image) for image in images])
    if shapes.shape[1:] != (2,) or not 1 <= side <= shapes.min():
        raise ValueError(f"patches of {side} x {side} need grey images that are at least as large")
    rng = np.random.default_rng(seed)
    chosen = rng.integers(len(images), size=count)
    corners = rng.integers(shapes[chosen] - side + 1)
    places = zip(chosen, corners, strict=True)
    return np.stack([images[k][i : i + side, j : j + side].ravel() for k, (i, j) in places], axis=1)


def zca(X: Array, eps: float = 1e-4) -> Array:
    """The columns, changed as little as can be, so that X Xᵀ / m is nearly the identity."""
    variances, U = np.linalg.eigh(X @ X.T / X.shape[1])
    return np.asarray((U / np.sqrt(np.maximum(variances, 0) + eps)) @ U.T @ X)
