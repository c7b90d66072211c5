"""The second derivative of each kind of loss: how much an error in a row's raw score matters.

Each function takes the scores as (scores, rows). A constant factor makes no difference.
"""

from collections.abc import Callable

import numpy as np
from scipy import special

from ...common.arrays import Floats

Curvature = Callable[[Floats], Floats]

_LEAST = 0.01  # Rows of a certain class must stay so.


def _of_probabilities(p: Floats) -> Floats:
    return p * (1 - p) + _LEAST


def constant(scores: Floats) -> Floats:
    """Squared error, the gamma deviance, and any loss that is not known."""
    return np.ones_like(scores)


def sigmoid(scores: Floats, slope: float = 1.0) -> Floats:
    """Log loss, where each score gives a probability by itself."""
    return _of_probabilities(special.expit(slope * scores))


def softmax(scores: Floats) -> Floats:
    """Log loss, where the classes share one distribution."""
    return _of_probabilities(special.softmax(scores, axis=0))


def exponential(scores: Floats) -> Floats:
    """AdaBoost's loss, whose scores are half the log-odds."""
    return np.sqrt(sigmoid(scores, 2.0))


def tweedie(scores: Floats, power: float = 1.0) -> Floats:
    """The deviance of a mean whose logarithm is the score. A power of 1 is Poisson's."""
    return np.exp((2 - power) * scores)
