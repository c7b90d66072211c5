"""My models take turns at being best. Which one should I have trusted, and when?"""

import numpy as np
from matplotlib import pyplot

import fastfp

rng, days = np.random.default_rng(0), np.arange(1500)
demand = 100 + rng.normal(size=1500).cumsum()
noise = {
    "old model": np.linspace(1, 4, 1500),
    "new model": np.linspace(4, 1, 1500),
    "seasonal model": 2.5 + 1.5 * np.cos(2 * np.pi * days / 365),
}
forecasts = np.column_stack([demand + rng.normal(0, size) for size in noise.values()])

# One call solves, and proves, the weighted mean of every window of 90 days.
windows = fastfp.solve_many(forecasts, demand, 1.0, sum_to_t1=True, window=90)
print(windows)

_, ax = pyplot.subplots(figsize=(8, 3.5), layout="constrained")
ax.stackplot(days[89:], windows.weights.T, labels=list(noise))
ax.set(xlabel="last day of the window", ylabel="weight", xlim=(89, 1499), ylim=(0, 1))
ax.legend(loc="center left", bbox_to_anchor=(1, 0.5))
pyplot.show()
