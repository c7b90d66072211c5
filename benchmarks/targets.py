"""Measure each speed and memory target, and exit with status 1 if one is missed."""

import itertools
import sys
import tempfile
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

import fastfp

from . import bench_iterations, bench_process, command, measure, peers, pools
from .measure import Call, format_seconds
from .pools import Case

_LARGE = 5000 if pools.SMALL else 10**6
_NUMBA_ALONE = """
import numba
numba.njit(cache=True)(lambda x: x + 1)(1)
"""


class Line(NamedTuple):
    """One measurement, and its bounds if it has a target."""

    label: str
    detail: str
    value: float
    least: float | None = None
    most: float | None = None

    @property
    def missed(self) -> bool:
        """Whether the value is out of bounds."""
        low = self.least is not None and not self.value >= self.least
        return low or (self.most is not None and not self.value <= self.most)

    def cells(self) -> list[str]:
        """Return the line as a row of the table."""
        bounds = zip("≥≤", (self.least, self.most), strict=True)
        target = ", ".join(f"{sign} {bound:g}" for sign, bound in bounds if bound is not None)
        value = f"{self.value:.3g}" if self.value < 100 else f"{self.value:.0f}"
        flag = " MISSED" if self.missed and not pools.SMALL else ""
        return [self.label, self.detail, value, target + flag]


def _ratio(label: str, top: Call, bottom: Call, rounds: int = 11, **bounds: float) -> Line:
    times = measure.side_by_side(top, bottom, rounds=rounds)
    return Line(label, " / ".join(map(format_seconds, times)), times[0] / times[1], **bounds)


def _speedup(label: str, pool: Case, ours: Call, rounds: int = 11, **bounds: float) -> Line:
    baseline = partial(peers.closed_form, pool.X, pool.y)
    return _ratio(f"closed form / {label}", baseline, ours, rounds, **bounds)


def _resolver(pool: Case) -> Call:
    """Return a re-solve whose t2 differs from call to call, so that no memory could help it."""
    problem = fastfp.Problem(pool.X, pool.y)
    high = problem.diversity_range(pool.t1)[1]
    sweep = itertools.cycle(np.linspace(pool.t2, 0.99 * pool.t2 + 0.01 * high, 101).tolist())
    return lambda: problem.solve(pool.t1, next(sweep))


def speed(pool: Case) -> Iterator[Line]:
    """Yield the ratios to the closed form, to Clarabel and to a matrix-vector product."""
    X, y, t1, t2 = pool
    solve, incremental, real = fastfp.solve, fastfp.solve_incremental, pool
    if pools.is_votes(X):
        yield _speedup("`solve`, votes", pool, partial(solve, *pool), least=5)
        ours = partial(solve, X.astype(np.int8), y, t1, t2)
        yield _speedup("`solve`, int8 votes", pool, ours, least=8)
        yield _speedup("`solve_incremental`, votes", pool, partial(incremental, *pool), least=2)
        real = pools.constrain(*pools.generate(*X.shape, "real"))
    yield _speedup("`solve`, real", real, partial(solve, *real), least=1)
    yield _speedup("`solve_incremental`, real", real, partial(incremental, *real))
    small = pools.named("heart", "votes")
    yield _speedup("`solve`, 180 rows", small, partial(solve, *small), least=10)
    yield _speedup("`solve_incremental`, 180 rows", small, partial(incremental, *small), least=5)
    yield _ratio("Clarabel / re-solve", peers.clarabel_on_gram(pool), _resolver(pool), least=200)

    passes = partial(bench_iterations.unpolished(pool, "solve_incremental"), max_iter=5)
    w = np.ones(X.shape[1])
    yield _ratio("five passes / five `X @ w`", passes, lambda: [X @ w for _ in range(5)], most=2)


def iterations(pool: Case) -> Iterator[Line]:
    """Yield what compiling gains, and the iterations that reach 1% error in Xw."""
    for algorithm in bench_iterations.ALGORITHMS:
        count, *calls = bench_iterations.compiled_and_plain(pool, algorithm)
        ours, theirs = measure.side_by_side(*calls, rounds=5)
        detail = f"{format_seconds(theirs / count)} / {format_seconds(ours / count)}"
        yield Line(f"NumPy / `{algorithm}`, one iteration", detail, theirs / ours)
    for algorithm in bench_iterations.ALGORITHMS:
        label = f"`{algorithm}`, iterations to 1%"
        needed = bench_iterations.iterations_to_one_percent(pool, algorithm)
        if needed is None:
            yield Line(label, "not reached", np.inf)
        else:
            run = partial(bench_iterations.unpolished(pool, algorithm), max_iter=needed)
            yield Line(label, format_seconds(*measure.side_by_side(run, rounds=3)), needed)


def losses(pool: Case) -> Iterator[Line]:
    """Yield the cases that suit fastfp least, on generated pools."""
    X, y, t1, t2 = real = pools.constrain(*pools.generate(*pool.X.shape, "real"))
    single = real._replace(X=X.astype(np.float32), y=y.astype(np.float32))
    yield _speedup("`solve`, both from real float32", single, partial(fastfp.solve, *single))
    columns = real._replace(X=np.asfortranarray(X))
    yield _speedup("`solve`, both from real columns", columns, partial(fastfp.solve, *columns))
    votes = pools.constrain(*pools.generate(*X.shape, "votes"))
    weighted = partial(fastfp.solve, *votes, sample_weight=np.ones(len(y)))
    yield _speedup("`solve`, votes with `sample_weight`", votes, weighted)

    members = 20 if pools.SMALL else 1000
    X = np.random.default_rng(0).normal(size=(4 * members, members))
    X, y, t1, t2 = dense = pools.constrain(X, X.mean(axis=1))
    label = f"`solve`, {members} independent members"
    yield _speedup(label, dense, partial(fastfp.solve, X, y, t1, t2), rounds=3)


