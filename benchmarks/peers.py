"""What a user would run in place of fastfp. Nothing here calls it."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .pools import Case

Floats = NDArray[np.float64]

FLOAT32_EXACT_ROWS = 2**24  # Up to here, float32 sums of ±1 make no rounding error.


def closed_form(X: NDArray[Any], y: NDArray[Any]) -> Floats:
    """Return eq. (4.1) with no penalties. The pass over X is in X's own precision."""
    G, b = np.asarray(X.T @ X, dtype=np.float64), y @ X
    return np.linalg.pinv(G, hermitian=True) @ b


def clarabel_on_gram(pool: Case, threads: int = 1) -> Callable[[], Floats]:
    """Return a call that runs Clarabel alone: G, its root and the cones are built beforehand."""
    import clarabel
    from scipy.sparse import csc_matrix

    X, y, t1, t2 = pool
    G, n = X.T @ X, X.shape[1]
    unit = G.diagonal().mean()
    G, b, t2 = G / unit, y @ X / unit, t2 / unit
    try:
        root = np.linalg.cholesky(G).T  # Triangular, which halves Clarabel's non-zeros.
    except np.linalg.LinAlgError:
        values, vectors = np.linalg.eigh(G)
        root = np.linalg.qr((vectors * np.sqrt(np.maximum(values, 0.0))).T, mode="r")

    # With s = dᵀw - t2, ‖Rw‖² ≤ s is the second-order cone ‖((s - 1) / 2, Rw)‖ ≤ (s + 1) / 2.
    half = G.diagonal() / 2
    A = csc_matrix(-np.vstack([np.full(n, -1.0), np.eye(n), half, half, root]))
    offsets = np.concatenate([[t1], np.zeros(n), [(1 - t2) / 2, (-1 - t2) / 2], np.zeros(n)])
    cones = [clarabel.NonnegativeConeT(1 + n), clarabel.SecondOrderConeT(2 + n)]
    P, settings = csc_matrix(np.triu(G)), clarabel.DefaultSettings()
    settings.verbose, settings.max_threads = False, threads
    return lambda: np.array(clarabel.DefaultSolver(P, -b, A, offsets, cones, settings).solve().x)


def cvxpy_on_rows(pool: Case, threads: int = 1) -> Floats:
    """Model the problem as it is stated, and solve it. Return NaNs if the solver gives up."""
    import cvxpy as cp

    X, y, t1, t2 = pool
    w = cp.Variable(X.shape[1], nonneg=True)
    diversity = np.sum(X**2, axis=0) @ w - cp.sum_squares(X @ w)
    loss = cp.sum_squares(X @ w - y) / 2
    try:
        cp.Problem(cp.Minimize(loss), [cp.sum(w) <= t1, diversity >= t2]).solve(
            cp.CLARABEL, max_threads=threads
        )
    except cp.SolverError:
        return np.full(X.shape[1], np.nan)
    return np.full(X.shape[1], np.nan) if w.value is None else w.value


def nnls_on_cholesky(pool: Case) -> Floats:
    """Return `nnls` in its best form: on a Cholesky factor of G, which is built here."""
    import scipy.linalg
    import scipy.optimize

    lower = np.linalg.cholesky(pool.X.T @ pool.X)
    target = scipy.linalg.solve_triangular(lower, pool.y @ pool.X, lower=True)
    return scipy.optimize.nnls(lower.T, target)[0]


def daqp_on_gram(pool: Case) -> Callable[[], Floats]:
    """Return a call that runs DAQP alone, on a G that is built beforehand. It knows no t2."""
    import daqp

    n, G = pool.X.shape[1], pool.X.T @ pool.X
    unit = G.diagonal().mean()
    G, b, row = G / unit, pool.y @ pool.X / unit, np.ones((1, n))
    upper, lower = np.append(np.full(n, 1e30), pool.t1), np.append(np.zeros(n), -1e30)
    return lambda: daqp.solve(G, -b, row, upper, lower, np.zeros(n + 1, np.intc))[0]


def skglm_on_rows(pool: Case, best: Floats) -> Callable[[], Floats]:
    """Return a call that runs skglm's non-negative lasso, on X by columns. It knows no t2.

    It is given the penalty under which the optimum `best` is its own.
    """
    from skglm.datafits import Quadratic
    from skglm.penalties import L1
    from skglm.solvers import AndersonCD

    X, y = np.asfortranarray(pool.X), pool.y
    penalty = max(-((X @ best - y) @ X).min() / len(y), 1e-12)
    solver = AndersonCD(tol=1e-9, fit_intercept=False)
    return lambda: solver.solve(X, y, Quadratic(), L1(penalty, positive=True))[0]


def slsqp_log_loss(right: Floats) -> Floats:
    """Minimise the log loss with SLSQP and gradients. `right` is the true class's probability."""
    import scipy.optimize

    m, n = right.shape
    return scipy.optimize.minimize(
        lambda w: (-np.log(fit := right @ w).mean(), -(1 / fit) @ right / m),
        np.full(n, 1 / n),
        jac=True,
        bounds=[(0, 1)] * n,
        constraints={"type": "eq", "fun": lambda w: w.sum() - 1, "jac": np.ones_like},
        options={"ftol": 1e-12, "maxiter": 500},
    ).x


def highs_absolute_error(errors: Floats) -> float:
    """Return the least mean absolute error, by HiGHS on the dual, which is its quicker form."""
    import scipy.optimize

    m, n = errors.shape
    bounds, cost = [(-1, 1)] * m + [(None, None)], np.append(np.zeros(m), -1)
    return (
        -scipy.optimize.linprog(cost, np.c_[-errors.T, np.ones(n)], np.zeros(n), bounds=bounds).fun
        / m
    )
