"""Stanford's UFLDL tutorial: its objectives, errata and data. Nothing else knows it."""

from .digits import Digits, load_mnist, one_hot, stand_in_digits
from .images import natural_images, sample_patches, whiten, zca
from .objectives import (
    autoencoder_start,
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
    "Digits",
    "load_mnist",
    "one_hot",
    "stand_in_digits",
    "natural_images",
    "sample_patches",
    "whiten",
    "zca",
    "autoencoder_start",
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
