"""Numba's disk cache, made harmless: whatever goes wrong with it, the kernel is compiled anew."""

import pickle
import zlib
from contextlib import suppress
from typing import Any

from numba.core import caching, config, serialize


class _Checksummed(caching.CompileResultCacheImpl):
    """Damaged machine code would crash the process or give a wrong answer, so check it first."""

    def reduce(self, cres: Any) -> tuple[int, bytes]:
        content = serialize.dumps(super().reduce(cres))
        return zlib.crc32(content), content

    def rebuild(self, target_context: Any, payload: tuple[int, bytes]) -> Any:
        checksum, content = payload
        if zlib.crc32(content) != checksum:
            raise ValueError("the cached kernel is damaged")
        return super().rebuild(target_context, pickle.loads(content))


class _Cache(caching.FunctionCache):
    # Unpickling a damaged file can raise nearly any exception.
    _impl_class = _Checksummed

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        try:
            if config.NRT_STATS:  # Counting allocations needs the runtime, which this starts.
                return super().load_overload(sig, target_context)
            # Numba would first import all that it can compile, SciPy's BLAS included, which takes
            # longer than the rest of its start-up. A kernel without the runtime calls none of it.
            return self._load_overload(sig, target_context)
        except Exception:
            with suppress(OSError):
                self.flush()  # An empty index lets the new kernel be saved.
            return None

    def save_overload(self, sig: Any, data: Any) -> None:
        with suppress(Exception):
            super().save_overload(sig, data)


def enable_cache(dispatcher: Any) -> None:
    """Cache a kernel on disk, unless no folder is writable."""
    with suppress(RuntimeError, OSError):
        dispatcher._cache = _Cache(dispatcher.py_func)  # noqa: SLF001
