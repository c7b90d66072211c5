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


def nnls(pool: Case) -> Floats:
    """Return SciPy's non-negative least squares, which knows neither t1 nor t2."""
    import scipy.optimize

    return scipy.optimize.nnls(pool.X, pool.y)[0]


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
