"""The errors of each group of rows, reduced to Gram matrices as the blocks go by."""

import functools
from collections.abc import Iterator, Sequence

import numpy as np

from ..common.arrays import Floats, spans
from ..statistics.batches import add_by_slot
from ..statistics.weighted import WeightedRows
from .source import Block, Source

_TASK_ENTRIES = 1 << 18


class GroupSums:
    """Passes on a source's blocks, with the other members' mean in each gap.

    Attributes
    ----------
    lacking
        For each group and member, whether any of its predictions there is missing.
    """

    def __init__(self, source: Source) -> None:
        count, n, self._width = len(source.groups), source.n_members, source.task.width
        # For each part and group, the Gram matrix of the errors, bordered by that of ones.
        self._grams = np.zeros((source.n_parts, count, n + 1, n + 1))
        self._squares = np.zeros(count)  # Of the sample weights.
        self.lacking = np.zeros((count, n), bool)

    def __call__(self, block: Block) -> Block:
        """Take in a block, whose predictions are one array."""
        values, targets, weights, parts, groups = block
        assert isinstance(values, np.ndarray)
        assert groups is not None
        if (gaps := np.isnan(values)).any():
            values = np.where(gaps, np.nanmean(values, axis=0), values)
            members, rows = gaps.nonzero()[:2]
            self.lacking[groups[rows], members] = True
        slots = groups if parts is None else parts * len(self.lacking) + groups
        order = slots.argsort(kind="stable")
        shares = None if weights is None else weights[order].repeat(self._width)
        with np.errstate(over="ignore"):
            if weights is not None:
                np.add.at(self._squares, groups, weights * weights)
            errors = (values - targets).take(order, axis=1).reshape(len(values), -1).T
        found = WeightedRows(errors, np.ones(len(errors)), shares)
        grams = self._grams.reshape(-1, *self._grams.shape[2:])
        add_by_slot(found, slots[order].repeat(self._width), grams)
        return block._replace(predictions=values)

    def errors(self, span: slice, parts: Sequence[int] | None) -> tuple[Floats, Floats]:
        """Return some groups' sums of products of errors in these parts, and their weights."""
        chosen = range(len(self._grams)) if parts is None else parts
        gram = functools.reduce(np.add, (self._grams[part, span] for part in chosen))
        return gram[:, :-1, :-1], gram[:, -1, -1] / self._width

    def rows_per_weight(self) -> Floats:
        """Return, for each group, Σs / Σs²: how many rows a sample weight of 1 is worth."""
        total = self._grams[:, :, -1, -1].sum(axis=0) / self._width
        return total / np.maximum(self._squares, 1e-300)

    def spans(self) -> Iterator[slice]:
        """Cut the groups into tasks."""
        return spans(len(self.lacking), _TASK_ENTRIES // self._grams[:2, 0].size + 1)
