"""The course of the paper's three algorithms, under its steps and under fastfp's."""

import io
from collections.abc import Mapping
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from ..api import solve_cyclic, solve_fixed_point, solve_incremental
from ..common.arrays import Floats
from ..problem import Problem
from ..solvers.iterative import PAPER_SETTINGS
from .methods import TITLES, limits
from .pools import Votes

_ALGORITHMS: dict[str, tuple[Any, str]] = {  # The solver, and its colour.
    "fixed_point": (solve_fixed_point, "#0072b2"),
    "cyclic": (solve_cyclic, "#d55e00"),
    "incremental": (solve_incremental, "#009e73"),
}
_PAPER, _OURS = "the paper's steps", "fastfp's steps"


class Curve(NamedTuple):
    """One run. `stop` is the iteration at which the paper's rule would have ended it."""

    algorithm: str
    steps: str
    error: Floats  # |f(w) - f*| / f(0). An infeasible iterate can lie below the optimum.
    residual: Floats
    stop: int | None


def trace(pool: Votes) -> list[Curve]:
    """Run the algorithms with t1 = 1 and t2 halfway through its range, so that it binds."""
    problem = Problem(pool.X, pool.y)
    (point,) = limits(problem, 1.0, 0.5)
    optimum = problem.solve(point["t1"], point["t2"]).objective
    curves = []
    for name, (solver, _) in _ALGORITHMS.items():
        solve = partial(solver, pool.X, pool.y, **point)
        ours, stop = solve(polish=False, history=True), solve(**PAPER_SETTINGS).n_iter
        # The paper's steps get as long a run as ours, far past where its own rule stops.
        unstopped = {**PAPER_SETTINGS, "max_iter": max(ours.n_iter, stop), "step_tol": 0.0}
        for steps, run in (_PAPER, solve(**unstopped, history=True)), (_OURS, ours):
            error = np.abs(run.history.objective - optimum) / (len(pool.y) / 2)
            mark = stop if steps == _PAPER else None
            curves.append(Curve(name, steps, error, run.history.residual, mark))
    return curves


def new_figure(file_format: str) -> Any:
    """Return an empty figure, or say why none could be saved in this format."""
    try:
        from matplotlib.figure import Figure
    except ImportError as error:
        raise ImportError(
            '--plot needs matplotlib; in the clone of fastfp, run: pip install ".[plot]"'
        ) from error
    if file_format not in ("png", "svg", "pdf"):
        raise ValueError("the name given to --plot must end in .png, .svg or .pdf")
    return Figure(layout="constrained")


def draw(curves: Mapping[str, list[Curve]], file_format: str) -> bytes:
    """Return a plot with a row for each data set."""
    figure = new_figure(file_format)
    figure.set_size_inches(12, 1.0 + 2.2 * len(curves))
    grid = figure.subplots(len(curves), 4, sharex=True, squeeze=False)
    panels = [(field, steps) for field in ("error", "residual") for steps in (_PAPER, _OURS)]
    labels = {"error": "$|f(w_n) - f^*|\\ /\\ f(0)$", "residual": "$\\|w_n - Q(w_n)\\|$"}
    for row, (name, runs) in zip(grid, curves.items(), strict=True):
        for left in 0, 2:
            row[left + 1].sharey(row[left])
            row[left + 1].tick_params(labelleft=False)
            row[left].set_ylabel(labels[panels[left][0]])
        for axes, (field, steps) in zip(row, panels, strict=True):
            _panel(axes, [run for run in runs if run.steps == steps], field)
            axes.set_title(f"{name.title()}, {steps}", fontsize="medium")
    figure.supxlabel("iteration n (per-sample: pass over the rows)", fontsize="medium")
    figure.legend(*grid[0, 0].get_legend_handles_labels(), loc="outside upper center", ncols=5)
    image = io.BytesIO()
    figure.savefig(image, format=file_format, dpi=100)
    return image.getvalue()


def _panel(axes: Any, runs: list[Curve], field: str) -> None:
    for run in runs:
        values, colour = getattr(run, field), _ALGORITHMS[run.algorithm][1]
        values = np.where(values > 0, values, np.nan)  # A feasible iterate has no residual.
        n = np.arange(1, len(values) + 1)
        axes.plot(n, values, color=colour, linewidth=1, label=TITLES[run.algorithm])
        if run.stop:
            axes.plot(run.stop, values[run.stop - 1], "o", color=colour, mec="black", zorder=3)
    # The propositions give a slope and no constant, so the line's height means nothing.
    ends = np.array([1, max(len(run.error) for run in runs)])
    axes.plot(ends, ends**-0.5, "--", color="grey", linewidth=1, label="slope of $1/\\sqrt{n}$")
    axes.plot([], [], "o", color="white", mec="black", label="the paper's rule stops")
    axes.set(xscale="log", yscale="log")
    axes.grid(alpha=0.25)
