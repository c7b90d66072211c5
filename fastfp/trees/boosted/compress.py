"""Choosing a boosted model's trees, and new factors for them, to match its own raw scores.

That is the paper's problem: the trees are the members, and their sum is the target. No factor is
negative, so monotonic constraints survive.
"""

from typing import Any

import numpy as np
from sklearn import ensemble
from tqdm.auto import tqdm

from ...common import resources, validation
from ...common.arrays import Floats, spans
from ...kernels.gram.dense import complete
from ...solvers.constraints import Limits
from ...solvers.subset.cap import make_cap
from ...solvers.subset.selection import select
from ...statistics import Statistics
from ...statistics.gram import lower_gram
from ...statistics.weighted import WeightedRows
from ..safeguards import FEW_ROWS, is_ruled_by_outliers
from .lightgbm import LightGBM
from .model import Boosted, Kept, Rounds
from .sklearn import GradientBoosting, HistGradientBoosting
from .xgboost import XGBoost

_LEAST_SAMPLE, _ROWS_PER_TREE = 20_000, 200  # More rows than this change the factors little.
_CHECKED_ROWS = 1000
_BLOCK_ENTRIES = 1 << 22
_LARGEST_MEAN_FACTOR = 100.0
_ROUNDED_AWAY = 0.01  # Of the range of the scores.
_TOLERANCE = 1e-5  # Of the scores' size. XGBoost adds in float32.


def adapter_for(model: Any) -> type[Boosted] | None:
    """Return the adapter for a boosted model. Neither LightGBM nor XGBoost is imported."""
    libraries = {kind.__module__.partition(".")[0] for kind in type(model).__mro__}
    if isinstance(model, ensemble.GradientBoostingClassifier | ensemble.GradientBoostingRegressor):
        return GradientBoosting
    if isinstance(
        model, ensemble.HistGradientBoostingClassifier | ensemble.HistGradientBoostingRegressor
    ):
        return HistGradientBoosting
    return LightGBM if "lightgbm" in libraries else XGBoost if "xgboost" in libraries else None


def _agree(first: Floats, second: Floats, outputs: Floats) -> bool:
    size = np.abs(first).max() + np.abs(outputs).sum(axis=0).max()
    return bool(np.abs(first - second).max() <= _TOLERANCE * size)


def _best_factors(gram: Floats, max_trees: int) -> tuple[Floats, float]:
    """Return the factors and the constant, given the Gram matrix of ``[trees, ones, target]``."""
    complete(gram)
    own, n = np.delete(np.delete(gram, -2, 0), -2, 1), len(gram) - 2
    means = np.delete(gram[-2], -2) / gram[-2, -2]
    centred = own - gram[-2, -2] * np.outer(means, means)
    varies = centred.diagonal() > 1e-12 * own.diagonal()
    stats, limit = Statistics(centred * varies * varies[:, None]), _LARGEST_MEAN_FACTOR * n
    factors = select(stats, Limits(limit), make_cap(n, max_trees), 0, doubts="ignore").weights
    return factors, means[-1] - factors @ means[:-1]


