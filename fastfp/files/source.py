"""Prediction files as a source for blending."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from ..blending.naming import label_key
from ..blending.roles import Place
from ..blending.table_source import TableSource
from ..blending.tables import Cells
from ..common import resources
from ..common.spelling import MISSING
from ..statistics.folds import interleaved, require_few_folds
from .align import aligned
from .plan import Request, make_plan

_DEFAULT_FOLDS = 5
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


def _default_folds(tables: Sequence[Cells], start: int) -> NDArray[np.intp]:
    return interleaved(start, len(tables[0]), _DEFAULT_FOLDS)


def source_in_files(paths: list[Path], request: Request) -> TableSource:
    """Decide what the files hold. Only their tops and the target are read yet."""
    readers, roles, folds = make_plan(paths, request)
    read = partial(aligned, readers, len(roles.members) * roles.task.width)
    source = TableSource(roles, read, _default_folds if folds is None else _FoldColumn(folds))
    source.threads = min(resources.thread_limit(), _MOST_THREADS)
    source.quiet = None
    return source
