"""The loops that are single calls, and blends on other losses. One thread."""

import numpy as np

import fastfp

from .. import measure, pools

TUNED = {"t1": np.linspace(0.5, 1.4, 10), "diversity": np.linspace(0, 0.7, 15), "cv": 3}


class Loops:
    """A grid of 500 values of t2, 150 settings by 3 folds, and the proved best subsets."""

    param_names = ("pool",)
    params = (pools.names("adult"),)
    repeat = (3, 20, 2.0)

    def setup(self, pool: str) -> None:
        measure.use_threads(1)
        self.pool = pools.named(pool, None)
        self.problem = fastfp.Problem(self.pool.X, self.pool.y)
        self.sweep = np.linspace(*self.problem.diversity_range(pools.T1), 500, endpoint=False)

    def time_grid(self, _: str) -> None:
        self.problem.solve_grid(pools.T1, self.sweep)

    def time_tune(self, _: str) -> None:
        fastfp.tune(self.pool.X, self.pool.y, **TUNED)

    def time_best_subsets(self, _: str) -> None:
        for cap in range(1, 22):
            self.problem.select(cap, max_nodes=100_000)


def loss_data(metric: str) -> tuple[np.ndarray, np.ndarray]:
    """Return probabilities and labels for log loss, and otherwise a skewed regression."""
    rows = 300 if pools.SMALL else 10_000
    if metric != "log_loss":
        return pools.skewed(rows, 50)
    margins, y = pools.generate(2 * rows, 100, "real")
    return 1 / (1 + np.exp(-2 * margins)), y > 0


class Losses:
    """`Blend.fit` without cross-validation: log loss on 100 members, and the others on 50."""

    param_names = ("metric",)
    params = (["squared_error", "log_loss", "absolute_error", "pinball"],)
    repeat = (3, 50, 1.0)

    def setup(self, metric: str) -> None:
        measure.use_threads(1)
        self.data = loss_data(metric)

    def time_fit(self, metric: str) -> None:
        fastfp.Blend.fit(*self.data, metric=metric, cv=None)
