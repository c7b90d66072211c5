"""Make the pools on Adult's rows that the performance page measures.

    python -m benchmarks.adult adult.npz                  the ±1 votes of 100 bagged SVMs
    python -m benchmarks.adult trees.npz --trees 4000     the real outputs of small trees

The members are fitted on one third of the data set, and predict the other 21,707 rows.
"""

import argparse
from pathlib import Path

import numpy as np
from sklearn.tree import DecisionTreeRegressor
from tqdm import trange

from fastfp.experiments import bagging, datasets

ROWS, SVMS, SVM_BAG, TREE_BAG = 21_707, 100, 1000, 2000


def main() -> None:
    """Fit the members, and save X and y."""
    parser = argparse.ArgumentParser(
        "python -m benchmarks.adult", description=__doc__.splitlines()[0]
    )
    parser.add_argument("output", type=Path)
    parser.add_argument("--trees", type=int, metavar="N", help="so many trees, in place of SVMs")
    parser.add_argument("--data-dir", type=Path, help="a folder with a9a, in place of a download")
    args, rng = parser.parse_args(), np.random.default_rng(0)
    features, labels = datasets.load("adult", args.data_dir)
    queries, y, seen, known = features[:ROWS], labels[:ROWS], features[ROWS:], labels[ROWS:]
    if args.trees is None:
        bags = rng.integers(len(known), size=(SVMS, SVM_BAG))
        ayes = bagging.votes(seen, known, bags, bagging.Svm(1.0, 1.0), queries, lambda: None)
        X = np.where(ayes, 1, -1).astype(np.int8)
    else:
        X, queries = np.empty((ROWS, args.trees), np.float32), queries.astype(np.float32)
        for j in trange(args.trees, disable=None):
            bag = rng.integers(len(known), size=TREE_BAG)
            tree = DecisionTreeRegressor(max_features="sqrt", min_samples_leaf=10, random_state=j)
            X[:, j] = tree.fit(seen[bag], known[bag]).predict(queries, check_input=False)
    np.savez(args.output, X=X, y=y)


if __name__ == "__main__":
    main()
