"""Bagged SVMs whose kernels are computed by BLAS.

Members share one kernel and many support vectors, so a block of kernel values serves all of them.
libsvm would compute each value again for each member, one pair of rows at a time.
"""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from sklearn.svm import SVC
from threadpoolctl import ThreadpoolController

from ..common.arrays import Floats, spans
from ..common.resources import thread_limit

_BLOCK_ROWS = 256
_MOST_PRECOMPUTED = 4000  # Rows. Beyond it a kernel matrix for each thread takes too much memory.
_POOLS = ThreadpoolController()

RowIndices = NDArray[np.intp]


class Svm(NamedTuple):
    """A base learner. `gamma` is a multiple of scikit-learn's "scale"; None means linear."""

    C: float
    gamma: float | None = None

    def __str__(self) -> str:
        kernel = "linear" if self.gamma is None else f"RBF gamma={self.gamma:g}*scale"
        return f"{kernel} C={self.C:g}"


def _kernel(A: Floats, B: Floats, gamma: float | None) -> Floats:
    K = A @ B.T
    if gamma is not None:
        K -= 0.5 * np.einsum("ij,ij->i", A, A)[:, None]
        K -= 0.5 * np.einsum("ij,ij->i", B, B)
        K *= 2 * gamma
        np.exp(K, out=K)
    return K


def _fit(
    X: Floats, y: Floats, bag: RowIndices, C: float, gamma: float | None
) -> tuple[RowIndices, Any, float]:
    """Return a member's support rows, their coefficients, and its intercept."""
    # A row drawn k times is the same to an SVM as one row of weight k, which is cheaper.
    rows, counts = np.unique(bag, return_counts=True)
    if np.ptp(y[rows]) == 0:
        return rows[:0], np.empty(0), y[rows[0]]
    features = X[rows]
    if len(rows) <= _MOST_PRECOMPUTED:
        model, features = SVC(C=C, kernel="precomputed"), _kernel(features, features, gamma)
    else:
        model = SVC(C=C, kernel="linear") if gamma is None else SVC(C=C, gamma=gamma)
    # The seed is unused without probabilities, but None would draw from NumPy's global state.
    model.set_params(random_state=0).fit(features, y[rows], sample_weight=counts)
    return rows[model.support_], model.dual_coef_[0], model.intercept_[0]


def votes(
    X: Floats, y: Floats, bags: RowIndices, svm: Svm, queries: Floats, tick: Callable[[], object]
) -> NDArray[np.bool_]:
    """Train an SVM on each bag, and return which of them vote +1 on each query.

    Parameters
    ----------
    X, y
        The training rows. Features are scaled to the range that they have here.
    bags : array of shape (members, rows in a bag)
        Indices into X, with repeats.
    tick
        Called once for each member trained.

    Returns
    -------
    array of shape (queries, members)
    """
    low, spread = X.min(axis=0), np.ptp(X, axis=0)
    spread[spread == 0] = 1.0
    X, queries = (X - low) / spread, (queries - low) / spread
    gamma = None if svm.gamma is None else svm.gamma / (X.shape[1] * float(X.var()) or 1.0)

    pool = ThreadPoolExecutor(thread_limit())
    # One BLAS thread a task keeps the sums in the same order on any number of cores.
    with _POOLS.limit(limits=1, user_api="blas"):
        try:
            coefficients, intercepts = np.zeros((len(X), len(bags))), np.empty(len(bags))
            for n, member in enumerate(pool.map(lambda bag: _fit(X, y, bag, svm.C, gamma), bags)):
                support, coefficients[support, n], intercepts[n] = member
                tick()
            used = coefficients.any(axis=1)
            vectors, coefficients = X[used], coefficients[used]

            def vote(span: slice) -> NDArray[np.bool_]:
                return _kernel(queries[span], vectors, gamma) @ coefficients + intercepts > 0

            return np.vstack(list(pool.map(vote, spans(len(queries), _BLOCK_ROWS))))
        finally:
            pool.shutdown(cancel_futures=True)  # So that Ctrl-C need not wait for the queue.
