"""`compress_forest`: a few of a forest's trees, refitted to predict as all of them do."""

import copy
from collections.abc import Sequence
from typing import Any

import numpy as np
from joblib import effective_n_jobs
from numpy.typing import NDArray
from sklearn.base import clone, is_classifier
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted
from tqdm.auto import tqdm

from ..common import validation
from ..common.threads import map_in_order
from ..kernels import trees as kernels
from ..kernels.trees import Singles, Splits, Unsigned
from . import budget, building, refit, safeguards, sklearn_private
from .boosted.compress import adapter_for, compress_boosted
from .routing import leaves_of, splits_of
from .scale import Amounts, Probabilities, Scale
from .synthetic import SyntheticRows

_SYNTHETIC_PER_ROW = 4
_CHOOSING_SHARE = 0.3  # Of all rows: those on which the trees are chosen.
_MOST_CANDIDATES = 256
_SWEEPS = 10


def compress_forest(
    forest: Any,
    X: Any,
    max_trees: int = 16,
    *,
    max_nodes: int | None = None,
    random_state: Any = None,
    n_jobs: int | None = None,
    verbose: int = 0,
) -> Any:
    """Return a small forest of the same type that predicts nearly as `forest` does.

    It holds a few of the trees, with their values refitted to the whole forest's predictions on X
    and on synthetic rows near X. Its leaves stay probabilities, or within the forest's range.

    Of a boosted model it keeps a few trees for each class, with new factors that match the model's
    raw scores on X.

    Parameters
    ----------
    forest : a fitted random forest, extra trees, or boosted model
        Boosted are scikit-learn's two kinds, and LightGBM's and XGBoost's estimators and boosters.
        It is not changed. If it is within the limits already, its trees are copied as they are.
    X : whatever the forest's `predict` takes
        Rows like those to come, such as the training rows. No labels are needed. It warns if they
        are very few, or leave out a part of what the forest was fitted on.
    max_trees : int, default 16
        For a boosted model, the rounds.
    max_nodes : int, optional
        A hard limit on the nodes of all trees together. A tight one may keep fewer trees.
        For forests only.
    random_state : int or RandomState, optional
        Seeds the synthetic rows and the choice of trees.
    n_jobs : int, optional
        Threads that send rows through the trees. The result does not depend on it.
    verbose : int, default 0
        Show progress bars.
    """
    adapter = adapter_for(forest := building.thaw(forest))
    forest = forest if adapter else _checked(forest)
    if np.ndim(max_trees):
        raise TypeError("max_trees must be an integer; compress_forest takes no labels")
    max_trees = validation.count(max_trees, "max_trees")
    max_nodes = None if max_nodes is None else validation.count(max_nodes, "max_nodes")
    generator = np.random.default_rng(check_random_state(random_state).randint(2**31 - 1))
    if adapter:
        if max_nodes is not None:
            raise ValueError("max_nodes is for forests; limit a boosted model by max_trees")
        return compress_boosted(adapter(forest), X, max_trees, generator, bool(verbose))
    threads = effective_n_jobs(n_jobs)
    X = sklearn_private.checked_for_predict(forest, X)
    trees = [member.tree_ for member in forest.estimators_]

    small_enough = max_nodes is None or sum(tree.node_count for tree in trees) <= max_nodes
    if len(trees) <= max_trees and small_enough:
        return _like(forest, [building.with_values(t, t.value, None, t.n_features) for t in trees])
    scale = Probabilities(forest.n_classes_) if is_classifier(forest) else Amounts(trees)
    columns, splits = _splits(trees)
    safeguards.warn_if_unlike_training_rows(trees, splits, X)
    rows = SyntheticRows(X, columns, generator)
    rows.extend(max(scale.least_synthetic_rows, _SYNTHETIC_PER_ROW * len(rows)), splits)
    values = [scale.read(tree) for tree in trees]

    def on_rows(index: int, leaves: Unsigned) -> refit.Tree:
        nodes = np.arange(len(values[index]))
        return refit.Tree(index, nodes, splits[index].children, leaves, values[index])

    count, some = min(max_trees, len(trees)), int(_CHOOSING_SHARE * len(rows))
    leaves = np.empty((min(len(trees), max(_MOST_CANDIDATES, 2 * count)), some), np.uint32)
    with tqdm(total=len(rows), desc="Forest's outputs", unit=" rows", disable=not verbose) as bar:
        targets = _predict(rows, splits, values, leaves, threads, bar)
    with tqdm(total=count, desc="Choosing trees", unit=" trees", disable=not verbose) as bar:
        candidates = [on_rows(*pair) for pair in enumerate(leaves)]
        chosen = refit.choose(candidates, targets[:some], count, scale, generator, bar.update)
    kept = [tree.index for tree in chosen]
    del candidates, chosen

    leaves = np.empty((count, len(rows)), np.uint32)
    with tqdm(total=len(rows), desc="Refitting", unit=" rows", disable=not verbose) as bar:
        _predict(rows, [splits[j] for j in kept], [values[j] for j in kept], leaves, threads, bar)
        chosen = [on_rows(*pair) for pair in zip(kept, leaves, strict=True)]
        refitted = _refit(chosen, targets, scale, max_nodes)
    for tree in refitted:
        tree.restore_unreached(values[tree.index], scale)
    return _like(
        forest,
        [
            building.subtree(trees[t.index], t.nodes, t.children, scale.restore(t.values))
            for t in refitted
        ],
    )


