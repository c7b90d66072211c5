"""What only a fresh process shows: the cold start, the first compile, and Numba's allocations."""

from .. import measure, pools

_DATA = """
import numpy as np
import fastfp
X, y = np.sign(np.random.default_rng(0).normal(0.5, size=(200, 100))), np.ones(200)
"""
_EMPTY_CACHE = """
import os, tempfile
cache = tempfile.TemporaryDirectory()
os.environ["NUMBA_CACHE_DIR"] = cache.name
"""
_COUNT_ALLOCATIONS = """
from numba.core.runtime import rtsys
before = rtsys.get_allocation_stats().alloc
{call}
print(rtsys.get_allocation_stats().alloc - before)
"""
_SOLVERS = ["solve", "solve_incremental", "solve_cyclic", "solve_fixed_point"]


def _call(solver: str) -> str:
    return f"fastfp.{solver}(X, y{'' if solver == 'solve_closed_form' else ', 1.0, 1.0'})"


def first_solve(solver: str, *, empty_cache: bool = False) -> str:
    """Return a program that imports fastfp and solves one small pool."""
    return (_EMPTY_CACHE if empty_cache else "") + _DATA + _call(solver)


class ColdStart:
    """Import and one solve, with the compiled kernels on disk."""

    param_names = ("solver",)
    params = (_SOLVERS[: 1 if pools.SMALL else 2],)
    repeat = 5

    def setup(self, solver: str) -> None:
        if not hasattr(self, "cached"):
            self.cached = measure.run_python("-c", first_solve(solver))

    def timeraw_import_and_solve(self, solver: str) -> str:
        return first_solve(solver)


class FirstCompile:
    """Import and one solve, with an empty cache."""

    param_names = ("solver",)
    params = (["solve_closed_form"] if pools.SMALL else _SOLVERS[:2],)
    repeat = 1
    warmup_time = 0

    def timeraw_import_and_solve(self, solver: str) -> str:
        return first_solve(solver, empty_cache=True)


class FirstLoops:
    """Import, one solve, a grid and a batch, with an empty cache."""

    repeat = 1
    warmup_time = 0

    def timeraw_solve_grid_and_batch(self) -> str:
        loops = "\nfastfp.Problem(X, y).solve_grid([1, 2]), fastfp.solve_many([X, X], y, 1)"
        return first_solve("solve", empty_cache=not pools.SMALL) + loops


class Allocations:
    """Allocations by Numba's runtime in one call. `WholeCall` weighs those by NumPy."""

    param_names = ("solver",)
    params = (_SOLVERS[:1] if pools.SMALL else _SOLVERS,)

    def track_allocations(self, solver: str) -> int:
        code = first_solve(solver) + _COUNT_ALLOCATIONS.format(call=_call(solver))
        return int(measure.run_python("-c", code, NUMBA_NRT_STATS="1"))

    track_allocations.unit = "allocations"
