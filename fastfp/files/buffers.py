"""Between NumPy and Arrow, without a copy.

Arrow's own conversions import pandas where it is installed, which costs a second.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray


def to_arrow(values: NDArray[Any]) -> Any:
    """Return a vector as an Arrow array."""
    values = np.ascontiguousarray(values, values.dtype.newbyteorder("="))
    if values.dtype.kind not in "fiu":
        return pa.array(values)
    kind = pa.from_numpy_dtype(values.dtype)
    return pa.Array.from_buffers(kind, len(values), [None, pa.py_buffer(values)])


def text_to_arrow(words: Sequence[str]) -> Any:
    """Return strings as an Arrow array."""
    cells = [word.encode() for word in words]
    offsets = np.cumsum([0, *map(len, cells)], dtype=np.int64)
    buffers = [None, pa.py_buffer(offsets), pa.py_buffer(b"".join(cells))]
    return pa.Array.from_buffers(pa.large_string(), len(cells), buffers).cast(pa.string())


def is_text(array: Any) -> bool:
    """Return whether an Arrow array or field holds text."""
    return array.type in (pa.string(), pa.large_string())


def whole(column: Any) -> Any:
    """Return a column as one Arrow array of plain values."""
    if isinstance(column, pa.ChunkedArray):
        column = column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()
    return column.dictionary_decode() if pa.types.is_dictionary(column.type) else column


def to_numpy(column: Any) -> NDArray[Any]:
    """Return a column of numbers or truth values, with no nulls, as a vector."""
    array = whole(column)
    if pa.types.is_boolean(array.type):
        return to_numpy(array.cast(pa.uint8())).view(np.bool_)
    return np.from_dlpack(array)
