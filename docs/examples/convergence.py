"""How fast do the paper's three algorithms approach the optimum, and what does the step do?"""

import numpy as np
from matplotlib import pyplot

import fastfp

# The ±1 votes of 50 members, from good to useless.
rng = np.random.default_rng(0)
y = np.resize([1, -1], 500)
X = y[:, None] * np.sign(rng.normal(np.linspace(1, 0, 50), size=(500, 50)))
limits = {"t1": 1.0, "diversity": 0.3}

figure, (left, right) = pyplot.subplots(1, 2, figsize=(10, 4), layout="constrained")
for solver in fastfp.solve_fixed_point, fastfp.solve_cyclic, fastfp.solve_incremental:
    result = solver(X, y, **limits, polish=False, history=True, max_iter=3000)
    result.history.plot("residual", ax=left, label=solver.__name__)
    print(f"{solver.__name__}: step {result.step:.1e}, decay {result.decay:.0f}, {result}")
left.set(title="The default steps", ylabel="distance from the constraints, ‖w − Q(w)‖")

# A constant step stalls at a distance from the optimum, and one that shrinks goes on.
first = fastfp.solve_cyclic(X, y, **limits, max_iter=1).step
schedules = {
    "constant": lambda n: first,
    "1 / √n": lambda n: first / np.sqrt(n + 1),
    "1 / n": lambda n: first / (n + 1),
}
for name, step in schedules.items():
    result = fastfp.solve_cyclic(
        X, y, **limits, polish=False, history=True, max_iter=3000, step=step
    )
    result.history.plot("gap", ax=right, label=name)
right.set(title="solve_cyclic, with three schedules")
pyplot.show()
