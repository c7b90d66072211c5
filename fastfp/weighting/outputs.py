"""The kinds of output that a member gives, the common scale, and the weighted sum on that scale.

On the common scale a prediction is a value, the positive one of two classes' probability, or the
probability of each of more classes. Under squared log error a value is ``log1p`` of the prediction.
"""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..common.arrays import Flags, Floats

PROBABILITY_SLACK = 1e-5  # Probabilities that were averaged in float32 can pass 1.
# What one member may predict in each task. A "complement" is the negative class's probability, and
# a "score" is any number that only has to rank the rows.
OUTPUTS = {
    "binary": ("probability", "complement", "vote", "label", "logit", "score"),
    "multiclass": ("probability", "label", "logit", "score"),
    "regression": ("value", "log1p"),
}
# The outputs that are on the common scale as they are, and the least and greatest of each.
LIMITS_AS_STORED = {
    "value": (-np.inf, np.inf),
    "probability": (-PROBABILITY_SLACK, 1 + PROBABILITY_SLACK),
}
_CERTAIN = 1e300  # Stands for an infinite logit.
NO_LOGARITHM = "squared log error needs values above -1"


def _is_from_zero_to(values: NDArray[Any], high: float) -> bool:
    """Check both ends in one read: as unsigned integers, negative floats and NaN are largest."""
    if values.dtype != np.float64:
        return False
    return bool(values.view(np.uint64).max() <= np.float64(high).view(np.uint64))


def first_out_of_range(values: NDArray[Any], output: str) -> int | None:
    """Return the flat index of the first value that such an output cannot take, if any."""
    if output in ("value", "score"):
        valid = np.isfinite(values)
    elif output == "log1p":
        valid = (values > -1) & (values < np.inf)
    elif output == "logit":  # That of a probability of 0 or 1 is infinite.
        valid = ~np.isnan(values)
    else:
        low, high = (-1 if output == "vote" else 0) - PROBABILITY_SLACK, 1 + PROBABILITY_SLACK
        if (
            not values.size
            or _is_from_zero_to(values, high)
            or low <= values.min() <= values.max() <= high
        ):
            return None
        valid = (values >= low) & (values <= high)
    return None if valid.all() else int(valid.argmin())


def on_common_scale(values: NDArray[Any], output: str, n_classes: int) -> NDArray[Any]:
    """Convert one member's predictions.

    Labels are given as class indices. A matrix has one column for each class, in their order.
    """
    if output == "log1p":
        return np.log1p(values, dtype=np.float64)
    if output == "logit":
        values = logits_as_probabilities(values)
    if values.ndim == 2:
        return values[:, 1] if n_classes == 2 else values
    if output == "label":
        return values if n_classes == 2 else one_hot(values, n_classes)
    if output == "vote":
        return (values.astype(np.float64) + 1) / 2
    return 1 - values.astype(np.float64) if output == "complement" else values


def one_hot(codes: NDArray[Any], n_classes: int) -> Floats:
    """Return a probability of 1 for each row's class, and 0 for the others."""
    return (codes[:, None] == np.arange(n_classes)).astype(np.float64)


def logits_as_probabilities(logits: NDArray[Any]) -> Floats:
    """Return the sigmoid of a vector, or the softmax of each row of a matrix."""
    logits = np.clip(logits.astype(np.float64), -_CERTAIN, _CERTAIN)
    if logits.ndim == 1:
        return np.exp(-np.logaddexp(0.0, -logits))
    odds = np.exp(logits - logits.max(axis=1, keepdims=True))
    return odds / odds.sum(axis=1, keepdims=True)


def margins_as_probabilities(margins: Floats) -> Floats:
    """Map a margin for each class linearly to the common scale: of two classes, ±1 to 1 and 0."""
    return 1 / margins.shape[1] + (margins - margins.mean(axis=1, keepdims=True)) / 2


def weighted_sum(outputs: Iterable[NDArray[Any]], weights: Iterable[float]) -> Floats:
    """Add the members' outputs into one array, so that what all predict as 0 stays exactly 0."""
    terms = (np.multiply(x, w, dtype=np.float64) for x, w in zip(outputs, weights, strict=True))
    total: Floats = next(terms)
    for term in terms:
        total += term
    return total


def among(weights: Floats, present: Flags) -> Floats:
    """Return the weights of the members that are present, scaled to sum to 1 along the last axis.

    They are equal if no weight is left, or if the weights had both signs and offset each other.
    """
    rest = np.where(present, weights, 0.0)
    total, signed = rest.sum(axis=-1, keepdims=True), (weights < 0).any(axis=-1, keepdims=True)
    sound = (total > 0) & (~signed | (rest == weights).all(axis=-1, keepdims=True))
    equal = present / np.maximum(present.sum(axis=-1, keepdims=True), 1)
    return np.where(sound, rest / np.where(sound, total, 1.0), equal)
