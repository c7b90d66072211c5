"""Cross-validation on statistics: cut the rows into parts, and add parts up for each split."""

import functools
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..common import resources, validation
from ..common.arrays import block_rows, spans
from .core import Statistics, join
from .rows import from_rows
from .weighted import WeightedRows

MOST_FOLDS = 1000
_LEAST_CHUNK_ROWS = 2048  # Each chunk costs a sum of Gram matrices.
_FORMS = "a number of folds, a fold label for each row, or a scikit-learn splitter"


class Split(NamedTuple):
    """The parts to fit on, and the parts to score on."""

    train: Sequence[int]
    test: Sequence[int]


class Partition(NamedTuple):
    """Each row's part, and the splits. Without `splits`, each part is held out in turn."""

    parts: NDArray[np.intp]
    splits: list[Split] | None = None


def interleaved(start: int, rows: int, folds: int) -> NDArray[np.intp]:
    """Put row i in fold i mod `folds`, which needs no count of the rows and suits sorted ones."""
    return np.tile(np.arange(start, start + folds) % folds, rows // folds + 1)[:rows]


def require_few_folds(count: int) -> None:
    """Refuse more folds than `MOST_FOLDS`: each holds a Gram matrix, and costs a solve."""
    if count > MOST_FOLDS:
        raise ValueError(
            f"there are over {MOST_FOLDS} folds; if the labels are groups, put several in each fold"
        )


def partition(cv: Any, y: NDArray[Any]) -> Partition:
    """Read the `cv` argument, for the rows whose targets are y."""
    if isinstance(cv, str | bytes | bool | float) or cv is None:
        raise TypeError(f"cv must be {_FORMS}, not {cv!r}")
    if isinstance(cv, int | np.integer):
        folds = min(validation.count(cv, "cv", 2), len(y))
        require_few_folds(folds)
        return Partition(interleaved(0, len(y), folds))
    if hasattr(cv, "split"):
        return _from_splitter(cv, y)
    if isinstance(cv, Iterator):
        raise TypeError(f"cv must be {_FORMS}; pass the splitter itself, not what split() returns")
    labels = np.asarray(cv, dtype=object if isinstance(cv, list | tuple) else None)
    if labels.shape != y.shape[:1]:
        raise ValueError(f"cv must be {_FORMS}, but has shape {labels.shape} for {len(y)} rows")
    try:
        distinct, parts = np.unique(labels, return_inverse=True)
        if any(label is None or label != label for label in distinct[: MOST_FOLDS + 1]):
            raise TypeError("a label is missing")
    except TypeError as error:
        raise ValueError("the fold labels in cv must be of one type, and none missing") from error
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
    return Partition(
        parts, [Split(*(np.flatnonzero(role == k).tolist() for k in (1, 2))) for role in roles.T]
    )


def reduce_parts(
    rows: WeightedRows, parts: NDArray[np.intp]
) -> tuple[dict[int, Statistics], dict[int, float]]:
    """Read each row once. Return the statistics and the weight of each part that has any weight."""
    X, weights = rows.X, rows.weights
    counts, size = np.bincount(parts), max(block_rows(X.shape[1]), _LEAST_CHUNK_ROWS)
    resources.require_room_for_gram(len(X), X.shape[1], extra=len(counts))
    order, sums, totals = np.argsort(parts.astype(np.uint16), kind="stable"), {}, {}
    for part, own in enumerate(np.split(order, np.cumsum(counts)[:-1])):
        with np.errstate(over="ignore"):
            totals[part] = float(len(own) if weights is None else weights[own].sum(dtype=float))
        try:
            chunks = (from_rows(rows.cut(own[span])) for span in spans(len(own), size))
            if len(own):
                sums[part] = functools.reduce(join, chunks)
        except ValueError:
            from_rows(rows)  # Names a fault by its row in X, not in the part.
            raise
    return {part: stats for part, stats in sums.items() if totals[part]}, totals


def train_and_test(
    sums: Mapping[int, Statistics], splits: Sequence[Split] | None
) -> Iterator[tuple[Statistics, Statistics, Split]]:
    """Yield each split's statistics, from those of the parts.

    `sums` lacks the parts that have no weight, and a split with an empty side is skipped.
    """
    if splits is None:
        splits = [Split([k for k in sorted(sums) if k != part], [part]) for part in sorted(sums)]
    for split in splits:
        train, test = ([part for part in side if part in sums] for side in split)
        if train and test:
            fitted, scored = (
                functools.reduce(join, map(sums.__getitem__, s)) for s in (train, test)
            )
            yield fitted, scored, Split(train, test)
