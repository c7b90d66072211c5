"""Ways to choose and weight trees, all on one out-of-bag matrix with one variance correction."""

import timeit
from typing import Any

import numpy as np
from scipy import optimize
from sklearn.frozen import FrozenEstimator

import fastfp
from fastfp.ensemble.held_out import HeldOut
from fastfp.ensemble.members import Response
from fastfp.ensemble.pools import Pool

from .greedy import RMSE, AutoGluon


def corrected_errors(forest: Any, X: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Return the E for which the estimators minimise ‖Ew‖², over weights that sum to 1.

    Its rows are the out-of-bag errors, then the variance correction as a diagonal.
    """
    response = Response(getattr(forest, "classes_", None), "auto")
    source = HeldOut(Pool(FrozenEstimator(forest)), response, (X, y, None), "oob")
    errors = [(b.predictions - b.targets).reshape(len(forest), -1).T for b in source.blocks()]
    return np.vstack([*errors, np.diag(np.sqrt(source.hidden_variance()))])


def top_nnls(E: np.ndarray, count: int) -> np.ndarray:
    """Keep the largest non-negative least-squares weights, and refit them."""

    def solve(R: np.ndarray) -> np.ndarray:
        # With a row that asks for a sum of 1, the solution is a multiple of the constrained one.
        A = np.vstack([R / np.abs(R).max(), np.ones(R.shape[1])])
        w = optimize.nnls(A, np.r_[np.zeros(len(R)), 1.0], maxiter=50 * R.shape[1])[0]
        return w / w.sum()

    R = np.linalg.qr(E, mode="r")
    top, weights = np.argsort(-solve(R))[:count], np.zeros(E.shape[1])
    weights[top] = solve(R[:, top])
    return weights


def compare_speed(peer: AutoGluon) -> None:
    """Choose 25 of 200 correlated members from 20,000 rows, from the matrix to the weights."""
    rng = np.random.default_rng(0)
    y = rng.normal(size=20_000)
    shared = rng.normal(size=(len(y), 10)) @ rng.uniform(0, 0.3, (10, 200))
    X = y[:, None] + shared + rng.uniform(0.5, 1.5, 200) * rng.normal(size=shared.shape)

    def ours() -> np.ndarray:
        return fastfp.Problem(X, y).select(25, sum_to_t1=True).weights

    def describe(weights: np.ndarray, seconds: float) -> str:
        error, kept = np.mean((X @ weights - y) ** 2), np.count_nonzero(weights)
        return f"{1e3 * seconds:.1f} ms, {kept} members, squared error {error:.5f}"

    for metric in ("mean_squared_error", RMSE):
        rounds = []
        for _ in range(3):
            theirs, seconds = peer.select(X, y, 25, metric)
            rounds.append((seconds, min(timeit.repeat(ours, number=1, repeat=3))))
        slow, fast = np.median(rounds, axis=0)
        print(f"AutoGluon, {metric}: {describe(theirs, slow)}")
        print(f"fastfp: {describe(ours(), fast)}; {slow / fast:.0f} times as fast")
