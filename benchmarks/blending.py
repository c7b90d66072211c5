"""Blend the same predictions by each metric: fastfp beside greedy selection and hill climbing.

    python -m benchmarks.blending [--autogluon PYTHON] [--data-dir DIR] [--cache DIR]

PYTHON is the interpreter of an environment that has autogluon-core.
"""

import argparse
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

import fastfp
from fastfp.common.text import markdown_table
from fastfp.weighting.scores import one_minus_auc

from . import blending_models as models
from . import greedy, measure

Loss = Callable[[np.ndarray], float]

QUANTILE, STEPS = 0.9, (25, 100)
SHARES = np.arange(1, 51) / 100  # What hill climbing may give to a member at a step.
CASES = {
    "diamonds": ("absolute_error", "pinball", "squared_log_error"),
    "casp": ("absolute_error", "pinball", "squared_log_error"),
    "adult": ("log_loss", "roc_auc"),
    "digits": ("log_loss",),
}
AUTOGLUON_NAMES = {"absolute_error": "mean_absolute_error", "squared_log_error": greedy.RMSE}


def loss_of(metric: str, y: np.ndarray) -> Loss:
    """Return a quick form of the metric. That for squared log error takes logarithms."""
    if metric == "roc_auc":
        return one_minus_auc(y.astype(float), None)

    def log_loss(p: np.ndarray) -> float:
        right = np.abs(1 - y - p) if p.ndim == 1 else p[np.arange(len(y)), y]
        return -np.log(np.maximum(right, np.finfo(float).eps)).mean()

    logs = np.log1p(y)
    return {
        "log_loss": log_loss,
        "absolute_error": lambda p: np.abs(p - y).mean(),
        "pinball": lambda p: np.maximum(QUANTILE * (e := y - p), (QUANTILE - 1) * e).mean(),
        "squared_log_error": lambda p: (e := p - logs) @ e / len(y),
    }[metric]


def hill_climb(members: np.ndarray, loss: Loss) -> np.ndarray:
    """From the best member, mix in whichever member and share gain most, while that is 1e-6."""
    n = len(members)
    w = np.eye(n)[np.argmin([loss(member) for member in members])]
    while True:
        blend = np.tensordot(w, members, 1)
        tried = np.array([[loss(blend + s * move) for s in SHARES] for move in members - blend])
        if tried.min() > loss(blend) * (1 - 1e-6):
            return w
        j, k = np.unravel_index(tried.argmin(), tried.shape)
        w = (1 - SHARES[k]) * w + SHARES[k] * np.eye(n)[j]


def timed(call: Callable[[], object]) -> tuple[object, float]:
    """Return the result, and the best time of three calls or that of a slow one."""
    times = []
    while len(times) < 3 and sum(times) < 1:
        start = time.perf_counter()
        result = call()
        times.append(time.perf_counter() - start)
    return result, min(times)


def compare(data: dict, metric: str, peer: greedy.AutoGluon | None) -> dict[str, str]:
    """Return each method's test score and time."""
    scale = np.log1p if metric == "squared_log_error" else np.asarray  # For every method alike.
    oof, test, y = scale(data["oof"]), scale(data["test"]), data["y"]
    loss, test_loss = loss_of(metric, y), loss_of(metric, data["y_test"])
    members = np.ascontiguousarray(np.moveaxis(oof, -1, 0))
    fit = partial(fastfp.Blend.fit, data["oof"], y, cv=None)

    def cell(prediction: np.ndarray, seconds: float | None = None) -> str:
        score = 1 - test_loss(prediction) if metric == "roc_auc" else test_loss(prediction)
        return f"{score:#.5g}" + ("" if seconds is None else f" ({1e3 * seconds:,.0f})")

    options = {"metric": metric} | ({"quantile": QUANTILE} if metric == "pinball" else {})
    fit(**options)  # Loads the kernels.
    blend, seconds = timed(partial(fit, **options))
    cells = {
        "fastfp": cell(scale(blend.apply(data["test"])), seconds),
        "By squared error": cell(scale(fit().apply(data["test"]))),
    }
    for steps in STEPS if peer is not None else ():
        name = AUTOGLUON_NAMES.get(metric, metric)
        runs = [peer.select(oof, scale(y), steps, name, QUANTILE) for _ in range(2)]
        cells[f"AutoGluon, {steps} steps"] = cell(test @ runs[0][0], min(run[1] for run in runs))
    w, seconds = timed(partial(hill_climb, members, loss))
    return cells | {
        "Hill climbing": cell(test @ w, seconds),
        "Plain mean": cell(test.mean(axis=-1)),
        "Best member": cell(test[..., np.argmin([loss(member) for member in members])]),
    }


def predictions(name: str, data_dir: Path | None, cache: Path | None) -> dict:
    if cache is None:
        return models.predictions(name, data_dir)
    if not (path := cache / f"{name}.npz").exists():
        cache.mkdir(parents=True, exist_ok=True)
        np.savez(path, **models.predictions(name, data_dir))
    with np.load(path) as file:
        return dict(file)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--autogluon", metavar="PYTHON", help="without it, AutoGluon is left out")
    parser.add_argument("--data-dir", type=Path, help="local copies of the paper's data sets")
    parser.add_argument("--cache", type=Path, help="a folder that keeps the models' predictions")
    args = parser.parse_args()
    rows = {}
    with greedy.autogluon(args.autogluon) as peer, threadpool_limits(1):
        print(measure.describe_machine())
        for name, metrics in CASES.items():
            data = predictions(name, args.data_dir, args.cache)
            rows |= {f"{name}, {metric}": compare(data, metric, peer) for metric in metrics}
    header = ["Test score (ms)", *next(iter(rows.values()))]
    print(markdown_table(header, [[case, *cells.values()] for case, cells in rows.items()]))


if __name__ == "__main__":
    main()
