"""The paper's problem, which the estimators pose when given t1, t2, a solver or margins.

Its weights apply to outputs less a baseline, with two classes as ±1, and need not sum to 1.
"""

import dataclasses
from collections.abc import Mapping
from typing import Any, NamedTuple, cast

import numpy as np

from ..result import Result
from ..solvers import closed_form, on_gram
from ..solvers.certify import certify
from ..solvers.constraints import Limits, check_limits
from ..solvers.subset.selection import expand, select
from ..statistics import Statistics
from ..weighting.metrics import require_squared
from ..weighting.objectives import Parts, SquaredError, Weights
from ..weighting.settings import Settings
from ..weighting.source import Kind, Source

_SOLVERS = ("exact", "fixed_point", "cyclic", "closed_form")


class Paper(NamedTuple):
    """The estimators' parameters of these names."""

    t1: float | None
    t2: float | None
    solver: str
    options: Mapping[str, Any]

    def checked(self, settings: Settings) -> "Paper | None":
        """Refuse what does not go with the checked `settings`. Return None if nothing is set."""
        t1, t2, solver, options = self
        if settings.diversity and t2 is not None:
            raise ValueError("give t2 or diversity, not both")
        if solver not in _SOLVERS:
            raise ValueError(f"solver must be one of {_SOLVERS}, not {solver!r}")
        if solver == "exact" and options:
            raise ValueError('solver="exact" takes no solver_options')
        if solver == "closed_form" and (settings.diversity or t2 is not None):
            raise ValueError(
                'solver="closed_form" takes penalties in solver_options, not t2 or diversity'
            )
        given = {
            "t1": t1 is not None,
            "t2": t2 is not None,
            f"solver={solver!r}": solver != "exact",
        }
        require_squared(given, settings.metric_name)
        name = next(filter(given.get, given), None)
        if name and settings.shrinkage:
            raise ValueError(f"shrinkage is for a plain weighted mean, so it cannot go with {name}")
        check_limits(1.0 if t1 is None else t1, t2)
        return self if name else None


class PaperObjective(SquaredError):
    """Squared error, on centred statistics."""

    def __init__(self, source: Source, settings: Settings, paper: Paper) -> None:
        super().__init__(source, settings, centred=True)
        self._paper = paper
        # These weights can undo a member's scale.
        self.doubts = [doubt for doubt in self.doubts if doubt.kind is not Kind.SCALE]

    def _weigh(self, settings: Settings, errors: Statistics, parts: Parts) -> Weights:
        result = self._solve(errors, settings)
        if (self.sums.agreement < 0).all() or not result.weights.sum() > 0:
            warning = (
                "No member does better than chance on these rows; check X, y and cv. Falling back "
                "to the weighted mean with the least squared error."
            )
            cap = settings.cap(len(self.barred))
            return Weights(select(errors, Limits(1.0, sum_to_t1=True), cap), warning=warning)
        t1, total = self._paper.t1, np.abs(result.weights).sum()
        if self._paper.solver == "closed_form" and t1 is not None and total > t1 * (1 + 1e-9):
            raise ValueError(
                f'solver="closed_form" cannot hold the weights to t1={t1:g}, and theirs come to '
                f'{total:.3g}. Leave t1 out and give an "l1_penalty" in solver_options, or use '
                "another solver"
            )
        return Weights(result)

    def _solve(self, stats: Statistics, settings: Settings) -> Result:
        (t1, t2, solver, options), n = self._paper, len(self.barred)
        limits = check_limits(1.0 if t1 is None else t1, t2, False, settings.diversity or None)
        chosen = select(stats, limits, cap := settings.cap(n))
        if solver == "exact" or not len(chosen.support):
            return chosen
        # The exact method has chosen the members, and the solver that was asked for weights them.
        members = np.arange(n) if cap is None else chosen.support
        part, options = stats.subset(members), dict(options)
        limits = Limits(limits.t1, chosen.diversity if settings.diversity else limits.t2).on(part)
        if solver == "closed_form":
            result = certify(part, limits, closed_form.solve(part, **options))
        else:
            polish, cyclic = options.pop("polish", True), solver == "cyclic"
            result = on_gram.solve(part, limits, polish, cast(Any, options), cyclic=cyclic)
        return dataclasses.replace(expand(result, members, n), subset_gap=chosen.subset_gap)
