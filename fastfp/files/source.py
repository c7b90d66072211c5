"""Prediction files as a source for blending."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from ..blending.naming import label_key
from ..blending.roles import Place
from ..blending.table_source import PartsOf, TableSource
from ..blending.tables import Cells
from ..common import resources
from ..common.spelling import MISSING
from ..statistics.folds import Runs, require_few_folds
from .align import aligned
from .cells import FileCells
from .plan import Request, make_plan
from .table import Table

_DEFAULT_FOLDS = 5
_SCAN_ROWS = 1 << 16
_MOST_THREADS = 4  # Each holds a block.


class _FoldColumn:
    """Numbers the labels in a column of folds, in the order in which they turn up."""

    def __init__(self, place: Place) -> None:
        self._place, self._numbers = place, dict[object, int]()

    def __call__(self, tables: Sequence[Cells], _: int) -> NDArray[np.intp]:
        cells, column = tables[self._place.table], self._place.column
        labels, which = cells.labels(column)
        for i, label in enumerate(labels):
            if label.lower() in MISSING:
                cells.fail(np.argmax(which == i), column, "{} is a missing value")
            self._numbers.setdefault(label_key(label), len(self._numbers))
            require_few_folds(len(self._numbers))
        return np.array([self._numbers[label_key(label)] for label in labels])[which]


def _default_folds(table: Table, target: Place, classes: Sequence[str]) -> PartsOf:
    """Count the target's rows in each class, so that the pass can cut them into runs."""
    blocks = FileCells.scan(table, [target.column], _SCAN_ROWS)
    if classes:
        codes = (cells.codes(target.column, classes) for cells in blocks)
        counts = np.sum([np.bincount(each, minlength=len(classes)) for each in codes], axis=0)
    else:
        counts = [table.n_rows or sum(map(len, blocks))]
    runs = Runs(counts, _DEFAULT_FOLDS)

    def parts_of(tables: Sequence[Cells], _: int) -> NDArray[np.intp]:
        cells = tables[target.table]
        return runs.take(len(cells), cells.codes(target.column, classes) if classes else None)

    return parts_of


def source_in_files(paths: list[Path], request: Request) -> TableSource:
    """Decide what the files hold. Only their tops and the target are read yet."""
    readers, roles, folds = make_plan(paths, request)
    read = partial(aligned, readers, len(roles.members) * roles.task.width)
    labels, classes = readers[roles.target.table].table, roles.task.classes
    parts_of = _FoldColumn(folds) if folds else _default_folds(labels, roles.target, classes)
    source = TableSource(roles, read, parts_of)
    source.threads = min(resources.thread_limit(), _MOST_THREADS)
    source.quiet = None
    return source
