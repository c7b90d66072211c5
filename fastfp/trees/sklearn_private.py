"""All that fastfp takes from scikit-learn's private parts. Look here first when it changes."""

import copy
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.utils import _safe_indexing, validation

from ..common.arrays import Floats

# What a tree or a forest without categorical features holds, from scikit-learn 1.10.
_NO_CATEGORIES = ("is_categorical_", "_categorical_encoder", "_preprocessor", "_categorical_counts")


def take_rows(X: Any, rows: NDArray[np.intp]) -> Any:
    """Return some rows of any X that scikit-learn takes, in X's own type."""
    return _safe_indexing(X, rows)


def checked_for_predict(forest: Any, X: Any) -> Any:
    """Check and convert X exactly as the forest's `predict` does."""
    return forest._validate_X_predict(X)


def training_rows(model: Any) -> int | None:
    """Return how many rows a forest or a bagging ensemble was fitted on, if it says."""
    return getattr(model, "_n_samples", None)


def bags(ensemble: Any) -> Iterator[NDArray[np.intp]]:
    """Yield the rows that each member drew. `estimators_samples_` holds them all at once."""
    owner = next(c for c in type(ensemble).__mro__ if "estimators_samples_" in vars(c))
    if owner.__module__.startswith("sklearn.") and hasattr(ensemble, "_get_estimators_indices"):
        for drawn in ensemble._get_estimators_indices():
            yield drawn[1] if isinstance(drawn, tuple) else drawn
    else:
        yield from ensemble.estimators_samples_


def stored_rows(model: Any) -> Any:
    """Return the training rows that a neighbours or kernel model keeps, or None."""
    names = ("support_vectors_", "X_fit_", "X_train_", "_fit_X")
    return next((vars(model)[name] for name in names if name in vars(model)), None)


def has_categorical_features(model: Any, X: Any = None) -> bool:
    """Return whether a tree or a forest splits on categories, or would if it were fitted on X."""
    setting = getattr(model, "categorical_features", None)
    if X is None or setting is None:
        return getattr(model, "is_categorical_", None) is not None
    return validation._check_categorical_features(X, setting) is not None


def mark_as_numerical(model: Any) -> None:
    """Give a tree or a forest that was built without `fit` the state of one with no categories."""
    if hasattr(model, "categorical_features"):
        vars(model).update(dict.fromkeys(_NO_CATEGORIES))


def node_table(tree: Any, nodes: NDArray[np.intp] | slice = slice(None)) -> NDArray[Any]:
    """Copy some nodes of a `Tree`, with zeros in their padding.

    NumPy's own copy leaves freed memory there, which a pickle would ship.
    """
    source = tree.__getstate__()["nodes"][nodes]
    table = np.zeros(len(source), source.dtype)
    for name in source.dtype.names:
        table[name] = source[name]
    return table


def new_tree(like: Any, nodes: NDArray[Any], values: Floats, n_features: int, depth: int) -> Any:
    """Return a `Tree` of numerical features, by the route that unpickling takes."""
    _, outputs, classes = values.shape
    arguments = [n_features, np.full(outputs, classes, np.intp), outputs]
    if len(like.__reduce__()[1]) > len(arguments):  # From 1.10, each feature's categories.
        arguments.append(np.full(n_features, -1, np.intp))
    new = type(like)(*arguments)
    state = {"max_depth": depth, "node_count": len(nodes), "nodes": nodes}
    new.__setstate__(state | {"values": np.ascontiguousarray(values, np.float64)})
    return new


def histogram_scores(model: Any, X: Any) -> Floats:
    """Return histogram boosting's raw scores."""
    return model._raw_predict(X)


def histogram_outputs(model: Any, X: Any) -> Floats:
    """Return what each of its trees adds for each row, as (trees, rows)."""
    X, known = (
        model._preprocess_X(X, reset=False),
        model._bin_mapper.make_known_categories_bitsets(),
    )
    trees, threads = (tree for each in model._predictors for tree in each), _openmp_threads()
    return np.array([tree.predict(X, *known, n_threads=threads) for tree in trees])


def _openmp_threads() -> int:
    from sklearn.utils._openmp_helpers import _openmp_effective_n_threads

    return _openmp_effective_n_threads()


def with_histogram_trees(
    model: Any, rounds: Sequence[Sequence[tuple[int, Callable[[Floats], Floats]]]]
) -> Any:
    """Copy the model with other rounds: of old trees, each with a change to its values."""
    old = [tree for each in model._predictors for tree in each]

    def changed(index: int, change: Callable[[Floats], Floats]) -> Any:
        tree = copy.deepcopy(old[index])
        tree.nodes["value"] = change(tree.nodes["value"])
        return tree

    trees = [[changed(*pair) for pair in each] for each in rounds]
    return copy.deepcopy(model, {id(model._predictors): trees})
