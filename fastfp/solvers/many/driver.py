"""Cutting a batch into tasks for the threads, by the form that it has.

The tasks depend on the shapes alone, so the bits do not depend on the threads. Whatever a task
leaves uncertified is solved alone, with all the guards of a single solve.
"""

import itertools
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from ...common import resources, validation
from ...common.arrays import EMPTY, Floats, as_floats
from ...common.threads import map_in_order
from ...kernels.exact.certificate import INFEASIBLE, NEAR_Y, OPTIMAL, UNRESOLVED, UNSOLVED, VERDICT
from ...kernels.exact.driver import CHECKED, UNCHECKED, Method
from ...kernels.gram.dense import complete
from ...result import Grid
from ...statistics.batches import gram_by_runs, gram_by_windows, times, zero_targets
from ...statistics.gram import BLAS_FROM, lower_gram
from ...statistics.guards import first_copies, is_blurred_by_errors
from ...statistics.parallel import LEAST_SHARED_ENTRIES
from ...statistics.rows import from_rows
from ...statistics.votes import recognise
from ...statistics.weighted import WeightedRows
from .. import exact, rescue, routes
from ..driver import run_points
from ..points import Points
from . import resamples
from .batch import Batch, Places

_TASK_ENTRIES = 1 << 18  # Of a task's rows and Gram matrices, which should stay in the cache.
_MOST_WINDOW_ENTRIES = 1 << 21  # Long windows share more of their rows in a larger task.
_LEAST_WINDOWS = 6  # In a task, unless their Gram matrices would take more entries than this:
_MOST_GRAM_ENTRIES = 1 << 23
_LEAST_OVERLAP = 4  # Windows that each row is in. With fewer, each is reduced by itself.
_LEAST_COUNTED = 1 << 15  # Votes. Counting fewer saves less than a call costs.
_MEMBERS_PER_TARGET = 50  # With more, a working set for each target costs less than all of G.
_TARGETS_PER_TASK = (8, 128)
_ALONE_FROM = max(BLAS_FROM, 32)  # Members. `BLAS_FROM` is 0 where nothing is compiled.

Task = tuple[Places, Callable[[Places], object]]  # Some problems, and what solves them.


def ranges(start: int, stop: int, size: int) -> Iterator[Places]:
    """Cut a range of problems into tasks."""
    return (np.arange(first, min(first + size, stop)) for first in range(start, stop, size))


def runs_of(lengths: Places, n: int) -> Iterator[Places]:
    """Cut problems with these numbers of rows into tasks of about equal size."""
    task = ((lengths + n) * (n + 1)).cumsum() // _TASK_ENTRIES
    bounds = np.r_[0, np.flatnonzero(np.diff(task)) + 1, len(lengths)]
    return itertools.starmap(np.arange, itertools.pairwise(bounds.tolist()))


