"""The best subset under a cap, by depth-first branch and bound.

A node has members that are *kept* and members that are *excluded*. The optimum without the
excluded ones, and without those that cost too much to join the kept, bounds every subset below the
node. Unless that settles the node, its heaviest free members are kept, one by one, while they fit.
That gives a new node or, at the greatest number of members, one subset to solve. Going back up,
each of those decisions is turned into an exclusion, which gives a new node too.

A bound is the certificate's, so it holds however a solve ended.
"""

import math
from typing import NamedTuple

from ...common.arrays import EPSILON, Flags, Floats, Indices
from ..compiler.policy import helper, kernel
from ..compiler.simd import pointer
from . import certificate
from .active_set import PAUSED, SOLVED
from .search import EXCLUDED, OUT_OF_REACH, RESUME, exact_steps, multiplier_at

DEPTH, EXCLUSIONS, NODES, PAUSED_NODE, COUNTS = range(5)  # Slots of `Tree.counts`.
# Slots of `Tree.values`: the best objective so far, the least bound of any node that was given up,
# the bound that the next node inherits, the difference in objectives that is only rounding, and
# what the members may cost together.
BEST, FLOOR, INHERITED, TOLERANCE, BUDGET, VALUES = range(6)
_WORK_PER_SLICE = 20_000_000  # Entries of G.
BOUND_ROUNDING = 8 * EPSILON  # Of (Σ wⱼ‖xⱼ‖)². An uncertified bound is lowered by this much.


class Tree(NamedTuple):
    """The search's state. The path has an entry for each decision above the next node."""

    counts: Indices
    values: Floats
    path: Indices  # The member that each decision is about.
    bounds: Floats  # The bound of the node at which each decision was made.
    kept: Flags
    excluded: Flags
    barred: Flags  # Excluded, or too costly beside the kept members.
    costs: Floats
    starts: Floats  # Row k: the weights of the node on the path that has k exclusions.
    best: Floats


class Solver(NamedTuple):
    """A Gram matrix, and the buffers for solving on it."""

    gram: Floats
    w: Floats
    moments: Floats
    figures: Floats
    buffer: Floats


@helper
def _solve(
    solver: Solver, excluded: Flags, limits: tuple[float, float, bool], keep: int
) -> tuple[int, float, float]:
    """Return the outcome, the objective and a lower bound on it."""
    gram, w, moments, _, buffer = solver
    for j in range(len(excluded)):
        w[j] = EXCLUDED if excluded[j] else w[j]
    outcome, theta, _ = exact_steps(gram, w[:0], w, limits, 0.0, keep, buffer)
    if outcome in (PAUSED, OUT_OF_REACH):
        return outcome, math.inf, math.inf
    sums, row, allowed = pointer(moments, 0), pointer(solver.figures, 0), 0
    certificate.read_moments(gram, w[:0], pointer(w, 0), sums)
    while allowed < len(excluded) and excluded[allowed]:
        allowed += 1
    # The certificate takes no mask, so excluded members get the moments of an allowed one.
    for j in range(len(excluded)):
        if excluded[j]:
            moments[0, j], moments[1, j] = moments[0, allowed], moments[1, allowed]
            moments[2, j] = moments[2, allowed]
    row[certificate.T1], row[certificate.T2] = limits[0], limits[1]
    row[certificate.MULTIPLIER] = multiplier_at(theta)
    row[certificate.VERDICT] = certificate.INACCURATE
    certificate.judge(sums, gram[len(w), len(w)], w, limits[2], False, 1.0, row)
    objective, gap = row[certificate.OBJECTIVE], row[certificate.GAP]
    if row[certificate.VERDICT] == certificate.OPTIMAL and outcome == SOLVED:
        return outcome, objective, objective
    mass = 0.0
    for j in range(len(w)):
        mass += w[j] * math.sqrt(gram[j, j])
    gap = abs(gap) + BOUND_ROUNDING * mass * mass
    return outcome, objective, objective - gap if gap < math.inf else -math.inf


@helper
def _solve_kept(
    tree: Tree, whole: Solver, leaf: Solver, limits: tuple[float, float, bool], inherited: float
) -> None:
    """Solve the subset of the kept members, on its own small Gram matrix."""
    n, cap, members, size = len(whole.w), len(leaf.w), tree.path[len(whole.w) :], 0
    for k in range(tree.counts[DEPTH]):
        if tree.kept[tree.path[k]]:
            members[size], leaf.w[size] = tree.path[k], whole.w[tree.path[k]]
            size += 1
    members[cap] = n
    for i in range(cap + 1):
        for j in range(cap + 1):
            leaf.gram[i, j] = whole.gram[members[i], members[j]]
    outcome, objective, bound = PAUSED, math.inf, math.inf
    keep = cap
    while outcome == PAUSED:
        outcome, objective, bound = _solve(leaf, tree.excluded[:0], limits, keep)
        keep = RESUME
    tree.counts[NODES] += 1
    tree.values[FLOOR] = min(tree.values[FLOOR], max(bound, inherited))
    if outcome == SOLVED and objective < tree.values[BEST] - tree.values[TOLERANCE]:
        tree.values[BEST] = objective
        for j in range(n):
            tree.best[j] = 0.0
        for i in range(cap):
            tree.best[members[i]] = leaf.w[i]


