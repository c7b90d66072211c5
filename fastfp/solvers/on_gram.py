"""Eqs. (3.2) and (3.3), which differ only in their kernel and the length of their steps."""

import numpy as np
from numpy.typing import ArrayLike

from ..common import validation
from ..common.arrays import Floats
from ..kernels.paper.iterations import Settings, cyclic_iterations, fixed_point_iterations
from ..result import Result
from ..statistics import Statistics
from .constraints import Limits
from .iterative import Defaults, iterate
from .schedule import Options

_WORK_PER_SLICE = 20_000_000  # Entries of G.
_UNPOLISHED_WORK = 2_000_000_000


class GramOptions(Options, total=False):
    """The shared keywords, and the shares ω of the three operators."""

    omega: ArrayLike | None


def solve(
    stats: Statistics, limits: Limits, polish: bool, options: GramOptions, *, cyclic: bool
) -> Result:
    """Run eq. (3.3) if `cyclic`, else eq. (3.2)."""
    gram, n = stats.gram, len(stats.gram) - 1
    shares, scratch = validation.shares(options.pop("omega", None), 3), np.empty((2, n))
    kernel = cyclic_iterations if cyclic else fixed_point_iterations

    def advance(w: Floats, settings: Settings, steps: Floats) -> tuple[int, bool]:
        return kernel(gram, w, settings, shares, steps, scratch)

    work = (n + 16) ** 2
    unpolished = max(1000, min(100_000, _UNPOLISHED_WORK // work))
    defaults = Defaults(
        step=1.5,
        decay=700.0,
        decay_gain=6.0 if cyclic else 20.0,
        polished_iterations=10,
        recorded_iterations=1000,
        unpolished_iterations=unpolished,
    )
    return iterate(
        stats, limits, polish, options, defaults, advance, 1 + _WORK_PER_SLICE // work, shares
    )
