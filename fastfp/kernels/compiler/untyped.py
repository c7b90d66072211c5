"""Arrays whose dtype and layout a kernel learns as it runs, so that it is compiled once for all.

A kernel sees such an array's shape, strides and `itemsize`, and reads it from its `first_byte`.
"""

from typing import Any

from numba import types
from numba.core import cgutils
from numba.extending import NativeValue, intrinsic, models, register_model, unbox

from . import interpreted
from .simd import primitive


class Untyped(types.Array):
    """The Numba type of any array with this many axes."""

    def __init__(self, ndim: int) -> None:
        super().__init__(types.uint8, ndim, "A", readonly=True, name=f"fastfp.Untyped({ndim})")

    def copy(self, dtype: Any = None, ndim: int | None = None, **_: Any) -> "Untyped":
        """Return the type of a slice."""
        return Untyped(ndim or self.ndim)

    @property
    def key(self) -> Any:
        """What tells types apart."""
        return self.name

    @property
    def mangling_args(self) -> Any:
        """What tells compiled functions apart."""
        return "Untyped", (self.ndim,)


register_model(Untyped)(models.ArrayModel)
MATRIX, VECTOR = Untyped(2), Untyped(1)


@unbox(Untyped)
def _unbox(kind: Untyped, array: Any, call: Any) -> Any:
    """Take an array as Numba does, without its check of the item size."""
    struct = call.context.make_array(kind)(call.context, call.builder)._getpointer()
    code = call.pyapi.numba_array_adaptor(array, call.builder.bitcast(struct, call.pyapi.voidptr))
    return NativeValue(call.builder.load(struct), is_error=cgutils.is_not_null(call.builder, code))


@intrinsic
def untyped(_: Any, array: Any) -> Any:
    """Return a view for such a kernel. It keeps nothing alive, so the array must be an argument."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        source = context.make_array(signature.args[0])(context, builder, values[0])
        view = context.make_array(signature.return_type)(context, builder)
        for field in "nitems", "itemsize", "shape", "strides":
            setattr(view, field, getattr(source, field))
        view.data = builder.bitcast(source.data, view.data.type)
        return view._getvalue()

    return Untyped(array.ndim)(array), emit


@primitive(interpreted.first_byte)
def first_byte(_: Any, array: Any) -> Any:
    """Return a pointer to the first entry's first byte."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return context.make_array(signature.args[0])(context, builder, values[0]).data

    return types.CPointer(types.uint8)(array), emit