@helper
def _bar(tree: Tree) -> None:
    """Mark the members that the next node may not weight."""
    left = tree.values[BUDGET]
    for j in range(len(tree.kept)):
        left -= tree.costs[j] if tree.kept[j] else 0.0
    for j in range(len(tree.kept)):
        tree.barred[j] = tree.excluded[j] or (not tree.kept[j] and tree.costs[j] > left)


@helper
def _keep_heaviest(tree: Tree, w: Floats, cap: int, bound: float) -> bool:
    """Keep the heaviest free members that fit. Return whether `cap` members are then kept."""
    counts = tree.counts
    while counts[DEPTH] - counts[EXCLUSIONS] < cap:
        heaviest, weight = -1, 0.0
        for j in range(len(w)):
            if w[j] > weight and not (tree.kept[j] or tree.barred[j]):
                heaviest, weight = j, w[j]
        if heaviest < 0:
            return False
        tree.path[counts[DEPTH]], tree.bounds[counts[DEPTH]] = heaviest, bound
        tree.kept[heaviest] = True
        counts[DEPTH] += 1
        _bar(tree)
    return True


@helper
def _backtrack(tree: Tree, w: Floats) -> bool:
    """Turn the last decision to keep into an exclusion, and set w to start that node from.

    Return False if there is none left.
    """
    counts, values = tree.counts, tree.values
    while counts[DEPTH] > 0:
        member, bound = tree.path[counts[DEPTH] - 1], tree.bounds[counts[DEPTH] - 1]
        if tree.excluded[member]:
            tree.excluded[member] = False
            counts[EXCLUSIONS] -= 1
        elif bound >= values[BEST] - values[TOLERANCE]:
            tree.kept[member], values[FLOOR] = False, min(values[FLOOR], bound)
        else:
            tree.kept[member], tree.excluded[member], values[INHERITED] = False, True, bound
            start, total = tree.starts[counts[EXCLUSIONS]], 0.0
            for j in range(len(w)):
                total += start[j]
            # With the sum as it was, a limit that was tight is tight from the start.
            scale = total / (total - start[member]) if total > start[member] else 0.0
            for j in range(len(w)):
                w[j] = scale * start[j]
            counts[EXCLUSIONS] += 1
            return True
        counts[DEPTH] -= 1
    return False


@kernel
def search_subsets(
    tree: Tree, whole: Solver, leaf: Solver, limits: tuple[float, float, bool], max_nodes: int
) -> bool:
    """Solve nodes for one slice of work, or up to `max_nodes` in all. Return whether none is left.

    `leaf` has the size of the largest subset. ``whole.w`` is where the next node starts from.
    """
    counts, values, w = tree.counts, tree.values, whole.w
    n, cap, work = len(w), len(leaf.w), 0
    while counts[NODES] < max_nodes and work < _WORK_PER_SLICE:
        keep = RESUME if counts[PAUSED_NODE] else n
        _bar(tree)
        outcome, objective, bound = _solve(whole, tree.barred, limits, keep)
        counts[PAUSED_NODE] = outcome == PAUSED
        if outcome == PAUSED:
            return False
        size, cost = 0, 0.0
        for j in range(n):
            size += w[j] > 0.0
            cost += tree.costs[j] if w[j] > 0.0 else 0.0
        counts[NODES] += 1
        work += (n + size * size) * (size + 1)

        bound, fits = max(bound, values[INHERITED]), size <= cap and cost <= values[BUDGET]
        if fits and outcome == SOLVED and objective < values[BEST] - values[TOLERANCE]:
            values[BEST] = objective
            for j in range(n):
                tree.best[j] = w[j]
        if fits or bound >= values[BEST] - values[TOLERANCE]:
            values[FLOOR] = min(values[FLOOR], bound)
        else:
            for j in range(n):
                tree.starts[counts[EXCLUSIONS], j] = w[j]
            if not _keep_heaviest(tree, w, cap, bound):
                values[INHERITED] = bound
                continue
            _solve_kept(tree, whole, leaf, limits, bound)
        if not _backtrack(tree, w):
            return True
    return False
