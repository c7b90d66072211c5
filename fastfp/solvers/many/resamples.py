"""Many sample weights for one X and y, without a Gram matrix for each.

The Gram matrix H under the mean weights is a model of each problem's own G. At any w, one read
of the kept members gives the true gradients g of many problems, and

    minimise ½ vᵀHv - (Hw - g)ᵀv

gives the next w. The error shrinks by about √(members kept / rows) a round. The certificate is
taken from the rows, so a poor model costs time, and cannot change an answer.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...common.arrays import Flags, Floats, block_rows, spans
from ...kernels.exact.certificate import GAP_TOLERANCE, OBJECTIVE, OPTIMAL, STEPS, T1, VERDICT
from ...kernels.exact.driver import CHECKED, Method
from ...kernels.gram.dense import LARGEST, SMALLEST, complete
from ...result import Status
from ...statistics import Statistics
from ...statistics.batches import Blocks, times
from ...statistics.gram import lower_gram
from ...statistics.guards import first_copies
from ...statistics.votes import recognise
from ...statistics.weighted import WeightedRows
from ...statistics.wide import WidePool
from .. import driver, routes
from ..certify import judge
from ..points import Points
from ..wide.working_set import least, promise_at
from .batch import Batch, Places

_LEAST_MEMBERS, _LEAST_PROBLEMS = 32, 8
_ROWS_PER_KEPT = 60  # With fewer, the rounds cost more than a Gram matrix.
_CANDIDATES_PER_KEPT = 7
_MOST_COPIED = 1 << 26  # Entries of X.
_TASK_ENTRIES, _MOST_PER_TASK = 1 << 21, 52
_MOST_ROUNDS = 20
_PRICED_ROUNDS = (0, 2)  # These read every candidate, and the others only those with weight.
_TOLERANCE = 0.45 * GAP_TOLERANCE  # Of yᵀy.
_LEAST_OBJECTIVE = 1e-5  # Of yᵀy. A closer fit needs the guards of a single solve.


def _merge_votes(X: NDArray[Any], y: NDArray[Any]) -> tuple[Places, Places] | None:
    """Return the first of each set of equal rows of votes, and the set that each row is in.

    A row of ±1 and its negative have the same products, so they count as equal.
    """
    if recognise(X, None) is None:
        return None
    low, keys = -1 if y.min() < 0 else 0, []
    for span in spans(len(X), block_rows(X.shape[1])):
        Z = np.column_stack([X[span], y[span]])
        ones = Z == 1
        if not np.all(ones | (low == Z)):
            return None
        keys.append(np.packbits(ones == ones[:, -1:] if low else ones, axis=1))
    packed = np.ascontiguousarray(np.concatenate(keys))
    _, first, which = np.unique(packed.view(f"V{packed.shape[1]}").ravel(), True, True)
    return (first, which) if 3 * len(first) < 2 * len(X) else None


class Model:
    """The members that any problem is likely to keep, their H, and the weights to start from."""

    def __init__(self, batch: Batch, rows: WeightedRows, w: Floats, candidates: Places) -> None:
        self._batch, self._merged = batch, _merge_votes(rows.X, rows.y)
        if self._merged:
            rows = rows.cut(self._merged[0])._replace(weights=self._merging([rows.weights])[0])
        complete(gram := lower_gram(rows, candidates))
        # The rounds would pass weight between identical members, of which the first must have it.
        own = np.unique(first_copies(gram[:-1, :-1]))
        self._gram, self._candidates = Statistics(gram).subset(own).gram, candidates[own]
        self._X, self._y, self._start = rows.X, rows.y.astype(np.float64), w[self._candidates]
        self._blocks = Blocks(rows.X, rows.y, self._candidates)
        self._weight = np.sum(np.asarray(rows.weights))
        most = min(_MOST_PER_TASK, _TASK_ENTRIES // batch.y.shape[-1] + 1)
        tasks = max(math.ceil(batch.count / most), 2)
        self.task_size = math.ceil(batch.count / tasks)

    def _merging(self, weights: Any) -> Any:
        return [np.bincount(self._merged[1], each) for each in weights] if self._merged else weights

    def solve(self, points: Points, at: Places, problems: Places) -> None:
        """Solve these problems as far as the model serves. Row k of `at` has problem k's points."""
        weights = [self._batch.rows(problem).weights for problem in problems]
        S = Blocks.padded(self._merging(weights))
        for own in at[problems].T:
            self._solve(points, own, S)

    def _solve(self, points: Points, at: Places, S: Floats) -> None:
        m, H, gram = len(self._y), self._gram[:-1, :-1], self._gram.copy()
        yty = np.einsum("tm,m->t", S[:, :m], self._y * self._y)
        W, R, steps = np.tile(self._start, (len(at), 1)), np.empty_like(S), np.zeros(len(at))
        borders = np.zeros((len(at), len(H) + 1))  # The model's yᵀy plays no part.
        factors, method = (
            self._weight / S.sum(1),
            Method(CHECKED, 1, points.sum_to_t1, len(H), False),
        )
        # A problem is busy until it is near its optimum, and then waits to be priced with others.
        busy, waiting = (yty >= SMALLEST) & (yty <= LARGEST), np.zeros(len(at), bool)
        for round_ in range(_MOST_ROUNDS):
            # A problem that wanted no gradient would keep its old residuals.
            priced = (np.count_nonzero(W, axis=1) == 0) | (round_ in _PRICED_ROUNDS)
            wanted = ((W > 0) | priced[:, None]) & busy[:, None]
            g = self._blocks.gradients(S, W, wanted, R)
            waiting |= busy & _are_near(points, at, g, W, yty)
            busy &= ~waiting
            if waiting.any() and (not busy.any() or round_ == _MOST_ROUNDS - 1):
                everyone = np.zeros((len(at), self._X.shape[1]))
                everyone[waiting] = times(R[waiting, :m], self._X)
                g[waiting] = everyone[waiting][:, self._candidates]
                busy |= waiting & ~_are_near(points, at, g, W, yty)
                done = (a[waiting & ~busy] for a in (at, S, W, everyone, yty, steps))
                self._certify(points, *done)
                waiting[:] = False
            if not busy.any():
                return
            own, found = W[busy], points.figures[at[busy]]
            corrected = own @ H - factors[busy, None] * g[busy]
            borders[busy, :-1] = np.where(np.isnan(corrected), borders[busy, :-1], corrected)
            driver.run_points(gram, own, found, method, borders=borders[busy])
            W[busy], steps[busy] = own, steps[busy] + found[:, STEPS]

    def _certify(
        self,
        points: Points,
        at: Places,
        S: Floats,
        W: Floats,
        g: Floats,
        yty: Floats,
        steps: Floats,
    ) -> None:
        """Record the weights whose gradients g prove them optimal among all members."""
        if not len(used := np.flatnonzero(W.any(axis=0))):
            return
        weights, moments = np.zeros(g.shape), np.zeros((len(at), 3, g.shape[1]))
        weights[:, self._candidates] = W
        # Without a constraint on diversity, d and b count only where there is weight.
        moments[:, 0, self._candidates[used]] = self._blocks.squares(S, used)
        at_zero = self._blocks.gradients(S, np.zeros_like(W), W > 0, np.empty_like(S))
        moments[:, 1, self._candidates] = np.where(W > 0, -at_zero, 0.0)
        moments[:, 2] = g + moments[:, 1]
        figures = points.figures[at]
        figures[:, STEPS] = steps
        judge(moments, yty, weights, figures, points.sum_to_t1)
        proved = (figures[:, VERDICT] == OPTIMAL) & (figures[:, OBJECTIVE] > _LEAST_OBJECTIVE * yty)
        proved &= _are_near(points, at, g, weights, yty)
        points.weights[at[proved]], points.figures[at[proved]] = weights[proved], figures[proved]


