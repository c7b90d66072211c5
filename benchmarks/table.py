"""Print fastfp beside its peers on one pool: time, objective, violation and members kept."""

import time
import warnings
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

import fastfp

from . import command, measure, peers, pools
from .peers import Floats

Methods = dict[str, Callable[[], Floats]]

_SLOW = 1.0  # Seconds. A method as slow as this runs once for each number of threads.
_NEGLIGIBLE = 1e-6  # Of t1. An interior-point method leaves no weight at exactly 0.


def _methods(pool: pools.Case, threads: int, cvxpy: bool) -> Methods:
    X, y, t1, t2 = pool
    votes, problem = pools.is_votes(X), fastfp.Problem(X, y)
    methods: Methods = {"closed form, NumPy float64": partial(peers.closed_form, X, y)}
    if votes and pools.is_votes(y) and len(X) <= peers.FLOAT32_EXACT_ROWS:
        singles = X.astype(np.float32), y.astype(np.float32)
        methods["closed form, NumPy float32"] = partial(peers.closed_form, *singles)
    methods["`solve_closed_form`"] = partial(fastfp.solve_closed_form, X, y)
    methods["`solve`"] = lambda: fastfp.solve(*pool).weights
    if votes:
        small = X.astype(np.int8)
        methods["`solve`, int8"] = lambda: fastfp.solve(small, y, t1, t2).weights
    for solver in (fastfp.solve_incremental, fastfp.solve_cyclic, fastfp.solve_fixed_point):
        methods[f"`{solver.__name__}`"] = lambda solver=solver: solver(*pool).weights
    methods["`Problem.solve`, given G"] = lambda: problem.solve(t1, t2).weights
    methods["Clarabel, given G"] = peers.clarabel_on_gram(pool, threads)
    if cvxpy:
        methods["CVXPY, from the rows"] = partial(peers.cvxpy_on_rows, pool, threads)
    best = fastfp.solve(X, y, t1).weights
    methods["`solve`, no t2"] = lambda: fastfp.solve(X, y, t1).weights
    methods["`Problem.solve`, no t2"] = lambda: problem.solve(t1).weights
    methods["DAQP, given G, no t2"] = peers.daqp_on_gram(pool)
    methods["skglm, no t2"] = peers.skglm_on_rows(pool, best)
    if np.linalg.matrix_rank(X.T @ X, hermitian=True) == X.shape[1]:
        methods["`nnls` on a Cholesky factor"] = partial(peers.nnls_on_cholesky, pool)
    return methods


def judge(pool: pools.Case, w: Floats) -> tuple[float, float]:
    """Return, from the rows, the objective and the worst violation as a share of t1 or t2."""
    X, y, t1, t2 = pool
    fit = X @ w
    diversity = np.einsum("mn,mn->n", X, X) @ w - fit @ fit
    misses = [0.0, -w.min() / t1, w.sum() / t1 - 1, (t2 - diversity) / (abs(t2) or 1.0)]
    return float(np.sum((fit - y) ** 2) / 2), float(np.max(misses))


def _on_threads(threads: int, method: Callable[[], Floats]) -> Floats:
    measure.use_threads(threads)  # Takes time only at a change, which the best of three omits.
    return method()


def _rows(pool: pools.Case, cvxpy: bool) -> Iterator[list[str]]:
    counts = 1, measure.CORES
    calls = {
        (name, threads): partial(_on_threads, threads, method)
        for threads in counts
        for name, method in _methods(pool, threads, cvxpy).items()
    }
    times, answers = {}, {}
    for (name, threads), call in calls.items():
        if "`solve" in name or "skglm" in name:  # Its first call may compile.
            call()
        start = time.perf_counter()
        answers[name] = call()
        times[name, threads] = time.perf_counter() - start
    quick = {key: call for key, call in calls.items() if times[key] < _SLOW}
    times.update(zip(quick, measure.side_by_side(*quick.values()), strict=True))

    for name, w in answers.items():
        objective, violation = judge(pool, w)
        quality = [f"{objective:.9g}", f"{violation:.0e}" if violation else "0"]
        quality.append(str(np.count_nonzero(np.abs(w) > _NEGLIGIBLE * pool.t1)))
        timings = [measure.format_seconds(times[name, threads]) for threads in counts]
        yield [name, *timings, *(quality if np.isfinite(objective) else ["failed", "", ""])]


def main() -> None:
    """Measure and print."""
    parser = command.parser("table", __doc__)
    parser.add_argument("--no-cvxpy", action="store_true", help="leave out the slowest peer")
    args = parser.parse_args()
    # Loaded now, so that no timing includes an import and the thread limit finds every BLAS.
    command.require(
        parser, "scipy.optimize", "clarabel", "daqp", "skglm", *([] if args.no_cvxpy else ["cvxpy"])
    )
    pool = command.chosen_pool(parser, args)
    warnings.filterwarnings("ignore", "Solution may be inaccurate")  # The table shows by how much.
    header = ["Method", "1 thread", f"{measure.CORES} threads", "Objective", "Violation", "Members"]
    command.print_table(header, [27, 9, 10, 11, 9, 7], list(_rows(pool, not args.no_cvxpy)))


if __name__ == "__main__":
    main()
