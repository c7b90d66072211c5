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
from scipy.optimize import nnls

import fastfp

from . import command, measure, peers, pools
from .measure import Call, format_seconds
from .pools import Case
from .tracked import inputs as bench_inputs
from .tracked import iterations as bench_iterations
from .tracked import loops as bench_loops
from .tracked import many as bench_many
from .tracked import process as bench_process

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
        yield _speedup("`solve`, int8 votes", pool, ours, least=10)
        yield _speedup("`solve_incremental`, votes", pool, partial(incremental, *pool), least=6)
        real = pools.constrain(*pools.generate(*X.shape, "real"))
    yield _speedup("`solve`, real", real, partial(solve, *real), least=1)
    yield _speedup("`solve_incremental`, real", real, partial(incremental, *real))
    small = pools.named("heart", "votes")
    yield _speedup("`solve`, 180 rows", small, partial(solve, *small), least=10)
    yield _speedup("`solve_incremental`, 180 rows", small, partial(incremental, *small), least=6)
    yield _ratio("Clarabel / re-solve", peers.clarabel_on_gram(pool), _resolver(pool), least=250)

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


def forms(pool: Case) -> Iterator[Line]:
    """Yield the speed on each form of votes, as a share of that of `solve` on plain ones."""
    X, y, t1, t2 = (
        pool if pools.is_votes(pool.X) else pools.constrain(*pools.generate(*pool.X.shape))
    )
    plain, incremental = partial(fastfp.solve, X, y, t1, t2), fastfp.solve_incremental
    for form in ("int8 votes", "votes by columns"):
        given = bench_inputs.in_form(X, y, form) | {"t1": t1, "t2": t2}
        calls = partial(fastfp.solve, **given), partial(incremental, **given)
        yield _ratio(f"`solve` / `solve_incremental`, {form}", *calls, least=0.7)
    reusing = partial(incremental, X, y, t1, t2, problem=fastfp.Problem(X, y))
    yield _ratio("`solve` / `solve_incremental` with `problem=`", plain, reusing, least=3)
    for form in (
        "votes in a table",
        "votes by columns",
        "0/1 votes",
        "bool votes",
        "bootstrap counts",
        "class weights",
    ):
        ours = partial(fastfp.solve, t1=t1, **bench_inputs.in_form(X, y, form))
        yield _ratio(
            f"`solve`, ±1 votes / {form}", plain, ours, least=0.7 if "votes" in form else 0.5
        )


def loops(pool: Case) -> Iterator[Line]:
    """Yield the gains from a grid, and the cost of tuning and of proved subsets."""
    X, y, t1, _ = pool
    problem, closed_form = fastfp.Problem(X, y), partial(peers.closed_form, X, y)
    sweep = np.linspace(*problem.diversity_range(t1), 500, endpoint=False)
    grid = partial(problem.solve_grid, t1, sweep)
    yield _ratio(
        "a loop / `solve_grid`, 500 values of t2",
        lambda: [problem.solve(t1, t2) for t2 in sweep],
        grid,
        least=4,
    )
    tune = partial(fastfp.tune, X, y, **bench_loops.TUNED)
    yield _ratio("`tune`, 150 settings by 3 folds / closed form", tune, closed_form, most=2)

    def subsets() -> list[fastfp.Result]:
        return [problem.select(cap, max_nodes=None) for cap in range(1, 22)]

    yield _ratio("best subsets of 1 to 21, proved / closed form", subsets, closed_form, 3, most=200)


def calls(_: Case) -> Iterator[Line]:
    """Yield the speed of one small call, beside `nnls`, which has no t1 and gives no proof."""
    for (name, shape), least in zip(bench_many.SHAPES.items(), (1.2, 1.5, 1.2, 3), strict=True):
        X, y = bench_many.forecasts(*shape)
        for solver in fastfp.solve_incremental, fastfp.solve:
            theirs, ours = _fifty(partial(nnls, X, y)), _fifty(partial(solver, X, y, 1))
            yield _ratio(f"50 of `nnls` / `{solver.__name__}`, {name}", theirs, ours, least=least)
    plain = _fifty(bench_many.small_call("plain"))
    for name, least in zip(bench_many.CALLS[1:], (0.6, 0.6, 0.6, 0.6, 0.9, 0.25), strict=True):
        yield _ratio(
            f"50 plain calls / with {name}", plain, _fifty(bench_many.small_call(name)), least=least
        )
    X, y = bench_many.forecasts(500, 36, 8)
    theirs, ours = (lambda: list(map(nnls, X, y))), partial(bench_many.compiled_loop, X, y)
    yield _ratio("500 of `nnls` / a compiled loop, 36x8", theirs, ours, least=3)


def narrow(_: Case) -> Iterator[Line]:
    """Yield the speed-ups on many rows of few members."""
    for members, dtype, order in itertools.product(*bench_inputs.NarrowPool.params):
        X, y = bench_inputs.narrow_pool(members, dtype, order)
        theirs, ours = partial(peers.closed_form, X, y), partial(fastfp.solve_incremental, X, y, 1)
        yield _ratio(f"closed form / `solve_incremental`, {members} {dtype} {order}", theirs, ours)


def _fifty(call: Call) -> Call:
    return lambda: [call() for _ in range(50)]


