"""Stanford's UFLDL tutorial: its objectives and its errata. Nothing else in minigraph knows it."""

from .objectives import (
    ica_layers,
    ica_reconstruction,
    softmax_regression,
    sparse_autoencoder,
    sparse_coding,
    sparse_coding_layers,
    topographic_layers,
    topographic_penalty,
    torus_groups,
)

__all__ = [
    "ica_layers",
    "ica_reconstruction",
    "softmax_regression",
    "sparse_autoencoder",
    "sparse_coding",
    "sparse_coding_layers",
    "topographic_layers",
    "topographic_penalty",
    "torus_groups",
]
