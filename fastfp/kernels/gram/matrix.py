"""Reading X where it lies, so that one compiled kernel serves every dtype and layout.

An entry's size tells its dtype: float64, float32, or else int8, as which a bool reads too.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numpy.typing import NDArray

from ...common.arrays import Floats, Indices
from ..compiler import interpreted
from ..compiler.policy import helper, inlined
from ..compiler.simd import LANES, Vector, lane_numbers, pointer, primitive, splat, store
from ..compiler.untyped import MATRIX, VECTOR, first_byte

Bytes = NDArray[np.uint8]
Array = NDArray[Any]  # Of a `READABLE` dtype, in any layout.
Rows = tuple[Array, Array, Array]  # X, y and the sample weights, which are empty for ones.
ROWS_TYPE = types.Tuple([MATRIX, VECTOR, VECTOR])
Stream = tuple[Bytes, int, int]  # A pointer to some rows, their number, and the bytes a row.
READABLE = frozenset([*interpreted.DTYPES.values(), np.dtype(bool)])
CACHE_LINE = 64  # Bytes.

_LLVM_TYPES = {8: ir.DoubleType(), 4: ir.FloatType(), 1: ir.IntType(8)}


def readable(array: NDArray[Any]) -> Array:
    """Return the array, or a copy of it if kernels cannot read its dtype."""
    return array if array.dtype in READABLE else array.astype(np.float64)


def _by_size(builder: Any, size: Any, floats: Any, read: Callable[[Any], Any]) -> Any:
    """Emit `read` for each dtype, and return its value as `floats`. LLVM hoists the choice."""
    done, found = builder.append_basic_block(), []
    for own, element in _LLVM_TYPES.items():
        this, other = builder.append_basic_block(), builder.append_basic_block()
        builder.cbranch(builder.icmp_signed("==", size, size.type(own)), this, other)
        builder.position_at_end(this)
        value = read(element)
        if value.type != floats:
            value = (builder.sitofp if own == 1 else builder.fpext)(value, floats)
        found.append((value, builder.block))
        builder.branch(done)
        builder.position_at_end(other)
    builder.unreachable()
    builder.position_at_end(done)
    return _merged(builder, found)


def _merged(builder: Any, found: list[tuple[Any, Any]]) -> Any:
    result = builder.phi(found[0][0].type)
    for value, block in found:
        result.add_incoming(value, block)
    return result


def _load(builder: Any, place: Any, element: Any) -> Any:
    return builder.load(builder.bitcast(place, element.as_pointer()), align=1)


def _load_vector(builder: Any, place: Any, element: Any) -> Any:
    return _load(builder, place, ir.VectorType(element, LANES))


def _places(builder: Any, data: Any, at: Any, offsets: Any) -> list[Any]:
    start, lanes = builder.gep(data, [at]), map(ir.IntType(32), range(LANES))
    return [builder.gep(start, [builder.extract_element(offsets, lane)]) for lane in lanes]


@primitive(interpreted.read_entry)
def read_entry(_: Any, data: Any, size: Any, at: Any) -> Any:
    """Return, as a float, the number of this size at the byte `at`."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        read = partial(_load, builder, builder.gep(values[0], [values[2]]))
        return _by_size(builder, values[1], ir.DoubleType(), read)

    return types.float64(data, types.intp, types.intp), emit


@primitive(interpreted.read_entries)
def read_entries(_: Any, data: Any, size: Any, at: Any, offsets: Any, adjacent: Any) -> Any:
    """Return, as floats, the numbers of this size at the bytes ``at + offsets``.

    If they are `adjacent`, one load fetches them all, and only the first offset counts.
    """

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        data, size, at, offsets, adjacent = values
        places = _places(builder, data, at, offsets)

        def read(element: Any) -> Any:
            with builder.if_else(adjacent) as (at_once, one_by_one):
                with at_once:
                    found = [(_load_vector(builder, places[0], element), builder.block)]
                with one_by_one:
                    vector = ir.VectorType(element, LANES)(ir.Undefined)
                    for lane, place in enumerate(places):
                        entry = _load(builder, place, element)
                        vector = builder.insert_element(vector, entry, ir.IntType(32)(lane))
                    found.append((vector, builder.block))
            return _merged(builder, found)

        return _by_size(builder, size, context.get_value_type(signature.return_type), read)

    return Vector(types.float64)(data, types.intp, types.intp, offsets, types.boolean), emit


@primitive(interpreted.read_square)
def read_square(_: Any, data: Any, size: Any, at: Any, offsets: Any) -> Any:
    """Return what `read_entries` would for each of `LANES` adjacent members, by a load a row."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        (data, size, at, offsets), rows = values, []
        floats, lanes = ir.VectorType(ir.DoubleType(), LANES), ir.VectorType(ir.IntType(32), LANES)
        for place in _places(builder, data, at, offsets):
            rows.append(_by_size(builder, size, floats, partial(_load_vector, builder, place)))
        # Swapping the off-diagonal blocks of 1, 2 and 4 entries transposes them.
        for block in (1, 2, 4)[: LANES.bit_length() - 1]:
            upper = [k + LANES - block if k & block else k for k in range(LANES)]
            orders = {0: lanes(upper), block: lanes([k + block for k in upper])}
            rows = [
                builder.shuffle_vector(rows[r & ~block], rows[r | block], orders[r & block])
                for r in range(LANES)
            ]
        return context.make_tuple(builder, signature.return_type, rows)

    columns = types.UniTuple(Vector(types.float64), LANES)
    return columns(data, types.intp, types.intp, offsets), emit


@inlined
def are_adjacent(offsets: Indices, count: int, size: int) -> bool:
    """Return whether the first `count` offsets are those of consecutive entries."""
    misfits = 0
    for j in range(count):
        misfits |= offsets[j] - offsets[0] - j * size
    return misfits == 0


@helper
def copy_entries(source: Bytes, size: int, stride: int, count: int, out: Floats) -> None:
    """Copy, as floats, numbers of this size that lie `stride` bytes apart."""
    whole, offsets = count - count % LANES, lane_numbers() * splat(stride)
    for m in range(0, whole, LANES):
        store(out, m, read_entries(source, size, m * stride, offsets, stride == size))
    for m in range(count % LANES):
        out[whole + m] = read_entry(source, size, (whole + m) * stride)


@inlined
def copy_span(vector: Array, start: int, count: int, out: Floats) -> None:
    """Copy, as floats, `count` entries of a vector from `start` on."""
    stride = vector.strides[0]
    copy_entries(pointer(first_byte(vector), start * stride), vector.itemsize, stride, count, out)
