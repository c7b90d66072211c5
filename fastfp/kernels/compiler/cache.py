"""Numba's disk cache, made harmless: whatever goes wrong with it, the kernel is compiled anew.

That takes Numba's private classes. If they change, kernels use its public cache as it is.
"""

import functools
import pickle
import zlib
from contextlib import suppress
from typing import Any


@functools.cache
def _harmless_cache() -> Any:
    """Return the class of the cache. It is defined here, so that a failure can be caught."""
    from numba.core import caching, config, serialize

    class Checksummed(caching.CompileResultCacheImpl):
        """Damaged machine code would crash the process or give a wrong answer, so check it."""

        def reduce(self, cres: Any) -> tuple[int, bytes]:
            content = serialize.dumps(super().reduce(cres))
            return zlib.crc32(content), content

        def rebuild(self, target_context: Any, payload: tuple[int, bytes]) -> Any:
            checksum, content = payload
            if zlib.crc32(content) != checksum:
                raise ValueError("the cached kernel is damaged")
            return super().rebuild(target_context, pickle.loads(content))

    # The public method first imports all that Numba can compile, SciPy's BLAS included, which
    # takes longer than the rest of its start-up. Only counting allocations needs that.
    base = caching.FunctionCache
    load = base.load_overload if config.NRT_STATS else base._load_overload

    class Cache(caching.FunctionCache):
        _impl_class = Checksummed

        def load_overload(self, *args: Any) -> Any:
            try:
                return load(self, *args)
            except Exception:  # Unpickling a damaged file can raise nearly anything.
                with suppress(OSError):
                    self.flush()  # An empty index lets the new kernel be saved.
                return None

        def save_overload(self, *args: Any) -> None:
            with suppress(Exception):
                super().save_overload(*args)

    return Cache


def enable_cache(dispatcher: Any) -> None:
    """Cache a kernel on disk, unless no folder is writable."""
    with suppress(RuntimeError, OSError):
        with suppress(AttributeError, ImportError, TypeError):
            if hasattr(dispatcher, "_cache"):
                dispatcher._cache = _harmless_cache()(dispatcher.py_func)
                return
        dispatcher.py_func.__qualname__ += "_public"  # Its files have no checksum.
        dispatcher.enable_caching()
