"""I have 100 bagged models, and can afford to run a few. How many do I need?"""

import numpy as np
from matplotlib import pyplot
from sklearn.datasets import make_friedman1
from sklearn.ensemble import BaggingRegressor

import fastfp

features, truth = make_friedman1(3000, noise=1.0, random_state=0)
train, held_out, test = np.split(np.arange(3000), 3)
pool = BaggingRegressor(n_estimators=100, random_state=0).fit(features[train], truth[train])
outputs = np.column_stack([tree.predict(features) for tree in pool.estimators_])


def test_error(weights: np.ndarray) -> float:
    """Return the mean squared error on rows that neither the models nor the weights have seen."""
    return np.mean((outputs[test] @ weights - truth[test]) ** 2)


problem, sizes = fastfp.Problem(outputs[held_out], truth[held_out]), [1, 2, 3, 5, 8, 12, 20, 30]
chosen = [test_error(problem.select(size, sum_to_t1=True).weights) for size in sizes]
first = [test_error((np.arange(100) < size) / size) for size in sizes]

_, ax = pyplot.subplots(figsize=(6, 4), layout="constrained")
ax.plot(sizes, chosen, "o-", label="chosen and weighted")
ax.plot(sizes, first, "s-", label="the first ones, equally weighted")
ax.axhline(test_error(np.full(100, 0.01)), color="gray", linestyle="--", label="all 100")
ax.set(xlabel="members kept", ylabel="test mean squared error")
ax.legend()
pyplot.show()
