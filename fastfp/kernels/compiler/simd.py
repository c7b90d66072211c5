"""One vector register of 64-bit lanes as a Numba type, for loops that LLVM vectorises poorly.

Everything here emits portable LLVM IR. Loads and stores check no bounds. Where the compiler is
turned off, the NumPy function named in each decorator stands in.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import binding, ir
from numba import config, types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from . import interpreted
from .policy import COMPILED


def primitive(stand_in: Callable[..., Any]) -> Callable[[Any], Any]:
    """Return a decorator like Numba's `intrinsic`, which yields `stand_in` if nothing compiles."""
    return intrinsic if COMPILED else lambda _: stand_in


def _register_width() -> int:
    if not COMPILED:
        return interpreted.LANES
    features = config.CPU_FEATURES
    if features is None:
        try:
            features = binding.get_host_cpu_features().flatten()
        except RuntimeError:  # LLVM cannot name the features of every processor.
            features = ""
    return 8 if "+avx512f" in features else 4 if "+avx" in features else 2


LANES = _register_width()
_INT32 = ir.IntType(32)


class Vector(types.Type):
    """The Numba type of `LANES` floats or integers."""

    def __init__(self, dtype: Any) -> None:
        self.dtype = dtype
        super().__init__(name=f"fastfp.Vector({dtype})")


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector) -> None:
        lane = manager.lookup(vector.dtype).get_value_type()
        super().__init__(manager, vector, ir.VectorType(lane, LANES))


def _vector_of(array_type: Any) -> Vector:
    return Vector(types.float64 if array_type.dtype == types.float64 else types.int64)


def _element(context: Any, builder: Any, array_type: Any, array: Any, index: Any) -> Any:
    if isinstance(array_type, types.Array):
        array = context.make_array(array_type)(context, builder, array).data
    return builder.gep(array, [index])


def _address(context: Any, builder: Any, array_type: Any, array: Any, index: Any) -> Any:
    element = _element(context, builder, array_type, array, index)
    return builder.bitcast(element, context.get_value_type(_vector_of(array_type)).as_pointer())


def _call(builder: Any, name: str, returns: Any, arguments: Any) -> Any:
    signature = ir.FunctionType(returns, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), arguments)


@primitive(interpreted.pointer)
def pointer(_: Any, array: Any, index: Any) -> Any:
    """Return the address of entry `index` of a contiguous array, flattened, or of a pointer.

    It indexes like ``array[index:]``, but has no length and no negative indices, and so compiles
    to far less code.
    """

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return _element(context, builder, signature.args[0], *values)

    return types.CPointer(array.dtype)(array, types.intp), emit


@primitive(lambda array, like: array.view(like.dtype))
def recast(_: Any, array: Any, like: Any) -> Any:
    """Return a pointer to an array's memory, in the dtype of `like`. A view compiles far slower."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        start = _element(context, builder, signature.args[0], values[0], _INT32(0))
        return builder.bitcast(start, context.get_value_type(signature.return_type))

    return types.CPointer(getattr(like, "dtype", like))(array, like), emit


@primitive(interpreted.load)
def load(_: Any, array: Any, index: Any) -> Any:
    """Return the vector that starts at ``array[index]``. Bytes are read as int64 lanes."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(_address(context, builder, signature.args[0], *values), align=1)

    return _vector_of(array)(array, types.intp), emit


@primitive(interpreted.store)
def store(_: Any, array: Any, index: Any, vector: Any) -> Any:
    """Write a vector, starting at ``array[index]``."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        address = _address(context, builder, signature.args[0], *values[:2])
        builder.store(values[2], address, align=1)

    return types.void(array, types.intp, _vector_of(array)), emit


@primitive(interpreted.prefetch)
def prefetch(_: Any, array: Any, index: Any) -> Any:
    """Start fetching ``array[index]`` into the second-level cache. Any index is safe."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        address = _address(context, builder, signature.args[0], *values)
        arguments = [builder.bitcast(address, cgutils.voidptr_t), _INT32(0), _INT32(2), _INT32(1)]
        _call(builder, "llvm.prefetch.p0", ir.VoidType(), arguments)

    return types.void(array, types.intp), emit


@primitive(interpreted.splat)
def splat(_: Any, scalar: Any) -> Any:
    """Return a vector with `scalar` in every lane."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        blank = ir.Constant(context.get_value_type(signature.return_type), ir.Undefined)
        first = builder.insert_element(blank, values[0], _INT32(0))
        return builder.shuffle_vector(first, blank, ir.VectorType(_INT32, LANES)([0] * LANES))

    lane = types.unliteral(scalar)
    return Vector(lane)(lane), emit


@primitive(lambda: np.arange(LANES))
def lane_numbers(_: Any) -> Any:
    """Return the vector 0, 1, 2, ..."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return context.get_value_type(signature.return_type)(list(range(LANES)))

    return Vector(types.int64)(), emit


@primitive(interpreted.multiply_add)
def multiply_add(_: Any, a: Any, b: Any, c: Any) -> Any:
    """Return ``a * b + c`` for vectors of floats."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return _call(builder, f"llvm.fmuladd.v{LANES}f64", values[0].type, values)

    return a(a, b, c), emit


@primitive(np.maximum)
def maximum(_: Any, a: Any, b: Any) -> Any:
    """Return the greater of two vectors of floats in each lane, or b's if either is NaN."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.select(builder.fcmp_ordered(">", *values), *values)

    return a(a, b), emit


@primitive(np.sum)
def lane_sum(_: Any, vector: Any) -> Any:
    """Return the sum of a vector of floats."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        total, half = values[0], LANES // 2
        while half:
            partners = ir.VectorType(_INT32, LANES)([lane ^ half for lane in range(LANES)])
            total = builder.fadd(total, builder.shuffle_vector(total, total, partners))
            half //= 2
        return builder.extract_element(total, _INT32(0))

    return types.float64(vector), emit


@primitive(np.bitwise_count)
def count_ones(_: Any, vector: Any) -> Any:
    """Return the number of set bits in each lane."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return _call(builder, f"llvm.ctpop.v{LANES}i64", values[0].type, values)

    return vector(vector), emit


def _define_operator(function: Callable[..., Any], instruction: str, lane: Any) -> None:
    vector = Vector(lane)

    @type_callable(function)
    def infer(_: Any) -> Any:
        return lambda a, b: vector if a == b == vector else None

    @lower_builtin(function, vector, vector)
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return getattr(builder, instruction)(*values)


_define_operator(operator.add, "add", types.int64)
_define_operator(operator.sub, "sub", types.int64)
_define_operator(operator.mul, "mul", types.int64)
_define_operator(operator.xor, "xor", types.int64)
_define_operator(operator.and_, "and_", types.int64)
_define_operator(operator.or_, "or_", types.int64)
_define_operator(operator.lshift, "shl", types.int64)
_define_operator(operator.rshift, "lshr", types.int64)  # Shifts in zeros.
_define_operator(operator.add, "fadd", types.float64)
_define_operator(operator.mul, "fmul", types.float64)
