"""`Settings`: the loss, the penalty, the weights' domain and the cap."""

import math
import sys
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from ..common import validation
from ..common.arrays import Flags
from ..solvers.subset.cap import Cap, make_cap
from . import metrics


class Settings(NamedTuple):
    """How to choose weights. These are the arguments of `Blend.fit`."""

    metric: str | Callable[..., Any] = "squared_error"
    quantile: float = 0.5
    shrinkage: Any = 0.0  # A number of rows, or "auto".
    negative: bool = False
    diversity: float = 0.0
    max_members: int | None = None
    costs: Any = None
    budget: float | None = None

    @property
    def metric_name(self) -> str:
        """The metric, or what stands for a callable."""
        return metrics.name_of(self.metric)

    @property
    def capped(self) -> bool:
        """Whether only some subsets of the members may have weight."""
        return self.max_members is not None or self.budget is not None

    def cap(self, n: int, barred: Flags | None = None) -> Cap | None:
        """Check the limits on n members, and return them. No budget pays for a `barred` member."""
        cap = make_cap(n, self.max_members, self.costs, self.budget)
        if barred is None or not barred.any():
            return cap
        most, costs, budget = cap or Cap(n, np.zeros(n), 0.0)
        return Cap(most, np.where(barred, math.inf, costs), min(budget, sys.float_info.max))

    def checked(self, *, grouped: bool = False) -> "Settings":
        """Refuse settings that make no sense, before any long work, and fill in the defaults."""
        name, most, strength = self.metric_name, self.max_members, self.shrinkage
        if strength is None:
            strength = "auto" if grouped else 0.0
        elif not isinstance(strength, str):
            strength = validation.non_negative(strength, "shrinkage")
        elif strength != "auto":
            raise ValueError(f'shrinkage must be a number or "auto", not {strength!r}')
        self = self._replace(
            metric=self.metric if callable(self.metric) else name,
            quantile=metrics.checked_quantile(self.quantile, name),
            shrinkage=strength,
            negative=validation.flag(self.negative, "negative"),
            diversity=validation.fraction(self.diversity, "diversity"),
            max_members=None if most is None else validation.count(most, "max_members"),
        )
        options = {"diversity": self.diversity, "negative": self.negative, "shrinkage": strength}
        metrics.require_squared({"by": grouped, **options}, name)
        if self.negative and self.capped:
            raise ValueError(
                "negative keeps all members, so it cannot go with max_members or budget"
            )
        return self