class _Job:
    """A batch and its points. Row k of `at` holds those of problem k."""

    def __init__(self, batch: Batch, points: Points) -> None:
        self.batch, self.points = batch, points
        self._overlapping = batch.window >= _LEAST_OVERLAP * batch.step
        owners = np.broadcast_to(np.arange(batch.count).reshape(batch.shape), points.shape)
        self.at = owners.argsort(axis=None, kind="stable").reshape(batch.count, -1)
        if self.at.shape[1] > 1:
            self.at = points.sorted(self.at)

    def tasks(self) -> Iterator[Task]:
        """Return the tasks of the cheapest form that the batch has."""
        batch, first, n = self.batch, self.batch.rows(0), self.batch.n
        m, one_X = int(batch.lengths.max()), batch.parts == 1 and batch.is_shared(batch.X)
        one_X = one_X and m == len(first.X)
        wide = routes.may_be_wide(m, n) and n > _MEMBERS_PER_TARGET * batch.count
        if one_X and batch.is_shared(batch.weights) and not wide and resources.has_room_for_gram(n):
            _, near_y = complete(gram := lower_gram(first))
            if not near_y:  # Otherwise each target needs its own errors.
                size = int(np.clip(4 * _TASK_ENTRIES // (m + n * n), *_TARGETS_PER_TASK))
                solve = partial(self._targets, gram, first_copies(gram[:-1, :-1], first.X))
                return ((each, solve) for each in ranges(0, batch.count, size))
        if one_X and (model := resamples.model_of(batch, self.points)):
            solve = partial(model.solve, self.points, self.at)
            return ((each, solve) for each in ranges(0, batch.count, model.task_size))
        if self._overlapping and _LEAST_WINDOWS * n * n < _MOST_GRAM_ENTRIES:
            entries = np.clip(4 * m * n, _TASK_ENTRIES, _MOST_WINDOW_ENTRIES)
            size = max(int(entries // ((n + 1) * (n + 1 + batch.step)) + 1), _LEAST_WINDOWS)
            starts = range(0, batch.count, batch.parts)
            return ((e, self._windows) for at in starts for e in ranges(at, at + batch.parts, size))
        return self._tasks_of_runs(recognise(first.X, None) is not None)

    def _tasks_of_runs(self, are_votes: bool) -> Iterator[Task]:
        batch, n = self.batch, self.batch.n
        lengths = np.tile(batch.lengths, batch.count // batch.parts)
        for problems in runs_of(lengths, n):
            m = int(lengths[problems].max())
            large = m * n > (_LEAST_COUNTED if are_votes else _TASK_ENTRIES)
            alone = large or routes.may_be_wide(m, n) or n >= _ALONE_FROM
            yield problems, self.finish_small if alone else self._runs

    def _may_start_warm(self, problems: Places) -> bool:
        """With few rows, many weights may fit equally well, and the start would choose one."""
        rows = self.batch.lengths[problems % self.batch.parts].min()
        return bool(self.batch.all_rows_count and rows >= 2 * self.batch.n)

    def _drive(self, problems: Places, grams: Floats, known: int, borders: Floats = EMPTY) -> None:
        points, at = self.points, self.at[problems]
        warm = (self._overlapping or at.shape[1] > 1) and self._may_start_warm(problems)
        method = Method(known, at.shape[1], points.sum_to_t1, 0, warm)
        run_points(grams, points.weights, points.figures, method, at, borders)
        points.figures[at[points.figures[at, VERDICT] > INFEASIBLE], VERDICT] = UNSOLVED

    def _solve(self, problems: Places, rows: WeightedRows, reduce: Callable[..., Floats]) -> None:
        """Solve on the Gram matrices that `reduce` makes of the rows, or else of their errors."""
        points, grams = self.points, reduce(rows)
        self._drive(problems, grams, UNCHECKED)
        if len(zero := zero_targets(grams, rows)):
            self._drive(problems[zero], grams[zero], CHECKED)
        near = points.figures[self.at[problems, 0], VERDICT] == NEAR_Y
        if not near.any():
            return
        errors, warm = reduce(rows.errors()), self._overlapping and self._may_start_warm(problems)
        near &= is_blurred_by_errors(errors)
        if not near.all():
            grams, errors = grams[near], errors[near]
        for at in self.at[problems[near]].T:
            w, figures = points.weights[at], points.figures[at]
            rescue.solve_blurred(grams, errors, w, figures, points.sum_to_t1, warm)
            figures[figures[:, VERDICT] > INFEASIBLE, VERDICT] = UNSOLVED
            points.weights[at], points.figures[at] = w, figures

    def _runs(self, problems: Places) -> None:
        bounds = np.append(0, self.batch.lengths[problems % self.batch.parts].cumsum())
        self._solve(problems, self.batch.joined(problems), partial(gram_by_runs, bounds=bounds))

    def _windows(self, problems: Places) -> None:
        batch = self.batch
        first, last = batch.starts[problems[[0, -1]] % batch.parts]
        rows = batch.rows(problems[0] // batch.parts, slice(first, last + batch.window))
        reduce = partial(gram_by_windows, window=batch.window, step=batch.step)
        self._solve(problems, rows, reduce)

    def _targets(self, gram: Floats, copies: Places, problems: Places) -> None:
        X, _, weights = self.batch.rows(0)
        y, own = self.batch.y, slice(problems[0], problems[-1] + 1)  # A slice saves a copy.
        Y = as_floats(y[own] if y.ndim == 2 else self.batch.pick(y, problems))
        weighted = Y if weights is None else Y * weights
        b = times(weighted, X)[:, copies]  # BLAS rounds identical members differently.
        borders = np.column_stack([b, np.vecdot(weighted, Y)])
        self._drive(problems, gram.copy(), UNCHECKED, borders)

    def finish_small(self, problems: Places) -> None:
        """As `finish`, unless the problems are large enough to use threads of their own."""
        rows = self.batch.lengths[problems % self.batch.parts].max()
        if (rows + self.batch.n) * self.batch.n < LEAST_SHARED_ENTRIES:
            self.finish(problems)

    def finish(self, problems: Places) -> None:
        """Solve alone the points of these problems that have no answer yet."""
        points, at = self.points, self.at[problems]
        unsolved = points.figures[at, VERDICT] < OPTIMAL
        for k in np.flatnonzero(unsolved.any(axis=1)).tolist():
            with validation.naming(self.batch.name(problem := int(problems[k]))):
                try:
                    self._alone(problem, at[k, unsolved[k]].tolist())
                except ValueError:
                    self.batch.require_finite(problem)
                    raise

    def _alone(self, problem: int, own: list[int]) -> None:
        rows = self.batch.problem(problem)
        stats = None if routes.is_wide(rows) else from_rows(rows, as_given=False)
        for point in own:
            try:
                solve = partial(routes.solve, rows, options={}, stats=stats, doubts="refuse")
                self.points.record(point, solve)
            except rescue.FarOffError:
                self.points.figures[point, VERDICT] = UNRESOLVED


def _run(task: Task) -> Places:
    with np.errstate(all="ignore"):  # The driver's guards see what overflows.
        task[1](task[0])
    return task[0]


def solve(batch: Batch, points: Points) -> Grid:
    """Solve and certify every point."""
    if len(points.weights) > batch.count == 1:
        return exact.solve_grid(from_rows(batch.problem(0)), points)
    if not len(points.weights):
        return points.finish()
    job = _Job(batch, points)
    if batch.count > 1:
        tasks, threads = job.tasks(), resources.thread_limit()
        with resources.one_blas_thread():  # Its bits would depend on the number of threads.
            for problems in map_in_order(_run, tasks, threads):
                job.finish_small(problems)
    job.finish(np.arange(batch.count))
    return points.finish()