def _choose(
    model: Boosted, X: Any, rows: Any, centres: Floats, constants: Floats, max_trees: int, bar: Any
) -> list[list[Kept]]:
    """Return the kept trees of each score. The first one of each takes the change of constant."""
    trees = model.trees_by_score
    resources.require_room_for_gram(len(rows), len(trees[0]), extra=len(trees))
    grams = [np.zeros((len(own) + 2,) * 2) for own in trees]
    for span in spans(len(rows), max(_BLOCK_ENTRIES // len(centres), 256)):
        outputs = model.outputs(model.take(X, rows[span]))
        scores = model.sums(outputs) + constants[:, None]
        outputs -= centres[:, None]  # One tree may hold a large constant.
        for own, gram, weights in zip(trees, grams, model.curvature(scores), strict=True):
            members = np.vstack([outputs[own], np.ones(len(weights))])
            gram += lower_gram(WeightedRows(members.T, members[:-1].sum(axis=0), weights))
        bar.update(len(rows[span]))
    kept = []
    for own, gram in zip(trees, grams, strict=True):
        factors, constant = _best_factors(gram, max_trees)
        shift = float(constant + (1 - factors) @ centres[own])
        chosen = np.flatnonzero(factors).tolist() or [0]
        kept.append(
            [Kept(int(own[j]), float(factors[j]), shift * (j == chosen[0])) for j in chosen]
        )
    return kept


def _in_rounds(kept: list[list[Kept]]) -> Rounds:
    """Fill the rounds of a score that needs fewer with a tree that adds nothing."""
    count = max(map(len, kept))
    filled = (own + [Kept(own[0].tree, 0.0, 0.0)] * (count - len(own)) for own in kept)
    return list(zip(*filled, strict=True))


def compress_boosted(
    model: Boosted, X: Any, max_trees: int, generator: np.random.Generator, verbose: bool
) -> Any:
    """Return a model of `max_trees` rounds at most, having checked it against the library's own."""
    if not (count := model.count(X)) or not len(model.scores):
        raise ValueError("X has no rows" if len(model.scores) else "the model has no trees")
    X = X.tocsr() if hasattr(X, "tocsr") else X
    rows = generator.permutation(count)[: max(_LEAST_SAMPLE, _ROWS_PER_TREE * max_trees)]
    checked = min(_CHECKED_ROWS, _BLOCK_ENTRIES // len(model.scores) + 1)
    some, width = model.take(X, np.sort(rows[:checked])), len(model.trees_by_score)
    raw, outputs = model.raw(some).reshape(-1, width).T, model.outputs(some)
    sums = model.sums(outputs)
    constants = (raw - sums).mean(axis=1)
    if not _agree(raw, sums + constants[:, None], outputs):
        raise ValueError(
            "the model's trees do not add up to its raw scores, as under a base_margin, or an "
            "offset in y that is too large for float32, so they cannot be reweighted"
        )
    if len(model.scores) <= max_trees * width:
        kept = [[Kept(tree, 1.0, 0.0) for tree in own.tolist()] for own in model.trees_by_score]
    else:
        _require_usable_rows(raw, raw - sums, count, max_trees)
        with tqdm(total=len(rows), desc="Trees' outputs", unit=" rows", disable=not verbose) as bar:
            kept = _choose(model, X, np.sort(rows), outputs.mean(axis=1), constants, max_trees, bar)

    small = model.rebuilt(_in_rounds(kept))
    solved = [sum(each.applied_to(outputs[each.tree]) for each in own) for own in kept]
    found = type(model)(small).raw(some).reshape(-1, width).T
    if not _agree(found, np.array(solved) + constants[:, None], outputs):
        raise ValueError(
            f"the new {type(small).__name__} does not predict what was solved for; this version of "
            "its library may store models in a way that fastfp does not know"
        )
    if is_ruled_by_outliers(raw.T, (found - raw).T, np.zeros_like(raw.T)):
        raise ValueError(
            f"a few of the model's scores are extreme, and fitting them with {max_trees} rounds "
            "would spoil the ordinary ones. Raise max_trees, or fit the model on a clipped or "
            "log-transformed y"
        )
    return small


def _require_usable_rows(raw: Floats, rest: Floats, rows: int, max_trees: int) -> None:
    """Judge X by the `raw` scores of some rows, and by the `rest` that the trees do not explain."""
    if np.ptp(rest, axis=1).max() > _ROUNDED_AWAY * np.ptp(raw, axis=1).max():
        raise ValueError(
            "the model adds its trees in float32, and under so large an offset that rounds them "
            "away. Subtract a constant from y, and fit it again"
        )
    if rows <= max_trees or not np.ptp(raw, axis=1).any():
        raise ValueError(
            f"X has too few rows with different scores to set the factors of {max_trees} trees; "
            "pass the training rows, or a large random sample"
        )
    if rows < FEW_ROWS:
        validation.warn(
            f"X has only {rows} rows, so on other rows the result may be far from the model. Pass "
            "the training rows, or a large random sample."
        )
