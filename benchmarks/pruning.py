"""Cut 256 trees to 16 on real data: fastfp beside its peers and beside retraining, on test rows.

    python -m benchmarks.pruning [--autogluon PYTHON] [--data-dir DIR] [--sets ...] [--speed]

PYTHON is the interpreter of an environment that has autogluon-core.
"""

import argparse
import copy
import pickle
import time
import timeit
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from scipy import stats
from sklearn import ensemble
from sklearn.base import clone, is_classifier
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import GridSearchCV
from threadpoolctl import threadpool_limits
from tqdm import tqdm

import fastfp
from fastfp.common.text import markdown_table

from . import greedy
from . import pruning_data as data
from . import pruning_selectors as selectors

TREES, KEPT = 256, 16
LEAF_SIZES = (1, 2, 5, 10, 20)
LEAST_PROBABILITY = 1e-3  # In log loss, since a few trees often give a class exactly 0.
FULL, ANY, COMPRESSED = "Full forest", "Any 16", "Compressed"
FIGURES = ("score", "log loss", "distance", "nodes", "bytes", "seconds")


def count_nodes(model: Any) -> int:
    if hasattr(model, "estimators_"):
        return sum(tree.tree_.node_count for tree in model)
    return sum(len(tree.nodes) for stage in model._predictors for tree in stage)  # noqa: SLF001


def some_trees(forest: Any, indices: Any) -> Any:
    part = copy.copy(forest)
    part.estimators_ = [forest[k] for k in indices]
    return part.set_params(n_estimators=len(part.estimators_))


