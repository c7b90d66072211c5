"""Out-of-sample predictions from a bootstrap ensemble's own training rows.

A member is too good on the rows of its bag. Each such output is replaced by the row's mean
out-of-bag output, and the variance that this hides is added back to the diagonal of G.
"""

from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.stats import binom

from ..common.arrays import Floats

_STARVED = 0.25  # A row is starved below this fraction of the usual number of unseeing members.
_TOLERATED_SHARE = 0.1  # Of a group's weight, on starved rows, beyond what chance puts there.
_BY_CHANCE = 1e-4
_BANDS = 10


def _unseeing(bits: NDArray[np.uint8], rows: int) -> NDArray[np.int64]:
    """Return how many members have not seen each row."""
    counts = np.zeros(rows, np.int64)
    for member in bits:
        counts += np.unpackbits(member, count=rows)
    return counts


def is_starved_by_copies(
    bits: NDArray[np.uint8], without: NDArray[np.uint8], y: NDArray[Any], classify: bool
) -> bool:
    """Return whether a class, or all rows, have few out-of-bag outputs left `without` copies."""
    groups = np.unique(y, return_inverse=True)[1] if classify else np.zeros(len(y), np.intp)
    before, after = (np.bincount(groups, _unseeing(each, len(y))) for each in (bits, without))
    return bool(np.any(after < _STARVED * before))


def starved_rows(
    bits: NDArray[np.uint8], y: NDArray[Any], weights: Floats | None, classify: bool
) -> str | None:
    """Describe a class, a band of y or much of the sample weight that is in nearly every bag.

    `bits` is what `bags.find_unseen` returned. With even bags, the number of members that have
    not seen a row is binomial, which tells how many starved rows to expect.
    """
    counts = _unseeing(bits, len(y))
    weights = np.ones(len(y)) if weights is None else weights
    counts, y, weights = counts[weights > 0], y[weights > 0], weights[weights > 0]
    limit = int(_STARVED * counts.mean())
    starved, chance = counts <= limit, binom.cdf(limit, len(bits), counts.mean() / len(bits))
    if not counts.any():
        return "every row that has weight is in every bag"
    if not starved.any():
        return None

    if classify:
        labels, groups = np.unique(y, return_inverse=True)
        names = [f"class {label!r}" for label in labels.tolist()]
    else:
        edges = np.quantile(y, np.linspace(0, 1, _BANDS + 1))
        groups = np.searchsorted(edges[1:-1], y)
        names = [f"the rows with y from {a:.3g} to {b:.3g}" for a, b in pairwise(edges)]
    for group, name in enumerate([*names, "all rows"]):
        rows = groups == group if group < len(names) else np.ones(len(y), bool)
        found = np.count_nonzero(starved[rows])
        if not found or binom.sf(found - 1, np.count_nonzero(rows), chance) > _BY_CHANCE:
            continue
        if (share := np.average(starved[rows], weights=weights[rows])) > chance + _TOLERATED_SHARE:
            return f"of the weight of {name}, {share:.0%} is in nearly every bag"
    return None


class Imputer:
    """Fills in in-bag outputs block by block, and keeps count of the variance that this hides."""

    def __init__(self, members: int) -> None:
        self._squares, self._unseen_weight, self._weight = np.zeros(members), np.zeros(members), 0.0

    def fill(self, outputs: Floats, unseen: NDArray[np.bool_], weights: Floats) -> Floats:
        """Complete `outputs`, which have the members on their first axis and are 0 in bag.

        `unseen` is (members, samples), and some member has not seen each sample.
        """
        mask = unseen if outputs.ndim == 2 else unseen[..., None]
        mean = outputs.sum(axis=0) / mask.sum(axis=0)
        deviations = (outputs - mean) * mask
        self._squares += (deviations**2).reshape(*unseen.shape, -1).sum(axis=2) @ weights
        self._unseen_weight += unseen @ weights
        self._weight += weights.sum()
        return mean + deviations

    def hidden_variance(self) -> Floats:
        """Return each member's out-of-bag squared deviations, scaled up to its in-bag rows."""
        measured = self._unseen_weight > 0
        rates = self._squares / np.where(measured, self._unseen_weight, 1.0)
        rates[~measured] = rates.max()  # A member that saw every row must not look perfect.
        return rates * np.maximum(self._weight - self._unseen_weight, 0.0)
