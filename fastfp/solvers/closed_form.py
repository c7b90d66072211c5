"""The baseline, eq. (4.1)."""

import numpy as np

from ..common import validation
from ..common.arrays import EPSILON, Floats
from ..statistics import Statistics


def solve(stats: Statistics, l1_penalty: float = 0.0, diversity_penalty: float = 0.0) -> Floats:
    """Return ``G⁺(b + β d - α) / (1 + 2β)``."""
    alpha = stats.scaled(validation.non_negative(l1_penalty, "l1_penalty"))
    beta = validation.non_negative(diversity_penalty, "diversity_penalty")
    G, b = stats.gram[:-1, :-1], stats.gram[-1, :-1]
    values, vectors = np.linalg.eigh(G)
    kept = values > len(b) * EPSILON * values[-1]
    vectors = vectors[:, kept]
    weights: Floats = vectors @ ((b + beta * G.diagonal() - alpha) @ vectors / values[kept])
    return weights / (1.0 + 2.0 * beta)
