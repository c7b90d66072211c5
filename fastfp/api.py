"""The five solvers, as functions of the rows.

All but the closed form solve

    minimise ½ ‖Xw - y‖²  subject to  w ≥ 0,  Σw ≤ t1,  div(w) = dᵀw - wᵀGw ≥ t2

where ``G = XᵀX`` and d is its diagonal.
"""

from typing import Unpack

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import compiled
from .common import validation
from .common.dask_order import is_dask
from .kernels.paper.incremental import BRIEF_VISITS, DEFAULT_VISIT
from .problem import Problem, statistics_for_rows, statistics_of
from .result import Result, Status
from .solvers import driver, incremental, on_dask, routes
from .solvers.constraints import Limits, check_values
from .solvers.on_gram import GramOptions
from .solvers.schedule import Options
from .statistics.rows import from_rows
from .statistics.weighted import WeightedRows

_OPTIMAL = Status.OPTIMAL  # Looking it up takes a fiftieth of a small solve.


def solve(
    X: ArrayLike,
    y: ArrayLike,
    t1: float,
    t2: float | None = None,
    *,
    diversity: float | None = None,
    sample_weight: ArrayLike | None = None,
    w0: ArrayLike | None = None,
    sum_to_t1: bool = False,
) -> Result:
    """Return the certified optimum, by the exact active-set method.

    A wide pool is solved on a working set of members, and never needs its whole Gram matrix.

    Parameters
    ----------
    X : array-like of shape (M, N)
        ``X[m, n]`` is member n's output on sample m. A Dask array is read where its blocks are.
    y : array-like of shape (M,)
        The targets; ±1 for votes.
    t1 : float
        The limit on the sum of the weights.
    t2 : float, optional
        The least diversity. None drops the constraint, and 0 does not.
    diversity : float, optional
        In place of `t2`: a fraction, from 0 to 1, of `Problem.diversity_range`. Unlike t2 it
        means the same for any number of rows.
    sample_weight : array-like of shape (M,), optional
        A weight of 2 counts a row twice, in the loss and in the diversity.
    w0 : array-like of shape (N,), optional
        Weights to start from, such as a nearby solution.
    sum_to_t1 : bool
        Require Σw = t1. With t1 = 1 the ensemble is then a weighted mean.

    Raises
    ------
    InfeasibleError
        If no weights reach `t2`.

    Warns
    -----
    AccuracyWarning
        If the result's status is not "optimal".
    """
    limits = check_values(t1, t2, sum_to_t1, diversity)
    result = driver.solve(X, y, sample_weight, limits, w0, None)
    if result is not None and result.status is _OPTIMAL:
        return result
    if is_dask(X):
        return on_dask.solve((X, y, sample_weight), Limits(*limits), {"w0": w0})
    rows = WeightedRows(*validation.rows(X, y, sample_weight))
    return routes.solve(rows, Limits(*limits), {"w0": w0})


