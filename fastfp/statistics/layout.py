"""Handing X to kernels without a copy."""

import math
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import as_strided
from numpy.typing import NDArray

from ..common.arrays import Floats, Indices, frozen
from ..kernels.gram.matrix import DTYPES, Bytes, Layout
from ..kernels.linalg import first_aligned

_BYTE = np.dtype(np.uint8)
_KINDS = {dtype: kind for kind, dtype in enumerate(DTYPES)} | {
    np.dtype(bool): DTYPES.index(np.dtype(np.int8))
}


def is_readable(X: NDArray[Any]) -> bool:
    """Return whether kernels can read X where it lies."""
    return X.dtype in _KINDS and min(X.strides) >= 0


def bytes_of(X: NDArray[Any]) -> Bytes:
    """Return X's memory, from its first entry to its last. No stride may be negative."""
    if X.flags.forc:
        return frozen(X.ravel("K").view(_BYTE))
    length = (len(X) - 1) * X.strides[0] + (X.shape[1] - 1) * X.strides[1] + X.itemsize
    return as_strided(X[0, :1].view(np.uint8), (length,), (1,), writeable=False)


def for_kernel(X: NDArray[Any]) -> tuple[Bytes, Layout, int]:
    """Return X's bytes, its layout and the stride of its columns; those of a copy if need be."""
    if not is_readable(X):
        X = X.astype(np.float64)
    by_row, by_column = X.strides
    return bytes_of(X), (_KINDS[X.dtype], X.itemsize, by_row), by_column


def padded(members: NDArray[np.intp], multiple: int) -> Indices:
    """Repeat the last member, up to a multiple of `multiple`."""
    return members.take(np.arange(len(members) + -len(members) % multiple), mode="clip").astype(
        np.int64, copy=False
    )


def aligned_zeros(*shape: int) -> Floats:
    """Return zeros that start a cache line, so that no vector straddles two."""
    room = np.zeros((size := math.prod(shape)) + 8)
    return room[(start := first_aligned(room)) : start + size].reshape(shape)
