"""Array types, and cutting rows into blocks."""

import functools
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Indices = NDArray[np.int64]
Flags = NDArray[np.bool_]
EPSILON = float(np.finfo(np.float64).eps)
EMPTY = np.empty(0)  # For a kernel's argument that is not given.

_FLOAT64 = np.dtype(np.float64)
BLOCK_ENTRIES = 1 << 18  # 2 MB as float64: what is converted at a time.

# Tells a library's types without importing it. A class is slow to say that it lacks an attribute.
type_has: Callable[[type, str], bool] = functools.lru_cache(hasattr)


def spans(rows: int, size: int) -> Iterator[slice]:
    """Cut `rows` into consecutive slices of `size`."""
    return (slice(start, start + size) for start in range(0, rows, size))


def block_rows(members: int) -> int:
    """Return how many rows to convert to float64 at a time."""
    return max(1, BLOCK_ENTRIES // members)


def frozen(array: NDArray[Any]) -> NDArray[Any]:
    """Make an array read-only, and return it."""
    array.setflags(False)  # type: ignore[call-arg]  # The keyword would double the cost.
    return array


def as_floats(array: NDArray[Any]) -> Floats:
    """Return `array` in the one form that kernels take, copying only if it is in another."""
    floats = np.ascontiguousarray(array, _FLOAT64)
    return frozen(floats.view() if floats.flags.aligned else floats.copy())


def read_only(array: NDArray[Any]) -> NDArray[Any]:
    """Return a read-only view, so that one compiled version serves writable input too."""
    return frozen(array.view())
