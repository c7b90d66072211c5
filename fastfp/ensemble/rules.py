"""From an estimator's knobs to weights."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from .. import validation
from ..problem import Problem
from ..result import Result
from ..solvers.certify import check_limits, judge
from ..solvers.subset import widen
from . import weighting

_SOLVERS = ("exact", "fixed_point", "cyclic", "closed_form")


class Rule(NamedTuple):
    """Checked knobs. A t1 of None asks for a weighted mean, from the members' errors."""

    max_members: int | None
    diversity: float
    t1: float | None
    t2: float | None
    solver: str
    options: Mapping[str, Any]


def check_rule(estimator: Any, *, margins: bool) -> Rule:
    """Check the knobs before any model is fitted."""
    cap, t1, t2 = estimator.max_members, estimator.t1, estimator.t2
    diversity = validation.fraction(estimator.diversity, "diversity")
    if diversity and t2 is not None:
        raise ValueError("give t2 or diversity, not both")
    if estimator.solver not in _SOLVERS:
        raise ValueError(f"solver must be one of {_SOLVERS}, not {estimator.solver!r}")
    if estimator.solver == "exact" and estimator.solver_options:
        raise ValueError('solver="exact" takes no solver_options')
    if estimator.solver == "closed_form" and (diversity or t2 is not None):
        raise ValueError(
            'solver="closed_form" takes penalties in solver_options, not t2 or diversity'
        )
    # Margins have a scale of their own, which a sum fixed at 1 could not undo.
    if t1 is None and (margins or t2 is not None or estimator.solver != "exact"):
        t1 = 1.0
    return Rule(
        None if cap is None else validation.count(cap, "max_members"),
        diversity,
        None if t1 is None else validation.positive(t1, "t1"),
        None if t2 is None else validation.finite(t2, "t2"),
        estimator.solver,
        estimator.solver_options or {},
    )


def apply_rule(rule: Rule, problem: Problem) -> Result:
    """Return the weights that `rule` gives."""
    if rule.t1 is None:
        return weighting.weigh(problem, rule.max_members, rule.diversity)
    chosen = problem.select(rule.max_members, rule.t1, rule.t2, diversity=rule.diversity)
    if rule.solver == "exact" or not len(chosen.support):
        return chosen

    members = np.arange(problem.n_members) if rule.max_members is None else chosen.support
    part = Problem._of(problem._stats.subset(members))
    if rule.solver == "closed_form":
        limits = check_limits(part._stats, rule.t1, None)
        result = judge(part._stats, limits, part.solve_closed_form(**rule.options))
    else:
        solve = part.solve_cyclic if rule.solver == "cyclic" else part.solve_fixed_point
        result = solve(rule.t1, chosen.diversity if rule.diversity else rule.t2, **rule.options)
    return widen(result, members, problem.n_members)
