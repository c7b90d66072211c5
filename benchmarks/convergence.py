"""How close the paper's algorithms come with default steps and no exact stage.

    python -m benchmarks.convergence DIR

DIR holds pools as NAME.npz (arrays X and y), and optima.json, which lists the settings for each
name as objects with "t1" and "t2". Pools of ±1 votes are used.
"""

import argparse
import json
from pathlib import Path

import numpy as np

import fastfp
from fastfp.common.text import markdown_table

SOLVERS = (fastfp.solve_fixed_point, fastfp.solve_cyclic, fastfp.solve_incremental)


def errors(X: np.ndarray, y: np.ndarray, t1: float, t2: float | None) -> list[list[float]]:
    """Return, for each solver, the relative error in w and in Xw, and the relative violation."""
    best, found = fastfp.solve(X, y, t1, t2).weights, []
    for solver in SOLVERS:
        raw = solver(X, y, t1, t2, polish=False)
        w = raw.weights
        missed = [0, -w.min() / t1, np.abs(w).sum() / t1 - 1, 1 - raw.diversity / t2 if t2 else 0]
        in_w = np.linalg.norm(w - best) / np.linalg.norm(best)
        found.append([in_w, np.linalg.norm(X @ (w - best)) / np.linalg.norm(X @ best), max(missed)])
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    folder, table = parser.parse_args().folder, []
    for name, settings in json.loads((folder / "optima.json").read_text()).items():
        with np.load(folder / f"{name}.npz") as pool:
            X, y = pool["X"].astype(float), pool["y"].astype(float)
        if np.all(np.abs(X) == 1):
            table.append([errors(X, y, setting["t1"], setting["t2"]) for setting in settings])
    print("The worst over the pools, in %: error in w / error in Xw / violation\n")
    rows = (
        [str(index), *(" / ".join(f"{x:.1f}" for x in cell) for cell in row)]
        for index, row in enumerate(100 * np.max(table, axis=0), 1)
    )
    print(markdown_table(["Setting", *(solver.__name__ for solver in SOLVERS)], rows))


if __name__ == "__main__":
    main()
