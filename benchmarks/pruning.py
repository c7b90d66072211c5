"""Cut 256 trees to 16 on real data: fastfp beside its peers, on test rows.

    python -m benchmarks.pruning --autogluon PYTHON [--data-dir DIR] [--speed]

PYTHON is the interpreter of an environment that has autogluon-core.
"""

import argparse
import json
import subprocess
import tempfile
import timeit
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from scipy import optimize, stats
from sklearn import datasets as bundled
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import KFold, StratifiedKFold, train_test_split
from tqdm import tqdm

import fastfp
from fastfp.blending.errors import reduce_source
from fastfp.blending.weighting import Settings, choose_weights
from fastfp.common.text import markdown_table
from fastfp.ensemble.held_out import HeldOut
from fastfp.ensemble.members import Response
from fastfp.ensemble.pools import Pool
from fastfp.experiments import datasets

BINARY = ("breast_cancer", "heart", "sonar", "arrhythmia", "phishing", "adult")
MULTICLASS = ("iris", "wine", "digits")
REGRESSION = ("diabetes",)
TREES, KEPT, FOLDS, REPEATS, MAX_ROWS = 256, 16, 3, 5, 4500
HOLD_OUT = 0.2  # AutoGluon's default share on small data.
RMSE = "root_mean_squared_error"  # Chooses as mean_squared_error does, by faster code.
DIVERSITIES = (0.1, 0.5, 0.9)


class AutoGluon:
    """The other end of `pruning_autogluon.py`."""

    def __init__(self, worker: subprocess.Popen[str], folder: Path) -> None:
        self.worker, self.job = worker, folder / "job.npz"

    def select(
        self, outputs: np.ndarray, labels: np.ndarray, metric: str, steps: int = KEPT
    ) -> tuple[np.ndarray, float]:
        kind = "regression"
        if metric == "accuracy":
            kind = "multiclass" if outputs.ndim == 3 else "binary"
        np.savez(self.job, outputs=outputs, labels=labels, kind=kind, metric=metric, steps=steps)
        print(self.job, file=self.worker.stdin, flush=True)
        answer = self.worker.stdout.readline()
        if not answer:
            raise SystemExit("the AutoGluon worker failed; is autogluon-core in that environment?")
        weights, seconds = json.loads(answer)
        return np.array(weights), seconds


def load(name: str, data_dir: Path | None) -> tuple[np.ndarray, np.ndarray]:
    if hasattr(bundled, f"load_{name}"):
        return getattr(bundled, f"load_{name}")(return_X_y=True)
    X, y = datasets.load(name, data_dir)
    rows = np.sort(np.random.default_rng(0).permutation(len(y))[:MAX_ROWS])
    return X[rows], (y[rows] > 0).astype(int)


def tree_outputs(forest: Any, X: np.ndarray) -> np.ndarray:
    """Return (rows, trees), or (rows, classes, trees) for over two classes."""
    method = "predict_proba" if hasattr(forest, "classes_") else "predict"
    X = np.ascontiguousarray(X, dtype=np.float32)
    outputs = np.stack([getattr(tree, method)(X, check_input=False) for tree in forest], axis=-1)
    return outputs[:, 1] if outputs.ndim == 3 and outputs.shape[1] == 2 else outputs


