"""From settings and statistics to weights."""

import dataclasses
from collections.abc import Callable, Mapping
from types import MappingProxyType
from typing import Any, NamedTuple, cast

import numpy as np

from ..common import validation
from ..result import Result
from ..solvers import closed_form, on_gram
from ..solvers.certify import certify
from ..solvers.constraints import Limits, check_limits
from ..solvers.subset import selection
from ..solvers.subset.cap import Cap, make_cap
from ..statistics import Statistics
from . import metrics
from . import shrinkage as pull

_SOLVERS = ("exact", "fixed_point", "cyclic", "closed_form")


class Settings(NamedTuple):
    """How to choose weights.

    A t1 of None asks for a weighted mean, from the statistics of errors. Any other asks for the
    paper's problem, from centred statistics; see `residuals.reduce_source`.
    """

    max_members: int | None = None
    diversity: float = 0.0
    t1: float | None = None
    t2: float | None = None
    solver: str = "exact"
    options: Mapping[str, Any] = MappingProxyType({})
    metric: str | Callable[..., Any] = "squared_error"
    quantile: float = 0.5
    shrinkage: pull.Strength = 0.0
    negative: bool = False
    grouped: bool = False
    costs: Any = None
    budget: float | None = None

    @property
    def metric_name(self) -> str:
        """The metric, or what stands for a callable."""
        return metrics.name_of(self.metric)

    @property
    def logarithmic(self) -> bool:
        """Whether the source must give ``log1p`` of the predictions and targets."""
        return self.metric_name == "squared_log_error"

    @property
    def centred(self) -> bool:
        """Whether these settings need centred statistics."""
        return self.t1 is not None

    @property
    def capped(self) -> bool:
        """Whether only some subsets of the members may have weight."""
        return self.max_members is not None or self.budget is not None

    def cap(self, n: int) -> Cap | None:
        """Check the limits on n members, and return them."""
        return make_cap(n, self.max_members, self.costs, self.budget)

    def checked(self) -> "Settings":
        """Refuse settings that make no sense, before any long work, and fill in t1's default."""
        cap, t1, t2 = self.max_members, self.t1, self.t2
        diversity = validation.fraction(self.diversity, "diversity")
        if diversity and t2 is not None:
            raise ValueError("give t2 or diversity, not both")
        if self.solver not in _SOLVERS:
            raise ValueError(f"solver must be one of {_SOLVERS}, not {self.solver!r}")
        if self.solver == "exact" and self.options:
            raise ValueError('solver="exact" takes no solver_options')
        if self.solver == "closed_form" and (diversity or t2 is not None):
            raise ValueError(
                'solver="closed_form" takes penalties in solver_options, not t2 or diversity'
            )
        strength = ("auto" if self.grouped else 0.0) if self.shrinkage is None else self.shrinkage
        negative = validation.flag(self.negative, "negative")
        self = self._replace(shrinkage=pull.checked_strength(strength), negative=negative)
        self._require_options_go_together()
        if t1 is None and (t2 is not None or self.solver != "exact"):
            t1 = 1.0
        return self._replace(
            max_members=None if cap is None else validation.count(cap, "max_members"),
            diversity=diversity,
            quantile=metrics.checked_quantile(self.quantile, self.metric_name),
            t1=None if t1 is None else validation.positive(t1, "t1"),
            t2=None if t2 is None else validation.finite(t2, "t2"),
        )

    def _require_options_go_together(self) -> None:
        limits = {
            "diversity": bool(self.diversity),
            "t1": self.t1 is not None,
            "t2": self.t2 is not None,
            f"solver={self.solver!r}": self.solver != "exact",
        }
        of_a_mean = {"by": self.grouped, "negative": self.negative, "shrinkage": self.shrinkage}
        limit, other = (next(filter(each.get, each), None) for each in (limits, of_a_mean))
        if (option := limit or other) and not metrics.metric_named(self.metric_name).squared:
            raise ValueError(
                f"{option} holds for squared error only, but the metric is {self.metric_name!r}"
            )
        if limit and other:
            raise ValueError(f"{other} is for a plain weighted mean, so it cannot go with {limit}")
        if self.negative and self.capped:
            raise ValueError(
                "negative keeps all members, so it cannot go with max_members or budget"
            )


def choose_weights(stats: Statistics, settings: Settings, rows: float = 1.0) -> Result:
    """Return the weights with the least squared error under checked `settings`.

    Shrinkage needs to know how many `rows` the statistics stand for.
    """
    cap, diversity = settings.cap(n := len(stats.gram) - 1), settings.diversity
    if (strength := settings.shrinkage) or settings.negative:
        if strength == "auto":
            strength = pull.auto_strength(stats.gram[:-1, :-1], settings.negative)
        pulled = pull.toward_equal(stats, strength / rows)
        if settings.negative:
            found = pull.solve_signed(pulled)
        else:
            found = selection.select(pulled, Limits(1.0, sum_to_t1=True), cap)
        own = certify(stats, Limits(1.0), found.weights).diversity
        return dataclasses.replace(found, diversity=own)
    if settings.t1 is None:
        return selection.select(stats, Limits(1.0, -np.inf, True, diversity), cap)
    limits = check_limits(settings.t1, settings.t2, False, diversity or None)
    chosen = selection.select(stats, limits, cap)
    if settings.solver == "exact" or not len(chosen.support):
        return chosen

    # The exact method has chosen the members, and the solver that was asked for weights them.
    members = np.arange(n) if cap is None else chosen.support
    part, options = stats.subset(members), dict(settings.options)
    limits = Limits(settings.t1, chosen.diversity if diversity else limits.t2).on(part)
    if settings.solver == "closed_form":
        result = certify(part, limits, closed_form.solve(part, **options))
    else:
        polish, cyclic = options.pop("polish", True), settings.solver == "cyclic"
        result = on_gram.solve(part, limits, polish, cast(Any, options), cyclic=cyclic)
    return dataclasses.replace(selection.expand(result, members, n), subset_gap=chosen.subset_gap)
