"""What the paper's three algorithms share: their settings, and the loop that drives them."""

import dataclasses
import math
from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple, TypedDict

import numpy as np
from numpy.typing import ArrayLike

from ..common import validation
from ..common.arrays import Floats, frozen
from ..kernels.exact.certificate import MAX_ITER, STALLED
from ..kernels.paper.incremental import ALPHA, RADIUS
from ..kernels.paper.iterations import Schedule, default_steps, fixed_point_residual
from ..result import History, Result
from ..statistics import Statistics
from ..statistics.core import shift
from . import exact
from .certify import measure
from .constraints import Limits
from .driver import result_of


class _ReadOnly(Mapping[str, Any]):
    """A read-only mapping that can be pickled and copied, as an estimator's parameters must be.

    Users' pickles name this class: keep it in this module.
    """

    def __init__(self, **entries: Any) -> None:
        self._entries = entries

    def __getitem__(self, key: str) -> Any:
        return self._entries[key]

    def __iter__(self) -> Iterator[str]:
        return iter(self._entries)

    def __len__(self) -> int:
        return len(self._entries)

    def __repr__(self) -> str:
        return repr(self._entries)


PAPER_SETTINGS: Mapping[str, Any] = _ReadOnly(
    step=1e-3, decay=1.0, alpha=0.5, max_iter=1000, step_tol=1e-2, polish=False
)

_EQUAL_OMEGA = (1 / 3, 1 / 3, 1 / 3)
_POLISH_FROM = 8  # How many of the iterate's largest weights the exact method starts from.

# Advances w from iteration `first` towards `last`; returns the next one, and whether it stalled.
Advance = Callable[[Floats, Schedule, int, int], tuple[int, bool]]


class Options(TypedDict, total=False):
    """The keywords that the three algorithms share. None asks for the default."""

    w0: ArrayLike | None
    step: float | None
    decay: float | None
    alpha: float | None
    radius: float | None
    max_iter: int | None
    step_tol: float | None
    history: bool
    callback: Callable[[int, Floats], object] | None


class Defaults(NamedTuple):
    """An algorithm's default settings, before they are fitted to the data."""

    step: float  # In units of 1 / L, where L bounds the largest eigenvalue of G.
    decay: float
    decay_gain: float  # How much sooner steps shrink when t1 is tight.
    polished_iterations: int
    unpolished_iterations: int


def make_schedule(
    limits: Limits, options: Options, step: float, decay: float, exponent: int
) -> Schedule:
    """Check the options. `step` and `decay` are the defaults, for rows over ``2**exponent``."""
    alpha, radius, step_tol = ALPHA, RADIUS * limits.t1, 0.0
    for name, value in options.items():
        if name not in Options.__annotations__:
            known = ", ".join(Options.__annotations__)
            raise TypeError(f"unexpected keyword argument {name!r}; the settings are {known}")
        if value is None:
            continue
        if name == "step":  # A step has the units of one over the objective.
            step = shift(validation.positive(value, name), 2 * exponent)
        elif name == "decay":
            decay = validation.positive(value, name)
        elif name == "alpha":
            alpha = validation.fraction(value, name, allow_one=False)
        elif name == "callback" and not callable(value):
            raise TypeError(f"callback must be a function of n and w, not {value!r}")
        elif name == "step_tol":
            step_tol = validation.non_negative(value, name)
        elif name == "radius":
            radius = validation.positive(value, name)
            if radius < limits.t1:
                raise ValueError(f"radius must be at least t1={limits.t1:g}, not {radius:g}")
    return Schedule(limits.t1, limits.t2, step, decay, alpha, radius, step_tol)


def iterate(
    stats: Statistics,
    limits: Limits,
    polish: bool,
    options: Options,
    defaults: Defaults,
    advance: Advance,
    slice_length: int,
    omega: tuple[float, ...] = _EQUAL_OMEGA,
) -> Result:
    """Run an algorithm, `slice_length` iterations a call so that Ctrl-C is seen, then polish."""
    limits = exact.with_t2(stats, limits)
    schedule = make_schedule(
        limits, options, *default_steps(stats.gram, limits.t1, *defaults[:3]), stats.exponent
    )
    polish = validation.flag(polish, "polish")
    record = validation.flag(options.get("history", False), "history")
    total = defaults.polished_iterations if polish else defaults.unpolished_iterations
    max_iter = options.get("max_iter")
    if max_iter is not None:
        total = validation.count(max_iter, "max_iter")
    w = validation.start_weights(options.get("w0"), len(stats.gram) - 1)
    if not polish or max_iter is not None:
        exact.require_feasible(stats, limits)

    callback = options.get("callback")
    done, stalled, length = 0, False, 1 if record or callback else slice_length
    records: list[tuple[float, float, float]] = []
    while done < total and not stalled:
        done, stalled = advance(w, schedule, done, min(total, done + length))
        if callback is not None:
            callback(done, w.copy())
        if record:
            now = result_of(w.copy(), measure(stats, limits, w, 0.0), stats)
            residual = fixed_point_residual(stats.gram, w, limits[:2], omega, np.empty((2, len(w))))
            records.append((now.objective, now.violation, residual))
    history = History(*np.array(records).T) if record else None

    if polish:
        largest = np.argsort(-w, kind="stable")[:_POLISH_FROM]
        start = np.zeros(len(w))
        start[largest] = np.where(np.isfinite(w[largest]), w[largest], 0.0)
        result = exact.solve(stats, limits, start)
    else:
        figures = measure(stats, limits, w, otherwise=STALLED if stalled else MAX_ITER)
        result = result_of(w, figures, stats)
        if not math.isfinite(result.gap) and not np.isfinite(w).all():
            raise ValueError("the iterations overflowed; lower step, radius or w0")
    return dataclasses.replace(result, raw_weights=frozen(w), n_iter=done, history=history)
