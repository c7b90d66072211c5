"""Cross-validation on statistics: cut the rows into parts, and add parts up for each split."""

import functools
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..common import resources, validation
from ..common.arrays import Flags
from .core import Statistics, join

MOST_FOLDS = 1000
_FORMS = "a number of folds, a fold label for each row, or a scikit-learn splitter"


class Split(NamedTuple):
    """The parts to fit on, and the parts to score on."""

    train: Sequence[int]
    test: Sequence[int]


class Partition(NamedTuple):
    """Each row's part, and the splits. Without `splits`, each part is held out in turn."""

    parts: NDArray[np.intp]
    splits: list[Split] | None = None


class Runs:
    """The default folds: runs of neighbouring rows within each class, for rows that come in blocks.

    Neighbours are often alike, as in a time series, so scattering them over the folds would
    flatter the score. `counts` gives the rows of each class. One class gives scikit-learn's
    ``KFold``, and several its ``StratifiedKFold``.
    """

    def __init__(self, counts: ArrayLike, folds: int) -> None:
        ends = np.cumsum(np.append(0, counts))
        # Dealing the rows out in order of class gives each fold its number of each class.
        dealt = (ends[:, None] + np.arange(folds - 1, -1, -1)) // folds
        self._ends, self._folds = np.diff(dealt, axis=0).cumsum(), folds
        self._next = ends[:-1]  # Each class's next place in that order.

    def take(self, rows: int, classes: NDArray[Any] | None = None) -> NDArray[np.intp]:
        """Return the folds of the next `rows`, given the indices of their classes, if any."""
        counts = (
            np.array([rows]) if classes is None else np.bincount(classes, None, len(self._next))
        )
        starts, self._next = self._next, self._next + counts
        # How many of these rows each run holds.
        ends = self._ends.reshape(-1, self._folds).clip(starts[:, None], self._next[:, None])
        ends[:, -1] = self._next
        lengths = np.diff(ends, prepend=starts[:, None])
        if classes is not None and np.array_equal(lengths.max(axis=1), counts):  # No run ends.
            return lengths.argmax(axis=1).take(classes)
        folds = np.tile(np.arange(self._folds), len(counts)).repeat(lengths.ravel())
        if classes is None:
            return folds
        found = np.empty(rows, np.intp)
        found[np.argsort(classes.astype(np.uint16), kind="stable")] = folds
        return found


def require_few_folds(count: int) -> None:
    """Refuse more folds than `MOST_FOLDS`: each holds a Gram matrix, and costs a solve."""
    if count > MOST_FOLDS:
        raise ValueError(
            f"there are over {MOST_FOLDS} folds; if the labels are groups, put several in each fold"
        )


def require_room_for_folds(members: int, folds: int, copies: int = 1) -> None:
    """Refuse folds whose Gram matrices, `copies` for each, cannot fit in memory."""
    extra = copies * folds + folds.bit_length()  # With the sums that `train_and_test` holds.
    if not resources.has_room_for_gram(members, extra):
        raise ValueError(
            f"{folds} folds of {members} members need {8 * extra * members**2 / 2**30:.1f} GiB for "
            "their Gram matrices, which does not fit in memory; use fewer folds"
        )


def partition(cv: Any, y: NDArray[Any], classes: NDArray[Any] | None = None) -> Partition:
    """Read the `cv` argument, for rows with the targets y and, if any, these classes' indices."""
    if isinstance(cv, str | bytes | bool | float) or cv is None:
        raise TypeError(f"cv must be {_FORMS}, not {cv!r}")
    if isinstance(cv, int | np.integer):
        folds = min(validation.count(cv, "cv", 2), len(y))
        require_few_folds(folds)
        counts = [len(y)] if classes is None else np.bincount(classes)
        return Partition(Runs(counts, folds).take(len(y), classes))
    if hasattr(cv, "split"):
        return _from_splitter(cv, y)
    if isinstance(cv, Iterator):
        raise TypeError(f"cv must be {_FORMS}; pass the splitter itself, not what split() returns")
    labels = np.asarray(cv, dtype=object if isinstance(cv, list | tuple) else None)
    if labels.shape != y.shape[:1]:
        raise ValueError(f"cv must be {_FORMS}, but has shape {labels.shape} for {len(y)} rows")
    distinct, parts = validation.grouped(labels, "cv", len(y))
    if len(distinct) < 2:
        raise ValueError("cv holds one fold label only; at least two are needed")
    require_few_folds(len(distinct))
    return Partition(parts)


def _from_splitter(splitter: Any, y: NDArray[Any]) -> Partition:
    """Group the rows that every split treats alike, so that a training set need not be the rest.

    A splitter for time series, for one, trains on earlier rows only.
    """
    try:
        folds = iter(splitter.split(np.zeros((len(y), 1)), y))
        parts, tested = np.zeros(len(y), np.intp), np.zeros(len(y), bool)
        roles = np.zeros((1, 0), np.int8)  # For each part and split: 0 unused, 1 train, 2 test.
        for count, (train, test) in enumerate(folds, 1):
            require_few_folds(count)
            role = np.zeros(len(y), np.intp)
            role[train] = 1
            if tested[test].any() or role[test].any():
                raise ValueError("its test sets overlap each other or their training sets")
            role[test], tested[test] = 2, True
            kinds, parts = np.unique(3 * parts + role, return_inverse=True)
            require_few_folds(len(kinds) // 3)
            roles = np.column_stack([roles[kinds // 3], kinds % 3])
    except ValueError as error:
        hint = "; pass each row's fold label as cv instead" if "groups" in str(error) else ""
        raise ValueError(f"cannot use the splitter in cv: {error}{hint}") from error
    if not roles.size:
        raise ValueError("the splitter in cv gave no folds")
    return Partition(
        parts, [Split(*(np.flatnonzero(role == k).tolist() for k in (1, 2))) for role in roles.T]
    )


def _total(
    start: Statistics | None, parts: Sequence[Statistics], chosen: Flags
) -> Statistics | None:
    terms = [parts[k] for k in np.flatnonzero(chosen).tolist()]
    terms = terms if start is None else [start, *terms]
    return functools.reduce(join, terms) if terms else None


def _sums(
    parts: Sequence[Statistics], wanted: Flags, start: Statistics | None = None
) -> Iterator[Statistics | None]:
    """Yield `start` plus the parts that each row of `wanted` marks.

    What all the rows want is added once, and the rest is left to each half of them. So K folds
    take K log K additions, and no subtraction, which would keep an outlier's rounding error.
    """
    shared = np.asarray(wanted.all(axis=0))
    start = _total(start, parts, shared)
    if len(wanted) == 1:
        yield start
        return
    for half in np.array_split(wanted & ~shared, 2):
        yield from _sums(parts, half, start)


def train_and_test(
    sums: Mapping[int, Statistics], splits: Sequence[Split] | None
) -> Iterator[tuple[Statistics, Statistics, Split]]:
    """Yield each split's statistics, from those of the parts.

    `sums` lacks the parts that have no weight, and a split with an empty side is skipped.
    """
    numbers = np.array(sorted(sums))
    parts = [sums[number] for number in numbers]
    if splits is None:
        trains = ~(tests := np.eye(len(parts), dtype=bool))
    else:
        trains, tests = (np.array([np.isin(numbers, s[side]) for s in splits]) for side in (0, 1))
    for fitted, train, test in zip(_sums(parts, trains), trains, tests, strict=True):
        if fitted is not None and (scored := _total(None, parts, test)) is not None:
            yield fitted, scored, Split(numbers[train].tolist(), numbers[test].tolist())
