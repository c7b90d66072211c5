"""How fast do the paper's three algorithms approach the optimum, and what does the step do?"""

import numpy as np
from matplotlib import pyplot

import fastfp

rng = np.random.default_rng(0)
y = rng.normal(size=500)
X = y[:, None] + rng.normal(size=(500, 20)) * np.linspace(0.5, 2, 20)
settings = {"t1": 1.0, "diversity": 0.2, "polish": False, "max_iter": 5000}
optimum = fastfp.solve(X, y, t1=1.0, diversity=0.2).weights

figure, (left, right) = pyplot.subplots(1, 2, figsize=(10, 4), layout="constrained")
for solver in fastfp.solve_fixed_point, fastfp.solve_cyclic, fastfp.solve_incremental:
    iterates = {}
    result = solver(X, y, **settings, callback=iterates.__setitem__)
    errors = np.linalg.norm(np.array(list(iterates.values())) - optimum, axis=1)
    left.loglog(list(iterates), errors, label=solver.__name__)
    print(f"{solver.__name__}: step {result.step:.2g}, decay {result.decay:.3g}")
left.set(title="The default steps", xlabel="iteration, or pass", ylabel="‖w − optimum‖")
left.legend()

# An iterate stays outside the constraints by about its step, so the steps must shrink.
first = fastfp.solve_cyclic(X, y, 1.0).step
schedules = {
    "constant": lambda n: first,
    "1 / √n": lambda n: first / np.sqrt(n + 1),
    "100 / (100 + n)": lambda n: first * 100 / (100 + n),
}
for name, step in schedules.items():
    result = fastfp.solve_cyclic(X, y, **settings, step=step, history=True)
    result.history.plot("residual", ax=right, label=name)
right.set(title="solve_cyclic, with three schedules", ylabel="residual ‖w − Q(w)‖")
pyplot.show()