def many(pool: Case) -> Iterator[Line]:
    """Yield the gains of `solve_many` over loops, which are timed on a tenth of the problems."""
    targets = {("stacks", "nnls"): 4, ("groups", "nnls"): 2.5, ("windows", "nnls"): 15}
    targets |= {("targets", "solve"): 8, ("weights", "solve"): 2}
    for name, solver in itertools.product(bench_many.FORMS, ("nnls", "solve")):
        form = bench_many.form(name, pool)
        loop = partial(form.loop, solver, form.count // 10)
        theirs, ours = measure.side_by_side(loop, form.call, rounds=5)
        each = " / ".join(format_seconds(time / form.count) for time in (10 * theirs, ours))
        label = f"`{solver}` / `solve_many`, for each of {name}"
        yield Line(label, each, 10 * theirs / ours, targets.get((name, solver)))
    for name in bench_many.WINDOWS:
        (seconds,) = measure.side_by_side(bench_many.windows(name), rounds=3)
        yield Line(f"All windows of {name}, in seconds", format_seconds(seconds), seconds)


def metrics(_: Case) -> Iterator[Line]:
    """Yield the speed-ups of `Blend.fit` on other losses, on generated pools."""
    fit = partial(fastfp.Blend.fit, cv=None)
    P, yes = bench_loops.loss_data("log_loss")
    theirs = partial(peers.slsqp_log_loss, np.where(yes[:, None], P, 1 - P))
    ours = partial(fit, P, yes, metric="log_loss")
    yield _ratio("SLSQP / log loss, 100 members", theirs, ours, 5, least=6)
    X, y = bench_loops.loss_data("absolute_error")
    theirs = partial(peers.highs_absolute_error, X - y[:, None])
    ours = partial(fit, X, y, metric="absolute_error")
    yield _ratio("HiGHS / absolute error, 50 members", theirs, ours, 5, least=20)


def wide(pool: Case) -> Iterator[Line]:
    """Yield the speed-ups on the first members of a pool of real outputs, and on very wide ones."""
    if pools.is_votes(pool.X):
        pool = pools.constrain(*pools.generate(len(pool.X), 12 if pools.SMALL else 2000, "real"))
    for members, least in (100, 1.6), (300, 3), (1000, 10), (2000, 30):
        if members > pool.X.shape[1]:
            break
        part = pools.constrain(pool.X[:, :members].copy(), pool.y)
        for form in ("real", "real by columns", "real float32"):
            given = part._replace(**bench_inputs.in_form(part.X, part.y, form))
            bounds = {"least": least}
            if form == "real float32":  # The closed form then runs in float32 too.
                given, bounds = given._replace(y=given.y.astype(np.float32)), {}
            ours = partial(fastfp.solve_incremental, *given)
            yield _speedup(
                f"{members} members, {form}", given, ours, 11 if members < 1000 else 3, **bounds
            )
    if pool.X.shape[1] > 2000:
        free = pool._replace(t1=0.9)
        theirs = peers.skglm_on_rows(free, fastfp.solve(*free[:3]).weights)
        ours = partial(fastfp.solve_incremental, *free[:3])
        yield _ratio(f"skglm / {pool.X.shape[1]} members, no t2", theirs, ours, 3, least=7)

    X, y = pools.generate(*((50, 5000) if pools.SMALL else (1000, 100_000)), "real")
    widest, tenth = (partial(fastfp.solve_incremental, A, y, 1) for A in (X, X[:, ::10].copy()))
    yield _ratio(f"{X.shape[1]:,} members / a tenth", widest, tenth, 5, most=12)
    yield Line(
        f"MB beyond the input, {X.shape[1]:,} members",
        "",
        measure.peak_bytes(widest) / 1e6,
        most=200,
    )


def worst(_: Case) -> Iterator[Line]:
    """Yield the cases that suit fastfp least, on generated pools."""
    rng = np.random.default_rng(0)
    for rows, members in (
        [(300, 20)] if pools.SMALL else [(20_000, 100), (20_000, 300), (5000, 1000)]
    ):
        y = rng.normal(size=rows)
        X = y[:, None] + rng.normal(size=(rows, members))
        ours = partial(fastfp.solve_incremental, X, y, 1.0)
        label = f"{members} members that all help"
        yield _ratio(
            f"{label} / through all of G",
            ours,
            lambda X=X, y=y: fastfp.Problem(X, y).solve(1.0),
            most=1.25,
        )
        yield _speedup(label, Case(X, y, 1.0, 0.0), ours, 5)
    for members in (10, 50):
        real = pools.constrain(*pools.generate(300 if pools.SMALL else 20_000, members, "real"))
        yield _speedup(f"{members} real members", real, partial(fastfp.solve_incremental, *real))
        single = real._replace(X=real.X.astype(np.float32), y=real.y.astype(np.float32))
        yield _speedup(
            f"{members} members, float32", single, partial(fastfp.solve_incremental, *single)
        )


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


_TIMED = speed, forms, wide, loops, calls, narrow, many, metrics, iterations, worst, scaling
_GROUPS = {group.__name__: group for group in (*_TIMED, memory, startup)}


def main() -> int:
    """Measure and print; return the exit status."""
    parser = command.parser("targets", __doc__)
    parser.add_argument("--only", nargs="+", choices=_GROUPS, default=list(_GROUPS))
    args = parser.parse_args()
    command.require(parser, "clarabel")
    pool, lines = command.chosen_pool(parser, args), []
    if "wide" in args.only and pool.X.shape[1] > 2000 and not pools.is_votes(pool.X):
        command.require(parser, "skglm")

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
