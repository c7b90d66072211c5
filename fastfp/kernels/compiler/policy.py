"""The one compile policy, shared by every kernel."""

import zlib
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.extending import register_jitable

from ...common.source_code import source_of
from . import notice
from .cache import enable_cache

COMPILED = not numba.config.DISABLE_JIT  # If not, kernels run as plain Python.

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
# Every file whose code or constants are compiled into a kernel.
_SOURCE_DIGEST = zlib.crc32(source_of("kernels", "common/arrays.py"))
notice.listen()


def kernel(function: _Function) -> _Function:
    """Compile an entry point on first use: serial, without the GIL, and cached on disk."""
    if not COMPILED:  # Compiled arithmetic gives NaN and infinity without a warning.
        return np.errstate(all="ignore")(function)
    # Numba names cache files after the function and watches only its own source file. The digest
    # also retires them when a helper in another file changes.
    function.__qualname__ += f"_{_SOURCE_DIGEST:08x}"
    compiled = numba.njit(function, nogil=True, **_OPTIONS)
    enable_cache(compiled)
    return cast(_Function, compiled)


def helper(function: _Function) -> _Function:
    """Make a function callable from kernels, and from them only."""
    return cast(_Function, numba.njit(function, no_cpython_wrapper=True, **_OPTIONS))


def inlined(function: _Function) -> _Function:
    """Make a short function callable from kernels, with no cost for the call."""
    return cast(_Function, register_jitable(forceinline=True, **_OPTIONS)(function))