def top_nnls(A: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Keep the largest non-negative least-squares weights, and refit them."""
    top = np.argsort(-optimize.nnls(A, b, maxiter=50 * TREES)[0])[:KEPT]
    weights = np.zeros(TREES)
    weights[top] = optimize.nnls(A[:, top], b)[0]
    return weights / weights.sum()


def compare_on_split(
    X: np.ndarray, y: np.ndarray, split: Any, seed: int, regression: bool, peer: AutoGluon | None
) -> Iterator[tuple[str, float, float]]:
    """Yield each method's name, test score in points, and members kept."""
    train, test = split
    grow = RandomForestRegressor if regression else RandomForestClassifier
    forest = grow(TREES, random_state=seed).fit(X[train], y[train])
    on_test = tree_outputs(forest, X[test])

    def judge(weights: np.ndarray, outputs: np.ndarray = on_test) -> tuple[float, float]:
        mean = outputs @ weights
        if regression:
            score = 1 - np.mean((mean - y[test]) ** 2) / np.var(y[test])
        else:
            score = np.mean((mean.argmax(axis=1) if mean.ndim == 2 else mean > 0.5) == y[test])
        return 100 * score, np.count_nonzero(weights)

    blocks = [judge((np.arange(TREES) // KEPT == k) / KEPT)[0] for k in range(TREES // KEPT)]
    yield "full forest", *judge(np.full(TREES, 1 / TREES))
    yield "first 16", blocks[0], KEPT
    yield "any 16", np.mean(blocks), KEPT

    prune = fastfp.SparseEnsembleRegressor if regression else fastfp.SparseEnsembleClassifier
    model = prune(FrozenEstimator(forest), max_members=KEPT, cv="oob").fit(X[train], y[train])
    yield "fastfp", 100 * model.score(X[test], y[test]), len(model.estimators_)
    response = Response(getattr(forest, "classes_", None), "auto")
    source = HeldOut(Pool(FrozenEstimator(forest)), response, (X[train], y[train], None), "oob")
    errors = reduce_source(source).total
    yield "uncapped", *judge(choose_weights(errors, Settings()).weights)
    for share in DIVERSITIES:
        for name, cap in ("fastfp", KEPT), ("uncapped", None):
            weights = choose_weights(errors, Settings(cap, share)).weights
            yield f"{name}, diversity {share}", *judge(weights)

    blocks = list(source.blocks())
    matrix = np.concatenate([np.moveaxis(block.predictions, 0, -1) for block in blocks])
    targets = np.concatenate([block.targets for block in blocks])
    A, b = matrix.reshape(-1, TREES), targets.ravel()
    yield "nnls, top 16", *judge(top_nnls(A, b))
    if peer is None:
        return
    metric = RMSE if regression else "accuracy"
    yield "AutoGluon, out of bag", *judge(peer.select(matrix, y[train], metric)[0])
    yield "AutoGluon, out of bag, squared error", *judge(peer.select(A, b, RMSE)[0])
    strata = None if regression else y[train]
    fit, held = train_test_split(train, test_size=HOLD_OUT, stratify=strata, random_state=seed)
    forest = grow(TREES, random_state=seed).fit(X[fit], y[fit])
    weights = peer.select(tree_outputs(forest, X[held]), y[held], metric)[0]
    yield "AutoGluon, hold-out", *judge(weights, tree_outputs(forest, X[test]))


def compare_on_set(name: str, data_dir: Path | None, repeats: int, peer: AutoGluon | None) -> dict:
    """Return, for each method, (score, members) for each repeat, averaged over its folds."""
    X, y = load(name, data_dir)
    regression, found = name in REGRESSION, {}
    for repeat in tqdm(range(repeats), name, disable=None):
        folds = (KFold if regression else StratifiedKFold)(FOLDS, shuffle=True, random_state=repeat)
        for fold, split in enumerate(folds.split(X, y)):
            seed = FOLDS * repeat + fold
            for method, *figures in compare_on_split(X, y, split, seed, regression, peer):
                found.setdefault(method, np.zeros((repeats, 2)))[repeat] += (
                    np.array(figures) / FOLDS
                )
    return found


def half_width(values: np.ndarray) -> str:
    """Return half of the 95% t interval for the mean."""
    if len(values) < 2:
        return "-"
    return f"±{stats.t.ppf(0.975, len(values) - 1) * stats.sem(values):.2f}"


def report(title: str, results: dict[str, dict]) -> None:
    print(f"\n{title}\n")
    header, rows = ["Method", "Members", "Mean", "Minus reference", "95%, repeats", "95%, sets"], []
    table = {m: np.array([r[m] for r in results.values()]) for m in next(iter(results.values()))}
    for method, figures in table.items():
        scores = figures[..., 0]
        gains = scores - table["uncapped" if "uncapped," in method else "fastfp"][..., 0]
        cells = [method, f"{figures[..., 1].mean():.1f}", f"{scores.mean():.2f}"]
        cells += [f"{gains.mean():+.2f}", half_width(gains.mean(0)), half_width(gains.mean(1))]
        rows.append(cells + [f"{s:.1f}" for s in scores.mean(axis=1)])
    print(markdown_table([*header, *results], rows))


def compare_speed(peer: AutoGluon) -> None:
    """Choose 25 of 200 correlated members from 20,000 rows, from the matrix to the weights."""
    rng = np.random.default_rng(0)
    y = rng.normal(size=20_000)
    shared = rng.normal(size=(len(y), 10)) @ rng.uniform(0, 0.3, (10, 200))
    X = y[:, None] + shared + rng.uniform(0.5, 1.5, 200) * rng.normal(size=shared.shape)

    def ours() -> np.ndarray:
        return fastfp.Problem(X, y).select(25, sum_to_t1=True).weights

    def describe(weights: np.ndarray, seconds: float) -> str:
        error, kept = np.mean((X @ weights - y) ** 2), np.count_nonzero(weights)
        return f"{1e3 * seconds:.1f} ms, {kept} members, squared error {error:.5f}"

    for metric in ("mean_squared_error", RMSE):
        rounds = []
        for _ in range(3):
            theirs, seconds = peer.select(X, y, metric, steps=25)
            rounds.append((seconds, min(timeit.repeat(ours, number=1, repeat=3))))
        slow, fast = np.median(rounds, axis=0)
        print(f"AutoGluon, {metric}: {describe(theirs, slow)}")
        print(f"fastfp: {describe(ours(), fast)}; {slow / fast:.0f} times as fast")


def run(args: argparse.Namespace, peer: AutoGluon | None) -> None:
    results = {name: compare_on_set(name, args.data_dir, args.repeats, peer) for name in args.sets}
    print('The reference is "fastfp"; for uncapped rows with diversity it is "uncapped".')
    for title, names in [("Accuracy, %", BINARY + MULTICLASS), ("R², %", REGRESSION)]:
        if part := {name: results[name] for name in names if name in results}:
            report(title, part)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--autogluon", metavar="PYTHON", help="without it, AutoGluon is left out")
    parser.add_argument("--data-dir", type=Path, help="local copies of the paper's data sets")
    everything = BINARY + MULTICLASS + REGRESSION
    parser.add_argument("--sets", nargs="+", choices=everything, default=everything)
    parser.add_argument("--repeats", type=int, default=REPEATS)
    parser.add_argument("--speed", action="store_true", help="time the selection instead")
    args = parser.parse_args()
    if args.autogluon is None:
        if args.speed:
            parser.error("--speed needs --autogluon")
        run(args, None)
        return
    command = [args.autogluon, str(Path(__file__).with_name("pruning_autogluon.py"))]
    with (
        tempfile.TemporaryDirectory() as folder,
        subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
        ) as worker,
    ):
        peer = AutoGluon(worker, Path(folder))
        if args.speed:
            compare_speed(peer)
        else:
            run(args, peer)


if __name__ == "__main__":
    main()