def solve_incremental(
    X: ArrayLike,
    y: ArrayLike,
    t1: float,
    t2: float | None = None,
    *,
    diversity: float | None = None,
    problem: Problem | None = None,
    polish: bool = True,
    sample_weight: ArrayLike | None = None,
    **options: Unpack[Options],
) -> Result:
    """Run the paper's Algorithm 3.2, with one operator and one step a row, then finish exactly.

    By default it visits a sample of the rows, which starts the same route that `solve` takes.
    With `max_iter`, `history`, `callback`, `resume`, a schedule of steps or ``polish=False`` it
    makes whole passes.

    Parameters
    ----------
    X, y, t1, t2, diversity, sample_weight
        As in `solve`.
    problem : Problem, optional
        ``Problem(X, y, sample_weight)``, to save its pass in a loop over the same data.
    polish : bool
        Finish with the exact method, which is what makes the answer optimal. Without it the
        result is the last iterate, neither exactly feasible nor sparse, and the run is longer.
    w0 : array-like of shape (N,), default zeros
        The first iterate.
    resume : Result, optional
        Go on from an earlier run's iterate, count and steps. Give its other settings again.
    step, decay : float
        Pass n = 0, 1, ... takes steps of ``step / (1 + n / decay)``. The defaults follow the data's
        scale. `step` may instead be a function of n, or an array with an entry for each pass.
    alpha : float, default 0.5
        Each operator Q is relaxed to ``alpha Id + (1 - alpha) Q``.
    radius : float, default 10 t1
        The radius of the ball K that bounds the iterates.
    max_iter : int
        The number of whole passes in all. Without `polish`, the default makes 10⁷ visits.
    step_tol : float, default 0
        Stop when a pass moves w by less than this.
    history : bool, default False
        Record each pass in ``Result.history``; by default 100 of them.
    callback : callable, optional
        Called as ``callback(n, w)`` after pass n = 1, 2, ..., with a copy of the iterate. It
        may raise `StopIteration` to end the passes.
    """
    values = check_values(t1, t2, False, diversity)
    known = None if problem is None else statistics_of(problem)
    if polish is True and (not options or options.keys() == {"w0"}):
        w0 = options.get("w0")
        result = driver.solve(X, y, sample_weight, values, w0, DEFAULT_VISIT, known)
        if result is not None and result.status is _OPTIMAL:
            return result
    limits = Limits(*values)
    if is_dask(X):
        return on_dask.solve((X, y, sample_weight), limits, options, True, known, polish)
    rows = WeightedRows(*validation.rows(X, y, sample_weight))
    stats = None if problem is None else statistics_for_rows(problem, rows)
    if not incremental.is_brief(polish, options):
        stats = stats or from_rows(rows)
        return incremental.solve(stats, limits, polish, options, len(rows.X), lambda: [rows])
    if stats is not None:  # No pass will look for NaN.
        validation.require_finite(rows.X[:BRIEF_VISITS], "X")
    return routes.solve(rows, limits, options, True, stats)


def solve_fixed_point(
    X: ArrayLike,
    y: ArrayLike,
    t1: float,
    t2: float | None = None,
    *,
    diversity: float | None = None,
    polish: bool = True,
    sample_weight: ArrayLike | None = None,
    **options: Unpack[GramOptions],
) -> Result:
    """Run the paper's eq. (3.2): average the three operators, then take one gradient step on G.

    The keywords are those of `solve_incremental`, with iterations in place of passes, and

    omega : three floats, default equal
        The shares of the orthant, l1 and diversity operators. They sum to 1.
    """
    return Problem(X, y, sample_weight).solve_fixed_point(
        t1, t2, diversity=diversity, polish=polish, **options
    )


def solve_cyclic(
    X: ArrayLike,
    y: ArrayLike,
    t1: float,
    t2: float | None = None,
    *,
    diversity: float | None = None,
    polish: bool = True,
    sample_weight: ArrayLike | None = None,
    **options: Unpack[GramOptions],
) -> Result:
    """Run the paper's eq. (3.3): each operator in turn, each followed by a gradient step on G.

    The keywords are those of `solve_fixed_point`; `omega` shares out the gradient.
    """
    return Problem(X, y, sample_weight).solve_cyclic(
        t1, t2, diversity=diversity, polish=polish, **options
    )


def solve_closed_form(
    X: ArrayLike,
    y: ArrayLike,
    *,
    l1_penalty: float = 0.0,
    diversity_penalty: float = 0.0,
    sample_weight: ArrayLike | None = None,
) -> NDArray[np.float64]:
    """Return the paper's baseline, eq. (4.1): ``G⁺(b + β d - α) / (1 + 2β)``.

    α is `l1_penalty` and β is `diversity_penalty`. The weights are dense and may be negative.
    """
    problem = Problem(X, y, sample_weight)
    return problem.solve_closed_form(l1_penalty=l1_penalty, diversity_penalty=diversity_penalty)


compiled.register(solve, solve_incremental)
