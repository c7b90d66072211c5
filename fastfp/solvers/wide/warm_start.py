"""Choosing the first working set, so that one Gram matrix and one more read are usually enough.

One read of X gives the exact gradient at the per-sample loop's iterate v. With the Gram matrix H
of a sample standing in for G,

    Gw ≈ Gv + H (w - v)

whose error shrinks with w - v. The optimum of this model, and the members nearest to joining it,
make the set. A poor forecast costs further rounds, and cannot change the answer.
"""

import math

import numpy as np

from ...common.arrays import Floats
from ...kernels.gram.dense import LARGEST, SMALLEST
from ...statistics import Statistics
from ...statistics.weighted import WeightedRows
from ...statistics.wide import DenseOptimumError, WidePool
from .. import driver
from ..constraints import Limits
from .working_set import Members, WorkingSet, filled, least, most_promising, promise_at

_PRICED_MEMBERS = 36  # Of the iterate's largest weights, or a sixteenth of all, are kept as v.
_FIRST_MEMBERS = 35  # Of a set that is chosen without a model.
_MODEL_MEMBERS = 139  # Of the model's own first set.
_MODEL_ROUNDS = 5
_LEAST_SAMPLE, _ROWS_PER_SAMPLED = 256, 4  # A model needs enough rows, but far fewer than all.
_MOST_SAMPLED_ENTRIES = 1 << 22
# By rows, a set's Gram matrix costs a read of X, which hides this many products for each entry.
_FREE_PRODUCTS = 16
_DENSE = 0.55  # Where the forecast set is this share of the pool, all of G is about as cheap.


class _Model(WorkingSet):
    """A working set for the model. Its pool is the sample, and `moments` are the real ones at v."""

    def __init__(
        self,
        sample: WidePool,
        members: Members,
        stats: Statistics | None,
        v: Floats,
        moments: Floats,
        *,
        may_give_up: bool,
    ) -> None:
        super().__init__(sample, members, np.zeros(len(members)), stats, may_give_up=may_give_up)
        self._d, self._b, product = moments
        sampled = self.stats.gram.diagonal()[:-1].sum()
        self._factor = self._d[members].sum() / sampled if sampled > 0 else 1.0
        self._correction = product - self._model_product(v)
        self._constant = float(v @ self._correction)

    def _model_product(self, w: Floats) -> Floats:
        """Return Hw."""
        if len(self.members) < len(w):
            return self._factor * self.pool.moments(np.arange(len(w)), w)[2]
        product = np.empty(len(w))
        product[self.members] = self._factor * (w[self.members] @ self.stats.gram[:-1, :-1])
        return product

    def _solve(self, limits: Limits, theta: float) -> list[float]:
        # With e = Gv - Hv, the model's wᵀGw is wᵀHw + 2 eᵀw - eᵀv.
        correction, gram = self._correction[self.members], self._factor * self.stats.gram
        gram[-1, :-1] = self._b[self.members] - correction
        limits = Limits(limits.t1, limits.t2 - self._constant, limits.sum_to_t1)
        d = self._d[self.members] - 2 * correction
        return driver.run(Statistics(gram), limits, self.w, len(self.w), theta, d=d)

    def _looks_dense(self, kept: int, wanted: int, count: int) -> bool:
        # The sample's own noise thins out a dense optimum, to about a quarter of its rows.
        thinned = 4 * kept > self.pool.n_rows and 8 * kept > self.pool.n
        return thinned or super()._looks_dense(kept, wanted, count)

    def _read_moments(self) -> Floats:
        return np.array([self._d, self._b, self._model_product(self.weights) + self._correction])


