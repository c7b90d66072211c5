"""A few of a boosted model's rounds: chosen by fastfp, the first ones, or a new small model."""

import argparse
import warnings
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from sklearn import datasets, ensemble, metrics
from sklearn.model_selection import train_test_split

import fastfp

from . import command, measure, pools, pruning_data

_RATE, _SMALL_RATES = 0.03, (0.1, 0.2, 0.3, 0.5)
# The full model's rounds and rate, and the rounds to keep. None is the library's default rate.
_CUTS = [(30, _RATE, 3)] if pools.SMALL else [(300, _RATE, 30), (100, None, 16)]
_DEFAULT_RATES = {"lightgbm": 0.1, "xgboost": 0.3, "histogram": 0.1}
_LIBRARIES = tuple(_DEFAULT_RATES)


def make(library: str, classes: bool, rounds: int, rate: float) -> Any:
    """Return an unfitted model, with the library's default trees."""
    kind = "Classifier" if classes else "Regressor"
    if library == "histogram":
        model = getattr(ensemble, f"HistGradientBoosting{kind}")
        return model(max_iter=rounds, learning_rate=rate, early_stopping=False)
    name, quiet = ("LGBM", {"verbose": -1}) if library == "lightgbm" else ("XGB", {})
    return getattr(__import__(library), name + kind)(
        n_estimators=rounds, learning_rate=rate, **quiet
    )


def _outputs(model: Any, X: np.ndarray) -> np.ndarray:
    return getattr(model, "predict_proba", model.predict)(X)


def _loss(model: Any, X: np.ndarray, y: np.ndarray) -> float:
    if hasattr(model, "classes_"):
        return metrics.log_loss(y, model.predict_proba(X), labels=model.classes_)
    return metrics.mean_squared_error(y, model.predict(X))


def compare(
    library: str, rounds: int, rate: float, count: int, X: np.ndarray, y: np.ndarray
) -> np.ndarray:
    """Return each small model's test loss over the full one's, and its squared distance from it."""
    classes = y.dtype.kind != "f"
    X, X_test, y, y_test = train_test_split(X, y, random_state=0, stratify=y if classes else None)
    full = make(library, classes, rounds, rate).fit(X, y)
    A, B, a, b = train_test_split(X, y, random_state=0, stratify=y if classes else None)
    best = min(_SMALL_RATES, key=lambda r: _loss(make(library, classes, count, r).fit(A, a), B, b))
    small = [make(library, classes, count, each).fit(X, y) for each in (rate, best)]
    small.append(fastfp.compress_forest(full, X, count, random_state=0))
    expected, loss = _outputs(full, X_test), _loss(full, X_test, y_test)
    distances = [np.mean((_outputs(model, X_test) - expected) ** 2) for model in small]
    losses = [_loss(model, X_test, y_test) / loss for model in small]
    return np.array([losses, distances / expected.var(axis=0).mean()])


def tables(data_dir: Path | None) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yield the data sets of the benchmark for forests that have 1,000 rows or more."""
    if pools.SMALL:
        yield datasets.load_diabetes(return_X_y=True)
        return
    for name in (*pruning_data.CLASSIFICATION, *pruning_data.REGRESSION):
        X, y = pruning_data.load(name, data_dir, 10_000)
        if len(y) >= 1000:
            classes = name in pruning_data.CLASSIFICATION
            yield X, np.unique(y, return_inverse=True)[1] if classes else y.astype(float)


def cost(library: str) -> list[str]:
    """Return the time of a large fit and of its compression, and the latter's peak allocation."""
    X, y = datasets.make_friedman1(1000 if pools.SMALL else 100_000, 20, noise=1, random_state=0)
    model = make(library, False, 100 if pools.SMALL else 1000, _RATE)
    compress = partial(fastfp.compress_forest, model, X, 10 if pools.SMALL else 100)
    times = measure.once(partial(model.fit, X, y)), measure.once(compress)
    peak = measure.peak_bytes(compress)
    return [library, *(f"{seconds:.1f} s" for seconds in times), f"{peak / 1e6:.0f} MB"]


def main() -> None:
    """Print the two tables."""
    parser = argparse.ArgumentParser("python -m benchmarks.boosting", description=__doc__)
    parser.add_argument("--data-dir", type=Path, help="the paper's data sets, if they are at hand")
    parser.add_argument("--libraries", nargs="+", choices=_LIBRARIES, default=_LIBRARIES)
    args = parser.parse_args()
    warnings.filterwarnings("ignore", "X does not have valid feature names")
    data = list(tables(args.data_dir))

    def lines(rounds: int, rate: float | None, count: int) -> Iterator[list[str]]:
        for library in args.libraries:
            cut = rounds, rate or _DEFAULT_RATES[library], count
            found = np.array([compare(library, *cut, *each) for each in data])
            losses, distances = np.exp(np.log(found).mean(axis=0))
            means = (f"{a - 1:+.1%} ({b:.2%})" for a, b in zip(losses, distances, strict=True))
            yield [library, *means, f"{found[:, 0, -1].max() - 1:+.0%}"]

    print(f"Test loss over the full model's (and distance from it), on {len(data)} data sets")
    for rounds, rate, count in _CUTS:
        print(f"{rounds} rounds at a rate of {rate or 'the default'}, cut to {count}:")
        header = ["Library", "First rounds", "Retrained", "fastfp", "Its worst"]
        command.print_table(header, [10, 18, 18, 18, 10], lines(rounds, rate, count))
    command.print_table(
        ["Library", "Fit", "fastfp", "Memory"], [10, 8, 8, 8], map(cost, args.libraries)
    )


if __name__ == "__main__":
    main()
