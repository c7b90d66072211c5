"""Fitted members, and their outputs in one common form."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from joblib import effective_n_jobs
from numpy.typing import NDArray
from scipy import sparse
from sklearn.utils.parallel import Parallel, delayed

from ..common.arrays import Floats
from ..trees import sklearn_private
from ..weighting.outputs import NO_LOGARITHM, logits_as_probabilities, margins_as_probabilities
from ..weighting.task import Task
from .naming import blaming, describe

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
    name
        Its name in a list of models, if it has one.
    own_classes
        What it calls its classes; None for its `classes_`.
    logits, logarithmic
        Whether its margins are read as logits, and its values are taken to ``log1p``.
    fitted_on_table
        Whether it is known to have been fitted on a table, which it may not have recorded.
    """

    estimator: Any
    position: int
    features: NDArray[np.intp] | None
    method: str
    columns: NDArray[np.intp] | None
    n_classes: int
    name: str | None = None
    own_classes: NDArray[Any] | None = None
    logits: bool = False
    logarithmic: bool = False
    fitted_on_table: bool = False

    def __str__(self) -> str:
        return describe(self.position, self.name, self.estimator)

    def output(self, X: Any) -> Floats:
        """Return predictions, or a score for each class on the scale of probabilities."""
        if self.features is not None:
            X = take_columns(X, self.features)
        elif hasattr(X, "columns") and self._was_fitted_on_an_array():
            X = np.asarray(X)
        with blaming(str(self)):
            raw, rows = np.asarray(getattr(self.estimator, self.method)(X)), count_rows(X)
            if self.columns is None:
                values = _one_for_each_row(raw, rows).astype(np.float64, copy=False)
            else:
                values = self._scores(self._class_columns(raw, rows, len(self.columns)))
        if not np.isfinite(values).all():
            raise ValueError(f"{self} gave NaN or infinity")
        if self.logarithmic and values.min(initial=0) <= -1:
            raise ValueError(f"{self} predicted {values.min():g}, but {NO_LOGARITHM}")
        return np.log1p(values) if self.logarithmic else values

    def _was_fitted_on_an_array(self) -> bool:
        table = self.fitted_on_table or hasattr(self.estimator, "feature_names_in_")
        return hasattr(self.estimator, "n_features_in_") and not table

    def _class_columns(self, raw: NDArray[Any], rows: int, n_own: int) -> NDArray[Any]:
        """Return the output with a column for each of the member's own classes."""
        if self.method == "predict":
            own = self.estimator.classes_ if self.own_classes is None else self.own_classes
            labels = _one_for_each_row(raw, rows)
            votes = labels[:, None] == np.asarray(own)
            if not (known := votes.any(axis=1)).all():
                raise ValueError(f"it predicts {labels[known.argmin()]}, which is not in {own}")
            return votes
        margins = self.method == "decision_function"
        if n_own == 2 and _has_shape(raw, rows):  # The second class's alone.
            raw = raw.ravel()
            first = np.zeros(rows) if self.logits else -raw if margins else 1 - raw
            return np.column_stack([first, raw])
        one_versus_one = getattr(self.estimator, "decision_function_shape", None) == "ovo"
        if (margins and one_versus_one and n_own > 2) or not _has_shape(raw, rows, n_own):
            raise ValueError(
                f"{self.method} must give one column for each class, but for {rows} rows and "
                f"{n_own} classes gave {'pairs of classes in ' * one_versus_one}shape {raw.shape}"
            )
        return raw.reshape(rows, n_own)

    def _scores(self, raw: NDArray[Any]) -> Floats:
        scores = np.zeros((len(raw), self.n_classes))
        if self.logits or self.method != "decision_function":
            scores[:, self.columns] = logits_as_probabilities(raw) if self.logits else raw
            return scores
        scores[:] = raw.min(axis=1, keepdims=True)  # For classes that the member never saw.
        scores[:, self.columns] = raw
        return margins_as_probabilities(scores)


def _has_shape(raw: NDArray[Any], *shape: int) -> bool:
    """Compare shapes, without regard to axes of length 1."""
    return raw.squeeze().shape == tuple(length for length in shape if length != 1)


def _one_for_each_row(raw: NDArray[Any], rows: int) -> NDArray[Any]:
    if not _has_shape(raw, rows):
        several = "it predicts several targets; " * (raw.size > rows)
        raise ValueError(
            f"{several}one value is needed for each of {rows} rows, not shape {raw.shape}"
        )
    return raw.reshape(rows)


@dataclass(frozen=True)
class Response:
    """The ensemble's classes, None for regression, and how to read its members: see `Member`."""

    classes: NDArray[Any] | None
    method: str
    logits: bool = False
    logarithmic: bool = False

    @property
    def task(self) -> Task:
        """The task, as the blending layer describes it."""
        return Task(() if self.classes is None else tuple(map(str, self.classes)))

    def member(
        self,
        estimator: Any,
        position: int,
        labels: NDArray[Any] | None,
        *,
        features: NDArray[np.intp] | None = None,
        name: str | None = None,
        own_classes: NDArray[Any] | None = None,
    ) -> Member:
        """Describe a fitted model. `labels` are what its own classes stand for."""
        if self.classes is None or labels is None:
            return Member(
                estimator,
                position,
                features,
                "predict",
                None,
                0,
                name,
                logarithmic=self.logarithmic,
            )
        method = self.method
        if method == "auto":
            preferred = ["predict_proba", *["decision_function"] * self.logits]
            method = next((each for each in preferred if hasattr(estimator, each)), "predict")
        if not hasattr(estimator, method):
            raise ValueError(
                f"{describe(position, name, estimator)} has no {method}; "
                "choose another response_method"
            )
        # libsvm drops a class whose rows all have weight 0, while classes_ keeps it.
        if method != "predict" and 1 < len(getattr(estimator, "n_support_", ())) < len(labels):
            raise ValueError(
                f"{describe(position, name, estimator)} saw no row of some class, which breaks "
                f'its {method}; use response_method="predict", or the default estimator'
            )
        columns, n_classes = np.searchsorted(self.classes, labels), len(self.classes)
        logits = self.logits and method == "decision_function"
        return Member(
            estimator, position, features, method, columns, n_classes, name, own_classes, logits
        )


def count_rows(X: Any) -> int:
    """Return the number of samples in an array, a table, a sparse matrix or a list."""
    return X.shape[0] if hasattr(X, "shape") else len(X)


def take_rows(X: Any, rows: NDArray[np.intp] | slice) -> Any:
    """Return some samples of X, in X's own type."""
    if isinstance(X, np.ndarray):
        return X[rows]
    listed = np.arange(rows.start, rows.stop) if isinstance(rows, slice) else rows
    return sklearn_private.take_rows(X, listed)


def take_columns(X: Any, columns: NDArray[np.intp]) -> Any:
    """Return some columns of X, as an array or a sparse matrix."""
    return (X if sparse.issparse(X) else np.asarray(X))[:, columns]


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
