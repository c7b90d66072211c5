"""What shrinkage, negative weights and weights for each series gain on unseen rows."""

import argparse
import time
import warnings
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from sklearn import datasets
from sklearn.ensemble import ExtraTreesRegressor, HistGradientBoostingRegressor
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import Ridge, RidgeCV
from sklearn.neighbors import KNeighborsRegressor
from sklearn.preprocessing import scale

from fastfp import Blend

from . import command, pools

_ROWS = (100,) if pools.SMALL else (100, 300, 1000)
_REPEATS, _SERIES = (1, 20) if pools.SMALL else (10, 500)
_OPTIONS = {
    "default": {},
    'shrinkage="auto"': {"shrinkage": "auto"},
    "and max_members=10": {"shrinkage": "auto", "max_members": 10},
    "and negative=True": {"shrinkage": "auto", "negative": True},
}


def own_pools() -> Iterator[pools.Data]:
    """Yield the predictions of 40 models with random settings, on generated data and on digits."""
    generator, digits = np.random.default_rng(0), datasets.load_digits(return_X_y=True)
    tables = [
        datasets.make_friedman1(3400, noise=1.0, random_state=0),
        datasets.make_friedman2(3400, noise=100.0, random_state=0),
        datasets.make_friedman3(3400, noise=0.1, random_state=0),
        datasets.make_regression(3400, 30, noise=100.0, random_state=0),
        digits,
    ]
    kinds = [
        lambda u: Ridge(10 ** (3 * u)),
        lambda u: KNeighborsRegressor(2 + int(20 * u)),
        lambda u: KernelRidge(0.3, kernel="rbf", gamma=10 ** (2 * u - 2.5)),
        lambda u: ExtraTreesRegressor(15, max_features=0.2 + 0.8 * u, random_state=0),
        lambda u: HistGradientBoostingRegressor(max_iter=50, max_depth=2 + int(5 * u)),
    ]
    for A, y in tables[: 1 if pools.SMALL else None]:
        order = generator.permutation(len(y))
        A, y = scale(A[order]), scale(y[order].astype(float))
        models = (kinds[k % 5](generator.random()).fit(A[:400], y[:400]) for k in range(40))
        yield np.column_stack([model.predict(A[400:]) for model in models]), y[400:]


def greedy(errors: np.ndarray) -> np.ndarray:
    """Return the best of 25 steps of Caruana's selection with replacement."""
    C, counts, steps = errors.T @ errors, np.zeros(errors.shape[1]), []
    for _ in range(25):
        counts[(2 * counts @ C + C.diagonal()).argmin()] += 1
        steps.append(counts / counts.sum())
    return min(steps, key=lambda w: w @ C @ w)


def _trial(X: np.ndarray, y: np.ndarray, rows: int, seed: int) -> np.ndarray:
    """Return each method's test error and members, with RidgeCV and greedy selection last."""
    fit, test = np.split(np.random.default_rng(seed).permutation(len(y)), [rows])
    blends = [Blend.fit(X[fit], y[fit], cv=None, **each) for each in _OPTIONS.values()]
    w, ridge = greedy(X[fit] - y[fit, None]), RidgeCV(np.logspace(-3, 3, 13)).fit(X[fit], y[fit])
    predictions = [*(b.apply(X[test]) for b in blends), ridge.predict(X[test]), X[test] @ w]
    kept = [*(len(blend.members) for blend in blends), X.shape[1], np.count_nonzero(w)]
    return np.array([[np.mean((p - y[test]) ** 2) for p in predictions], kept])


def blends(found: list[pools.Data]) -> Iterator[list[str]]:
    """Yield each method's test error over greedy selection's, and the members that it keeps."""
    columns = []
    for rows in _ROWS:
        trials = [
            np.mean([_trial(X, y, rows, seed) for seed in range(_REPEATS)], axis=0)
            for X, y in found
            if len(y) > 1.3 * rows
        ]
        errors, kept = np.moveaxis(trials, 1, 0)
        excess = np.expm1(np.log(errors / errors[:, -1:]).mean(axis=0))
        columns.append(
            [f"{e:+.1%} ({k:.0f})" for e, k in zip(excess, kept.mean(axis=0), strict=True)]
        )
    for name, *cells in zip([*_OPTIONS, "RidgeCV", "greedy selection"], *columns, strict=True):
        yield [name, *cells]


