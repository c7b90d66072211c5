"""A hard cap on the number of members: a local search for the subset, then its proof."""

import dataclasses
import math
import sys
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...common.arrays import EPSILON, Floats
from ...kernels.exact.branch_and_bound import BOUND_ROUNDING
from ...kernels.exact.certificate import (
    DIVERSITY,
    GAP,
    INFEASIBLE,
    OBJECTIVE,
    OPTIMAL,
    UNSOLVED,
    VERDICT,
)
from ...result import InfeasibleError, Result
from ...statistics import Statistics
from .. import driver, exact
from ..certify import measure
from ..constraints import Limits
from ..rescue import Doubts, is_blurred, require_near_optimum
from . import branch_and_bound
from .cap import Cap
from .local_search import good_subset, rounding_error

Nodes = int | Literal["auto"] | None

_AUTO_WORK = 12_000_000  # Entries of G read by all nodes together: some tens of milliseconds.
_NODE_OVERHEAD = 200
_PROOF_RESOLUTION = 1e-6  # Of max(f(0), f(w)). A search with coarser rounding proves nothing.


class _Choice(NamedTuple):
    """Members, their objective, and a bound on that of every subset, in the statistics' units.

    The objective is infinite if no subset that reaches t2 was found.
    """

    members: NDArray[np.intp]
    objective: float
    bound: float
    tolerance: float = 0.0
    nodes: int = 0


def _node_budget(max_nodes: Nodes, n: int, size: int) -> int:
    """Return how many nodes to solve, if the uncapped optimum has `size` members."""
    if max_nodes == "auto":
        return _AUTO_WORK // (n * size + size**3 // 20 + _NODE_OVERHEAD)
    return sys.maxsize if max_nodes is None else min(max_nodes, sys.maxsize)


def _rounding(stats: Statistics, w: Floats) -> float:
    """Return the rounding error to allow in the objective at w."""
    mass = float(w @ np.sqrt(stats.gram.diagonal()[:-1]))
    return BOUND_ROUNDING * mass * mass


def _choose(stats: Statistics, limits: Limits, cap: Cap, max_nodes: Nodes) -> _Choice:
    """Choose members, given limits in the units of `stats`."""
    n = len(stats.gram) - 1
    # The uncapped optimum is the first bound. A dense one is a weak bound, so it is not finished.
    root = driver.run(stats, limits, w := np.zeros(n), 0, most_members=2 * cap.most + 32)
    if root[VERDICT] == INFEASIBLE:
        return _Choice(_most_diverse(stats, limits, cap, max_nodes)[0].members, math.inf, math.inf)
    if dense := root[VERDICT] == UNSOLVED:
        root = measure(stats, limits, w)
    objective, support, certified = root[OBJECTIVE], np.flatnonzero(w), root[VERDICT] == OPTIMAL
    rounding = 0.0 if certified else _rounding(stats, w)
    gap = root[GAP] if certified else abs(root[GAP]) + rounding
    bound = objective - gap if gap < objective else 0.0
    if cap.allows(support):
        return _Choice(support, objective, objective if certified else bound, rounding)

    found = good_subset(stats, limits, cap)
    members, tolerance, nodes = np.sort(found.members), rounding_error(stats, found), 0
    best = found.value + 0.5 * stats.gram[-1, -1]
    if found.shortfall:  # Only the most diverse subset can tell whether any reaches t2.
        diverse, greatest = _most_diverse(stats, limits, cap, max_nodes)
        members, nodes, part = diverse.members, diverse.nodes, stats.subset(diverse.members)
        figures = driver.run(part, limits, np.zeros(len(members)), 0)
        if figures[VERDICT] == INFEASIBLE:
            return _Choice(members, math.inf, math.inf if greatest < limits.t2 else bound)
        best = figures[OBJECTIVE]
    budget = _node_budget(max_nodes, n, len(support)) - nodes
    if budget <= 0 or (dense and max_nodes == "auto"):
        return _Choice(members, best, bound, tolerance, nodes)
    proof = branch_and_bound.search(stats, limits, cap, w, best, tolerance, budget)
    if proof.weights is not None:
        members = np.flatnonzero(proof.weights)
        best = measure(stats, limits, proof.weights)[OBJECTIVE]
        tolerance = max(tolerance, _rounding(stats, proof.weights))
    return _Choice(members, best, max(bound, proof.bound), tolerance, nodes + proof.nodes)


