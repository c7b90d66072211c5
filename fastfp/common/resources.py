"""How many threads and how much memory a call may use."""

import functools
import os
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any

_COPIES_OF_GRAM = 3  # G, its Cholesky factor, and one partial sum.
_ALWAYS_FITS = 2000  # Members.


@functools.cache
def _blas() -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")


def thread_limit() -> int:
    """Return the tightest of the caller's limits: CPU affinity, Numba's, OpenMP's and BLAS's."""
    import numba

    limits = [numba.config.NUMBA_NUM_THREADS]
    if hasattr(os, "sched_getaffinity"):
        limits.append(len(os.sched_getaffinity(0)))
    # Asking Numba would start its thread pool, which is not safe to fork.
    if getattr(sys.modules.get("numba.np.ufunc.parallel"), "_is_initialized", False):
        limits.append(numba.get_num_threads())
    with suppress(KeyError, ValueError):
        limits.append(int(os.environ["OMP_NUM_THREADS"].split(",")[0]))
    if min(limits) > 1:
        limits += [library["num_threads"] for library in _blas().info()]
    return max(1, int(min(limits)))


def _memory_limit() -> float:
    limits = [float("inf")]
    with suppress(AttributeError, OSError, ValueError):
        limits.append(os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES"))
    with suppress(OSError, ValueError):  # A container's limit.
        limits.append(int(Path("/sys/fs/cgroup/memory.max").read_text()))
    return min(limits)


def require_room_for_gram(rows: int, members: int) -> None:
    """Refuse a G that cannot fit in memory, before any work is done."""
    needed = _COPIES_OF_GRAM * 8 * members**2
    if members > _ALWAYS_FITS and needed > _memory_limit():
        raise ValueError(
            f"X has {rows} rows and {members} members (columns). Their Gram matrix and its "
            f"workspace need {needed / 2**30:.0f} GiB, which does not fit in memory. "
            "Is X transposed? It must be samples by members."
        )
