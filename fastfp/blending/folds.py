"""The folds of a table's rows, for the report: given, from a column, or runs of neighbours."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..common import validation
from ..statistics.folds import MOST_FOLDS, Partition, Runs, Split, require_few_folds
from ..tables.columns import Why
from ..tables.labels import class_indices
from ..tables.layout import Layout, count_labels
from ..tables.table import Place, Rows

_DEFAULT_FOLDS = 5


class Folds(NamedTuple):
    """`take` gives the parts of the next rows, from those and their targets or class indices."""

    take: Callable[[Rows, NDArray[Any]], NDArray[np.intp]]
    column: Place | None = None
    splits: Sequence[Split] | None = None


def _from_column(place: Place, least: int) -> Folds | None:
    labels = list(count_labels(place) or ())
    require_few_folds(len(labels) or MOST_FOLDS + 1)  # With no labels, there were too many.
    if len(labels) < least:
        return None
    return Folds(lambda rows, _: rows[place.table].codes(place.column, labels), place)


def _from_partition(found: Partition) -> Folds:
    start = 0

    def take(_: Rows, targets: NDArray[Any]) -> NDArray[np.intp]:
        nonlocal start
        return found.parts[start : (start := start + len(targets))]

    return Folds(take, splits=found.splits)


def _runs(count: int, layout: Layout, classes: Sequence[str]) -> Folds:
    (table, column), counts = layout.target, layout.counts or {}
    rows = sum(counts.values()) or table.n_rows or sum(map(len, table.scan([column])))
    require_few_folds(count := min(count, max(rows, 1)))
    runs = Runs(list(counts.values()) if classes else [rows], count)
    in_sorted_order = np.array(class_indices(classes, list(counts)))
    return Folds(lambda _, y: runs.take(len(y), in_sorted_order[y] if classes else None))


def find_folds(cv: Any, layout: Layout, classes: Sequence[str]) -> Folds | None:
    """Read `cv`: None, a `Partition`, a column, a number, or "auto" for a fold column if any."""
    if cv is None or isinstance(cv, Partition):
        return cv and _from_partition(cv)
    if isinstance(cv, Place):
        return _from_column(cv, 1)
    if cv != "auto":
        return _runs(validation.count(cv, "cv", 2), layout, classes)
    for place in layout.places(Why.FOLDS)[:1]:
        with suppress(ValueError):  # A column with gaps, or too many labels, gives no folds.
            if folds := _from_column(place, 2):
                return folds
    return _runs(_DEFAULT_FOLDS, layout, classes)


def later_share(cv: Any) -> int | None:
    """Read `cv` where there are groups: one in this many of each group's rows is held out."""
    if cv is None:
        return None
    if isinstance(cv, str) and cv == "auto":
        return _DEFAULT_FOLDS
    if isinstance(cv, int | np.integer):
        return validation.count(cv, "cv", 2)
    raise ValueError("with by=, each group's later rows are held out, so folds cannot be given")
