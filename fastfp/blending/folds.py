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
from .groups import Codes, Groups

_DEFAULT_FOLDS = 5


class Folds(NamedTuple):
    """`take` gives the parts of the next rows, from those, their targets and any groups' codes."""

    take: Callable[[Rows, NDArray[Any], Any], NDArray[np.intp]]
    n_parts: int
    columns: Sequence[Place] = ()
    splits: Sequence[Split] | None = None


def _from_column(place: Place, least: int) -> Folds | None:
    labels = list(count_labels(place) or ())
    require_few_folds(len(labels) or MOST_FOLDS + 1)  # With no labels, there were too many.
    if len(labels) < least:
        return None
    return Folds(
        lambda rows, *_: rows[place.table].codes(place.column, labels), len(labels), [place]
    )


def _from_partition(found: Partition) -> Folds:
    start = 0

    def take(_: Rows, targets: NDArray[Any], groups: Any) -> NDArray[np.intp]:
        nonlocal start
        return found.parts[start : (start := start + len(targets))]

    return Folds(take, int(found.parts.max()) + 1, splits=found.splits)


def _runs(count: int, layout: Layout, classes: Sequence[str]) -> Folds:
    (table, column), counts = layout.target, layout.counts or {}
    rows = sum(counts.values()) or table.n_rows or sum(map(len, table.scan([column])))
    require_few_folds(count := min(count, max(rows, 1)))
    runs = Runs(list(counts.values()) if classes else [rows], count)
    in_sorted_order = np.array(class_indices(classes, list(counts)))
    return Folds(lambda _, y, __: runs.take(len(y), in_sorted_order[y] if classes else None), count)


def _later_rows(folds: int, groups: Groups) -> Folds:
    """Hold out the last of so many runs of each group's rows."""
    left = groups.counts - np.minimum(-(-groups.counts // folds), groups.counts - 1)

    def take(_: Rows, targets: NDArray[Any], codes: Codes) -> NDArray[np.intp]:
        order = codes.argsort(kind="stable")
        own, parts = codes[order], np.empty_like(codes)
        parts[order] = np.arange(len(own)) - own.searchsorted(own) >= left[own]
        np.subtract.at(left, own, 1)
        return parts

    return Folds(take, 2, splits=[Split([0], [1])])


def find_folds(
    cv: Any, layout: Layout, classes: Sequence[str], groups: Groups | None
) -> Folds | None:
    """Read `cv`: None, a `Partition`, a column, a number, or "auto" for a fold column if any."""
    if cv is None or isinstance(cv, Partition):
        return cv and _from_partition(cv)
    if isinstance(cv, Place):
        return _from_column(cv, 1)
    count = _DEFAULT_FOLDS if cv == "auto" else validation.count(cv, "cv", 2)
    if groups is not None:
        return _later_rows(count, groups)
    for place in layout.places(Why.FOLDS)[:1] if cv == "auto" else ():
        with suppress(ValueError):  # A column with gaps, or too many labels, gives no folds.
            if folds := _from_column(place, 2):
                return folds
    return _runs(count, layout, classes)
