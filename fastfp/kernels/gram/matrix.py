"""Reading X where it lies, so that one compiled kernel serves every dtype and layout.

A kernel takes X as its bytes and a `Layout`, and its members as their offsets within a row.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numpy.typing import NDArray

from ...common.arrays import Indices
from ..compiler import interpreted
from ..compiler.policy import inlined
from ..compiler.simd import LANES, Vector, primitive

Bytes = NDArray[np.uint8]
Layout = tuple[int, int, int]  # The dtype's place in `DTYPES`, its size, and the bytes a row.
Stream = tuple[Bytes, int, int]  # A pointer to some rows, their number, and the bytes a row.
DTYPES = interpreted.DTYPES
CACHE_LINE = 64  # Bytes.

_LLVM_TYPES = (ir.DoubleType(), ir.FloatType(), ir.IntType(8))


@primitive(interpreted.read_entries)
def read_entries(_: Any, data: Any, kind: Any, at: Any, offsets: Any, adjacent: Any) -> Any:
    """Return, as floats, the numbers of dtype ``DTYPES[kind]`` at the bytes ``at + offsets``.

    If they are `adjacent`, one load fetches them all, and only the first offset counts. LLVM
    moves the branches out of a loop.
    """

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        data, kind, at, offsets, adjacent = values
        floats, lanes = (
            context.get_value_type(signature.return_type),
            map(ir.IntType(32), range(LANES)),
        )
        start = builder.gep(data, [at])
        places = [(i, builder.gep(start, [builder.extract_element(offsets, i)])) for i in lanes]

        def load(place: Any, element: Any) -> Any:
            return builder.load(builder.bitcast(place, element.as_pointer()), align=1)

        def read(element: Any, at_once: bool) -> Any:
            stored = ir.VectorType(element, LANES)
            vector = load(places[0][1], stored) if at_once else ir.Constant(stored, ir.Undefined)
            for lane, place in () if at_once else places:
                vector = builder.insert_element(vector, load(place, element), lane)
            if isinstance(element, ir.IntType):
                return builder.sitofp(vector, floats)
            return vector if stored == floats else builder.fpext(vector, floats)

        done, found = builder.append_basic_block(), []
        for code, element in enumerate(_LLVM_TYPES):
            this, other, whole, apart = (builder.append_basic_block() for _ in range(4))
            builder.cbranch(builder.icmp_signed("==", kind, kind.type(code)), this, other)
            builder.position_at_end(this)
            builder.cbranch(adjacent, whole, apart)
            for block in (whole, apart):
                builder.position_at_end(block)
                found.append((read(element, block is whole), block))
                builder.branch(done)
            builder.position_at_end(other)
        builder.unreachable()
        builder.position_at_end(done)
        result = builder.phi(floats)
        for vector, block in found:
            result.add_incoming(vector, block)
        return result

    return Vector(types.float64)(data, types.intp, types.intp, offsets, types.boolean), emit


@inlined
def are_adjacent(offsets: Indices, count: int, size: int) -> bool:
    """Return whether the first `count` offsets are those of consecutive entries."""
    misfits = 0
    for j in range(count):
        misfits |= offsets[j] - offsets[0] - j * size
    return misfits == 0
