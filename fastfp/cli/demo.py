"""Bag 100 SVMs on a bundled data set, weight them, and compare with the closed form."""

import argparse
import timeit
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from ..common.arrays import Floats


def configure(parser: argparse.ArgumentParser) -> None:
    """Add the command's arguments."""
    parser.add_argument("--seed", type=int, default=0, help="for the split and the bags")


_MEANING = """
members        How many of the 100 SVMs keep a weight. The others need never run again.
test accuracy  On rows that neither the SVMs nor the weights have seen. One row is 0.7 points.
gap            A proved bound on how much better any allowed weights could fit the training rows.
               Near 0, the weights are optimal. The closed form ignores the constraints.
time           From the votes to the weights, the best of 20 calls."""


def _closed_form(X: Floats, y: Floats) -> Floats:
    return np.linalg.pinv(X.T @ X, hermitian=True) @ (X.T @ y)


def run(args: argparse.Namespace) -> None:
    """Print one line for each method."""
    from sklearn.datasets import load_breast_cancer
    from sklearn.ensemble import BaggingClassifier
    from sklearn.model_selection import train_test_split
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler
    from sklearn.svm import SVC

    from ..api import solve, solve_incremental
    from ..problem import Problem

    features, labels = load_breast_cancer(return_X_y=True)
    train, test = train_test_split(np.arange(len(labels)), stratify=labels, random_state=args.seed)
    member = make_pipeline(StandardScaler(), SVC())
    bag = BaggingClassifier(member, 100, max_samples=0.25, random_state=args.seed)
    bag.fit(features[train], labels[train])
    votes = np.column_stack([2.0 * svm.predict(features) - 1 for svm in bag.estimators_])
    truth = 2.0 * labels - 1
    print(f"Breast cancer: 100 bagged SVMs, {len(train)} training rows, {len(test)} test rows.")

    X, y = votes[train], truth[train]
    low, high = Problem(X, y).diversity_range(1.0)
    t2 = low + 0.1 * (high - low)
    print(f"t1 = 1, t2 = {t2:.1f}\n")

    def report(name: str, w: Floats, gap: str, time: str) -> None:
        accuracy = np.mean((votes[test] @ w > 0) == (truth[test] > 0))
        print(f"{name:22}{np.count_nonzero(w):>8}{accuracy:>15.1%}{gap:>10}{time:>11}")

    print(f"{'method':22}{'members':>8}{'test accuracy':>15}{'gap':>10}{'time':>11}")
    report("plain vote", np.ones(100), "-", "-")
    methods: list[tuple[str, Callable[[], Any]]] = [
        ("closed form (NumPy)", partial(_closed_form, X, y)),
        ("solve_incremental", partial(solve_incremental, X, y, 1.0, t2)),
        ("solve", partial(solve, X, y, 1.0, t2)),
    ]
    for name, call in methods:
        found = call()
        time = f"{1e3 * min(timeit.repeat(call, number=1, repeat=20)):.2f} ms"
        if isinstance(found, np.ndarray):
            report(name, found, "-", time)
        else:
            report(name, found.weights, f"{found.gap:.0e}", time)
    print(_MEANING)
