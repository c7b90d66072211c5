"""The short way for ordinary arrays: the route's own kernels, back to back on kept buffers.

On a small problem the route's Python costs ten times its kernels. This makes the same checks, but
handles no failure: it returns None, and the route starts again and deals with the cause.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from ..common.arrays import Floats, Indices, as_floats, frozen
from ..kernels.exact.active_set import SOLVED
from ..kernels.exact.certificate import evaluate_certificate, read_moments
from ..kernels.exact.search import exact_steps, multiplier_at
from ..kernels.gram import dense
from ..kernels.gram.matrix import Layout
from ..kernels.paper.incremental import scratch_size, visit_rows
from ..kernels.paper.iterations import default_steps
from ..result import Result, Status
from ..statistics import gram as gram_pass
from ..statistics.coding import find_coding, require_one_coding
from ..statistics.guards import LARGEST, RESOLUTION, SMALLEST
from ..statistics.layout import bytes_of, for_kernel, is_readable
from ..statistics.weighted import NO_FACTORS, WeightedRows
from . import exact, incremental, routes
from .incremental import BRIEF_VISITS, LEAST_VISITS
from .iterative import ALPHA, POLISH_FROM, RADIUS

_MOST_KEPT = 8  # Sets of buffers. Each is under 3 MB.
_NUMBERS = {float, int, np.float64}
_OPTIMAL = Status.OPTIMAL


class _Buffers(NamedTuple):
    layout: Layout
    offsets: Indices
    gram: Floats
    panel: Floats
    lines: Indices
    visits: Floats
    floats: Floats
    integers: Indices
    moments: Floats
    defaults: tuple[float, ...]


# By X's form. A call takes its buffers out and puts them back, so no two threads share any.
_kept: dict[Any, _Buffers] = {}


def _make_buffers(X: Any) -> _Buffers | None:
    """Return buffers for any matrix of this form, or None if the route would do more with it."""
    if X.ndim != 2 or not X.size or len(X) < LEAST_VISITS or not is_readable(X):
        return None
    if not gram_pass.is_one_block(X) or routes.may_be_wide(*X.shape):
        return None
    if len(_kept) >= _MOST_KEPT:
        _kept.clear()
    n, (_, layout, stride) = X.shape[1], for_kernel(X)
    return _Buffers(
        layout,
        gram_pass.all_offsets(n, stride),
        np.empty((n + 1, n + 1)),
        *gram_pass.make_buffers(n),
        np.empty(scratch_size(n)),
        *exact.make_buffers(n),
        np.empty((3, n)),
        incremental.defaults(len(X), min(len(X), BRIEF_VISITS))[:3],
    )


def solve(X: Any, y: Any, t1: Any, t2: Any, sum_to_t1: Any, iterate: bool) -> Result | None:
    """Return the optimum, or None. If `iterate`, the per-sample loop gives the start."""
    if not (type(X) is type(y) is np.ndarray and type(sum_to_t1) is bool):
        return None
    if not (type(t1) in _NUMBERS and 0 < t1 < LARGEST):
        return None
    if not (t2 is None or (type(t2) in _NUMBERS and -LARGEST < t2 < LARGEST)):
        return None
    form = X.shape, X.strides, X.dtype
    if (buffers := _kept.pop(form, None) or _make_buffers(X)) is None:
        return None
    result = None
    if y.shape == form[0][:1] and y.dtype.char in "dflq":
        t2 = -math.inf if t2 is None else float(t2)
        result = _solve(X, as_floats(y), float(t1), t2, sum_to_t1, iterate, buffers)
    _kept[form] = buffers
    return result


def _solve(
    X: Any, y: Floats, t1: float, t2: float, sum_to_t1: bool, iterate: bool, buffers: _Buffers
) -> Result | None:
    layout, offsets, gram, panel, lines, visits, floats, integers, moments, defaults = buffers
    if X.item(0) in (1, -1, 0):  # Perhaps votes, which are counted, and must be coded as y is.
        gram = gram_pass.lower_gram(WeightedRows(X, y, None))
        if gram[0, 0] != gram[-1, -1]:
            require_one_coding(find_coding(X, y), len(X))
    else:
        gram.fill(0.0)
        dense.add_rows(bytes_of(X), layout, offsets, 0, y, NO_FACTORS, gram, panel, lines)
    if dense.complete(gram, SMALLEST, LARGEST, RESOLUTION) != (True, False):
        return None

    w, raw, keep = np.zeros(len(gram) - 1), None, 0
    if iterate:
        settings = t1, t2, ALPHA, RADIUS * t1, default_steps(gram, t1, *defaults)[0]
        X, y = as_floats(X[:BRIEF_VISITS]), y[:BRIEF_VISITS]
        visit_rows(X, y, NO_FACTORS, 0, gram, w, settings, visits)
        raw, w, keep = frozen(w), w.copy(), POLISH_FROM

    outcome, theta, steps = exact_steps(
        gram, exact.DIAGONAL, exact.NOBODY, w, t1, t2, sum_to_t1, 0.0, keep, floats, integers
    )
    objective, diversity, gap, beta, violation, optimal = evaluate_certificate(
        moments, read_moments(gram, w, moments), w, t1, t2, sum_to_t1, multiplier_at(theta)
    )
    if outcome != SOLVED or not optimal:
        return None
    result = object.__new__(Result)  # The constructor of a frozen class takes as long as a solve.
    result.__dict__.update(
        weights=frozen(w),
        objective=objective,
        diversity=diversity,
        gap=gap,
        violation=violation if violation > t2 - diversity else t2 - diversity,
        multiplier=beta,
        status=_OPTIMAL,
        raw_weights=raw,
        n_iter=int(iterate),
        n_exact_steps=steps,
    )
    return result
