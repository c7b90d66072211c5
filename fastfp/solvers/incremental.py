"""Algorithm 3.2 with one term a sample."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..common import validation
from ..common.arrays import Floats, as_floats, block_rows, read_only, spans
from ..kernels.incremental import visit_rows
from ..kernels.iterations import Schedule
from ..result import Result
from ..statistics import Statistics
from .certify import Limits
from .iterative import Defaults, Options, iterate

_LEAST_VISITS = 3  # One for each operator.
_UNPOLISHED_VISITS = 10_000_000
_NO_WEIGHTS = read_only(np.empty(0))

Block = tuple[Floats, Floats, Floats]


def solve(
    stats: Statistics,
    limits: Limits,
    polish: bool,
    options: Options,
    X: NDArray[Any],
    y: NDArray[Any],
    weights: NDArray[Any] | None,
) -> Result:
    """Make passes over checked rows, whose statistics are `stats`."""
    if len(X) < _LEAST_VISITS:  # Rows of zeros add nothing to f, and carry the other operators.
        X, y = (
            np.pad(X, [(0, _LEAST_VISITS - len(X)), (0, 0)]),
            np.pad(y, (0, _LEAST_VISITS - len(y))),
        )
        weights = None if weights is None else np.pad(weights, (0, _LEAST_VISITS - len(weights)))
    (m, n), gram = X.shape, stats.gram
    size, scratch = block_rows(n), np.empty(2 * n + 14)

    def convert(span: slice) -> Block:
        rows, targets = as_floats(X[span]), as_floats(y[span])
        shares = _NO_WEIGHTS if weights is None else as_floats(weights[span])
        if not stats.exponent:
            return rows, targets, shares
        factors = np.ldexp(np.sqrt(shares) if len(shares) else np.ones(len(rows)), -stats.exponent)
        return as_floats(rows * factors[:, None]), as_floats(targets * factors), _NO_WEIGHTS

    only_block = convert(slice(None)) if m <= size else None

    def advance(w: Floats, schedule: Schedule, first: int, last: int) -> tuple[int, bool]:
        previous = w.copy() if schedule.step_tol else w
        step = schedule.step / (1.0 + first / schedule.decay)
        for span in spans(m, size):
            block = only_block or convert(span)
            if not visit_rows(*block, span.start, gram, w, schedule, step, scratch):
                # With `problem=`, no Gram pass has checked X for NaN.
                validation.require_finite(block[0], "X", span.start)
        return last, bool(schedule.step_tol and np.linalg.norm(w - previous) < schedule.step_tol)

    defaults = Defaults(
        step=250.0,
        decay=2.0,
        decay_gain=4.0,
        polished_iterations=1,
        unpolished_iterations=max(3, min(100_000, -(-_UNPOLISHED_VISITS // m))),
    )
    return iterate(stats, limits, polish, options, defaults, advance, 1)
