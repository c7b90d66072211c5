"""Reading the estimators' `cv`, so that no member is scored on a row that it has seen."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.model_selection import GroupKFold, StratifiedGroupKFold, StratifiedKFold, check_cv

from ..common import validation
from .copies import find_copies
from .pools import Pool

DEFAULT_FOLDS = 5
_MOST_STRATIFIED = 5000  # Groups. It is slow on more, and chance then balances the classes.


def resolve_cv(pool: Pool, cv: Any, grouped: bool) -> Any:
    """Return "oob", "prefit", folds, or "auto" for out of bag with folds to fall back on."""
    if not isinstance(cv, str):
        if pool.all_frozen:
            raise ValueError('frozen models cannot be refitted in folds; use cv="oob" or "prefit"')
        return DEFAULT_FOLDS if cv is None else cv
    if cv == "auto":
        if pool.frozen:
            mixed = not pool.all_frozen
            raise ValueError(
                'cv="auto" cannot know whether frozen models have seen these rows. Use cv="oob" '
                'for a bagged ensemble\'s own training rows, or cv="prefit" for unseen rows'
                + (", or a number of folds to fit the unfrozen models too" if mixed else "")
            )
        return cv if pool.has_bags and not grouped else DEFAULT_FOLDS
    if cv not in ("oob", "prefit"):
        raise ValueError(f'cv must be "auto", "oob", "prefit", a number or a splitter, not {cv!r}')
    if cv == "oob" and not pool.bagged:
        raise ValueError('a list of models has no out-of-bag rows; use folds or cv="prefit"')
    if cv == "oob" and grouped:
        raise ValueError(
            'cv="oob" cannot keep groups together, since bags are drawn row by row. Use folds '
            'with an unfitted ensemble, or cv="prefit" with rows of unseen groups'
        )
    return cv


def make_folds(cv: Any, X: Any, y: NDArray[Any], groups: Any, classify: bool) -> list[Any]:
    """Return the training and test rows of each fold.

    A number of folds keeps each group together, and without groups the copies of a row.
    """
    splitter = check_cv(cv, y, classifier=classify)
    if isinstance(cv, int | np.integer):
        if groups is not None:
            count = len(validation.grouped(groups, "groups", len(y))[0])
            if count < 2:
                raise ValueError("groups holds one group only; at least two are needed")
            stratify = classify and count <= _MOST_STRATIFIED
            splitter = (StratifiedGroupKFold if stratify else GroupKFold)(min(cv, count))
        elif (copies := find_copies(X, y)) is not None:
            return _with_first_copy(splitter, copies, y)
    found = list(splitter.split(X, y, groups))
    if not found:
        raise ValueError("cv gave no folds; a generator of folds can be used only once")
    return found


def _with_first_copy(splitter: Any, copies: NDArray[np.intp], y: NDArray[Any]) -> list[Any]:
    """Split the distinct rows in their order, and let each copy follow its first."""
    first = np.sort(np.unique(copies, return_index=True)[1])
    if len(first) < splitter.n_splits:
        raise ValueError(f"all rows are copies of {len(first)}, too few for the folds")
    if isinstance(splitter, StratifiedKFold):
        classes, counts = np.unique(y[first], return_counts=True)
        if counts.min() == 1 < np.count_nonzero(y == classes[counts.argmin()]):
            raise ValueError(
                f"the rows of the class {classes[counts.argmin()]!s} are all copies of one, so no "
                "fold can both learn and score it; add rows, or leave the class out"
            )
    return [
        tuple(np.flatnonzero(np.isin(copies, copies[first[side]])) for side in sides)
        for sides in splitter.split(first, y[first])
    ]
