"""Weights for each group of rows, pulled toward shared ones in which every group counts alike."""

from typing import Any, NamedTuple

import numpy as np

from ..common import resources
from ..common.arrays import Flags, Floats
from ..common.threads import map_in_order
from ..kernels.exact.certificate import GAP, OPTIMAL, VERDICT
from ..kernels.exact.driver import UNCHECKED, Method
from ..result import Result
from ..solvers import driver, exact
from ..solvers.constraints import Limits
from ..solvers.subset.selection import expand
from ..statistics import Statistics
from . import shrinkage
from .group_sums import ALL, EARLIER, LATER, GroupSums
from .groups import Codes, among
from .weighting import Settings, choose_weights

_TOWARD_SHARED = 60.0  # The least automatic strength. The shared weights are a good prior.

Pooled = tuple[Statistics, float]  # What `shared_errors` returns.


def _scale(C: Floats) -> Floats:
    """Return the mean, over each group's members, of their squared error."""
    return np.asarray(np.einsum("gjj->g", C) / C.shape[1])


def _in_own_scale(C: Floats) -> tuple[Floats, Floats]:
    """Divide each group's errors by its scale, and return that too."""
    scale = _scale(C)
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
    weights, figures = np.zeros(C.shape[:2]), driver.table(len(C), 1.0)
    driver.run_points(problems, weights, figures, Method(UNCHECKED, 1, True, 0, False))
    for k in np.flatnonzero(figures[:, VERDICT] != OPTIMAL):
        alone = exact.solve(Statistics(problems[k]), Limits(1.0, sum_to_t1=True))
        weights[k], figures[k, GAP] = alone.weights, alone.gap
    return weights, figures[:, GAP]


def shared_errors(sums: GroupSums, parts: slice) -> Pooled:
    """Return the sum of the groups' errors, each in its own scale, and their number of rows."""
    total, rows = np.zeros(sums.grams.shape[2:]), 0.0
    for span in sums.spans():
        C, own = sums.errors(span, parts, True)
        total[:-1, :-1] += _in_own_scale(C)[0].sum(axis=0)
        rows += float(own.sum())
    return Statistics(total), rows


def mostly_worst(pooled: Pooled) -> Flags:
    """Mark a member whose errors exceed all the others' together, in the average group."""
    errors = pooled[0].gram.diagonal()[:-1]
    return 2 * errors > errors.sum()


def fit_groups(sums: GroupSums, parts: slice, pooled: Pooled, settings: Settings) -> Fitted:
    """Weight the members on these parts of the rows, whose shared errors are `pooled`."""
    (errors, rows), lacking = pooled, sums.gaps.lacking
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
                prior, errors = weights[at[0], members], np.einsum("gjj->gj", own)
                # On few rows a member may be exact by luck, as a naive one is on a run of zeros.
                noise = np.where(errors > 0, errors, errors.max(axis=1, keepdims=True)).min(axis=1)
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
        C, rows = sums.errors(span, parts, False)
        scale = _scale(C if parts == ALL else sums.errors(span, ALL, False)[0])
        tested, present = (rows > 0) & (scale > 0), ~sums.gaps.lacking[span]
        for name, weights in blends.items():
            W = (weights[span] if weights.ndim == 2 else among(weights, present))[tested]
            found[name].append(np.vecdot(W, np.vecdot(C[tested], W[:, None])) / scale[tested])
    return {name: np.concatenate(each) for name, each in found.items()}


def figures(sums: GroupSums, fitted: Fitted, settings: Settings, sound: Flags) -> dict[str, Any]:
    """Return the report's figures. The baselines take only the `sound` members."""
    held_out, blends = bool(sums.grams[:, 1, -1, -1].any()), {"fitted": fitted.own}
    fit_on, usable = EARLIER if held_out else ALL, sound & ~sums.gaps.lacking.all(axis=0)
    pooled = shared_errors(sums, fit_on)
    errors = pooled[0].gram.diagonal()[:-1]
    best = int(np.where(usable, errors, np.inf).argmin())
    scores = _scores(sums, ALL, blends)
    blends = {"best_member": np.eye(len(sound))[best], "plain_mean": usable / usable.sum()}
    earlier = fit_groups(sums, EARLIER, pooled, settings) if held_out else fitted
    blends["shared"] = earlier.shared.weights
    if held_out:
        other = settings._replace(shrinkage=0.0 if settings.shrinkage else "auto")
        name = "without_shrinkage" if settings.shrinkage else "with_shrinkage"
        blends["cross_validated"] = earlier.own
        blends[name] = fit_groups(sums, EARLIER, pooled, other).own
    scores |= _scores(sums, LATER if held_out else ALL, blends)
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
