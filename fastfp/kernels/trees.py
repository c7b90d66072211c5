"""Loops over one decision tree. A node's index is greater than its parent's, and the root's is 0.

`children` is (nodes, 2), left then right, and 0 at a leaf. Values are (nodes, outputs). Indices
are unsigned, which spares Numba the test for a negative one.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..common.arrays import Flags, Floats
from .compiler.policy import helper, inlined, kernel

Unsigned = NDArray[np.uint32]
Singles = NDArray[np.float32]

_TOGETHER = 8  # Rows.


class Splits(NamedTuple):
    """What decides the leaf of a row."""

    children: Unsigned
    feature: Unsigned
    threshold: Singles
    missing_right: Flags


@inlined
def _step(tree: Splits, rows: Singles, row: int, node: np.uint32) -> np.uint32:
    """Return the child that a row goes to, or the node itself if it is a leaf."""
    x = rows[row, tree.feature[node]]
    right = (x > tree.threshold[node]) | ((x != x) & tree.missing_right[node])
    return max(node, tree.children[node, np.uint8(right)])


@kernel
def find_leaves(tree: Splits, X: Singles, leaves: Unsigned) -> None:
    """Fill `leaves` with each row's leaf.

    Eight rows descend together, in registers and with no branch to mispredict, so that their
    loads overlap. That is nearly three times as fast as keeping their nodes in an array.
    """
    whole = len(X) - len(X) % _TOGETHER
    for start in range(0, whole, _TOGETHER):
        rows, last, total = X[start : start + _TOGETHER], -1, 0
        a = b = c = d = e = f = g = h = np.uint32(0)
        while total != last:  # Each step leads to a greater index.
            a, b = _step(tree, rows, 0, a), _step(tree, rows, 1, b)
            c, d = _step(tree, rows, 2, c), _step(tree, rows, 3, d)
            e, f = _step(tree, rows, 4, e), _step(tree, rows, 5, f)
            g, h = _step(tree, rows, 6, g), _step(tree, rows, 7, h)
            last, total = total, int(np.int64(a + b + c + d + e + f + g + h))
        for lane, leaf in enumerate((a, b, c, d, e, f, g, h)):
            leaves[start + lane] = leaf
    for row in range(whole, len(X)):
        node = np.uint32(0)
        while tree.children[node, 0]:
            node = _step(tree, X, row, node)
        leaves[row] = node


@kernel
def add_to_rows(leaves: Unsigned, values: Singles, rows: Singles) -> None:
    """Add to each row the value of its leaf."""
    if rows.shape[1] == 1:
        for row in range(len(leaves)):
            rows[row, 0] += values[leaves[row], 0]
        return
    for row in range(len(leaves)):
        leaf = leaves[row]
        for c in range(rows.shape[1]):
            rows[row, c] += values[leaf, c]


@kernel
def add_to_leaves(leaves: Unsigned, rows: Singles, sums: Singles) -> None:
    """Add to each leaf the sum of its rows."""
    if rows.shape[1] == 1:
        for row in range(len(leaves)):
            sums[leaves[row], 0] += rows[row, 0]
        return
    for row in range(len(leaves)):
        leaf = leaves[row]
        for c in range(rows.shape[1]):
            sums[leaf, c] += rows[row, c]


@kernel
def smooth(children: Unsigned, mass: Singles, sums: Singles, ridge: float) -> None:
    """Overwrite `sums` with the values v that minimise, exactly and in two passes,

        Σ_leaves mass ‖v − sums / mass‖² + ridge Σ_nodes ‖v − v_parent‖².

    `mass` and `sums` must be 0 at the splits, and `mass` is overwritten too.
    """
    for node in range(len(children) - 1, -1, -1):
        if children[node, 0]:
            for side in range(2):
                child = children[node, side]
                share = ridge / (ridge + mass[child])
                mass[node] += share * mass[child]
                for c in range(sums.shape[1]):
                    sums[node, c] += share * sums[child, c]
    for c in range(sums.shape[1]):
        sums[0, c] /= mass[0]
    for node in range(len(children)):
        if children[node, 0]:
            for side in range(2):
                child = children[node, side]
                inverse = 1 / (ridge + mass[child])
                for c in range(sums.shape[1]):
                    sums[child, c] = (sums[child, c] + ridge * sums[node, c]) * inverse


@helper
def _simplex_cut(v: Singles) -> float:
    """Return the t at which the parts of v above t sum to 1, by Michelot's iteration."""
    cut, last = -np.inf, len(v) + 1
    while True:
        total, count = 0.0, 0
        for c in range(len(v)):
            above = v[c] > cut
            total += v[c] * above
            count += int(above)
        if not 0 < count < last:
            return cut
        cut, last = (total - 1) / count, count


@kernel
def project_leaves(children: Unsigned, values: Singles) -> None:
    """Move each leaf's value to the nearest probability vector."""
    for node in range(len(values)):
        if not children[node, 0]:
            cut = _simplex_cut(values[node])
            for c in range(values.shape[1]):
                values[node, c] = max(values[node, c] - cut, 0.0)


@kernel
def sum_upwards(children: Unsigned, sums: Floats) -> None:
    """Give each split the sum over the leaves below it."""
    for node in range(len(children) - 1, -1, -1):
        if children[node, 0]:
            for c in range(sums.shape[1]):
                sums[node, c] = sums[children[node, 0], c] + sums[children[node, 1], c]


@kernel
def keep_splits(children: Unsigned, gains: Floats, price: float, worth: Floats, kept: Flags) -> int:
    """Mark the splits of the subtree with the most gain, less `price` a split, and count them.

    This is cost-complexity pruning. `worth` is workspace.
    """
    for node in range(len(children) - 1, -1, -1):
        worth[node], kept[node] = 0.0, False
        if children[node, 0]:
            net = gains[node] - price + worth[children[node, 0]] + worth[children[node, 1]]
            worth[node] = net if net > 0 else 0.0
    kept[0], count = worth[0] > 0, 0
    for node in range(len(children)):
        if kept[node]:
            count += 1
            for side in range(2):
                kept[children[node, side]] = worth[children[node, side]] > 0
    return count


@kernel
def descend(children: Unsigned, kept: Flags, depth: Unsigned, owner: Unsigned) -> None:
    """Find each node's depth, and the node that takes its rows once only `kept` splits remain."""
    depth[0] = owner[0] = 0
    for node in range(len(children)):
        if children[node, 0]:
            for side in range(2):
                child = children[node, side]
                depth[child] = depth[node] + 1
                owner[child] = child if kept[node] else owner[node]
