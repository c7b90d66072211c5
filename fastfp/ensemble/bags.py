"""Which rows each member of a bootstrap ensemble saw, checked against the members themselves."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..trees import sklearn_private
from . import traces
from .members import Member, count_rows, take_columns

_OTHER_ROWS = 'pass the training rows in their original order, or use cv="prefit" with unseen rows'
_NO_BAGS = (
    'use cv="prefit" with unseen rows, folds with an unfitted ensemble, or, for a forest, '
    "compress_forest"
)


def _bags(ensemble: Any) -> Iterator[NDArray[np.intp]]:
    try:
        yield from sklearn_private.bags(ensemble)
    except AttributeError as error:
        raise ValueError(
            f"this {type(ensemble).__name__} does not record which rows its members saw; {_NO_BAGS}"
        ) from error


def _first_mismatch(
    members: Sequence[Member], bags: dict[int, NDArray[np.intp]], X: Any
) -> Member | None:
    """Return a member that visibly holds other rows than its bag, if one of these does."""
    checked = [members[j] for j in bags]
    found = traces.first_with_other_rows(
        (member.estimator, X if member.features is None else take_columns(X, member.features), bag)
        for member, bag in zip(checked, bags.values(), strict=True)
    )
    return None if found is None else checked[found]


def find_unseen(
    ensemble: Any, members: Sequence[Member], X: Any, frozen: bool
) -> NDArray[np.uint8]:
    """Return one bit for each member and row, set if the row is out of the member's bag."""
    rows, kind = count_rows(X), type(ensemble)
    fitted_on = sklearn_private.training_rows(ensemble) or rows
    if fitted_on != rows:
        raise ValueError(f"the ensemble was fitted on {fitted_on} rows, not {rows}; {_OTHER_ROWS}")
    bits, checked, some = [], {}, traces.some_of(len(members))
    for j, bag in enumerate(_bags(ensemble)):
        bits.append(np.packbits(~_holds(bag, rows)))
        if j in some:
            checked[j] = bag
    unseen = np.array(bits)
    if len(unseen) != len(members):
        raise ValueError('a warm start has lost the first members\' bags; use cv="prefit"')
    foreign = not kind.__module__.startswith("sklearn.")
    if (frozen or foreign) and (member := _first_mismatch(members, checked, X)):
        advice = [_OTHER_ROWS] * frozen
        advice += [f"if {kind.__name__} draws its bags in its own way, {_NO_BAGS}"] * foreign
        raise ValueError(f"these are not the rows that {member} was fitted on; {'; '.join(advice)}")
    if not unseen.any():
        raise ValueError(
            f"the ensemble has no out-of-bag rows: each member saw all {rows} samples; fit it with "
            f"bootstrap=True, or {_NO_BAGS}"
        )
    return unseen


def without_copies(unseen: NDArray[np.uint8], copies: NDArray[np.intp]) -> NDArray[np.uint8]:
    """Count a row as seen by each member that has seen a copy of it."""
    seen = (np.bincount(copies, 1 - np.unpackbits(bits, count=len(copies))) for bits in unseen)
    return np.array([np.packbits(own[copies] == 0) for own in seen])


def _holds(bag: NDArray[np.intp], rows: int) -> NDArray[np.bool_]:
    counts = np.bincount(bag, minlength=rows)
    if len(counts) > rows:
        raise ValueError(f"the ensemble's bags are drawn from more than {rows} rows; {_NO_BAGS}")
    return counts > 0
