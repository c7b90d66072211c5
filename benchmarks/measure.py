"""Clocks, a memory gauge and thread limits, shared by the suite and the commands."""

import functools
import os
import platform
import statistics
import subprocess
import sys
import time
import tracemalloc
from collections.abc import Callable
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path

from threadpoolctl import threadpool_limits

from .pools import SMALL

Call = Callable[[], object]

CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1

_SLOW = 0.1  # Seconds. A call as long as this is timed once a round.


@functools.lru_cache(maxsize=1)  # Finding the libraries takes milliseconds.
def use_threads(count: int) -> None:
    """Limit the BLAS libraries that are loaded, and with them fastfp, from now on."""
    threadpool_limits(count)


def once(call: Call) -> float:
    """Return the seconds that one call takes."""
    start = time.perf_counter()
    call()
    return time.perf_counter() - start


def _best(call: Call) -> float:
    first = once(call)
    return first if first > _SLOW else min(first, once(call), once(call))


def side_by_side(*calls: Call, rounds: int = 11) -> list[float]:
    """Return each call's median time. The calls take turns, so they share the machine's moods."""
    for call in calls:
        call()
    times = [[_best(call) for call in calls] for _ in range(1 if SMALL else rounds)]
    return [statistics.median(column) for column in zip(*times, strict=True)]


def peak_bytes(call: Call) -> int:
    """Return the most that Python and NumPy held during a call, beyond what they held before."""
    tracemalloc.start()
    try:
        call()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def run_python(*arguments: str, **environment: str) -> str:
    """Run a fresh interpreter, and return what it printed."""
    # Without cached bytecode, parsing Numba's sources takes seconds and hides fastfp's share.
    environment = {**os.environ, "PYTHONDONTWRITEBYTECODE": "", **environment}
    return subprocess.check_output([sys.executable, *arguments], env=environment, text=True)


def format_seconds(seconds: float) -> str:
    """Return a time to three figures, in the unit that suits it."""
    unit, size = next(
        u for u in [("s", 1), ("ms", 1e-3), ("µs", 1e-6), ("ns", 0)] if seconds >= u[1]
    )
    return f"{float(f'{seconds / (size or 1e-9):.3g}'):g} {unit}"


def describe_machine() -> str:
    """Return the processor, its cores and the versions that decide the timings."""
    processor = platform.processor() or platform.machine()
    with suppress(OSError, IndexError):
        processor = Path("/proc/cpuinfo").read_text().split("model name\t: ")[1].splitlines()[0]
    versions = ", ".join(f"{name} {version(name)}" for name in ("numba", "numpy", "scipy"))
    return f"{processor}, {CORES} cores; Python {platform.python_version()}, {versions}"
