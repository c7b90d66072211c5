"""Weights for each group of rows, pulled toward shared ones in which every group counts alike."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from ..common import resources
from ..common.arrays import Flags, Floats
from ..common.threads import map_in_order
from ..result import Result
from ..solvers.subset.cap import Cap
from ..statistics import Statistics
from .group_sums import GroupSums
from .objectives import Objective, Parts, Weights
from .outputs import among
from .residuals import reduce_source
from .safeguards import are_wild
from .settings import Settings
from .source import Source
from .weigh import STRONGEST, weigh, weigh_each

_TOWARD_SHARED = 60.0  # The least automatic strength. The shared weights are a good prior.
_WILD = 1e4  # Times the typical squared error in a group.


def _diagonals(C: Floats) -> Floats:
    return np.einsum("gjj->gj", C)


def _or_one(values: Floats) -> Floats:
    return np.where(values > 0, values, 1.0)


def _patterns(present: Flags) -> tuple[Flags, NDArray[np.intp]]:
    """Return the distinct rows, and which of them each row is."""
    if (present == present[0]).all():
        return present[:1], np.zeros(len(present), np.intp)
    packed = np.packbits(present, axis=1)
    _, first, which = np.unique(packed.view(f"V{packed.shape[1]}").ravel(), True, True)
    return present[first], which


def _covering(bare: Flags, order: list[int], cap: Cap, taken: list[int]) -> list[int] | None:
    """Add members within the cap until each of the `bare` groups has one, if that can be done."""
    if not len(bare):
        return taken
    bare, hardest = bare.copy(), bare[bare.sum(axis=1).argmin()]
    for j in (j for j in order if hardest[j] and cap.allows([*taken, j])):
        if found := _covering(bare[~bare[:, j]], order, cap, [*taken, j]):
            return found
        bare[:, j] = False  # Every choice with this member has been tried.
    return None


class ByGroup(Objective):
    """Squared error, for which each group's is divided by that of its average member."""

    def __init__(self, source: Source, settings: Settings) -> None:
        self._groups = groups = GroupSums(source)
        super().__init__(source, settings, reduce_source(source, groups))
        self.sums.require_finite()
        sums = (groups.errors(span, None) for span in groups.spans())
        errors = np.concatenate([_diagonals(C) / _or_one(weight)[:, None] for C, weight in sums])
        self._scales = errors.mean(axis=1)
        self._worth = np.ones(len(errors)) if self.sums.are_counts else groups.rows_per_weight()
        self._present = ~groups.lacking
        if not source.task.classes:
            self._present &= ~are_wild(errors, self._present, _WILD)
        for bare in np.flatnonzero(~self._present.any(axis=1))[:1]:
            raise ValueError(f"in the group {source.groups[bare]!r}, every member lacks some rows")
        self.barred = ~self._present.any(axis=0)
        self.sound &= ~self.barred
        self._pooled: dict[tuple[int, ...], tuple[Statistics, float]] = {}

    @property
    def lacking(self) -> int:
        """How many groups lack a member."""
        return int(self._groups.lacking.any(axis=1).sum())

    def _shared_errors(self, parts: Parts) -> tuple[Statistics, float]:
        """Return the sum of the groups' errors, each in its own scale, and their number of rows."""
        if (key := tuple(parts or ())) not in self._pooled:
            total, rows = np.zeros((len(self.barred) + 1,) * 2), 0.0
            for span in self._groups.spans():
                C, weight = self._groups.errors(span, parts)
                scales = _diagonals(C).mean(axis=1)
                total[:-1, :-1] += np.einsum("g,gij->ij", 1 / _or_one(scales), C)
                rows += float(weight @ self._worth[span])
            self._pooled[key] = Statistics(total), rows
        return self._pooled[key]

    def _shared(self, settings: Settings, parts: Parts) -> tuple[Result, Flags]:
        """Return the shared weights, and the members that the groups may choose from."""
        errors, rows = self._shared_errors(parts)
        settings = settings._replace(shrinkage="auto" if settings.shrinkage else 0.0)
        shared = weigh(errors, settings, rows, self.barred)
        if (cap := settings.cap(len(self.barred))) is None:
            return shared, ~self.barred
        if self._present[:, shared.support].any(axis=1).all():
            return shared, shared.weights > 0
        order = np.lexsort((errors.gram.diagonal()[:-1], -shared.weights)).tolist()
        if not (cover := _covering(_patterns(self._present)[0], order, cap, [])):
            raise ValueError("no members within the cap have predictions for every group")
        allowed = np.isin(range(len(order)), cap.first([*cover, *order])) & ~self.barred
        return replace(weigh(errors, settings, rows, ~allowed), subset_gap=None), allowed

    def _weigh(self, settings: Settings, errors: Statistics, parts: Parts) -> Weights:
        (shared, allowed), auto = self._shared(settings, parts), settings.shrinkage == "auto"
        strength = (
            max(_TOWARD_SHARED, 2.0 * len(allowed)) if auto else min(settings.shrinkage, STRONGEST)
        )

        def solve(span: slice) -> tuple[Floats, float]:
            (C, rows), present = (
                self._groups.errors(span, parts),
                allowed & self._present[span],
            )
            rows = rows * self._worth[span] if auto else rows
            weights, gap = among(shared.weights, present), 0.0
            patterns, which = _patterns(present)
            for k, members in enumerate(map(np.flatnonzero, patterns)):
                at = np.flatnonzero(which == k)
                squares = _diagonals(C)[np.ix_(at, members)]
                if len(at := at[erring := squares.any(axis=1)]):
                    scales = squares[erring].mean(axis=1)
                    # On few rows a member may be exact by luck, as a naive one is on zeros.
                    noise = np.where(squares > 0, squares, np.inf)[erring].min(axis=1) / scales
                    own = C[at] if len(members) == len(allowed) else C[np.ix_(at, members, members)]
                    own /= scales[:, None, None]
                    found, gaps = weigh_each(
                        own, settings, strength * noise / rows[at], weights[at[0], members]
                    )
                    weights[np.ix_(at, members)], gap = found, max(gap, gaps.max())
            return weights, gap

        tasks = map_in_order(solve, self._groups.spans(), resources.thread_limit())
        own, gaps = zip(*tasks, strict=True)
        # The largest gap, in the units of the shared weights' sum over the groups.
        return Weights(replace(shared, gap=max(gaps) * len(self._scales)), np.concatenate(own))

    def _scores(self, w: Floats, parts: Parts) -> Floats:
        """Return the error in each group that has such rows."""
        found = []
        for span in self._groups.spans():
            (C, weight), present = self._groups.errors(span, parts), self._present[span]
            W = w[span] if w.ndim == 2 else w if present.all() else among(w, present)
            squares = np.einsum("...j,...j->...", W, np.einsum("...ij,...j->...i", C, W))
            scales = weight * self._scales[span]
            found.append(squares[scales > 0] / scales[scales > 0])
        return np.concatenate(found)

    def score(self, w: Floats, parts: Parts) -> float:
        return _mean(self._scores(w, parts))

    def member_scores(self, parts: Parts) -> Floats:
        return self._shared_errors(parts)[0].gram.diagonal()[:-1]

    def remarks(self, w: Floats, parts: Parts) -> dict[str, float]:
        plain = self._scores(self.sound / self.sound.sum(), parts)
        return {"better_than_plain_mean": _mean(self._scores(w, parts) < plain)}

    def in_units(self, gap: float) -> float:
        return 2 * gap / len(self._scales)


def _mean(values: Floats | Flags) -> float:
    return float(values.mean()) if len(values) else 0.0