def _checked(forest: Any) -> Any:
    """Return the forest, if refitting its leaves is sound."""
    name = type(forest).__name__
    if not isinstance(forest, building.FORESTS):
        raise TypeError(
            "forest must be a scikit-learn random forest or extra trees, or a boosted model of "
            f"scikit-learn, LightGBM or XGBoost, not {name}. For a pipeline, pass its last step "
            "and the transformed X; for a search, its best_estimator_"
        )
    check_is_fitted(forest)
    building.require_numerical(forest)
    if not building.predicts_as_scikit_learn_does(forest):
        raise TypeError(f"{name} predicts in its own way, which refitted leaves would not follow")
    if is_classifier(forest) and forest.n_outputs_ > 1:
        raise ValueError("the forest classifies several targets; one is needed")
    if forest.monotonic_cst is not None and np.any(forest.monotonic_cst):
        raise ValueError(
            "refitted leaves would break the forest's monotonic_cst. Pruning keeps it: use "
            "SparseEnsembleClassifier or SparseEnsembleRegressor, and to_forest()"
        )
    return forest


def _splits(trees: Sequence[Any]) -> tuple[NDArray[np.intp], list[Splits]]:
    """Return the columns that any tree reads, and the trees as they read those columns alone."""
    used = np.zeros(trees[0].n_features, bool)
    for tree in trees:
        used[np.maximum(tree.feature, 0)] = True
    renumbered = np.cumsum(used) - 1
    return np.flatnonzero(used), [splits_of(tree, renumbered) for tree in trees]


def _predict(
    rows: SyntheticRows,
    splits: Sequence[Splits],
    values: Sequence[Singles],
    leaves: Unsigned,
    threads: int,
    bar: Any,
) -> Singles:
    """Return the trees' mean output. Fill `leaves` for as many trees and rows as it holds."""
    total = np.zeros((len(rows), values[0].shape[1]), np.float32)

    def visit(span: slice) -> int:
        block, own, recorded = rows.block(span), total[span], leaves[:, span]
        for j, tree in enumerate(splits):
            found = leaves_of(tree, block)
            kernels.add_to_rows(found, values[j], own)
            if j < len(recorded):
                recorded[j] = found[: recorded.shape[1]]
        return len(block)

    for done in map_in_order(visit, rows.spans(), threads):
        bar.update(done)
    total /= len(splits)
    return total


def _refit(
    trees: list[refit.Tree], targets: Singles, scale: Scale, max_nodes: int | None
) -> list[refit.Tree]:
    """Refit the leaves. Where a few extreme outputs would spoil the rest, keep their own values."""
    own, cut = [copy.copy(tree) for tree in trees], False
    if max_nodes is not None and (cut := sum(len(tree.nodes) for tree in trees) > max_nodes):
        trees = budget.within_budget(trees, targets, scale, max_nodes)
    residual = refit.residual_of(trees, targets)
    refit.back_fit(trees, residual, scale, _SWEEPS)
    if not isinstance(scale, Amounts) or not safeguards.is_ruled_by_outliers(
        targets, residual / len(trees), refit.residual_of(own, targets) / len(own)
    ):
        return trees
    if cut:
        raise ValueError(
            "a few of the forest's predictions are extreme, and cutting its trees to max_nodes "
            "would spoil the ordinary ones. Leave max_nodes out, or fit the forest on a clipped or "
            "log-transformed y"
        )
    return own


def _like(forest: Any, trees: Sequence[Any]) -> Any:
    """Return a forest of these trees. The old bags and out-of-bag score do not apply to it."""
    small = clone(forest).set_params(oob_score=False, warm_start=False)
    return building.fill(small, trees, like=forest)
