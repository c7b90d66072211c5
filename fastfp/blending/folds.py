"""The folds of a table's rows, for the report: given, from a column, or runs of dates or rows."""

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
from ..tables.table import Place, Rows, Table
from .dates import Dates
from .groups import Codes, Groups

_DEFAULT_FOLDS = 5
_MOST_DATES = 100_000  # With more, few rows share one.


class Folds(NamedTuple):
    """`take` gives the parts of the next rows, from those, their targets and any groups' codes."""

    take: Callable[[Rows, NDArray[Any], Any], NDArray[np.intp]]
    n_parts: int
    columns: Sequence[Place] = ()
    splits: Sequence[Split] | None = None


def _from_column(place: Place, least: int, gaps: bool = False) -> Folds | None:
    labels = list(count_labels(place, gaps=gaps) or ())
    require_few_folds(len(labels) or MOST_FOLDS + 1)  # With no labels, there were too many.
    if len(labels) < least:
        return None
    return Folds(
        lambda rows, *_: rows[place.table].codes(place.column, labels), len(labels), [place]
    )


def _from_partition(found: Partition, table: Table) -> Folds:
    def take(rows: Any, *_: Any) -> NDArray[np.intp]:
        return found.parts[rows[table].rows]  # Only frames come with a partition.

    return Folds(take, int(found.parts.max()) + 1, splits=found.splits)


def _by_date(count: int, dates: Dates) -> Folds | None:
    """Cut the dates into runs, if any two rows share one."""
    place, times, rows = dates.places[0], np.empty(0), 0
    for cells in place.table.scan([place.column]):
        if cells.missing(place.column).any() or len(times) > _MOST_DATES:
            return None
        times, rows = np.union1d(times, dates.read({place.table: cells}, place)), rows + len(cells)
    if not 1 < len(times) < rows or np.isnan(times[-1]):
        return None
    require_few_folds(count := min(count, len(times)))
    starts = [run[0] for run in np.array_split(times, count)[1:]]
    return Folds(
        lambda rows, *_: np.searchsorted(starts, dates.read(rows, place), "right"), count, [place]
    )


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


def _later_dates(folds: int, groups: Groups, dates: Dates) -> Folds:
    """Hold out the last of so many stretches of each group's dates, or of its cutoffs.

    The rows to fit on end before those. Rows that reach across the cut are in neither part.
    """
    by_cutoff = len(dates.places) > 1 and bool(np.any(np.less(*groups.spans[1])))
    first, last = groups.spans[1 if by_cutoff else 0]
    cuts = last - (last - first) / folds

    def take(rows: Rows, _: NDArray[Any], codes: Codes) -> NDArray[np.intp]:
        cut, date = cuts[codes], dates.read(rows, dates.places[0])
        later = (dates.read(rows, dates.places[1]) if by_cutoff else date) > cut
        return np.where(later, 1, 2 * (date > cut))

    return Folds(take, 2 + by_cutoff, dates.places, [Split([0], [1])])


def find_folds(
    cv: Any, layout: Layout, classes: Sequence[str], groups: Groups | None, dates: Dates | None
) -> Folds | None:
    """Read `cv`: None, a `Partition`, a column, a number, or "auto" for a fold column if any."""
    if cv is None or isinstance(cv, Partition):
        return cv and _from_partition(cv, layout.target.table)
    if isinstance(cv, Place):
        return _from_column(cv, 1, gaps=True)
    count = _DEFAULT_FOLDS if cv == "auto" else validation.count(cv, "cv", 2)
    if groups is not None:
        dated = dates is not None and not np.isnan(groups.spans).any()
        return _later_dates(count, groups, dates) if dates and dated else _later_rows(count, groups)
    for place in layout.places(Why.FOLDS)[:1] if cv == "auto" else ():
        with suppress(ValueError):  # A column with gaps, or too many labels, gives no folds.
            if folds := _from_column(place, 2):
                return folds
    return (dates and _by_date(count, dates)) or _runs(count, layout, classes)