def _thread_lines(form: str, pool: Case) -> Iterator[Line]:
    answers = set()

    def solve_on(threads: int) -> None:
        measure.use_threads(threads)
        answers.add(fastfp.solve(*pool).weights.tobytes())

    one, every = partial(solve_on, 1), partial(solve_on, measure.CORES)
    if measure.CORES > 1:
        yield _ratio(f"1 thread / {measure.CORES}, {form}", one, every, 7, least=1.3)
    one()
    start, wall = time.process_time(), measure.once(one)
    busy = (time.process_time() - start) / wall
    yield Line(f"cores busy under a limit of 1, {form}", "", busy, most=1.1)
    yield Line(f"distinct answers, {form}", "", len(answers), most=1)


def scaling(_: Case) -> Iterator[Line]:
    """Yield the cost of ten times the rows, and the gain from threads."""
    for kind, dtypes in [("votes", ["float64", "int8"]), ("real", ["float64"])]:
        X, y = pools.generate(_LARGE, 100, kind)
        sizes = [pools.constrain(X[: _LARGE // k], y[: _LARGE // k]) for k in (1, 10, 100)]
        for dtype in dtypes:
            form = f"{dtype} {kind}"
            typed = [pool._replace(X=np.asarray(pool.X, dtype)) for pool in sizes]
            for more, fewer in itertools.pairwise(typed):
                calls = partial(fastfp.solve, *more), partial(fastfp.solve, *fewer)
                yield _ratio(f"{len(more.X):,} rows / a tenth, {form}", *calls, 7, most=12)
            yield from _thread_lines(form, typed[0])
        label = f"re-solve, {_LARGE:,} rows / a hundredth, {kind}"
        yield _ratio(label, _resolver(sizes[0]), _resolver(sizes[-1]), 101, most=1.5)


def memory(_: Case) -> Iterator[Line]:
    """Yield the megabytes beyond the input, at the worst of its layouts and of the solvers."""
    measure.use_threads(measure.CORES)
    forms = {"votes": ["float64", "float32", "int8"], "real": ["float64", "float32", "float16"]}
    for kind, dtypes in forms.items():
        X, y, t1, t2 = pools.constrain(*pools.generate(_LARGE, 100, kind))
        for dtype in dtypes:
            rows, peaks = np.asarray(X, dtype), {}
            layouts = {"rows": rows, "columns": np.asfortranarray(rows), "strided": rows[:, ::-1]}
            for (layout, array), solver in itertools.product(
                layouts.items(), (fastfp.solve, fastfp.solve_incremental)
            ):
                solver(array[:100], y[:100], t1)  # Loading a kernel is not the call's memory.
                peaks[layout] = max(
                    peaks.get(layout, 0), measure.peak_bytes(partial(solver, array, y, t1, t2))
                )
            detail = " / ".join(f"{peak / 1e6:.1f}" for peak in peaks.values())
            label = f"MB, rows / columns / strided, {dtype} {kind}"
            yield Line(label, detail, max(peaks.values()) / 1e6, most=64)


def startup(_: Case) -> Iterator[Line]:
    """Yield the times of whole processes, with a warm cache and with an empty one."""
    with tempfile.TemporaryDirectory() as folder:
        script = Path(folder, "numba_alone.py")  # Numba caches only what has a source file.
        script.write_text(_NUMBA_ALONE)
        ours = partial(measure.run_python, "-c", bench_process.first_solve("solve"))
        theirs = partial(measure.run_python, str(script))
        yield _ratio("import and `solve` / Numba and one function", ours, theirs, 5, most=2)
    for solver in bench_process.FirstCompile.params[0]:
        code = bench_process.first_solve(solver, empty_cache=True)
        seconds = measure.once(partial(measure.run_python, "-c", code))
        yield Line(f"seconds with an empty cache, `{solver}`", "", seconds)


_GROUPS = {f.__name__: f for f in (speed, iterations, losses, scaling, memory, startup)}


def main() -> int:
    """Measure and print; return the exit status."""
    parser = command.parser("targets", __doc__)
    parser.add_argument("--only", nargs="+", choices=_GROUPS, default=list(_GROUPS))
    args = parser.parse_args()
    command.require(parser, "clarabel")
    pool, lines = command.chosen_pool(parser, args), []

    def rows() -> Iterator[list[str]]:
        for group in args.only:
            measure.use_threads(1)
            for line in _GROUPS[group](pool):
                lines.append(line)
                yield line.cells()

    command.print_table(["Measure", "Parts", "Value", "Target"], [50, 19, 6, 6], rows())
    if pools.SMALL:
        print("\nThe targets do not apply at these sizes.")
        return 0
    missed = sum(line.missed for line in lines)
    print(f"\n{missed} missed." if missed else "\nNo target is missed.")
    return int(missed > 0)


if __name__ == "__main__":
    sys.exit(main())
