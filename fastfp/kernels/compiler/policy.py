"""The one compile policy, shared by every kernel."""

import functools
import zlib
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.extending import overload, register_jitable

from ...common.source_code import source_of
from . import interpreted, notice
from .cache import enable_cache
from .linking import Compact, LinkOnly

COMPILED = not numba.config.DISABLE_JIT  # If not, kernels run as plain Python.

FLOATS, INDICES = numba.float64[::1], numba.int64[::1]  # In the signature of an `entry`.

_Function = TypeVar("_Function", bound=Callable[..., Any])

_OPTIONS = {
    # Enough to vectorise sums; full fastmath would let a NaN pass a comparison.
    "fastmath": {"reassoc", "contract"},
    "error_model": "numpy",
    # Without Numba's runtime, slices cost no reference counting, and code that allocates
    # does not compile.
    "_nrt": False,
    "no_cfunc_wrapper": True,
    "no_rewrites": True,  # They are for array expressions, and only slow the compiler here.
}
# A function inherits each option that it does not set from the first one that calls it.
_LINKED = _OPTIONS | {"forceinline": False, "no_cpython_wrapper": True, "pipeline_class": LinkOnly}
ALLOCATING = _LINKED | {"_nrt": True, "no_rewrites": False}  # For users' compiled code alone.
# Every file whose code or constants are compiled into a kernel.
_SOURCE_DIGEST = zlib.crc32(source_of("kernels", "common/arrays.py"))
notice.listen()


def kernel(function: _Function, **options: bool) -> _Function:
    """Compile an entry point on first use: serial, without the GIL, and cached on disk."""
    if not COMPILED:  # Compiled arithmetic gives NaN and infinity without a warning.
        return np.errstate(all="ignore")(function)
    # Numba names cache files after the function and watches only its own source file. The digest
    # also retires them when a helper in another file changes.
    function.__qualname__ += f"_{_SOURCE_DIGEST:08x}"
    compiled = numba.njit(function, nogil=True, **_OPTIONS | options)
    enable_cache(compiled)
    return cast(_Function, compiled)


def allocating_kernel(function: _Function) -> _Function:
    """As `kernel`, for users' compiled code, which has no Python to allocate buffers for it."""
    return kernel(function, _nrt=True, no_cpython_wrapper=True)


def entry(*signature: Any) -> Callable[[_Function], _Function]:
    """As `kernel`, for what is called in tight loops, or takes arrays of any dtype.

    A call skips Numba's search for the arguments' types, and with it every check that they are
    those of the `signature`. A plain tuple will do for a named one. To kernels it is a helper.
    """

    def decorate(function: _Function) -> _Function:
        dispatcher: Any = kernel(function)
        if not COMPILED:
            return cast(_Function, lambda *given: dispatcher(*interpreted.unbox(given, signature)))
        compiled = functools.cache(lambda: dispatcher.compile(signature))

        def call(*arguments: Any) -> Any:
            return compiled()(*arguments)

        overload(call, jit_options=_LINKED, strict=False)(lambda *_: function)
        vars(call).update(dispatcher=dispatcher, compiled=compiled)
        return cast(_Function, call)

    return decorate


def machine_code(function: _Function) -> _Function:
    """Return an `entry` with no Python around it, compiling it now if need be."""
    return cast(_Function, vars(function)["compiled"]()) if COMPILED else function


def helper(function: _Function) -> _Function:
    """Make a function callable from kernels, and from them only."""
    return cast(_Function, numba.njit(function, **_LINKED))


def seldom(function: _Function) -> _Function:
    """As `helper`, for loops that are too short or too rare to repay the time of tuning them."""
    return cast(_Function, numba.njit(function, **_LINKED | {"pipeline_class": Compact}))


def inlined(function: _Function) -> _Function:
    """Make a short function callable from kernels, with no cost for the call."""
    return cast(_Function, register_jitable(**_LINKED | {"forceinline": True})(function))