def _most_diverse(
    stats: Statistics, limits: Limits, cap: Cap, max_nodes: Nodes
) -> tuple[_Choice, float]:
    """Return the most diverse subset found, and a bound on the diversity of any."""
    # With b = d / 2, the objective is (yᵀy - div(w)) / 2, and this yᵀy keeps it positive.
    gram, d = stats.gram.copy(), stats.gram.diagonal()[:-1]
    gram[-1, :-1] = gram[:-1, -1] = d / 2
    gram[-1, -1] = ceiling = limits.t1 * d.max()
    choice = _choose(Statistics(gram), limits.without_t2(), cap, max_nodes)
    members = choice.members if len(choice.members) else np.zeros(1, np.intp)
    proved = choice.objective - choice.bound <= 2 * choice.tolerance
    least_objective = choice.objective if proved else choice.bound
    return choice._replace(members=members), ceiling - 2 * least_objective


def _out_of_reach(stats: Statistics, limits: Limits, cap: Cap, choice: _Choice) -> InfeasibleError:
    part, w = stats.subset(choice.members), np.zeros(len(choice.members))
    greatest = stats.unscaled(driver.run(part, limits.without_t2(), w, 0, 1.0)[DIVERSITY])
    verdict = (
        "is infeasible"
        if choice.bound == math.inf
        else "was not reached before max_nodes ran out, and may yet be feasible"
    )
    return InfeasibleError(
        f"t2={stats.unscaled(limits.t2):.12g} {verdict}: the greatest diversity found for "
        f"{cap.most} member{'s' * (cap.most > 1)}{' within the budget' * bool(cap.costs.any())} "
        f"with t1={limits.t1:g} is {greatest:.12g}",
        greatest,
    )


def _subset_gap(stats: Statistics, choice: _Choice, objective: float) -> float:
    """Return how much better another subset could be. It and `objective` are in caller's units."""
    yty = float(stats.gram[-1, -1])
    remainder, rounding = choice.objective - choice.bound, 2 * choice.tolerance
    coarse = yty > 0 and rounding > _PROOF_RESOLUTION * max(choice.objective, 0.5 * yty)
    if coarse or is_blurred(stats, choice.objective):
        # The search took subsets that differ by rounding as ties, and here that difference matters.
        return float(stats.unscaled(max(remainder, 0.0) + max(rounding, 32 * EPSILON * yty)))
    return 0.0 if remainder <= rounding else min(float(stats.unscaled(remainder)), objective)


def expand(result: Result, members: NDArray[np.intp], n: int) -> Result:
    """Restate a result on some members as one on all n."""

    def spread(w: Floats) -> Floats:
        full = np.zeros(n)
        full[members] = w
        full.setflags(write=False)
        return full

    raw = None if result.raw_weights is None else spread(result.raw_weights)
    return dataclasses.replace(result, weights=spread(result.weights), raw_weights=raw)


def select(
    stats: Statistics,
    constraints: Limits,
    cap: Cap | None,
    max_nodes: Nodes = "auto",
    *,
    doubts: Doubts = "warn",
) -> Result:
    """Return weights for members within the cap. A `diversity` only reweights the chosen ones."""
    n = len(stats.gram) - 1
    if cap is None or cap.allows(np.arange(n)):
        result = exact.solve(stats, constraints, doubts=doubts)
        return result if cap is None else dataclasses.replace(result, subset_gap=0.0)

    affordable = np.flatnonzero(cap.may_join([]))
    if len(affordable) < n:  # Drop the members that do not fit even alone.
        own_cap = cap._replace(costs=cap.costs[affordable])
        found = select(stats.subset(affordable), constraints, own_cap, max_nodes, doubts=doubts)
        return expand(found, affordable, n)

    limits = constraints._replace(diversity=0.0).on(stats)
    if stats.blurred and stats.errors is not None and limits.sum_to_t1 and limits.t1 == 1:
        # Where the weights sum to 1, Xw - y is the errors' blend. So their target is zero.
        stats = Statistics(np.pad(stats.errors[:-1, :-1], (0, 1)), stats.exponent)
    choice = _choose(stats, limits, cap, max_nodes)
    if choice.objective == math.inf:
        raise _out_of_reach(stats, limits, cap, choice)
    members = choice.members if len(choice.members) else np.zeros(1, np.intp)
    result = expand(exact.solve(stats.subset(members), constraints, doubts=doubts), members, n)
    if doubts != "ignore" and is_blurred(stats, choice.objective):  # The members were chosen on G.
        require_near_optimum(stats, limits, result)
    return dataclasses.replace(result, subset_gap=_subset_gap(stats, choice, result.objective))
