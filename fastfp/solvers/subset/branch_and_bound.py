"""Proving a subset the best under a cap, or finding a better one."""

import math
from typing import NamedTuple

import numpy as np

from ...common.arrays import Flags, Floats
from ...kernels.exact import branch_and_bound as kernels
from ...kernels.exact.certificate import FIGURES
from ...kernels.exact.search import buffer_size
from ...statistics import Statistics
from ...statistics.guards import first_copies
from ..constraints import Limits
from .cap import Cap


class Proof(NamedTuple):
    """The best weights found, if they beat the start; a bound on all subsets; the nodes solved."""

    weights: Floats | None
    bound: float
    nodes: int


def _solver(gram: Floats) -> kernels.Solver:
    n = len(gram) - 1
    buffers = np.empty((3, n)), np.empty(FIGURES), np.empty(buffer_size(n))
    return kernels.Solver(gram, np.zeros(n), *buffers)


def _later_copies(gram: Floats, costs: Floats) -> Flags:
    """Mark all but the first of the cheapest exact copies, or one would replace each exclusion."""
    first = first_copies(gram[:-1, :-1], gram)
    order, copies = np.lexsort((costs, first)), np.zeros(len(first), bool)
    copies[order[1:]] = first[order[1:]] == first[order[:-1]]
    return copies


def search(
    stats: Statistics,
    limits: Limits,
    cap: Cap,
    start: Floats,
    best: float,
    tolerance: float,
    max_nodes: int,
) -> Proof:
    """Look for a subset whose objective is below `best` by more than `tolerance`.

    `start` is the weights that the uncapped solve starts from. At least one node is solved.
    """
    n = len(start)
    tree = kernels.Tree(
        counts=np.zeros(kernels.COUNTS, np.int64),
        values=np.empty(kernels.VALUES),
        path=np.empty(n + cap.most + 1, np.int64),  # The end is room for a subset's members.
        bounds=np.empty(n),
        kept=np.zeros(n, bool),
        excluded=_later_copies(stats.gram, cap.costs),
        barred=np.zeros(n, bool),
        costs=cap.costs,
        starts=np.empty((min(n, max_nodes), n)),
        best=np.zeros(n),
    )
    values, whole, leaf = tree.values, _solver(stats.gram), _solver(np.empty((cap.most + 1,) * 2))
    values[kernels.BEST], values[kernels.TOLERANCE] = best, tolerance
    values[kernels.FLOOR], values[kernels.INHERITED] = math.inf, -math.inf
    values[kernels.BUDGET], whole.w[:] = cap.budget, start
    finished = False
    while not finished and tree.counts[kernels.NODES] < max_nodes:
        finished = kernels.search_subsets(
            tree, whole, leaf, (limits.t1, limits.t2, limits.sum_to_t1), max_nodes
        )

    bound = min(values[kernels.FLOOR], values[kernels.BEST])
    if not finished:  # Open are the next node, and the other branch of each decision to keep.
        depth = tree.counts[kernels.DEPTH]
        waiting = tree.bounds[:depth][tree.kept[tree.path[:depth]]]
        bound = min(bound, waiting.min(initial=values[kernels.INHERITED]))
    weights = tree.best if values[kernels.BEST] < best else None
    return Proof(weights, float(bound), int(tree.counts[kernels.NODES]))