def _are_near(points: Points, at: Places, g: Floats, W: Floats, yty: Floats) -> Flags:
    """Mark the problems whose gap is small enough, among the members whose g is not NaN."""
    lowest = np.fmin.reduce(g, axis=1, initial=np.inf if points.sum_to_t1 else 0.0)
    return np.nansum(g * W, axis=1) - points.figures[at, T1] * lowest <= _TOLERANCE * yty


def model_of(batch: Batch, points: Points) -> Model | None:
    """Return a model for a batch with one X, if only the weights differ and it is likely to pay."""
    (X, y, _), weights = batch.rows(0), batch.weights
    if weights is None or not (batch.is_shared(batch.y) and points.are_free):
        return None
    if batch.n < _LEAST_MEMBERS or batch.count < _LEAST_PROBLEMS or len(X) < 10 * _ROWS_PER_KEPT:
        return None
    with np.errstate(all="ignore"):
        rows = WeightedRows(X, y, weights.mean(axis=tuple(range(weights.ndim - 1)), dtype=float))
    try:
        result = routes.solve(rows, points.limits(0), {})
    except ValueError:  # Solving the problems alone will name the one at fault.
        return None
    w, kept, everyone = result.weights, len(result.support), np.arange(batch.n)
    count = min(batch.n, _CANDIDATES_PER_KEPT * kept + _LEAST_MEMBERS)
    if result.status is not Status.OPTIMAL or not 0 < _ROWS_PER_KEPT * kept <= len(X):
        return None
    if count * len(X) > _MOST_COPIED or not SMALLEST < result.objective < LARGEST:
        return None
    if count < batch.n:
        scores = promise_at(w, WidePool(rows).moments(everyone, w))
        everyone = np.sort(least(np.where(w > 0, -np.inf, scores), count))
    return Model(batch, rows, w, everyone)
