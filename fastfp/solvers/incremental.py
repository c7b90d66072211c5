"""Algorithm 3.2 with one term a sample."""

import dataclasses
import math
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np

from ..common import validation
from ..common.arrays import Floats, block_rows, read_only, spans
from ..kernels.paper.incremental import (
    DEFAULT_VISIT,
    LEAST_VISITS,
    STEP,
    Visit,
    scratch_size,
    visit_rows,
)
from ..kernels.paper.iterations import Settings
from ..result import Result
from ..statistics import Statistics
from ..statistics.weighted import WeightedRows
from .constraints import Limits
from .iterative import Defaults, iterate
from .schedule import Options, Schedule, is_sequence, schedule_of, settings_of

_UNPOLISHED_VISITS = 10_000_000
_RECORDED_PASSES = 100
_SAMPLE_STEP = 30.0  # In units of 1 over the sample's sum of squares, which bounds L.
_STEP_ROWS = 32  # That sum is estimated from this many rows.
_NO_GRAM = np.empty((0, 0))

Parts = Callable[[], Iterable[WeightedRows]]  # Gives the rows in order, at each call.
Block = tuple[Floats, Floats, Floats]  # X, y and the sample weights, as the kernel takes them.


def is_brief(polish: bool, options: Options) -> bool:
    """Return whether only the optimum is asked for, so that a sample of the rows will do."""
    if not options:
        return validation.flag(polish, "polish")
    watched = validation.flag(options.get("history", False), "history") or options.get("callback")
    counted = options.get("max_iter") is not None or options.get("resume") is not None
    return validation.flag(polish, "polish") and not (
        watched or counted or is_sequence(options.get("step"))
    )


def brief_visit(limits: Limits, options: Options, rows: int) -> Visit:
    """Check the options, and return the settings of the driver's visit to the first rows."""
    if not options:
        return *DEFAULT_VISIT[:-1], rows
    settings = settings_of(limits, options)
    return settings.alpha, settings.radius, schedule_of(options, Schedule(math.nan, 1.0)).step, rows


def _blocks(parts: Iterable[WeightedRows], exponent: int) -> Iterator[tuple[int, Block]]:
    """Yield each block of rows, with the number of rows before it."""
    done = 0
    for rows in parts:
        for span in spans(len(rows.X), block_rows(rows.X.shape[1])):
            yield done + span.start, rows.cut(span).rescaled(exponent).as_floats()
        done += len(rows.X)


def solve(
    stats: Statistics, limits: Limits, polish: bool, options: Options, m: int, parts: Parts
) -> Result:
    """Make whole passes over m checked rows, whose statistics are `stats`."""
    gram, n, visited, real = stats.gram, len(stats.gram) - 1, parts, m
    scratch = np.empty(scratch_size(n))
    if m < LEAST_VISITS:  # Zeros add nothing to f, and carry the other operators.
        zeros = WeightedRows(np.zeros((LEAST_VISITS - m, n)), np.zeros(LEAST_VISITS - m), None)
        visited, m = (lambda: [*parts(), zeros]), LEAST_VISITS
    kept = list(_blocks(visited(), stats.exponent)) if m <= block_rows(n) else None

    capped = 0

    def advance(w: Floats, settings: Settings, steps: Floats) -> tuple[int, bool]:
        nonlocal capped
        previous, own = w.copy() if settings.step_tol else w, (*settings[:4], steps[0])
        for start, block in kept or _blocks(visited(), stats.exponent):
            if (count := visit_rows(*block, start, gram, w, own, scratch)) < 0:
                # With `problem=`, no Gram pass has checked X for NaN.
                for first_row, (X, _, _) in _blocks(parts(), 0):
                    validation.require_finite(X.reshape(-1, n), "X", first_row)
                break
            capped += count
        return 1, bool(settings.step_tol and np.linalg.norm(w - previous) < settings.step_tol)

    unpolished = max(3, min(100_000, -(-_UNPOLISHED_VISITS // m)))
    defaults = Defaults(STEP, 2.0, 4.0, 1, min(_RECORDED_PASSES, unpolished), unpolished)
    result = iterate(stats, limits, polish, options, defaults, advance, 1)
    earlier = options.get("resume")
    before = 0.0 if earlier is None else (earlier.capped or 0.0) * earlier.n_iter
    return dataclasses.replace(result, capped=(before + capped / real) / result.n_iter)


def rough_pass(rows: WeightedRows, t1: float, options: Options) -> dict[str, Any]:
    """Make one pass without G, and so without the diversity operator. Return fields of a `Result`.

    Faults in the rows and extreme scales leave zeros. The first whole read deals with those.
    """
    (m, n), top = rows.X.shape, rows.cut(slice(_STEP_ROWS))
    with np.errstate(all="ignore"):
        squares = np.einsum("mn,mn->m", top.X, top.X, dtype=float, casting="same_kind")
        total = m * float(np.mean(squares if top.weights is None else squares * top.weights))
    step = schedule_of(options, Schedule(_SAMPLE_STEP / (total or 1.0), 1.0)).step
    own = *settings_of(Limits(t1), options)[:4], step
    w, scratch = validation.start_weights(options.get("w0"), n), np.empty(scratch_size(n))
    blocks = _blocks([rows], 0)
    capped = sum(
        max(visit_rows(*block, start, _NO_GRAM, w, own, scratch), 0) for start, block in blocks
    )
    w = read_only(np.where(np.isfinite(w), w, 0.0))
    return {"raw_weights": w, "n_iter": 1, "step": step, "capped": capped / m}
