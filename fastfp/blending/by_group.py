"""Weights for each group of rows, pulled toward shared ones in which every group counts alike."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from ..common import resources
from ..common.arrays import Flags, Floats, spans
from ..common.threads import map_in_order
from ..kernels.exact import grid
from ..kernels.exact.many import COLD
from ..result import Result
from ..solvers import exact
from ..solvers.certify import Limits
from ..solvers.many import grams
from ..solvers.subset.selection import expand
from ..statistics import Statistics
from ..statistics.batches import add_by_slot
from ..statistics.weighted import WeightedRows
from ..tables.table import Member, Place, Read, Rows
from . import shrinkage
from .groups import MOST_WEIGHTS, Codes, Gaps, Label, among, labels_of
from .residuals import TOO_LARGE
from .source import Block
from .weighting import Settings, choose_weights

ALL, _EARLIER, _LATER = slice(2), slice(1), slice(1, 2)  # Parts of a group's rows.
_TASK_ENTRIES = 1 << 18
_TOWARD_SHARED = 60.0  # The least automatic strength. The shared weights are a good prior.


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
        n, self._width = len(members), max(len(classes) * (len(classes) > 2), 1)
        for rows in read(places, len(places)):
            new = np.bincount(self._codes_of(rows), minlength=len(self._codes))
            counts = np.pad(counts, (0, len(new) - len(counts))) + new
            if len(counts) * n > MOST_WEIGHTS or not resources.has_room_for_gram(
                n, 2 * len(counts)
            ):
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
        self._whole = self._whole and bool(np.all(shares == np.rint(shares)))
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


def _in_own_scale(C: Floats) -> tuple[Floats, Floats]:
    """Divide each group's errors by its members' mean squared error, and return that too."""
    scale = np.einsum("gjj->g", C) / C.shape[1]
    return C / np.where(scale > 0, scale, 1.0)[:, None, None], scale


class Fitted(NamedTuple):
    """The shared weights, each group's own, and the largest gap in a group's scale."""

    shared: Result
    own: Floats
    gap: float


def _solve(C: Floats, penalty: Floats, prior: Floats, negative: bool) -> tuple[Floats, Floats]:
    """Return the weights and the gaps of groups that all have these members."""
    problems = shrinkage.penalised(C, penalty, prior)
    if negative:
        return shrinkage.signed_weights(problems, prior)
    problems[:, -1, -1] += 1.0  # A constant in the objective, which gives the certificate a scale.
    weights, limits = np.zeros(C.shape[:2]), np.tile([1.0, -np.inf], (len(C), 1))
    figures = grams.run(problems, grams.NO_BORDERS, limits, True, COLD, weights)
    for k in np.flatnonzero(figures[:, grid.VERDICT] != grid.OPTIMAL):
        alone = exact.solve_from(Statistics(problems[k]), Limits(1.0, sum_to_t1=True), None)
        weights[k], figures[k, grid.GAP] = alone.weights, alone.gap
    return weights, figures[:, grid.GAP]


def shared_errors(sums: GroupSums, parts: slice) -> tuple[Statistics, float]:
    """Return the sum of the groups' errors, each in its own scale, and their number of rows."""
    total, rows = np.zeros(sums.grams.shape[2:]), 0.0
    for span in sums.spans():
        C, own = sums.errors(span, parts, True)
        total[:-1, :-1] += _in_own_scale(C)[0].sum(axis=0)
        rows += float(own.sum())
    return Statistics(total), rows


