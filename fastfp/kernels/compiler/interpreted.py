"""The vector primitives in NumPy, for ``NUMBA_DISABLE_JIT=1``: coverage tools and debuggers.

A pointer is a flat view, and a vector is a short array.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

LANES = 8
DTYPES = (np.dtype(np.float64), np.dtype(np.float32), np.dtype(np.int8))  # By their `kind` code.


def pointer(array: NDArray[Any], index: int) -> NDArray[Any]:
    """Return the entries from `index` on."""
    return array.reshape(-1)[index:]


def load(array: NDArray[Any], index: int) -> NDArray[Any]:
    """Return a copy of `LANES` entries."""
    return array[index : index + LANES].copy()


def store(array: NDArray[Any], index: int, vector: NDArray[Any]) -> None:
    """Overwrite `LANES` entries."""
    array[index : index + LANES] = vector


def prefetch(array: NDArray[Any], index: int) -> None:
    """Do nothing: a prefetch is only a hint."""


def splat(scalar: float) -> NDArray[Any]:
    """Return `LANES` copies."""
    return np.full(LANES, scalar)


def multiply_add(a: NDArray[Any], b: NDArray[Any], c: NDArray[Any]) -> NDArray[Any]:
    """Return ``a * b + c``."""
    return a * b + c


def read_entries(
    data: NDArray[np.uint8], kind: int, at: int, offsets: NDArray[Any], adjacent: bool
) -> NDArray[np.float64]:
    """Return the numbers that start at the bytes ``at + offsets``."""
    dtype = DTYPES[kind]
    if adjacent:
        offsets = offsets[0] + dtype.itemsize * np.arange(LANES)
    return data[at + offsets[:, None] + np.arange(dtype.itemsize)].view(dtype).ravel().astype(float)
