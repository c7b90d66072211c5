"""Checks for the data on which refitted leaves follow the forest badly."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ..common import validation
from ..kernels import trees as kernels
from ..kernels.trees import Singles, Splits

_TREES_CHECKED = 8
FEW_ROWS = 100
_SCARCE = 0.25  # A node is short of rows below this fraction of those expected in it.
_LEAST_EXPECTED = 12  # Rows. Where fewer are expected, a node is often short by chance.
_TOLERATED_SHARE = 0.1  # Of the training rows, in nodes that are short of rows.
_OUTLYING = 10  # The range of all the outputs, over that of the central 90%.
_TOLERATED_ERROR = 0.05  # The median error, over the range of the central 90%.


def _share_left_out(tree: Any, splits: Splits, X: Any) -> float:
    """Return the share of a `Tree`'s training rows that lie in nodes where X has too few."""
    trained = tree.n_node_samples.astype(np.float64)
    found = np.bincount(tree.apply(X), minlength=len(trained)).astype(np.float64)[:, None]
    kernels.sum_upwards(splits.children, found)
    # At most the node's own count, so that the training rows pass however the bags were drawn.
    expected = trained * min(1.0, X.shape[0] / trained[0])
    short = ((expected >= _LEAST_EXPECTED) & (found[:, 0] < _SCARCE * expected))[:, None]
    left_out = trained[:, None] * short
    kernels.sum_upwards(splits.children * ~short, left_out)  # A short node counts as a leaf.
    return float(left_out[0, 0] / trained[0])


def warn_if_unlike_training_rows(trees: Sequence[Any], splits: Sequence[Splits], X: Any) -> None:
    """Warn if X is a handful of rows, or lacks some kind of row that the `Tree`s were fitted on."""
    pairs = zip(trees[:_TREES_CHECKED], splits, strict=False)
    share = np.mean([_share_left_out(*pair, X) for pair in pairs])
    if share > _TOLERATED_SHARE:
        fault = f"X has few rows or none like {share:.0%} of those that the forest was fitted on"
    elif X.shape[0] < min(FEW_ROWS, _SCARCE * trees[0].n_node_samples[0]):
        fault = f"X has too few rows ({X.shape[0]}) to refit the leaves on"
    else:
        return
    validation.warn(
        f"{fault}, so on other rows the result may be far from the forest. Pass the training "
        "rows or a large random sample, preprocessed as they were for fit."
    )


def is_ruled_by_outliers(targets: Singles, errors: Any, before: Any) -> bool:
    """Return whether fitting a few extreme `targets` has spoiled the others.

    `before` are the errors without that fit: those of the trees' own values, or zeros.
    """
    least, low, high, most = np.quantile(targets, [0, 0.05, 0.95, 1], axis=0)
    central = high - low
    typical, allowed = (np.median(np.abs(each), axis=0) for each in (errors, before))
    allowed = np.maximum(1.5 * allowed, _TOLERATED_ERROR * central)
    return bool(np.any((central > 0) & (most - least > _OUTLYING * central) & (typical > allowed)))