def fit_groups(sums: GroupSums, parts: slice, settings: Settings) -> Fitted:
    """Weight the members on these parts of the rows."""
    (errors, rows), lacking = shared_errors(sums, parts), sums.gaps.lacking
    n, offered = lacking.shape[1], np.flatnonzero(~lacking.all(axis=0))
    pulled = settings._replace(shrinkage="auto" if settings.shrinkage else 0.0)
    if settings.costs is not None:
        pulled = pulled._replace(costs=np.take(settings.costs, offered))
    shared = expand(choose_weights(errors.subset(offered), pulled, rows), offered, n)
    allowed = np.isin(range(n), shared.support if settings.capped else offered)
    if (bare := (lacking | ~allowed).all(axis=1)).any():
        raise ValueError(
            f"the group {sums.labels[bare.argmax()]!r} lacks every member that the cap keeps"
        )
    auto = settings.shrinkage == "auto"
    strength = max(_TOWARD_SHARED, 2.0 * n) if auto else min(float(settings.shrinkage), 1e30)

    def solve(span: slice) -> tuple[Floats, float]:
        C, rows = sums.errors(span, parts, auto)
        (C, scale), present = _in_own_scale(C), allowed & ~lacking[span]
        weights, gap = among(shared.weights, present), 0.0
        patterns, which = _patterns(present)
        for k, members in enumerate(map(np.flatnonzero, patterns)):
            if len(at := np.flatnonzero((which == k) & (scale > 0))):
                own = C[at][:, members[:, None], members]
                prior, best = weights[at[0], members], np.einsum("gjj->gj", own).min(axis=1)
                # On few rows a member may be exact by luck, as a naive one is on a run of zeros.
                noise = np.maximum(best, 0.5 * np.einsum("i,gij,j->g", prior, own, prior))
                found, gaps = _solve(own, strength * noise / rows[at], prior, settings.negative)
                weights[np.ix_(at, members)], gap = found, max(gap, gaps.max())
        return weights, gap

    own, gaps = zip(*map_in_order(solve, sums.spans(), resources.thread_limit()), strict=True)
    return Fitted(shared, np.concatenate(own), 2 * max(gaps))


def _patterns(present: Flags) -> tuple[Flags, Codes]:
    if (present == present[0]).all():
        return present[:1], np.zeros(len(present), np.intp)
    patterns, which = np.unique(present, axis=0, return_inverse=True)
    return patterns, which.ravel()


def _scores(sums: GroupSums, parts: slice, blends: dict[str, Floats]) -> dict[str, Floats]:
    """Return each blend's error in each group that has such rows, in the group's own scale."""
    found: dict[str, list[Floats]] = {name: [] for name in blends}
    for span in sums.spans():
        (C, rows), scale = (
            sums.errors(span, parts, False),
            _in_own_scale(sums.errors(span, ALL, False)[0])[1],
        )
        tested, present = (rows > 0) & (scale > 0), ~sums.gaps.lacking[span]
        for name, weights in blends.items():
            W = (weights[span] if weights.ndim == 2 else among(weights, present))[tested]
            found[name].append(np.vecdot(W, np.vecdot(C[tested], W[:, None])) / scale[tested])
    return {name: np.concatenate(each) for name, each in found.items()}


def figures(sums: GroupSums, fitted: Fitted, settings: Settings, sound: Flags) -> dict[str, Any]:
    """Return the report's figures. The baselines take only the `sound` members."""
    held_out, blends = bool(sums.grams[:, 1, -1, -1].any()), {"fitted": fitted.own}
    fit_on, usable = _EARLIER if held_out else ALL, sound & ~sums.gaps.lacking.all(axis=0)
    best = int(
        np.where(usable, shared_errors(sums, fit_on)[0].gram.diagonal()[:-1], np.inf).argmin()
    )
    scores = _scores(sums, ALL, blends)
    blends = {"best_member": np.eye(len(sound))[best], "plain_mean": usable / usable.sum()}
    earlier = fit_groups(sums, _EARLIER, settings) if held_out else fitted
    blends["shared"] = earlier.shared.weights
    if held_out:
        other = settings._replace(shrinkage=0.0 if settings.shrinkage else "auto")
        name = "without_shrinkage" if settings.shrinkage else "with_shrinkage"
        blends |= {"cross_validated": earlier.own, name: fit_groups(sums, _EARLIER, other).own}
    scores |= _scores(sums, _LATER if held_out else ALL, blends)
    wins = scores.get("cross_validated", scores["fitted"]) < scores["plain_mean"]
    means = {name: float(each.mean()) if len(each) else 0.0 for name, each in scores.items()}
    return {
        "scores": {"cross_validated": None} | means,
        "best_member": best,
        "folds": int(held_out),
        "groups": {
            "count": len(sums.labels),
            "lacking_a_member": int(sums.gaps.lacking.any(axis=1).sum()),
            "better_than_plain_mean": float(wins.mean()) if len(wins) else 0.0,
        },
    }
