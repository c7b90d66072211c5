"""Which rows each member of a bootstrap ensemble saw, checked against the members themselves."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .members import Member, count_rows, take_columns, take_rows

_OTHER_ROWS = 'pass the training rows in their original order, or use cv="prefit" with unseen rows'
_NO_BAGS = (
    'use cv="prefit" with unseen rows, folds with an unfitted ensemble, or, for a forest, '
    "compress_forest"
)
_MEMBERS_CHECKED = 8
_LIKE_RANDOM_ROWS = 0.7  # Of random rows' shortfall. The right bag's stays under about 0.5.


def _is_foreign(kind: type) -> bool:
    return not kind.__module__.startswith("sklearn.")


def _bags(ensemble: Any) -> Iterator[NDArray[np.intp]]:
    try:
        # The public estimators_samples_ holds every bag at once: 8 bytes a row and member.
        owner = next(c for c in type(ensemble).__mro__ if "estimators_samples_" in vars(c))
        if _is_foreign(owner) or not hasattr(ensemble, "_get_estimators_indices"):
            yield from ensemble.estimators_samples_
            return
        for drawn in ensemble._get_estimators_indices():  # noqa: SLF001
            yield drawn[1] if isinstance(drawn, tuple) else drawn
    except AttributeError as error:
        raise ValueError(
            f"this {type(ensemble).__name__} does not record which rows its members saw; {_NO_BAGS}"
        ) from error


def _rows_of(member: Member, X: Any, rows: NDArray[np.intp]) -> Any:
    X = take_rows(X, rows)
    return X if member.features is None else take_columns(X, member.features)


def _shortfall(model: Any, X: Any) -> int:
    """Return how many of the rows that a tree counted in its leaves are lacking from X."""
    tree = model.tree_
    reached = np.bincount(model.apply(X), minlength=tree.node_count)
    return int(np.maximum(tree.n_node_samples - reached, 0)[tree.children_left < 0].sum())


def _lacks_support_vectors(model: Any, X: Any) -> bool:
    vectors = getattr(model, "support_vectors_", None)
    if not (isinstance(vectors, np.ndarray) and isinstance(X, np.ndarray)):
        return False
    rows = X.astype(np.float32)
    return not all((rows == v).all(axis=1).any() for v in vectors[:20].astype(np.float32))


def _first_mismatch(members: Sequence[Member], unseen: NDArray[np.uint8], X: Any) -> Member | None:
    """Return a tree or an SVM that visibly holds other rows than its bag, if there is one."""
    rows, generator = count_rows(X), np.random.default_rng(0)
    suspect, shortfall, at_random = None, 0, 0
    for j in np.unique(np.linspace(0, len(members) - 1, _MEMBERS_CHECKED).astype(int)):
        member, bag = members[j], np.flatnonzero(np.unpackbits(unseen[j], count=rows) == 0)
        model, in_bag = member.estimator, _rows_of(member, X, bag)
        if not hasattr(model, "tree_"):
            if _lacks_support_vectors(model, in_bag):
                return member
            continue
        lacking = _shortfall(model, in_bag)
        incomplete = np.count_nonzero(np.isnan(in_bag.astype(np.float32).sum(axis=1)))
        if lacking > incomplete:
            return member
        # Older trees count some rows with missing values in the wrong leaf. The right bag then
        # falls a little short, but far less than random rows do.
        if incomplete:
            others = _rows_of(member, X, generator.permutation(rows)[: len(bag)])
            shortfall, at_random = shortfall + lacking, at_random + _shortfall(model, others)
            suspect = suspect or (member if lacking else None)
    return suspect if shortfall > _LIKE_RANDOM_ROWS * at_random else None


def find_unseen(
    ensemble: Any, members: Sequence[Member], X: Any, frozen: bool
) -> NDArray[np.uint8]:
    """Return one bit for each member and row, set if the row is out of the member's bag."""
    rows, kind = count_rows(X), type(ensemble)
    fitted_on = getattr(ensemble, "_n_samples", rows)
    if fitted_on != rows:
        raise ValueError(f"the ensemble was fitted on {fitted_on} rows, not {rows}; {_OTHER_ROWS}")
    unseen = np.array([np.packbits(~_holds(bag, rows)) for bag in _bags(ensemble)])
    if len(unseen) != len(members):
        raise ValueError('a warm start has lost the first members\' bags; use cv="prefit"')
    foreign = _is_foreign(kind)
    if (frozen or foreign) and (member := _first_mismatch(members, unseen, X)):
        advice = [_OTHER_ROWS] * frozen
        advice += [f"if {kind.__name__} draws its bags in its own way, {_NO_BAGS}"] * foreign
        raise ValueError(f"these are not the rows that {member} was fitted on; {'; '.join(advice)}")
    if not unseen.any():
        raise ValueError(
            f"the ensemble has no out-of-bag rows: each member saw all {rows} samples; fit it with "
            f"bootstrap=True, or {_NO_BAGS}"
        )
    return unseen


def _holds(bag: NDArray[np.intp], rows: int) -> NDArray[np.bool_]:
    counts = np.bincount(bag, minlength=rows)
    if len(counts) > rows:
        raise ValueError(f"the ensemble's bags are drawn from more than {rows} rows; {_NO_BAGS}")
    return counts > 0
