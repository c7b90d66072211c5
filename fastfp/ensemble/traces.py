"""What a fitted model shows of its training rows: a tree's counts, and the rows that some keep.

Other models, such as linear ones and networks, show nothing.
"""

import itertools
import math
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.stats import poisson
from sklearn.pipeline import Pipeline

from ..trees import sklearn_private
from .copies import are_rarely_equal
from .members import count_rows, take_columns, take_rows

_MEMBERS_CHECKED = 8
_ROWS_CHECKED = 100
_NEARLY_ALL = 0.98
_NO_CHANCE = math.log(1e-9)
_LIKE_RANDOM_ROWS = 0.7  # Of random rows' shortfall. The right rows' stays under about 0.5.


def some_of(count: int) -> NDArray[np.intp]:
    """Return a few evenly spread places among `count`."""
    return np.unique(np.linspace(0, count - 1, _MEMBERS_CHECKED).astype(np.intp))


def _innermost(model: Any, X: Any) -> Iterator[tuple[Any, Any]]:
    """Yield the models inside pipelines, searches and ensembles, each with X as it reads it."""
    inner = getattr(model, "best_estimator_", getattr(model, "regressor_", None))
    if isinstance(model, Pipeline):
        yield from _innermost(model[-1], model[:-1].transform(X) if len(model) > 1 else X)
    elif inner is not None:
        yield from _innermost(inner, X)
    elif sklearn_private.has_categorical_features(model):
        return
    elif hasattr(model, "estimators_") and not hasattr(model, "support_"):
        members = model.estimators_
        members = members.ravel() if isinstance(members, np.ndarray) else members
        features = getattr(model, "estimators_features_", None)
        for j in some_of(len(members)):
            own = X if features is None else take_columns(X, features[j])
            yield from _innermost(members[j], own)
    else:
        unnamed = hasattr(X, "columns") and not hasattr(model, "feature_names_in_")
        yield model, np.asarray(X) if unnamed else X


def _leaf_counts(model: Any, X: Any) -> Iterator[tuple[NDArray[Any], NDArray[np.intp]]]:
    """Yield, for some of a model's trees, the rows that each leaf counted, and those of X there."""
    library = type(model).__module__.partition(".")[0]
    if hasattr(model, "tree_"):
        leaves = model.tree_.children_left < 0
        reached = np.bincount(model.apply(X), minlength=len(leaves))
        yield model.tree_.n_node_samples[leaves], reached[leaves]
    elif library == "lightgbm":
        found = model.predict(X, pred_leaf=True, num_iteration=_MEMBERS_CHECKED)
        text = model.booster_.model_to_string(num_iteration=_MEMBERS_CHECKED)
        for listed, leaves in zip(re.findall(r"(?m)^leaf_count=(.*)", text), found.T, strict=True):
            if len(counts := np.array(listed.split(), np.intp)) > 1:
                yield counts, np.bincount(leaves, minlength=len(counts))
    elif library == "xgboost" and model.booster != "gblinear":
        rounds = min(model.get_booster().num_boosted_rounds(), _MEMBERS_CHECKED)
        found = model.apply(X, iteration_range=(0, rounds)).reshape(count_rows(X), -1).T
        trees = zip(model.get_booster()[:rounds].get_dump(with_stats=True), found, strict=False)
        for text, own in itertools.islice(trees, _MEMBERS_CHECKED):
            leaves, covers = np.array(re.findall(r"(\d+):leaf=.*cover=(\S+)", text), float).T
            reached = np.bincount(own.astype(np.intp), minlength=int(leaves.max()) + 1)[
                leaves.astype(np.intp)
            ]
            # A leaf sums its rows' curvatures: equal in the first tree, and 1 for squared error.
            if np.allclose(covers * (len(own) / covers.sum()), reached, 1e-3):
                yield reached, reached
            elif np.all(covers % 1 == 0):
                yield covers, reached


def _shortfall(model: Any, X: Any) -> int:
    """Return how many of the rows that a tree counted in its leaves are lacking from X."""
    return sum(int(np.maximum(own - reached, 0).sum()) for own, reached in _leaf_counts(model, X))


