"""Score against size, or against cost."""

import copy
import math
from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import is_classifier
from sklearn.metrics import check_scoring

from ..common import validation
from ..common.arrays import Floats
from ..common.plotting import pyplot
from ..result import InfeasibleError
from ..solvers.subset.cap import BUDGET_ROUNDING, checked_costs
from ..weighting.fit import fit_weights
from .base import SparseEnsemble

_BUDGETS = 12


def _default_sizes(costs: Floats, priced: bool) -> list[Any]:
    if not priced:
        return [2**k for k in range(len(costs).bit_length() + 1)]
    least = costs[costs > 0].min(initial=costs.sum())
    return np.geomspace(least, costs.sum(), _BUDGETS).tolist() if least else [0.0]


class PruningCurveDisplay:
    """Score against the number of members, beside the first k members and the full ensemble.

    Build one with `from_estimator`.

    Attributes
    ----------
    sizes : ndarray
        The values of `max_members` or, if the estimator has `costs`, of `budget`.
    n_members : ndarray
        How many members were kept at each, which may be fewer.
    scores, first_k_scores : ndarray
        The score of the pruned ensemble, and of the plain mean of the pool's first members.
        A size too small to reach `t2` keeps no members, and its pruned score is NaN.
    full_score : float
        The score of the plain mean of all members.
    costs, first_k_costs : ndarray or None
        If the estimator has `costs`: those of the kept members, and of the first that fit.
    ax_, figure_
        Where `plot` drew.
    """

    def __init__(
        self,
        *,
        sizes: ArrayLike,
        n_members: ArrayLike,
        scores: ArrayLike,
        first_k_scores: ArrayLike,
        full_score: float,
        score_name: str = "Score",
        costs: Floats | None = None,
        first_k_costs: Floats | None = None,
    ) -> None:
        self.costs, self.first_k_costs = costs, first_k_costs
        self.sizes, self.n_members = np.asarray(sizes), np.asarray(n_members)
        self.scores, self.first_k_scores = np.asarray(scores), np.asarray(first_k_scores)
        self.full_score, self.score_name = full_score, score_name

    @classmethod
    def from_estimator(
        cls,
        estimator: SparseEnsemble,
        X: Any,
        y: ArrayLike,
        X_score: Any,
        y_score: ArrayLike,
        *,
        sizes: Sequence[float] | None = None,
        scoring: Any = None,
        sample_weight: ArrayLike | None = None,
        groups: Any = None,
        ax: Any = None,
        plot: bool = True,
    ) -> Self:
        """Fit a copy of `estimator` once, prune it to each size, score it, and draw the curve.

        Parameters
        ----------
        estimator : SparseEnsembleClassifier or SparseEnsembleRegressor
            Its `max_members` and `budget` are ignored. With `costs`, the curve is against cost.
        X, y, sample_weight, groups
            As for `fit`.
        X_score, y_score
            The rows to score on. If the curve is to choose a size, do not use the test rows.
        sizes : sequence, optional
            Numbers of members, by default powers of two; or with `costs`, budgets.
        scoring : str or callable, default accuracy or R²
        ax : matplotlib Axes, optional
        plot : bool
            False computes the scores alone, and needs no matplotlib.
        """
        if not isinstance(estimator, SparseEnsemble):
            raise TypeError(
                "estimator must be a SparseEnsembleClassifier or SparseEnsembleRegressor"
            )
        if plot:
            pyplot()  # Before the work, not after.
        elif ax is not None:
            raise ValueError("ax is given, but plot=False draws nothing")
        model = copy.copy(estimator)  # A clone would forget that the members are fitted.
        model.budget = None if model.costs is None else math.inf
        scorer, settings = check_scoring(model, scoring), model._settings()[0]
        priced = settings.costs is not None
        check = validation.non_negative if priced else validation.count
        caps = sorted({check(k, "sizes") for k in (() if sizes is None else sizes)})
        source, objective = model._read(X, y, sample_weight, groups)
        members = source.members(range(n := source.n_members))
        costs = checked_costs(settings.costs, n) if priced else np.ones(n)
        total = costs.sum() if priced else n
        caps = sorted({min(k, total) for k in caps or _default_sizes(costs, priced)})

        def prune(cap: float) -> Floats:
            limits: dict[str, Any] = (
                {"max_members": None, "budget": cap} if priced else {"max_members": cap}
            )
            try:
                return fit_weights(objective, settings._replace(**limits)).own
            except InfeasibleError:
                if cap == total:
                    raise
                return np.zeros(n)

        def score(weights: Floats) -> float:
            if not weights.any():
                return np.nan
            pruned, kept = copy.copy(model), np.flatnonzero(weights)
            pruned._keep([members[k] for k in kept], weights[kept], source.baseline)
            return float(scorer(pruned, X_score, y_score))

        found, spent = np.array([prune(k) for k in caps]), np.append(0, costs.cumsum())
        firsts = spent[1:].searchsorted(np.multiply(caps, 1 + BUDGET_ROUNDING), "right")
        name = "Accuracy" if is_classifier(model) else "R²"
        if scoring is not None:
            name = scoring if isinstance(scoring, str) else "Score"
        display = cls(
            sizes=caps,
            n_members=np.count_nonzero(found, axis=1),
            scores=[score(weights) for weights in found],
            first_k_scores=[score(np.ones(k) / k) for k in firsts],
            full_score=score(np.full(n, 1 / n)),
            score_name=name,
            costs=(found != 0) @ costs if priced else None,
            first_k_costs=spent[firsts] if priced else None,
        )
        return display.plot(ax) if plot else display

    def plot(self, ax: Any = None) -> Self:
        """Draw on `ax`, or on a new figure."""
        if ax is None:
            _, ax = pyplot().subplots(layout="constrained")
        found = self.n_members > 0
        spent = self.n_members if self.costs is None else self.costs
        first = self.sizes if self.first_k_costs is None else self.first_k_costs
        ax.plot(spent[found], self.scores[found], "o-", label="Pruned and weighted")
        ax.plot(first, self.first_k_scores, "s--", label="First k members")
        ax.axhline(self.full_score, color="0.4", linestyle=":", label="Full ensemble")
        ax.set(xscale="log" if spent[found].all() else "linear", ylabel=self.score_name)
        ax.set_xlabel("Members" if self.costs is None else "Cost")
        if self.costs is None:
            ax.set_xticks(self.sizes, [str(k) for k in self.sizes])
            ax.minorticks_off()
        ax.legend()
        self.ax_, self.figure_ = ax, ax.figure
        return self
