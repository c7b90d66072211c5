"""Out-of-sample predictions from a bootstrap ensemble's own training rows.

A member is too good on the rows of its bag. Each such output is replaced by the row's mean
out-of-bag output, and the variance that this hides is added back to the diagonal of G.
"""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..common.arrays import Floats
from .members import Member, count_rows, take_rows

_ADVICE = 'pass the training rows in their original order, or use cv="prefit" with unseen rows'


def _bags(ensemble: Any) -> Iterator[NDArray[np.intp]]:
    # The public estimators_samples_ holds every bag at once: 8 bytes a row and member.
    if not hasattr(ensemble, "_get_estimators_indices"):
        yield from ensemble.estimators_samples_
        return
    for drawn in ensemble._get_estimators_indices():  # noqa: SLF001
        yield drawn[1] if isinstance(drawn, tuple) else drawn


def _could_have_been_fitted_on(member: Member, X: Any) -> bool:
    """Return False if a tree or an SVM visibly holds other rows than X."""
    model = member.estimator
    X = X if member.features is None else X[:, member.features]
    if hasattr(model, "tree_"):
        if np.isnan(X.astype(np.float32).sum()):  # Missing values can unsettle a tree's counts.
            return True
        reached = np.bincount(model.apply(X), minlength=model.tree_.node_count)
        return bool(np.all((reached >= model.tree_.n_node_samples)[model.tree_.children_left < 0]))
    vectors = getattr(model, "support_vectors_", None)
    if isinstance(vectors, np.ndarray) and isinstance(X, np.ndarray) and vectors.size:
        rows = X.astype(np.float32)
        return all((rows == vector).all(axis=1).any() for vector in vectors[:20].astype(np.float32))
    return True


def find_unseen(
    ensemble: Any, members: Sequence[Member], X: Any, frozen: bool
) -> NDArray[np.uint8]:
    """Return one bit for each member and row, set if the row is out of the member's bag."""
    rows = count_rows(X)
    fitted_on = getattr(ensemble, "_n_samples", rows)
    if fitted_on != rows:
        raise ValueError(f"the ensemble was fitted on {fitted_on} rows, not {rows}; {_ADVICE}")
    unseen = [np.packbits(np.bincount(bag, minlength=rows) == 0) for bag in _bags(ensemble)]
    if len(unseen) != len(members):
        raise ValueError('a warm start has lost the first members\' bags; use cv="prefit"')
    for j in sorted({0, min(1, len(members) - 1), len(members) - 1}) if frozen else ():
        in_bag = np.flatnonzero(np.unpackbits(unseen[j], count=rows) == 0)
        if not _could_have_been_fitted_on(members[j], take_rows(X, in_bag)):
            raise ValueError(f"these are not the rows that member {j} was fitted on; {_ADVICE}")
    if not np.any(unseen):
        raise ValueError(
            f"the ensemble has no out-of-bag rows: each member saw all {rows} samples; fit it with "
            'bootstrap=True, or use folds or cv="prefit"'
        )
    return np.array(unseen)


class Imputer:
    """Fills in in-bag outputs block by block, and keeps count of the variance that this hides."""

    def __init__(self, members: int) -> None:
        self._squares, self._unseen_weight, self._weight = np.zeros(members), np.zeros(members), 0.0

    def fill(self, outputs: Floats, unseen: NDArray[np.bool_], weights: Floats) -> Floats:
        """Complete `outputs`, which have the members on their first axis and are 0 in bag.

        `unseen` is (members, samples), and some member has not seen each sample.
        """
        mask = unseen if outputs.ndim == 2 else unseen[..., None]
        mean = outputs.sum(axis=0) / mask.sum(axis=0)
        deviations = (outputs - mean) * mask
        self._squares += (deviations**2).reshape(*unseen.shape, -1).sum(axis=2) @ weights
        self._unseen_weight += unseen @ weights
        self._weight += weights.sum()
        return mean + deviations

    def hidden_variance(self) -> Floats:
        """Return each member's out-of-bag squared deviations, scaled up to its in-bag rows."""
        measured = self._unseen_weight > 0
        rates = self._squares / np.where(measured, self._unseen_weight, 1.0)
        rates[~measured] = rates.max()  # A member that saw every row must not look perfect.
        return rates * np.maximum(self._weight - self._unseen_weight, 0.0)
