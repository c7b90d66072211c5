"""Choosing trees, and fitting their leaves so that their mean matches some targets.

With k trees, the residual of a row is ``k target − Σ_j v_j[leaf_j]``. Back-fitting takes one tree
at a time, fits its leaves to what the others leave over, with a ridge on each node less its
parent, and moves them to the nearest values that the scale allows.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from ..kernels import trees as kernels
from ..kernels.trees import Singles, Unsigned
from .scale import Scale

# Candidates tried for each place in the forest: fewer where many classes make each one costly.
_MOST_TRIED, _LEAST_TRIED, _TRIED_TIMES_OUTPUTS = 64, 16, 384


@dataclass
class Tree:
    """One of the forest's trees, or its upper part, on a fixed set of rows.

    Attributes
    ----------
    index, nodes
        Which tree of the forest it is, and which of that tree's nodes it has.
    leaves, mass
        The leaf of each row, and the number of rows in each leaf.
    """

    index: int
    nodes: NDArray[np.intp]
    children: Unsigned
    leaves: Unsigned
    values: Singles
    mass: Singles = field(init=False)

    def __post_init__(self) -> None:
        self.mass = np.bincount(self.leaves, minlength=len(self.nodes)).astype(np.float32)

    def sums(self, rows: Singles) -> Singles:
        """Return the sum of `rows` in each leaf."""
        sums = np.zeros_like(self.values)
        kernels.add_to_leaves(self.leaves, rows, sums)
        return sums

    def wanted(self, residual: Singles) -> Singles:
        """Return the sums of what the other trees leave over, given the residual of all."""
        return self.sums(residual) + self.mass[:, None] * self.values

    def fitted(self, sums: Singles, scale: Scale) -> Singles:
        """Return the values that fit rows with these sums."""
        values = sums.copy()
        kernels.smooth(self.children, self.mass.copy(), values, scale.ridge)
        scale.project(self.children, values)
        return values

    def restore_unreached(self, original: Singles, scale: Scale) -> None:
        """Give the leaves that no row reaches their `original` values, which index the whole tree.

        The ridge has given them their parent's, and so erased what the tree knew of such rows.
        """
        allowed = original[self.nodes]
        scale.project(self.children, allowed)
        self.values = np.where(self.mass[:, None] > 0, self.values, allowed)


def residual_of(trees: Sequence[Tree], targets: Singles) -> Singles:
    """Return what the sum of the trees lacks."""
    residual = np.float32(len(trees)) * targets
    for tree in trees:
        kernels.add_to_rows(tree.leaves, -tree.values, residual)
    return residual


def back_fit(trees: Sequence[Tree], residual: Singles, scale: Scale, sweeps: int = 1) -> None:
    """Refit each tree in turn, and keep `residual` up to date."""
    for _ in range(sweeps):
        for tree in trees:
            values = tree.fitted(tree.wanted(residual), scale)
            kernels.add_to_rows(tree.leaves, tree.values - values, residual)
            tree.values = values


def choose(
    candidates: Sequence[Tree],
    targets: Singles,
    count: int,
    scale: Scale,
    generator: np.random.Generator,
    advance: Callable[[], object],
) -> list[Tree]:
    """Add `count` trees, each the one whose refitted leaves best correct those before it."""
    chosen: list[Tree] = []
    remaining, residual = list(candidates), np.zeros_like(targets)
    n_tried = np.clip(_TRIED_TIMES_OUTPUTS // targets.shape[1], _LEAST_TRIED, _MOST_TRIED)

    def gain(tree: Tree) -> float:
        sums = tree.sums(residual)
        values = tree.fitted(sums, scale)
        return float(np.sum(values * (2 * sums - tree.mass[:, None] * values), dtype=np.float64))

    for _ in range(count):
        residual += targets
        tried = generator.permutation(len(remaining))[:n_tried]
        best = remaining.pop(max(tried, key=lambda k: gain(remaining[k])))
        best.values = np.zeros_like(best.values)
        chosen.append(best)
        back_fit([best, *chosen], residual, scale)
        advance()
    return chosen
