"""Fitted members, and their outputs in one common form."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from joblib import effective_n_jobs
from numpy.typing import NDArray
from sklearn.utils import _safe_indexing
from sklearn.utils.parallel import Parallel, delayed

from ..blending.outputs import margins_as_probabilities
from ..blending.task import Task
from ..common.arrays import Floats

_BLOCK_ENTRIES = 1 << 20  # Outputs held at a time: 8 MB.
_LEAST_BLOCK_ROWS = 256


@dataclass(frozen=True, eq=False)
class Member:
    """A fitted model, and how to read it. Users' pickles hold this class: keep its name and fields.

    Attributes
    ----------
    position
        Its index in the pool.
    features
        The columns of X that it takes; None for all.
    method
        The method that gives its output.
    columns
        For each of its own classes, the index among the ensemble's; None for regression.
    n_classes
        The number of the ensemble's classes; 0 for regression.
    """

    estimator: Any
    position: int
    features: NDArray[np.intp] | None
    method: str
    columns: NDArray[np.intp] | None
    n_classes: int

    def output(self, X: Any) -> Floats:
        """Return predictions, or a score for each class on the scale of probabilities."""
        if self.features is not None:
            X = X[:, self.features]
        elif hasattr(X, "columns") and _was_fitted_on_an_array(self.estimator):
            X = np.asarray(X)
        raw = getattr(self.estimator, self.method)(X)
        if self.columns is None:
            values = np.asarray(raw, dtype=np.float64)
            if values.size != len(values):
                raise ValueError(f"member {self.position} predicts several targets; one is needed")
            values = values.ravel()
        else:
            values = self._scores(np.asarray(raw), self.columns)
        if not np.isfinite(values).all():
            name = type(self.estimator).__name__
            raise ValueError(f"member {self.position} ({name}) gave NaN or infinity")
        return values

    def _scores(self, raw: NDArray[Any], columns: NDArray[np.intp]) -> Floats:
        if self.method == "predict":
            raw = raw.reshape(-1, 1) == np.asarray(self.estimator.classes_)
        elif self.method == "decision_function" and raw.ndim == 1:
            raw = np.column_stack([-raw, raw])
        one_versus_one = getattr(self.estimator, "decision_function_shape", None) == "ovo"
        pairs = one_versus_one and self.method == "decision_function" and len(columns) > 2
        if pairs or raw.shape[1:] != columns.shape:
            raise ValueError(
                f"{self.method} of member {self.position} must give one column for each class"
            )
        scores = np.zeros((len(raw), self.n_classes))
        if self.method != "decision_function":
            scores[:, columns] = raw
            return scores
        scores[:] = raw.min(axis=1, keepdims=True)  # For classes that the member never saw.
        scores[:, columns] = raw
        return margins_as_probabilities(scores)


def _was_fitted_on_an_array(estimator: Any) -> bool:
    return hasattr(estimator, "n_features_in_") and not hasattr(estimator, "feature_names_in_")


@dataclass(frozen=True)
class Response:
    """The ensemble's classes, None for regression, and the method to call on its members."""

    classes: NDArray[Any] | None
    method: str

    @property
    def task(self) -> Task:
        """The task, as the blending layer describes it."""
        return Task(() if self.classes is None else tuple(map(str, self.classes)))

    def member(
        self,
        estimator: Any,
        position: int,
        features: NDArray[np.intp] | None = None,
        parent: Any = None,
    ) -> Member:
        """Describe a fitted model. One that belongs to a `parent` predicts its class indices."""
        if self.classes is None:
            return Member(estimator, position, features, "predict", None, 0)
        method = self.method
        if method == "auto":
            method = "predict_proba" if hasattr(estimator, "predict_proba") else "predict"
        if not hasattr(estimator, method):
            raise ValueError(
                f"member {position} ({type(estimator).__name__}) has no {method}; "
                "choose another response_method"
            )
        labels = np.asarray(estimator.classes_)
        if parent is not None:
            labels = parent.classes_[labels.astype(np.intp)]
        columns = np.searchsorted(self.classes, labels)
        return Member(estimator, position, features, method, columns, len(self.classes))


def count_rows(X: Any) -> int:
    """Return the number of samples in an array, a table, a sparse matrix or a list."""
    return X.shape[0] if hasattr(X, "shape") else len(X)


def take_rows(X: Any, rows: NDArray[np.intp] | slice) -> Any:
    """Return some samples of X, in X's own type."""
    if isinstance(X, np.ndarray):
        return X[rows]
    return _safe_indexing(X, np.arange(rows.start, rows.stop) if isinstance(rows, slice) else rows)


def block_size(members: Sequence[Member]) -> int:
    """Return how many rows of all the members' outputs to hold at a time; a multiple of 8."""
    entries = len(members) * max(1, members[0].n_classes)
    return max(_LEAST_BLOCK_ROWS, _BLOCK_ENTRIES // entries // 8 * 8)


def outputs_of(
    members: Sequence[Member], X: Any, n_jobs: int | None, asked: NDArray[np.bool_] | None = None
) -> Floats:
    """Return outputs of shape (members, samples) or (members, samples, classes).

    Given `asked`, of shape (members, samples), the other outputs are skipped and left at 0.
    """
    classes = (members[0].n_classes,) if members[0].n_classes else ()
    outputs = np.zeros((len(members), count_rows(X), *classes))

    def fill(share: range) -> None:
        for j in share:
            if asked is None:
                outputs[j] = members[j].output(X)
            elif len(rows := np.flatnonzero(asked[j])):
                outputs[j, rows] = members[j].output(take_rows(X, rows))

    workers = min(effective_n_jobs(n_jobs), len(members))
    shares = [range(k, len(members), workers) for k in range(workers)]
    if workers == 1:
        fill(shares[0])
    else:
        Parallel(workers, require="sharedmem")(delayed(fill)(share) for share in shares)
    return outputs
