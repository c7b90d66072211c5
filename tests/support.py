"""Data, and references that share no code with fastfp."""

import os
import subprocess
import sys
import textwrap

import clarabel
import numpy as np
import scipy.sparse
from sklearn.model_selection import KFold, StratifiedKFold

import fastfp

ITERATIVE = [fastfp.solve_incremental, fastfp.solve_cyclic, fastfp.solve_fixed_point]
CONSTRAINED = [fastfp.solve, *ITERATIVE]


def votes(rows=200, members=12, seed=0):
    """Return ±1 votes of members that share much of their error, and ±1 labels."""
    rng = np.random.default_rng(seed)
    y = rng.choice([-1.0, 1.0], rows)
    margin = y + rng.normal(size=rows)
    return np.where(margin[:, None] + rng.normal(size=(rows, members)) > 0, 1.0, -1.0), y


def outputs(rows=200, members=12, seed=0):
    X, y = votes(rows, members, seed)
    return X * np.random.default_rng(seed + 1).uniform(0.2, 1.5, X.shape), y


def active_t2(X, y, t1=1.0, share=0.5):
    low, high = fastfp.Problem(X, y).diversity_range(t1)
    return low + share * (high - low)


def objective(X, y, w):
    return 0.5 * np.sum((X @ w - y) ** 2)


def diversity(X, w):
    return np.sum(X**2 @ w - (X @ w) ** 2)


def clarabel_weights(X, y, t1, t2=None, sum_to_t1=False):
    """Solve from the rows as a cone program. Return None unless Clarabel is sure."""
    size = np.linalg.norm(y) or 1.0
    X, y = X / size, y / size
    # Variables are weights times column norms, which keeps the program well scaled.
    norms = np.maximum(np.linalg.norm(X, axis=0), 1 / t1)
    Z, d, n = X / norms, np.sum(X**2, axis=0) / norms, X.shape[1]
    A, bounds = [1 / (t1 * norms), -np.eye(n)], [[1.0], np.zeros(n)]
    first = clarabel.ZeroConeT(1) if sum_to_t1 else clarabel.NonnegativeConeT(1)
    cones = [first, clarabel.NonnegativeConeT(n)]
    if t2 is not None:
        A += [-d, -d, -2 * Z]
        bounds += [[1 - t2 / size**2, -1 - t2 / size**2], np.zeros(len(Z))]
        cones.append(clarabel.SecondOrderConeT(len(Z) + 2))
    settings = clarabel.DefaultSettings()
    settings.verbose = False
    P, A = scipy.sparse.csc_matrix(np.triu(Z.T @ Z)), scipy.sparse.csc_matrix(np.vstack(A))
    found = clarabel.DefaultSolver(P, -Z.T @ y, A, np.concatenate(bounds), cones, settings).solve()
    if str(found.status) != "Solved":
        return None
    w = np.maximum(found.x, 0) / norms  # Clarabel leaves the linear constraints a little unmet.
    return w * t1 / w.sum() if sum_to_t1 or w.sum() > t1 else w


def assert_feasible(X, w, t1, t2):
    assert w.min() >= 0
    assert w.sum() <= t1 * (1 + 1e-12)
    if t2 is not None:
        assert diversity(X, w) >= t2 - 1e-11 * (np.sum(X**2 @ w) + np.sum((np.abs(X) @ w) ** 2))


def run_python(code, **environment):
    """Run `code` in a fresh interpreter and return what it printed."""
    done = subprocess.run(
        [sys.executable, "-c", textwrap.dedent(code)],
        env={**os.environ, **environment},
        capture_output=True,
        text=True,
        timeout=600,
    )
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


def blend_weights(blend):
    """Return a weight for each member that was offered, 0 for those left out."""
    w = np.zeros(blend.n_offered)
    w[[member.position for member in blend.members]] = list(blend.weights.values())
    return w


def default_folds(y, count, by_class):
    """Return each row's fold, from scikit-learn, which wants the classes to occur in order."""
    order, folds = (
        np.argsort(y, kind="stable") if by_class else np.arange(len(y)),
        np.empty(len(y), int),
    )
    for k, (_, test) in enumerate(
        (StratifiedKFold if by_class else KFold)(count).split(y, y[order])
    ):
        folds[order[test]] = k
    return folds
