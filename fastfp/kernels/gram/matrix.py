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

from ...common.arrays import Indices
from ..compiler import interpreted
from ..compiler.policy import inlined
from ..compiler.simd import LANES, Vector, primitive
from ..compiler.untyped import MATRIX, VECTOR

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
        start, lanes = builder.gep(data, [at]), map(ir.IntType(32), range(LANES))
        places = [(i, builder.gep(start, [builder.extract_element(offsets, i)])) for i in lanes]

        def read(element: Any) -> Any:
            stored = ir.VectorType(element, LANES)
            with builder.if_else(adjacent) as (at_once, one_by_one):
                with at_once:
                    found = [(_load(builder, places[0][1], stored), builder.block)]
                with one_by_one:
                    vector = ir.Constant(stored, ir.Undefined)
                    for lane, place in places:
                        vector = builder.insert_element(
                            vector, _load(builder, place, element), lane
                        )
                    found.append((vector, builder.block))
            return _merged(builder, found)

        return _by_size(builder, size, context.get_value_type(signature.return_type), read)

    return Vector(types.float64)(data, types.intp, types.intp, offsets, types.boolean), emit


@primitive(interpreted.transpose_square)
def transpose_square(
    _: Any, data: Any, size: Any, stride: Any, factors: Any, out: Any, apart: Any
) -> Any:
    """Copy `LANES` adjacent entries of as many rows, each row times its factor, by columns."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        (data, size, stride, factors, out, apart), half = values, LANES // 2
        floats, lanes = ir.VectorType(ir.DoubleType(), LANES), ir.VectorType(ir.IntType(32), LANES)

        def every(start: Any, step: Any) -> list[Any]:
            return [builder.gep(start, [builder.mul(step, step.type(k))]) for k in range(LANES)]

        def read(place: Any, element: Any) -> Any:
            return _load(builder, place, ir.VectorType(element, LANES))

        rows = [_by_size(builder, size, floats, partial(read, at)) for at in every(data, stride)]
        zips = [
            lanes([first + k // 2 + k % 2 * LANES for k in range(LANES)]) for first in (0, half)
        ]
        for _ in range(half.bit_length()):  # Interleaving the two halves so often transposes.
            pairs = zip(rows[:half], rows[half:], strict=True)
            rows = [builder.shuffle_vector(*pair, order) for pair in pairs for order in zips]
        for column, place in zip(rows, every(out, apart), strict=True):
            builder.store(
                builder.fmul(column, factors), builder.bitcast(place, floats.as_pointer()), align=1
            )

    return types.void(data, types.intp, types.intp, factors, out, types.intp), emit


@inlined
def are_adjacent(offsets: Indices, count: int, size: int) -> bool:
    """Return whether the first `count` offsets are those of consecutive entries."""
    misfits = 0
    for j in range(count):
        misfits |= offsets[j] - offsets[0] - j * size
    return misfits == 0
