"""Cutting refitted trees down to a number of nodes."""

import copy
from collections.abc import Sequence

import numpy as np

from ..common.arrays import Flags, Floats
from ..kernels import trees as kernels
from ..kernels.trees import Singles
from .building import cut
from .refit import Tree, back_fit, residual_of
from .scale import Scale

_KEPT_EACH_ROUND = 0.7  # Between refits, in which the other trees make up for the cuts.
_BISECTIONS = 20
_LEAST_PRICE = 1e-12  # Of the greatest gain.


def _gains(tree: Tree, residual: Singles, scale: Scale) -> tuple[Floats, Singles]:
    """Return how much each split lowers the squared residual, and each node's value as a leaf."""
    totals = np.hstack([tree.wanted(residual), tree.mass[:, None]], dtype=np.float64)
    kernels.sum_upwards(tree.children, totals)
    sums, mass = totals[:, :-1], totals[:, -1:]
    values = np.ascontiguousarray(sums / np.maximum(mass, 1), np.float32)
    scale.project(np.zeros_like(tree.children), values)
    explained = np.sum(values * (2 * sums - mass * values), axis=1)
    gains = explained[tree.children].sum(axis=1) - explained
    return np.where(tree.children[:, 0] > 0, gains, 0.0), values


def _best_splits(trees: Sequence[Tree], gains: Sequence[Floats], most: int) -> list[Flags]:
    """Mark at most `most` splits, by the lowest price of a split that keeps no more."""
    kept = [np.empty(len(gain), bool) for gain in gains]
    workspace = np.empty(max(map(len, gains)))

    def count(price: float) -> int:
        parts = zip(trees, gains, kept, strict=True)
        return sum(kernels.keep_splits(t.children, g, price, workspace, k) for t, g, k in parts)

    high = 2 * max(float(gain.max()) for gain in gains) or 1.0  # No split is worth this.
    low = _LEAST_PRICE * high
    for _ in range(_BISECTIONS):
        middle = (low * high) ** 0.5
        low, high = (low, middle) if count(middle) <= most else (middle, high)
    count(high)
    return kept


def _cut_to(trees: list[Tree], targets: Singles, scale: Scale, max_nodes: int) -> list[Tree]:
    allowed, residual = (max_nodes - len(trees)) // 2, residual_of(trees, targets)
    back_fit(trees, residual, scale)
    while (splits := sum(len(tree.nodes) // 2 for tree in trees)) > allowed:
        gains, as_leaves = zip(*(_gains(tree, residual, scale) for tree in trees), strict=True)
        marks = _best_splits(trees, gains, max(allowed, int(_KEPT_EACH_ROUND * splits)))
        for j, (tree, kept) in enumerate(zip(trees, marks, strict=True)):
            nodes, children, owner, _ = cut(tree.children, kept)
            values = np.where(tree.children[:, :1] > 0, as_leaves[j], tree.values)[nodes]
            trees[j] = Tree(tree.index, tree.nodes[nodes], children, owner[tree.leaves], values)
        residual = residual_of(trees, targets)
        back_fit(trees, residual, scale)
    return trees


def within_budget(
    trees: Sequence[Tree], targets: Singles, scale: Scale, max_nodes: int
) -> list[Tree]:
    """Return the first trees, cut to `max_nodes` in all.

    Under a tight budget a few deep trees beat many stumps, so their number is halved for as long
    as that lowers the error.
    """
    best, least = list(trees), np.inf
    if sum(len(tree.nodes) for tree in trees) <= max_nodes:
        return best
    count = max(1, min(len(trees), max_nodes // 3))
    while count:
        tried = _cut_to([copy.copy(tree) for tree in trees[:count]], targets, scale, max_nodes)
        error = float(np.mean(residual_of(tried, targets) ** 2, dtype=np.float64)) / count**2
        if error >= least:
            break
        best, least, count = tried, error, count // 2
    return best