def boosting(forest: Any, nodes: int) -> Any:
    """Return histogram boosting of at most `nodes`, in trees small enough for 100 stages."""
    classes = getattr(forest, "n_classes_", 1)
    per_stage = nodes // (classes if classes > 2 else 1)
    leaves = int(np.clip((per_stage // 100 + 1) // 2, 4, 31))
    stages = max(1, per_stage // (2 * leaves - 1))
    kind = ensemble.HistGradientBoostingRegressor
    if is_classifier(forest):
        kind = ensemble.HistGradientBoostingClassifier
    rate = float(np.clip(10 / stages, 0.1, 0.5))
    options = {"max_iter": stages, "max_leaf_nodes": leaves, "early_stopping": stages > 100}
    return kind(learning_rate=rate, random_state=forest.random_state, **options)


def small_models(
    forest: Any, X: np.ndarray, y: np.ndarray, peer: greedy.AutoGluon | None
) -> Iterator[tuple[str, Any, np.ndarray | None]]:
    """Yield each method's name and model, and the weights of its trees if it has not got them."""
    for first in range(0, TREES, KEPT):
        yield ANY, some_trees(forest, range(first, first + KEPT)), None

    errors = selectors.corrected_errors(forest, X, y)
    chosen = {"SciPy `nnls`, top 16": selectors.top_nnls(errors, KEPT)}
    if peer is not None:
        chosen["AutoGluon, 16 steps"] = peer.select(errors, np.zeros(len(errors)), KEPT)[0]
    for name, weights in chosen.items():
        yield name, some_trees(forest, np.flatnonzero(weights)), weights[weights > 0]
    prune = fastfp.SparseEnsembleRegressor
    if is_classifier(forest):
        prune = fastfp.SparseEnsembleClassifier
    for name, share in ("Pruned", 0), ("Pruned, `diversity=0.5`", 0.5):
        model = prune(FrozenEstimator(forest), max_members=KEPT, cv="oob", diversity=share)
        yield name, model.fit(X, y).to_forest(), None

    seed = forest.random_state
    small = fastfp.compress_forest(forest, X, KEPT, random_state=seed)
    yield COMPRESSED, small, None
    nodes = count_nodes(small)
    smaller = fastfp.compress_forest(forest, X, KEPT, max_nodes=nodes // 4, random_state=seed)
    yield "Compressed, ¼ of the nodes", smaller, None

    new = clone(forest).set_params(n_estimators=KEPT)
    search = GridSearchCV(new, {"min_samples_leaf": LEAF_SIZES}, cv=3).fit(X, y)
    yield "New forest of 16, tuned", search.best_estimator_, None
    yield "Histogram boosting", boosting(forest, nodes).fit(X, y), None


def measure(
    model: Any, weights: np.ndarray | None, X: np.ndarray, y: np.ndarray, full: np.ndarray
) -> list[float]:
    """Return `FIGURES`. The distance is from `full`, the whole forest's outputs."""
    method = "predict_proba" if is_classifier(model) else "predict"
    predict = getattr(model, method)
    batch = np.resize(X, (1000, X.shape[1]))
    seconds = timeit.timeit(lambda: predict(batch), timer=time.process_time, number=1) / len(batch)
    if weights is None:
        outputs = predict(X)
    else:
        outputs = sum(w * getattr(t, method)(X) for t, w in zip(model, weights, strict=True))
    if is_classifier(model):
        score = np.mean(outputs.argmax(axis=1) == y)
        loss = -np.log(np.maximum(outputs[np.arange(len(y)), y], LEAST_PROBABILITY)).mean()
        distance = np.mean(outputs.argmax(axis=1) != full.argmax(axis=1))
    else:
        score, loss = 1 - np.mean((outputs - y) ** 2) / y.var(), np.nan
        distance = np.mean((outputs - full) ** 2) / y.var()
    size = len(pickle.dumps(model))
    return [100 * score, loss, 100 * distance, count_nodes(model), size, seconds]


def compare_on_set(
    name: str, data_dir: Path | None, peer: greedy.AutoGluon | None
) -> dict[str, np.ndarray]:
    """Return each method's `FIGURES`, averaged over the splits."""
    X, y = data.load(name, data_dir)
    regression, found = name in data.REGRESSION, {}
    grow = ensemble.RandomForestRegressor if regression else ensemble.RandomForestClassifier
    for seed, (train, test) in enumerate(tqdm(list(data.splits(name, y)), name, disable=None)):
        forest = grow(TREES, random_state=seed).fit(X[train], y[train])
        full = (forest.predict if regression else forest.predict_proba)(X[test])
        for method, *model in (FULL, forest, None), *small_models(forest, X[train], y[train], peer):
            found.setdefault(method, []).append(measure(*model, X[test], y[test], full))
    return {method: np.mean(figures, axis=0) for method, figures in found.items()}


def report(results: dict[str, dict[str, np.ndarray]], regression: bool) -> None:
    """Print the means over the sets, geometric for sizes and times, and then each set's score."""
    methods = next(iter(results.values()))
    table = {m: np.array([figures[m] for figures in results.values()]) for m in methods}
    gap, rows = np.mean(table[FULL][:, 0] - table[ANY][:, 0]), []
    for method, figures in table.items():
        gains = figures[:, 0] - table[ANY][:, 0]
        gain = f"{gains.mean():+.2f}"
        if len(gains) > 1:
            gain += f" ±{stats.t.ppf(0.975, len(gains) - 1) * stats.sem(gains):.2f}"
        score, loss, distance = figures[:, :3].mean(axis=0)
        nodes, size, seconds = stats.gmean(figures[:, 3:])
        row = [method, f"{score:.2f}", "" if method == ANY else gain, f"{gains.mean() / gap:.0%}"]
        row += [f"{loss:.3f}"] * (not regression) + [f"{distance:.2f}"]
        rows.append([*row, f"{nodes:,.0f}", f"{size / 1e3:,.0f}", f"{seconds * 1e6:.1f}"])
    header = ["Method", "R², %" if regression else "Accuracy, %", "Over any 16", "Gap closed"]
    header += ["Distance, %"] if regression else ["Log loss", "Changed, %"]
    print(markdown_table([*header, "Nodes", "kB", "µs a row"], rows), end="\n\n")
    scores = [[m, *(f"{score:.2f}" for score in figures[:, 0])] for m, figures in table.items()]
    print(markdown_table(["Method", *results], scores), end="\n\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--autogluon", metavar="PYTHON", help="without it, AutoGluon is left out")
    parser.add_argument("--data-dir", type=Path, help="local copies of the paper's data sets")
    everything = [*data.CLASSIFICATION, *data.REGRESSION]
    parser.add_argument("--sets", nargs="+", choices=everything, default=everything)
    parser.add_argument("--speed", action="store_true", help="time the selection instead")
    args = parser.parse_args()
    if args.speed and args.autogluon is None:
        parser.error("--speed needs --autogluon")
    with greedy.autogluon(args.autogluon) as peer, threadpool_limits(1):
        if args.speed:
            selectors.compare_speed(peer)
            return
        for task in data.CLASSIFICATION, data.REGRESSION:
            if names := [name for name in args.sets if name in task]:
                results = {name: compare_on_set(name, args.data_dir, peer) for name in names}
                report(results, regression=task is data.REGRESSION)


if __name__ == "__main__":
    main()
