"""The paper's three iterations in plain NumPy, to show what compiling them gains."""

import numpy as np

from .peers import Floats
from .pools import Case


class Iterations:
    """Each method makes the iterates of its namesake in fastfp, at the default α and radius."""

    def __init__(self, pool: Case, step: float, decay: float) -> None:
        self.X, self.y, self.t1, self.t2 = pool
        self.G, self.b = self.X.T @ self.X, self.y @ self.X
        self.d, self.step, self.decay = self.G.diagonal().copy(), step, decay

    def _to_orthant(self, w: Floats) -> Floats:
        return np.maximum(-w, 0.0)

    def _to_l1_ball(self, w: Floats) -> Floats | float:
        excess = np.abs(w).sum() - self.t1
        return -excess / np.count_nonzero(w) * np.sign(w) if excess > 0 else 0.0

    def _to_diversity(self, w: Floats) -> Floats | float:
        product = self.G @ w
        shortfall, ascent = self.t2 - (self.d - product) @ w, self.d - 2 * product
        return shortfall / (ascent @ ascent) * ascent if shortfall > 0 else 0.0

    def _bound(self, w: Floats) -> Floats:
        excess = (w @ w) ** 0.5 / (10 * self.t1)
        return w / excess if excess > 1 else w

    def _descend(self, w: Floats, step: float) -> Floats:
        return self._bound(w - step * (self.G @ w - self.b))

    def _steps(self, count: int) -> list[float]:
        return [self.step / (1 + n / self.decay) for n in range(count)]

    def solve_fixed_point(self, count: int) -> Floats:
        """Return the iterate after `count` iterations of eq. (3.2)."""
        w = np.zeros(len(self.b))
        for step in self._steps(count):
            moves = self._to_orthant(w) + self._to_l1_ball(w) + self._to_diversity(w)
            w = self._descend(w + moves / 12, step)  # ω = ⅓, halved by eq. (2.7) and again by α.
        return w

    def solve_cyclic(self, count: int) -> Floats:
        """Return the iterate after `count` iterations of eq. (3.3)."""
        w = np.zeros(len(self.b))
        for step in self._steps(count):
            w = self._descend(np.maximum(w, 0.0), step / 3)
            w = self._descend(w + self._to_l1_ball(w) / 2, step / 3)
            w = self._descend(w + self._to_diversity(w) / 2, step / 3)
        return w

    def solve_incremental(self, count: int) -> Floats:
        """Return the iterate after `count` passes over the rows."""
        w = np.zeros(len(self.b))
        moves = [self._to_orthant, self._to_l1_ball, *[self._to_orthant] * 6] * -(-len(w) // 4)
        moves[2] = self._to_diversity
        squares = np.einsum("mn,mn->m", self.X, self.X)
        for step in self._steps(count):
            rates = 2 * step / np.maximum(1.0, 2 * step * squares)
            for m, (x, target, rate) in enumerate(zip(self.X, self.y, rates, strict=True)):
                w = w + moves[m % len(moves)](w) / 2
                w = self._bound(w - rate * (x @ w - target) * x)
        return w
