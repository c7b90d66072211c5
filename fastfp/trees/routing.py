"""A fitted tree's splits in the kernels' form, and the leaves that rows reach."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..kernels import trees as kernels
from ..kernels.trees import Singles, Splits, Unsigned


def splits_of(tree: Any, columns: NDArray[np.intp]) -> Splits:
    """Read a scikit-learn `Tree`, for rows that hold its feature f in ``columns[f]``."""
    children = np.maximum(np.column_stack([tree.children_left, tree.children_right]), 0)
    exact = tree.threshold
    threshold = exact.astype(np.float32)
    # Rounded down, a threshold divides float32 values exactly as it did in float64.
    np.nextafter(threshold, np.float32(-np.inf), out=threshold, where=threshold > exact)
    feature = columns[np.maximum(tree.feature, 0)].astype(np.uint32)
    return Splits(children.astype(np.uint32), feature, threshold, tree.missing_go_to_left == 0)


def leaves_of(tree: Splits, X: Singles) -> Unsigned:
    """Return the leaf of each row of a dense, C-ordered X."""
    leaves = np.empty(len(X), np.uint32)
    kernels.find_leaves(tree, X, leaves)
    return leaves
