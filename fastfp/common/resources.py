"""How many threads and open files, and how much memory, a call may use."""

import functools
import mmap
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

_CGROUPS, _OWN_CGROUPS = Path("/sys/fs/cgroup"), Path("/proc/self/cgroup")
_COPIES_OF_GRAM = 3  # G, its Cholesky factor, and one partial sum.
_ALWAYS_FITS = 100_000_000  # Bytes.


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


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """Keep BLAS to one thread, in the whole process."""
    limiter = _blas().limit(limits=1)
    try:
        yield
    finally:  # If it had one already, another call may be the cause, and will restore the number.
        if limiter.get_original_num_threads().get("blas") != 1:
            limiter.restore_original_limits()


def allow_open_files(count: int) -> None:
    """Raise the soft limit, which can be as low as 256, to fit this many more files."""
    if sys.platform != "win32":
        import resource

        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        wanted = count + 64 if hard < 0 else min(count + 64, hard)
        if 0 <= soft < wanted:
            with suppress(ValueError, OSError):
                resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))


def _cgroup_limits() -> Iterator[int]:
    """Yield the memory limits of this process's control groups, v1 or v2, and their parents."""
    with suppress(OSError, ValueError):
        for line in _OWN_CGROUPS.read_text().splitlines():
            _, controllers, path = line.split(":", 2)
            if controllers and "memory" not in controllers.split(","):
                continue
            name = "memory.limit_in_bytes" if controllers else "memory.max"
            own = Path(path.lstrip("/"))
            for group in (own, *own.parents):  # A container may see only the last, as its root.
                with suppress(OSError, ValueError):
                    yield int((_CGROUPS / controllers / group / name).read_text())


def _fits(size: int) -> bool:
    """Return whether this process could hold this many bytes."""
    limits = list(_cgroup_limits())
    with suppress(AttributeError, OSError, ValueError):
        limits.append(os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES"))
    try:  # Reserving pages is free until they are used. Windows and `ulimit` refuse here.
        mmap.mmap(-1, size, access=mmap.ACCESS_COPY).close()
    except (OSError, OverflowError):
        return False
    return all(size <= limit for limit in limits)


def _gram_bytes(members: int, extra: int) -> int:
    return 8 * (_COPIES_OF_GRAM + extra) * members**2


def has_room_for_gram(members: int, extra: int = 0) -> bool:
    """Return whether G, its workspace and `extra` more such matrices fit in memory."""
    size = _gram_bytes(members, extra)
    return size <= _ALWAYS_FITS or _fits(size)


def require_room_for_gram(rows: int, members: int, extra: int = 0) -> None:
    """Refuse a G that cannot fit in memory, before any work is done."""
    if not has_room_for_gram(members, extra):
        raise ValueError(
            f"X has {rows} rows and {members} members (columns). Their Gram matrix and its "
            f"workspace need {_gram_bytes(members, extra) / 2**30:.1f} GiB, which does not fit "
            "in memory. Is X transposed? It must be samples by members. fastfp.solve "
            "takes up to a million members without that matrix."
        )
