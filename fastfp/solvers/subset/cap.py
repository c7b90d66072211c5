"""`Cap`: which subsets of the members may have weight."""

import itertools
import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from ...common import validation
from ...common.arrays import Flags, Floats
from ...common.pairing import counts_rows, is_pandas
from ...common.text import listing

BUDGET_ROUNDING = 1e-12  # Costs of 0.1 and 0.2 fit a budget of 0.3.
_MOST_ENUMERATED = 12  # Members.


class Cap(NamedTuple):
    """At most `most` members, whose `costs` add up to `budget` at most."""

    most: int
    costs: Floats
    budget: float

    def allows(self, members: Any) -> bool:
        """Return whether these members may all have weight."""
        return len(members) <= self.most and bool(self.costs[members].sum() <= self.budget)

    def may_join(self, members: Any) -> Flags:
        """Mark who could be added to these members."""
        return (self.costs <= self.budget - self.costs[members].sum()) & (len(members) < self.most)

    def first(self, order: Iterable[int]) -> list[int]:
        """Return the members that fit, taken in this order."""
        taken: list[int] = []
        for member in map(int, order):
            if member not in taken and self.allows([*taken, member]):
                taken.append(member)
        return taken

    def largest_subsets(self, limit: int) -> list[Sequence[int]] | None:
        """Return the subsets that nobody can join, if there are `limit` at most."""
        n = len(self.costs)
        if not self.costs.any():
            few = math.comb(n, self.most) <= limit
            return list(itertools.combinations(range(n), self.most)) if few else None
        if n > _MOST_ENUMERATED:
            return None
        subsets = (np.flatnonzero(bits >> np.arange(n) & 1) for bits in range(1, 1 << n))
        found = [s for s in subsets if self.allows(s) and not np.delete(self.may_join(s), s).any()]
        return [s.tolist() for s in found] if len(found) <= limit else None


def are_named(costs: Any) -> bool:
    """Return whether costs are a mapping, or a Series with an index of its own."""
    return isinstance(costs, Mapping) or (is_pandas(costs) and not counts_rows(costs.index))


def costs_by_name(costs: Any, names: Sequence[str]) -> Any:
    """Return the members' costs in their order, if they were given by name."""
    if not are_named(costs):
        return costs
    given = {str(name): cost for name, cost in costs.items()}
    if missing := [name for name in names if name not in given]:
        raise ValueError(f"costs lacks the member {listing(missing)}; it has {listing(given)}")
    return [validation.non_negative(given[name], f"the cost of {name!r}") for name in names]


def checked_costs(costs: Any, n: int) -> Floats:
    """Return a cost for each of n members."""
    if are_named(costs):
        raise ValueError("these members have no names, so costs must be an array in their order")
    found = validation.real_array(costs, "costs").astype(np.float64)
    if found.shape != (n,):
        raise ValueError(
            f"costs needs a number for each of {n} members, but has shape {found.shape}"
        )
    for member in np.flatnonzero(~((found >= 0) & (found < math.inf)))[:1]:
        fault = "is missing" if np.isnan(found[member]) else f"is {found[member]:g}"
        raise ValueError(f"costs must be finite and not negative, but member {member}'s {fault}")
    return found


def make_cap(n: int, max_members: int | None, costs: Any = None, budget: Any = None) -> Cap | None:
    """Check the caller's limits on n members. Return None if there are none."""
    most = n if max_members is None else min(n, validation.count(max_members, "max_members"))
    if (costs is None) != (budget is None):
        raise ValueError("costs and budget go together; give both, or neither")
    if costs is None:
        return None if max_members is None else Cap(most, np.zeros(n), 0.0)
    costs, budget = checked_costs(costs, n), validation.number(budget, "budget")
    if not (allowed := budget * (1 + BUDGET_ROUNDING)) >= costs.min():
        raise ValueError(f"budget is {budget:g}, but the cheapest member costs {costs.min():g}")
    return Cap(min(most, int(np.sum(np.sort(costs).cumsum() <= allowed))), costs, allowed)