def _kept_rows(model: Any, X: Any) -> tuple[NDArray[Any], NDArray[Any]] | None:
    """Return the rows that a model keeps, and X in the same form; None unless both are dense."""
    kept = sklearn_private.stored_rows(model)
    if not isinstance(kept, np.ndarray) or not kept.size or hasattr(X, "tocsr"):
        return None
    X = np.asarray(X, np.float32)
    return (kept.astype(np.float32), X) if kept.shape[1:] == X.shape[1:] else None


def _share_among(rows: NDArray[Any], others: NDArray[Any]) -> float:
    """Return the share of a sample of `rows` that are among the `others`, up to rounding."""
    sample, slack = rows[:: len(rows) // _ROWS_CHECKED + 1], 1e-5 * np.abs(others).max(axis=0)
    widest = int(np.ptp(others, axis=0).argmax())

    def is_among(row: NDArray[Any]) -> bool:
        near = others[np.abs(others[:, widest] - row[widest]) <= slack[widest]]
        return bool((np.abs(near - row) <= slack).all(axis=1).any())

    return float(np.mean([is_among(row) for row in sample]))


def shows_these_rows(model: Any, X: Any) -> bool:
    """Return whether a model was fitted on the rows of X, beyond reasonable doubt."""
    chances: dict[bytes, float] = {}  # Boosting repeats trees, which must count once.
    with suppress(TypeError, ValueError, AttributeError):  # Prediction will name the fault in X.
        for inner, own in _innermost(model, X):
            for counts, reached in _leaf_counts(inner, own):
                if np.any(counts > reached):
                    return False
                expected = counts * (count_rows(own) / counts.sum())
                exact = np.array_equal(counts, reached)
                logs = (
                    poisson.logpmf(counts, expected)
                    if exact
                    else poisson.logsf(counts - 1, expected)
                )
                # Of exact counts, the last follows from the others.
                chances[counts.tobytes()] = logs.sum() - exact * poisson.logpmf(
                    counts.sum(), counts.sum()
                )
            if (found := _kept_rows(inner, own)) is not None:
                shared = _share_among(*sorted(found, key=len)) >= _NEARLY_ALL
                return shared and all(are_rarely_equal(each, len(each)) for each in found)
    # A design that repeats, such as hours by weekdays, fills the leaves alike on new rows.
    return sum(chances.values()) < _NO_CHANCE and are_rarely_equal(X, count_rows(X))


def first_with_other_rows(fitted: Iterable[tuple[Any, Any, NDArray[np.intp]]]) -> int | None:
    """Given models, each with its X and the rows of its bag, find one that shows other rows."""
    generator, suspect, shortfall, at_random = np.random.default_rng(0), None, 0, 0
    for index, (model, X, bag) in enumerate(fitted):
        for inner, own in _innermost(model, X):
            if (found := _kept_rows(inner, own)) is not None:
                kept, rows = found  # A model that took its bag as weights may keep every row.
                in_order = kept.shape == rows.shape and np.allclose(kept, rows, 1e-4, 1e-6)
                if not in_order and _share_among(kept, rows[bag]) < _NEARLY_ALL:
                    return index
            if not hasattr(inner, "tree_"):
                continue
            drawn = bag
            # A tree that took its bag as weights has counted each row once.
            if inner is model and inner.tree_.n_node_samples[0] <= len(distinct := np.unique(bag)):
                drawn = distinct
            lacking = _shortfall(inner, in_bag := take_rows(own, drawn))
            incomplete = np.count_nonzero(np.isnan(in_bag.astype(np.float32).sum(axis=1)))
            if lacking > incomplete:
                return index
            # Older trees count some rows with missing values in the wrong leaf. The right bag then
            # falls a little short, but far less than random rows do.
            if incomplete:
                others = take_rows(own, generator.permutation(count_rows(own))[: len(drawn)])
                shortfall, at_random = shortfall + lacking, at_random + _shortfall(inner, others)
                suspect = index if suspect is None and lacking else suspect
    return suspect if shortfall > _LIKE_RANDOM_ROWS * at_random else None
