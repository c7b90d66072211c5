"""The certificate, for weights that the driver did not find or could not see all of."""

import math

import numpy as np

from ..common.arrays import Floats
from ..kernels.exact import certificate
from ..kernels.exact.certificate import INACCURATE
from ..result import Result
from ..statistics import Statistics
from .constraints import Limits
from .driver import result_of, table


def judge(
    moments: Floats,
    yty: Floats,
    weights: Floats,
    figures: Floats,
    sum_to_t1: bool,
    blurred: bool = False,
    least_scale: float = 1.0,
) -> None:
    """Fill the figures of some points, given each one's d, b and Gw; see `certificate.judge`."""
    given = moments.ravel(), yty.ravel(), weights.ravel()
    certificate.judge_points(*given, sum_to_t1, blurred, least_scale, figures.ravel())


def moments_at(stats: Statistics, w: Floats) -> Floats:
    """Return d, b and Gw."""
    kept = np.flatnonzero(w)
    with np.errstate(all="ignore"):
        return np.array([stats.gram.diagonal(), stats.gram[-1], w[kept] @ stats.gram[kept]])[:, :-1]


def measure(
    stats: Statistics,
    limits: Limits,
    w: Floats,
    beta: float = math.nan,
    otherwise: float = INACCURATE,
    moments: Floats | None = None,
) -> list[float]:
    """Return w's figures, trying the multiplier `beta` first. Unproved, the verdict is `otherwise`.

    Given the `moments` of w's members, `stats` may be those of any members.
    """
    figures = table(1, limits.t1, limits.t2)
    figures[0, certificate.MULTIPLIER], figures[0, certificate.VERDICT] = beta, otherwise
    moments = moments_at(stats, w) if moments is None else moments
    judge(moments, stats.gram[-1, -1:], w, figures, limits.sum_to_t1, stats.blurred)
    return figures[0].tolist()


def certify(stats: Statistics, limits: Limits, w: Floats) -> Result:
    """Return any weights as a result, with the status that they earn."""
    return result_of(w, measure(stats, limits, w), stats)
