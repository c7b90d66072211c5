"""The vector primitives in NumPy, for ``NUMBA_DISABLE_JIT=1``: coverage tools and debuggers.

A pointer is a flat view, and a vector is a short array.
"""

from typing import Any

import numpy as np
from numpy.lib.stride_tricks import as_strided
from numpy.typing import NDArray

LANES = 8
DTYPES = {np.dtype(name).itemsize: np.dtype(name) for name in ("float64", "float32", "int8")}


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
    data: NDArray[np.uint8], size: int, at: int, offsets: NDArray[Any], adjacent: bool
) -> NDArray[np.float64]:
    """Return the numbers that start at the bytes ``at + offsets``."""
    dtype = DTYPES[size]
    if adjacent:
        offsets = offsets[0] + dtype.itemsize * np.arange(LANES)
    return data[at + offsets[:, None] + np.arange(dtype.itemsize)].view(dtype).ravel().astype(float)


def read_entry(data: NDArray[np.uint8], size: int, at: int) -> float:
    """Return the number that starts at the byte `at`."""
    return float(data[at : at + size].view(DTYPES[size])[0])


def read_square(data: NDArray[np.uint8], size: int, at: int, offsets: NDArray[Any]) -> list[Any]:
    """Return `read_entries` for each of `LANES` adjacent members."""
    return [read_entries(data, size, at + j * size, offsets, False) for j in range(LANES)]


def first_byte(array: NDArray[Any]) -> NDArray[np.uint8]:
    """Return the memory from the first entry to the last. No stride may be negative."""
    last = int(np.dot(np.subtract(array.shape, 1), array.strides))
    first = as_strided(array, (min(array.size, 1),), (array.itemsize,)).view(np.uint8)
    return as_strided(first, (last + array.itemsize if array.size else 0,), (1,), writeable=False)


def unbox(argument: Any, kind: Any) -> Any:
    """Give tuples their names. Copy an array with a negative stride, for `first_byte`."""
    if isinstance(argument, tuple):
        fields = map(unbox, argument, kind)
        return kind.instance_class(*fields) if hasattr(kind, "instance_class") else tuple(fields)
    backwards = isinstance(argument, np.ndarray) and min(argument.strides) < 0
    return argument.copy() if backwards else argument
