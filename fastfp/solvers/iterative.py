"""What the paper's three algorithms share: the loop that drives them, and its record."""

import dataclasses
import math
from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from ..common import validation
from ..common.arrays import Floats, frozen
from ..kernels.exact.certificate import MAX_ITER, STALLED, STOPPED
from ..kernels.paper.iterations import Settings, default_steps, fixed_point_residual
from ..result import History, Result
from ..statistics import Statistics
from . import exact
from .certify import measure
from .constraints import Limits
from .driver import result_of
from .schedule import Options, Schedule, schedule_of, settings_of, start_of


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
_MOST_STEPS = 2048  # In memory at a time.
_POLISH_FROM = 8  # How many of the iterate's largest weights the exact method starts from.

# Advances w by an iteration for each step. Returns how many it made, and whether it stalled.
Advance = Callable[[Floats, Settings, Floats], tuple[int, bool]]


class Defaults(NamedTuple):
    """An algorithm's default settings, before they are fitted to the data."""

    step: float  # In units of 1 / L, where L bounds the largest eigenvalue of G.
    decay: float
    decay_gain: float  # How much sooner steps shrink when t1 is tight.
    polished_iterations: int
    recorded_iterations: int  # For a history.
    unpolished_iterations: int


def _total(options: Options, schedule: Schedule, done: int, usual: int) -> int:
    """Return the number of the iteration to stop at."""
    listed = len(schedule.step) if isinstance(schedule.step, np.ndarray) else None
    if (total := options.get("max_iter")) is None:
        if listed is not None and listed <= done:
            raise ValueError(
                f"step lists the whole run's steps, so it needs more than the {done} that resume "
                f"has taken, and has {listed}"
            )
        total = listed or done + usual
    if validation.count(total, "max_iter") < done:
        raise ValueError(
            f"max_iter is the total, so it cannot be under the {done} that resume has made"
        )
    if listed is not None and total > listed:
        raise ValueError(f"step has {listed} entries, but max_iter is {total}")
    return int(total)


def _history(records: list[tuple[float, ...]], earlier: Result | None) -> History:
    columns = np.array(records).reshape(-1, len(dataclasses.fields(History))).T
    if earlier is None:
        return History(*columns)
    unrecorded = np.full((len(columns), earlier.n_iter), np.nan)
    before = unrecorded if earlier.history is None else dataclasses.astuple(earlier.history)
    return History(*np.hstack([before, columns]))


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
    settings, earlier = settings_of(limits, options), options.get("resume")
    step, decay = default_steps(stats.gram, limits.t1, *defaults[:3])
    origin = step, stats.exponent
    w, done = start_of(options, len(stats.gram) - 1, origin)
    default = Schedule(stats.scaled(step), decay)
    schedule = schedule_of(options, default)
    # In the caller's units the default step can overflow, so it is kept in those of G too.
    is_default = schedule.decay is not None and schedule.step == default.step
    polish = validation.flag(polish, "polish")
    recorded = earlier is not None and earlier.history is not None
    record = validation.flag(options.get("history", recorded), "history")
    usual = defaults.recorded_iterations if record else defaults.polished_iterations
    total = _total(options, schedule, done, usual if polish else defaults.unpolished_iterations)
    if not polish or total > defaults.polished_iterations:
        exact.require_feasible(stats, limits)

    callback, outcome, records = options.get("callback"), MAX_ITER, list[tuple[float, ...]]()
    may_stall = callable(schedule.step) and settings.step_tol  # Ask it for no step that is unused.
    length = 1 if record or callback or may_stall else min(slice_length, _MOST_STEPS)
    while done < total and outcome == MAX_ITER:
        span = done, min(total, done + length)
        steps = own = schedule.steps(*span)
        if stats.exponent and is_default:
            own = Schedule(step, schedule.decay).steps(*span)
        elif stats.exponent:
            own = stats.unscaled_array(steps)
        count, stalled = advance(w, settings, own)
        done, outcome = done + count, STALLED if stalled else MAX_ITER
        if record:
            now = result_of(w.copy(), measure(stats, limits, w), stats)
            residual = fixed_point_residual(stats.gram, w, limits[:2], omega, np.empty((2, len(w))))
            records.append(
                (now.objective, now.violation, residual, steps[0], now.gap, now.diversity)
            )
        if callback is not None:
            try:
                callback(done, w.copy())
            except StopIteration:
                outcome = STOPPED
    history = _history(records, earlier) if record else None

    if polish:
        largest = np.argsort(-w, kind="stable")[:_POLISH_FROM]
        start = np.zeros(len(w))
        start[largest] = np.where(np.isfinite(w[largest]), w[largest], 0.0)
        result = exact.solve(stats, limits, start)
    else:
        figures = measure(stats, limits, w, otherwise=outcome)
        result = result_of(w, figures, stats)
        if not math.isfinite(result.gap) and not np.isfinite(w).all():
            raise ValueError("the iterations overflowed; lower step, radius or w0")
    return dataclasses.replace(
        result,
        raw_weights=frozen(w),
        n_iter=done,
        history=history,
        _origin=origin,
        **schedule._asdict(),
    )
