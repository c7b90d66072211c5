"""The errors of each group of rows, reduced to Gram matrices as the blocks go by."""

from collections.abc import Iterator, Sequence

import numpy as np

from ..common import resources
from ..common.arrays import Floats, spans
from ..statistics.batches import add_by_slot
from ..statistics.weighted import WeightedRows
from ..tables.table import Member, Place, Read, Rows, are_whole
from .groups import MOST_WEIGHTS, Codes, Gaps, Label, labels_of
from .residuals import TOO_LARGE
from .source import Block
from .task import Task

ALL, EARLIER, LATER = slice(2), slice(1), slice(1, 2)  # Parts of a group's rows.
_TASK_ENTRIES = 1 << 18


class GroupSums:
    """Counts each group's rows, and then sums its errors: the earlier rows, and the later ones.

    Attributes
    ----------
    labels
        The groups, in the order of their first rows.
    grams
        For each group and its two parts, the Gram matrix of the errors, bordered by that of ones.
    """

    def __init__(
        self,
        places: Sequence[Place],
        read: Read,
        members: Sequence[Member],
        classes: Sequence[str],
        folds: int | None,
    ) -> None:
        self.places, self._codes, counts = places, dict[Label, int](), np.zeros(0, np.intp)
        n, self._width = len(members), Task(tuple(classes)).width
        for rows in read(places, len(places)):
            new = np.bincount(self._codes_of(rows), minlength=len(self._codes))
            counts = np.pad(counts, (0, len(new) - len(counts))) + new
            fits = resources.has_room_for_gram(n, 2 * len(counts))
            if len(counts) * n > MOST_WEIGHTS or not fits:
                raise ValueError(
                    f"by= gives over {len(counts) - 1:,} groups, too many for {n} members: there "
                    f"may be {MOST_WEIGHTS:,} weights, and two Gram matrices for each group must "
                    "fit in memory"
                )
        self.labels, self.gaps = list(self._codes), Gaps(members, classes, len(counts))
        self._earlier = counts - np.minimum(-(-counts // folds), counts - 1) if folds else counts
        self._read, self.grams = np.zeros_like(counts), np.zeros((len(counts), 2, n + 1, n + 1))
        self._squares, self._whole = np.zeros(len(counts)), True  # Of the sample weights.

    def _codes_of(self, rows: Rows) -> Codes:
        (distinct, which), codes = labels_of(rows, self.places), self._codes
        return np.array([codes.setdefault(label, len(codes)) for label in distinct])[which]

    def add(self, rows: Rows, targets: Floats, weights: Floats | None) -> Block:
        """Take in a block, and return it with the members' mean in each gap."""
        values, gaps = self.gaps.read(rows, codes := self._codes_of(rows))
        if gaps.any():
            mean = (values.sum(axis=0).T / (~gaps).sum(axis=0)).T
            values[gaps] = np.broadcast_to(mean, values.shape)[gaps]
        order = codes.argsort(kind="stable")
        own, counts = codes[order], np.bincount(codes, minlength=len(self._read))
        rank = self._read[own] + np.arange(len(own)) - (counts.cumsum() - counts)[own]
        slots, self._read = 2 * own + (rank >= self._earlier[own]), self._read + counts
        shares = np.ones(len(own)) if weights is None else weights[order]
        self._whole = self._whole and (weights is None or are_whole(weights))
        with np.errstate(over="ignore"):
            self._squares += np.bincount(own, shares * shares, len(counts))
            errors = (values - targets).take(order, axis=1).reshape(len(values), -1).T
        shares, slots = shares.repeat(self._width), slots.repeat(self._width)
        found = WeightedRows(errors, np.ones(len(errors)), shares)
        add_by_slot(found, slots, self.grams.reshape(-1, *self.grams.shape[2:]))
        return Block(values, targets, weights)

    def errors(self, span: slice, parts: slice, relative: bool) -> tuple[Floats, Floats]:
        """Return some groups' mean products of errors in these parts, and their numbers of rows.

        If `relative`, fractional sample weights count as the rows that they are worth.
        """
        gram, tiny = self.grams[span, parts].sum(axis=1), np.finfo(float).tiny
        if not np.isfinite(gram).all():
            raise ValueError(TOO_LARGE)
        rows = weight = gram[:, -1, -1] / self._width
        if relative and not self._whole:
            total = self.grams[span, :, -1, -1].sum(axis=1) / self._width
            rows = weight * total / np.maximum(self._squares[span], tiny)
        return gram[:, :-1, :-1] / np.maximum(weight, tiny)[:, None, None], rows

    def spans(self) -> Iterator[slice]:
        """Cut the groups into tasks."""
        return spans(len(self.grams), _TASK_ENTRIES // self.grams[0].size + 1)
