"""Metrics that are not convex, as losses of a blend's predictions: ROC AUC, and the user's own."""

import inspect
import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..common.arrays import Floats

# Takes a prediction for each row, on the common scale.
Score = Callable[[Floats], float]


def _misranked(scores: Floats, positive: Floats, negative: Floats) -> float:
    """Return the weight of the pairs in which the negative row scores higher. Ties count half."""
    order = scores.argsort()
    ranked = scores[order]
    groups = np.flatnonzero(np.r_[True, ranked[1:] != ranked[:-1]])
    positives, negatives = (np.add.reduceat(side[order], groups) for side in (positive, negative))
    return float(negatives @ (positives.cumsum() - positives / 2))


def one_minus_auc(targets: Floats, weights: Floats | None, clip: bool = True) -> Score:
    """Return 1 - AUC; for more than two classes, the mean of each class against the rest.

    `clip` holds probabilities from 0 to 1, as `Blend.apply` does.
    """
    weights = np.ones(len(targets)) if weights is None else weights
    sides = {}
    for k, column in enumerate(targets.reshape(len(targets), -1).T):
        positive, negative = weights * column, weights * (1 - column)
        if positive.any() and negative.any():
            sides[k] = positive / positive.sum(), negative / negative.sum()
    if not sides:
        raise ValueError("the metric 'roc_auc' needs rows of two classes that have weight")

    def score(prediction: Floats) -> float:
        columns = (prediction.clip(0.0, 1.0) if clip else prediction).reshape(len(targets), -1).T
        losses = [_misranked(columns[k], *pair) for k, pair in sides.items()]
        return math.fsum(losses) / len(losses)

    return score


def _takes(function: Callable[..., Any], *args: Any, **keywords: Any) -> bool:
    try:
        inspect.signature(function).bind(*args, **keywords)
    except TypeError:
        return False
    except ValueError:  # A compiled function may have no signature, so only a call can tell.
        pass
    return True


def require_arguments(function: Callable[..., Any], *, weighted: bool) -> None:
    """Refuse a callable that has other arguments, or would leave the sample weights out."""
    if weighted and _takes(function, None, None, sample_weight=None):
        return
    if not _takes(function, None, None):
        raise ValueError(
            "a callable metric must take (y, prediction); in place of a scikit-learn scorer, "
            "which takes an estimator, pass its function from sklearn.metrics"
        )
    if weighted:
        raise ValueError(
            "with sample_weight, the metric must take them too: (y, prediction, sample_weight=...)"
        )


def users_loss(
    function: Callable[..., Any],
    targets: Floats,
    weights: Floats | None,
    labels: NDArray[Any] | None,
) -> Score:
    """Call `function` with y as the user gave it, and predictions as `Blend.apply` gives them."""
    y = targets
    if labels is not None:
        y = labels[targets.argmax(axis=1) if targets.ndim == 2 else targets.astype(np.intp)]

    def score(prediction: Floats) -> float:
        # The function gets copies, since it may work in place.
        own = prediction.copy() if labels is None else prediction.clip(0.0, 1.0)
        keywords = {} if weights is None else {"sample_weight": weights.copy()}
        value = np.asarray(function(y.copy(), own, **keywords))
        if value.size != 1 or value.dtype.kind not in "fiub":
            raise TypeError(f"the metric must return one number, but returned {value!r:.60}")
        if not (loss := float(value.item())) > -math.inf:
            raise ValueError(f"the metric returned {'NaN' if math.isnan(loss) else loss}")
        return loss

    return score
