"""The errors of each group of rows, reduced to Gram matrices as the blocks go by."""

from collections.abc import Iterator, Sequence

import numpy as np

from ..common.arrays import Floats, spans
from ..statistics.batches import add_by_slot
from ..statistics.weighted import WeightedRows
from .residuals import TOO_LARGE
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
        # For each group and part, the Gram matrix of the errors, bordered by that of ones.
        self._grams = np.zeros((count, source.n_parts, n + 1, n + 1))
        self._squares, self._whole = np.zeros(count), True  # Of the sample weights.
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
        slots = groups * self._grams.shape[1] + (0 if parts is None else parts)
        order = slots.argsort(kind="stable")
        shares = np.ones(len(order)) if weights is None else weights[order]
        self._whole = self._whole and bool(np.all(shares == np.rint(shares)))
        with np.errstate(over="ignore"):
            np.add.at(self._squares, groups[order], shares * shares)
            errors = (values - targets).take(order, axis=1).reshape(len(values), -1).T
        found = WeightedRows(errors, np.ones(len(errors)), shares.repeat(self._width))
        grams = self._grams.reshape(-1, *self._grams.shape[2:])
        add_by_slot(found, slots[order].repeat(self._width), grams)
        return block._replace(predictions=values)

    def errors(
        self, span: slice, parts: Sequence[int] | None, relative: bool = False
    ) -> tuple[Floats, Floats]:
        """Return some groups' mean products of errors in these parts, and their numbers of rows.

        If `relative`, fractional sample weights count as the rows that they are worth.
        """
        gram, tiny = self._grams[span, parts or slice(None)].sum(axis=1), np.finfo(float).tiny
        if not np.isfinite(gram).all():
            raise ValueError(TOO_LARGE)
        rows = weight = gram[:, -1, -1] / self._width
        if relative and not self._whole:
            total = self._grams[span, :, -1, -1].sum(axis=1) / self._width
            rows = weight * total / np.maximum(self._squares[span], tiny)
        return gram[:, :-1, :-1] / np.maximum(weight, tiny)[:, None, None], rows

    def spans(self) -> Iterator[slice]:
        """Cut the groups into tasks."""
        return spans(len(self._grams), _TASK_ENTRIES // self._grams[0].size + 1)