def sample_size(rows: int, members: int) -> int:
    """Return how many rows to sample. A wider pool has more to gain from a good forecast."""
    share = min(members**0.3 / 80, 0.1)
    return min(max(int(share * rows), _LEAST_SAMPLE), _MOST_SAMPLED_ENTRIES // members)


def _set_size(kept: int, members: int, sampled: int) -> int:
    """Return a size that holds the optimum nearly always, if the model's has `kept`.

    The model errs less with more rows, and the more members there are, the more of them nearly tie.
    """
    return int(kept * (1 + 16 * max(math.log(members / 50), 0) / math.sqrt(sampled))) + 2


def _leading(iterate: Floats, t1: float) -> Floats:
    """Return v: the iterate's largest weights, scaled to its sum. A dense v would cost a read."""
    n, w = len(iterate), np.where(iterate > 0, np.minimum(iterate, t1), 0.0)
    v, kept = np.zeros(n), least(-w, max(_PRICED_MEMBERS, n // 16))
    if (total := w[kept].sum()) > 0:
        v[kept] = w[kept] * (min(w.sum(), t1) / total)
    return v


def _by_gradient(v: Floats, moments: Floats, count: int) -> Members:
    """Return the members whose gradient at v is the most promising."""
    return most_promising(promise_at(v, moments), moments, count)


def _sample_statistics(sample: WidePool, limits: Limits) -> Statistics | None:
    """Return a narrow pool's H. Give up before any read if the sample's own optimum is dense."""
    stats, w = sample.statistics(np.arange(sample.n)), np.zeros(sample.n)
    squares = stats.gram.diagonal()
    if not (squares.max() <= LARGEST and squares[-1] >= SMALLEST):
        return None  # The first read of X will rescale the rows, or name the fault.
    driver.run(stats, limits.without_t2(), w, 0)
    if np.count_nonzero(w) > _DENSE * sample.n + 10:
        raise DenseOptimumError
    return stats


def first_set(
    pool: WidePool,
    sampled: WeightedRows,
    iterate: Floats,
    limits: Limits,
    *,
    may_give_up: bool,
) -> WorkingSet:
    """Read the pool for the first time, and return a working set that is likely to suffice."""
    n, everyone, v = pool.n, np.arange(pool.n), _leading(iterate, limits.t1)
    if not _LEAST_SAMPLE // 2 <= len(sampled.X) <= pool.n_rows // _ROWS_PER_SAMPLED:
        size = filled(max(_FIRST_MEMBERS, math.isqrt(n)))
        members = _by_gradient(v, pool.first_moments(everyone, v), size)
        return WorkingSet(pool, members, np.zeros(len(members)), may_give_up=may_give_up)

    sample, narrow = WidePool(sampled), n <= _MODEL_MEMBERS
    known = _sample_statistics(sample, limits) if narrow and may_give_up else None
    moments = pool.first_moments(everyone, v)
    if pool.exponent:
        sample, known = WidePool(sampled.rescaled(pool.exponent)), None
    members = everyone if narrow else _by_gradient(v, moments, _MODEL_MEMBERS)
    model = _Model(sample, members, known, v, moments, may_give_up=may_give_up)
    # Without a diversity, the limits need only the pool's exponent, and no Gram matrix.
    limits = limits._replace(diversity=0.0).on(pool.described(np.empty(0)))
    model.run(limits, rounds=1)
    # If few others would join, another round changes little, and they rank first as it is.
    if 2 * np.count_nonzero(model.slack < 0) > np.count_nonzero(model.w):
        model.run(limits, rounds=_MODEL_ROUNDS)

    w, scores = model.weights, model.scores()
    size = _set_size(int(np.count_nonzero(w)), n, len(sampled.X))
    if may_give_up and size > _DENSE * n + 10:
        raise DenseOptimumError
    if not pool.rows.X.flags.f_contiguous:
        size = max(size, min(3 * size // 2, math.isqrt(_FREE_PRODUCTS * n)))
    scores[w > 0] = -np.inf
    members = most_promising(scores, moments, filled(size))
    return WorkingSet(pool, members, w[members], may_give_up=may_give_up)
