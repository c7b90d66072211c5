"""Array types, and cutting rows into blocks."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Indices = NDArray[np.int64]
Flags = NDArray[np.bool_]
EPSILON = float(np.finfo(np.float64).eps)

_BLOCK_ENTRIES = 1 << 18  # 2 MB as float64: what is converted at a time.


def spans(rows: int, size: int) -> Iterator[slice]:
    """Cut `rows` into consecutive slices of `size`."""
    return (slice(start, start + size) for start in range(0, rows, size))


def block_rows(members: int) -> int:
    """Return how many rows to convert to float64 at a time."""
    return max(1, _BLOCK_ENTRIES // members)


def as_floats(array: NDArray[Any]) -> Floats:
    """Return `array` in the one form that kernels take, copying only if it is in another."""
    array = np.ascontiguousarray(array, dtype=np.float64)
    return read_only(array if array.flags.aligned else array.copy())


def read_only(array: NDArray[Any]) -> NDArray[Any]:
    """Return a read-only view, so that one compiled version serves writable input too."""
    view = array.view()
    view.setflags(write=False)
    return view
