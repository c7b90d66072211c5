"""The methods that are compared, and the one rule that tunes them all."""

import json
import time
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from itertools import chain, product
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ..api import solve_incremental
from ..common.arrays import Floats
from ..problem import Problem, statistics_of
from ..result import Result
from ..solvers.certify import measure
from ..solvers.constraints import check_limits
from ..solvers.iterative import PAPER_SETTINGS
from . import relaxation
from .datasets import fingerprint
from .pools import Fold, Votes
from .storage import cached, code_fingerprint

# Both grids are relative, so that a point means the same on an inner fold as on the whole fold.
T1 = (1.0, 0.75, 0.5, 0.25, 2.0)
DIVERSITY_SHARES = (0.0, 0.25, 0.5, 0.75, 0.9)  # Of `Problem.diversity_range`.
L1_PENALTIES_PER_ROW = (0.0, 0.01, 0.1, 0.3, 0.6)
DIVERSITY_PENALTIES = (0.0, 0.03, 0.2, 1.0, 5.0)
PASSES = 100  # Of the per-sample algorithm.
_TIMING_SECONDS, _LEAST_TIMINGS = 0.02, 3

Parameters = dict[str, float]


def limits(problem: Problem, t1: float, *shares: float) -> list[Parameters]:
    """Return t1 and t2 for each share of the way through the range of diversity."""
    low, high = problem.diversity_range(t1)
    return [{"t1": t1, "t2": low + share * (high - low)} for share in shares]


def _limit_grid(pool: Votes, problem: Problem) -> list[Parameters]:
    return [point for t1 in T1 for point in limits(problem, t1, *DIVERSITY_SHARES)]


def _penalty_grid(pool: Votes, problem: Problem) -> list[Parameters]:
    return [
        {"l1_penalty": alpha * len(pool.y), "diversity_penalty": beta}
        for alpha, beta in product(L1_PENALTIES_PER_ROW, DIVERSITY_PENALTIES)
    ]


class Method(NamedTuple):
    """A way to weight members. `solve` takes a pool, its problem, and one point of `grid`."""

    title: str
    grid: Callable[[Votes, Problem], list[Parameters]]
    solve: Callable[..., Any]


def _per_sample(pool: Votes, problem: Problem, **keywords: Any) -> Result:
    keywords = {"max_iter": PASSES, "polish": False, **keywords}
    return solve_incremental(pool.X, pool.y, problem=problem, **keywords)


METHODS = {
    "closed_form": Method(
        "eq. (4.1)", _penalty_grid, lambda _, problem, **point: problem.solve_closed_form(**point)
    ),
    "relaxation": Method(
        "(2.1), w >= 0",
        _penalty_grid,
        lambda _, problem, **point: relaxation.solve(statistics_of(problem), **point),
    ),
    "fixed_point": Method(
        "eq. (3.2)",
        _limit_grid,
        lambda _, problem, **point: problem.solve_fixed_point(**point, **PAPER_SETTINGS),
    ),
    "cyclic": Method(
        "eq. (3.3)",
        _limit_grid,
        lambda _, problem, **point: problem.solve_cyclic(**point, **PAPER_SETTINGS),
    ),
    "incremental": Method("per-sample", _limit_grid, _per_sample),
    "exact": Method("exact", _limit_grid, lambda _, problem, **point: problem.solve(**point)),
}
TITLES = {name: method.title for name, method in METHODS.items()} | {
    "vote": "plain vote",
    "majority": "majority class",
}


class Score(NamedTuple):
    """What a method achieved on one fold. None marks what does not apply to it.

    Attributes
    ----------
    accuracy
        In percent, on the test rows.
    seconds
        From the votes to the weights at the chosen parameters, without the certificate.
    gap
        As a share of f(0).
    violation
        As in `Result`. For eq. (4.1) it is the size of the most negative weight.
    """

    accuracy: float
    members: int
    seconds: float | None = None
    certificate_seconds: float | None = None
    gap: float | None = None
    violation: float | None = None
    iterations: int | None = None
    parameters: Parameters | None = None


def _weights(found: Result | Floats) -> Floats:
    return found.weights if isinstance(found, Result) else found


def _best_time(call: Callable[[], object]) -> float:
    times: list[float] = []
    while len(times) < _LEAST_TIMINGS or sum(times) < _TIMING_SECONDS:
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return min(times)


def _measure(method: Method, pool: Votes, point: Parameters) -> Score:
    problem = Problem(pool.X, pool.y)
    found, stats = method.solve(pool, problem, **point), statistics_of(problem)
    w, loss_at_zero = _weights(found), len(pool.y) / 2
    seconds = _best_time(lambda: method.solve(pool, Problem(pool.X, pool.y), **point))
    score = Score(pool.accuracy(w), int(np.count_nonzero(w)), seconds, parameters=point)
    if isinstance(found, Result):
        # The exact method hands its multiplier to the certificate; an iterate has none to hand.
        beta = found.multiplier if found.raw_weights is None else np.nan
        bounds = check_limits(point["t1"], point["t2"]).on(stats)
        certificate = _best_time(partial(measure, stats, bounds, w, beta))
        return score._replace(
            seconds=max(seconds - certificate, 0.0),
            certificate_seconds=certificate,
            gap=found.gap / loss_at_zero,
            violation=found.violation,
            iterations=found.n_iter or None,
        )
    score = score._replace(violation=max(0.0, -float(w.min())))
    if method is METHODS["relaxation"]:
        gap = partial(relaxation.gap, stats, w, **point)
        return score._replace(gap=gap() / loss_at_zero, certificate_seconds=_best_time(gap))
    return score


def _merit(method: Method, trials: Iterable[tuple[Votes, Problem, Parameters]]) -> float:
    try:
        total = sum(
            pool.accuracy(_weights(method.solve(pool, problem, **point)))
            for pool, problem, point in trials
        )
    except relaxation.UnboundedError:
        return -np.inf
    return round(total, 9)  # So that a tie goes to the earlier point, whatever the rounding.


def _tune(method: Method, inner: list[Votes], threads: int) -> bytes:
    """Return the merit of each point of the grid, as JSON."""
    parts = [(pool, Problem(pool.X, pool.y)) for pool in inner]
    grids = [[(*part, point) for point in method.grid(*part)] for part in parts]
    with ThreadPoolExecutor(threads) as workers:
        merits = workers.map(partial(_merit, method), zip(*grids, strict=True))
        return json.dumps(list(merits)).encode()


def compare(fold: Fold, cache: Path, threads: int = 1) -> dict[str, Score]:
    """Give each method the point of its grid that is best on the inner folds, and score it.

    The search is cached. The solve that is scored and timed never is.
    """
    key = code_fingerprint() + fingerprint(*chain(*fold.inner))
    whole, scores = Problem(fold.test.X, fold.test.y), {}
    for name, method in METHODS.items():
        merits = json.loads(cached(cache, key + name, partial(_tune, method, fold.inner, threads)))
        grid = method.grid(fold.test, whole)
        for index in np.argsort(np.negative(merits), kind="stable"):
            with suppress(relaxation.UnboundedError):  # Never so at β = 0, so the loop breaks.
                scores[name] = _measure(method, fold.test, grid[index])
                break
    members = fold.test.X.shape[1]
    scores["vote"] = Score(fold.test.accuracy(np.ones(members)), members)
    scores["majority"] = Score(fold.test.accuracy(np.zeros(members)), 0)
    return scores
