"""Statistics that the caller computed."""

import numpy as np
from numpy.typing import ArrayLike

from ..common import validation
from ..common.arrays import Floats
from ..kernels.gram.dense import complete
from ..kernels.gram.narrow import GRAM_TOLERANCE
from .core import Statistics
from .guards import choose_exponent, is_blurred_by_gram


def from_gram(G: ArrayLike, b: ArrayLike, yty: float) -> Statistics:
    """Check and adopt statistics that the caller computed."""
    G = validation.real_array(G, "G")
    if G.ndim != 2 or G.shape[0] != G.shape[1] or not G.size:
        raise ValueError(f"G must be square and not empty, but has shape {G.shape}")
    b = validation.vector(b, "b", len(G), "members (the size of G)")
    validation.require_finite(G, "G")
    validation.require_finite(b, "b", unit="member")
    gram = np.empty((len(G) + 1, len(G) + 1))
    gram[:-1, :-1], gram[-1, :-1], gram[:-1, -1] = G, b, b
    gram[-1, -1] = validation.non_negative(yty, "yty")

    # The certificate rests on convexity, so an indefinite G must not pass.
    norms = np.sqrt(np.abs(gram.diagonal()))
    with np.errstate(all="ignore"):
        cosines = np.where(gram == 0, 0.0, gram / norms / norms[:, None])
        if np.any(np.abs(cosines - cosines.T) > GRAM_TOLERANCE):
            raise ValueError("G must be symmetric")
        exponent = choose_exponent(np.log2(norms))
    if not _is_semidefinite(cosines):
        if not _is_semidefinite(cosines[:-1, :-1]):
            raise ValueError("G must be positive semidefinite; compute X.T @ X in float64")
        raise ValueError("b and yty do not belong with G: no X and y give all three")
    gram = np.ldexp(gram, -2 * exponent)
    complete(gram)
    return Statistics(gram, exponent, blurred=is_blurred_by_gram(gram))


def _is_semidefinite(cosines: Floats) -> bool:
    try:
        factor = np.linalg.cholesky(cosines + GRAM_TOLERANCE * np.eye(len(cosines)))
    except np.linalg.LinAlgError:
        return False
    return bool(np.isfinite(factor).all())