def own_series(count: int) -> pools.Data:
    """Return eight simple forecasts of the last 48 steps of series that differ in kind and size."""
    generator, t = np.random.default_rng(0), np.arange(84)
    walk, trend, season, size = generator.random((4, count, 1)) ** 2
    y = generator.normal(size=(count, 84)) + walk * generator.normal(size=(count, 84)).cumsum(1)
    y = (y + 0.3 * trend * t + 4 * season * np.sin(t * np.pi / 6) + 30) * 1e4**size
    past = np.lib.stride_tricks.sliding_window_view(y, 36, axis=1)[:, :-1]
    last, year, drift = past[..., -1], past[..., -12], (past[..., -1] - past[..., 0]) / 35
    means = [past[..., -k:].mean(axis=-1) for k in (3, 12, 36)]
    seasonal = means[1] + past[..., ::12].mean(axis=-1) - means[2]
    return np.stack([last, last + drift, year, year + 12 * drift, seasonal, *means], -1), y[:, 36:]


def _by_series(X: np.ndarray, y: np.ndarray) -> dict[str, float]:
    """Fit on three quarters of each series, and return the errors on the rest over the mean's."""
    cut, n, labels = 3 * y.shape[1] // 4, X.shape[-1], np.arange(len(y))
    past, new = (X[:, :cut].reshape(-1, n), y[:, :cut].ravel()), X[:, cut:].reshape(-1, n)
    by, later = {"by": labels.repeat(cut)}, labels.repeat(y.shape[1] - cut)
    options = {"task": "regression", "cv": None}
    inverse = 1 / (((X - y[..., None])[:, :cut] ** 2).mean(axis=1) + 1e-12)
    found = {
        "by=": Blend.fit(*past, **by, **options).apply(new, later),
        "by=, with shrinkage=0": Blend.fit(*past, **by, **options, shrinkage=0).apply(new, later),
        "one blend for all": Blend.fit(*past, **options).apply(new),
        "inverse-error weights": np.vecdot(new, (inverse / inverse.sum(1)[:, None])[later]),
        "the median": np.median(new, axis=1),
        "the mean": new.mean(axis=1),
    }
    unit = np.abs(X - y[..., None])[:, :cut].mean(axis=(1, 2))[later]
    errors = {name: np.mean(np.abs(p - y[:, cut:].ravel()) / unit) for name, p in found.items()}
    return {name: error / errors["the mean"] for name, error in errors.items()}


def _load(folder: Path) -> list[pools.Data]:
    files = map(np.load, sorted(folder.glob("*.npz")))
    return [(file["X"].astype(float), file["y"]) for file in files if file["y"].dtype.kind == "f"]


def main() -> None:
    """Print the two tables, and the time for many series."""
    parser = argparse.ArgumentParser(prog="python -m benchmarks.shrinkage", description=__doc__)
    parser.add_argument("--pools", type=Path, help="a folder of .npz files of X and a real y")
    parser.add_argument("--series", type=Path, help="the same, with X as (series, time, members)")
    args = parser.parse_args()
    warnings.filterwarnings("ignore", "duplicate members")
    found = _load(args.pools) if args.pools else list(own_pools())
    command.print_table(
        ["Method", *map("{} rows".format, _ROWS)], [20, *[12] * len(_ROWS)], blends(found)
    )
    sets = _load(args.series) if args.series else [own_series(_SERIES)]
    ratios = [
        _by_series(X.reshape(len(X), -1, X.shape[-1]), y.reshape(len(y), -1)) for X, y in sets
    ]
    means = {name: np.expm1(np.mean([np.log(each[name]) for each in ratios])) for name in ratios[0]}
    lines = ([name, f"{excess:+.1%}"] for name, excess in means.items())
    command.print_table(["Method", "Scaled error"], [24, 12], lines)
    X, y = (each[:, :36] for each in own_series(200 * _SERIES))
    data, start = (X.reshape(-1, 8), y.ravel()), time.perf_counter()
    Blend.fit(*data, by=np.arange(len(y)).repeat(36))
    print(f"\n{len(y):,} series of 36 rows by 8 members: {time.perf_counter() - start:.1f} s")


if __name__ == "__main__":
    main()
