"""Score against size."""

import copy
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
from .base import SparseEnsemble, read_pool, weights_or_fallback


class PruningCurveDisplay:
    """Score against the number of members, beside the first k members and the full ensemble.

    Build one with `from_estimator`.

    Attributes
    ----------
    sizes : ndarray
        The values of `max_members`.
    n_members : ndarray
        How many members were kept at each, which may be fewer.
    scores, first_k_scores : ndarray
        The score of the pruned ensemble, and of the plain mean of the pool's first members.
        A size too small to reach `t2` keeps no members, and its pruned score is NaN.
    full_score : float
        The score of the plain mean of all members.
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
    ) -> None:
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
        sizes: Sequence[int] | None = None,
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
            Its `max_members` is ignored.
        X, y, sample_weight, groups
            As for `fit`.
        X_score, y_score
            The rows to score on. If the curve is to choose a size, do not use the test rows.
        sizes : sequence of int, default powers of two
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
        caps = [] if sizes is None else sorted({validation.count(k, "sizes") for k in sizes})
        model = copy.copy(estimator)  # A clone would forget that the members are fitted.
        scorer = check_scoring(model, scoring)
        settings = model._settings()
        source = model._held_out(X, y, sample_weight, groups)
        objective, n = read_pool(source, settings), source.n_members
        members = source.members(range(n))
        caps = sorted({min(k, n) for k in caps or [2**k for k in range(n.bit_length() + 1)]})

        def prune(cap: int) -> Floats:
            try:
                return weights_or_fallback(objective, cap).weights
            except InfeasibleError:
                if cap == n:
                    raise
                return np.zeros(n)

        def score(weights: Floats) -> float:
            if not weights.any():
                return np.nan
            pruned, kept = copy.copy(model), np.flatnonzero(weights)
            pruned._keep([members[k] for k in kept], weights[kept], source.baseline)
            return float(scorer(pruned, X_score, y_score))

        found = [prune(k) for k in caps]
        name = "Accuracy" if is_classifier(model) else "R²"
        if scoring is not None:
            name = scoring if isinstance(scoring, str) else "Score"
        display = cls(
            sizes=caps,
            n_members=np.count_nonzero(found, axis=1),
            scores=[score(weights) for weights in found],
            first_k_scores=[score(np.full(k, 1 / k)) for k in caps],
            full_score=score(np.full(n, 1 / n)),
            score_name=name,
        )
        return display.plot(ax) if plot else display

    def plot(self, ax: Any = None) -> Self:
        """Draw on `ax`, or on a new figure."""
        if ax is None:
            _, ax = pyplot().subplots(layout="constrained")
        found = self.n_members > 0
        ax.plot(self.n_members[found], self.scores[found], "o-", label="Pruned and weighted")
        ax.plot(self.sizes, self.first_k_scores, "s--", label="First k members")
        ax.axhline(self.full_score, color="0.4", linestyle=":", label="Full ensemble")
        ax.set(xscale="log", xlabel="Members", ylabel=self.score_name)
        ax.set_xticks(self.sizes, [str(k) for k in self.sizes])
        ax.minorticks_off()
        ax.legend()
        self.ax_, self.figure_ = ax, ax.figure
        return self
