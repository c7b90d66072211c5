"""Cutting a batch into tasks for the threads, by the form that it has.

The tasks depend on the shapes alone, so the bits do not depend on the threads. Whatever a task
leaves uncertified is solved alone, with all the guards of a single solve.
"""

import itertools
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from ...common import resources, validation
from ...common.arrays import Floats, as_floats
from ...common.threads import map_in_order
from ...kernels.exact import grid
from ...kernels.exact.many import COLD, FROM_PREVIOUS
from ...result import Grid, InfeasibleError, Status
from ...statistics.batches import gram_by_runs, gram_by_windows, times
from ...statistics.gram import BLAS_FROM, complete, lower_gram
from ...statistics.parallel import LEAST_SHARED_ENTRIES
from ...statistics.rows import from_rows
from ...statistics.votes import recognise
from .. import exact, routes
from ..certify import FarOffError
from ..grid import solve_grid
from ..points import Points
from . import resamples
from .batch import Batch, Places
from .grams import NO_BORDERS, solve_into

_TASK_ENTRIES = 1 << 18  # Of a task's rows and Gram matrices, which should stay in the cache.
_MOST_WINDOW_ENTRIES = 1 << 21  # Long windows share more of their rows in a larger task.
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
        owners = np.broadcast_to(np.arange(batch.count).reshape(batch.shape), points.shape)
        self.at = owners.argsort(axis=None, kind="stable").reshape(batch.count, -1)

    def tasks(self) -> Iterator[Task]:
        """Yield the tasks of the cheapest form that the batch has."""
        batch, first, n = self.batch, self.batch.rows(0), self.batch.n
        m, one_X = int(batch.lengths.max()), batch.parts == 1 and batch.is_shared(batch.X)
        one_X = one_X and m == len(first.X)
        wide = routes.may_be_wide(m, n) and n > _MEMBERS_PER_TARGET * batch.count
        if one_X and batch.is_shared(batch.weights) and not wide and resources.has_room_for_gram(n):
            complete(gram := lower_gram(first))
            size = int(np.clip(4 * _TASK_ENTRIES // (m + n * n), *_TARGETS_PER_TASK))
            solve = partial(self._targets, gram)
            yield from ((each, solve) for each in ranges(0, batch.count, size))
        elif one_X and (model := resamples.model_of(batch, self.points)):
            solve = partial(model.solve, self.points, self.at)
            yield from ((each, solve) for each in ranges(0, batch.count, model.task_size))
        elif batch.window >= _LEAST_OVERLAP * batch.step and n < _ALONE_FROM:
            entries = np.clip(4 * m * n, _TASK_ENTRIES, _MOST_WINDOW_ENTRIES)
            size = int(entries // ((n + 1) * (n + 1 + batch.step)) + 1)
            for start in range(0, batch.count, batch.parts):
                yield from ((e, self._windows) for e in ranges(start, start + batch.parts, size))
        else:
            lengths = np.tile(batch.lengths, batch.count // batch.parts)
            counted = recognise(first.X, None) is not None
            for problems in runs_of(lengths, n):
                m = int(lengths[problems].max())
                large = m * n > (_LEAST_COUNTED if counted else _TASK_ENTRIES)
                alone = large or routes.may_be_wide(m, n) or n >= _ALONE_FROM
                yield problems, self._large if alone else self._runs

    def _solve(self, problems: Places, grams: Floats, borders: Floats, alike: bool) -> None:
        # With few rows, many weights may fit equally well, and the start would choose among them.
        warm = alike and self.batch.lengths[0] >= 2 * self.batch.n and self.batch.all_rows_count
        for at in self.at[problems].T:
            solve_into(self.points, at, grams, borders, FROM_PREVIOUS if warm else COLD)

    def _runs(self, problems: Places) -> None:
        bounds = np.append(0, self.batch.lengths[problems % self.batch.parts].cumsum())
        self._solve(problems, gram_by_runs(self.batch.joined(problems), bounds), NO_BORDERS, False)

    def _windows(self, problems: Places) -> None:
        batch = self.batch
        first, last = batch.starts[problems[[0, -1]] % batch.parts]
        rows = batch.rows(problems[0] // batch.parts, slice(first, last + batch.window))
        self._solve(problems, gram_by_windows(rows, batch.window, batch.step), NO_BORDERS, True)

    def _targets(self, gram: Floats, problems: Places) -> None:
        X, _, weights, _ = self.batch.rows(0)
        y, own = self.batch.y, slice(problems[0], problems[-1] + 1)  # A slice saves a copy.
        Y = as_floats(y[own] if y.ndim == 2 else self.batch.pick(y, problems))
        weighted = Y if weights is None else Y * weights
        borders = np.column_stack([times(weighted, X), np.einsum("tm,tm->t", weighted, Y)])
        self._solve(problems, gram[None].copy(), borders, False)

    def _large(self, problems: Places) -> None:
        rows = self.batch.lengths[problems % self.batch.parts].max()
        if (rows + self.batch.n) * self.batch.n < LEAST_SHARED_ENTRIES:
            self.finish(problems)  # Anything larger has threads of its own, and heeds Ctrl-C.

    def finish(self, problems: Places) -> None:
        """Solve alone the points of these problems that have no answer yet."""
        points, at = self.points, self.at[problems]
        unsolved = points.figures[at, grid.VERDICT] == grid.UNCERTIFIED
        for k in np.flatnonzero(unsolved.any(axis=1)).tolist():
            with validation.naming(self.batch.name(problem := int(problems[k]))):
                try:
                    self._alone(problem, at[k, unsolved[k]].tolist())
                except ValueError:
                    self.batch.require_finite(problem)
                    raise

    def _alone(self, problem: int, own: list[int]) -> None:
        rows, points = self.batch.problem(problem), self.points
        stats = None if routes.is_wide(rows) else from_rows(rows, as_given=False)
        for point in own:
            constraints = points.constraints(point)
            try:
                if stats is None:
                    result = routes.solve(rows, constraints, None)
                else:
                    result = exact.solve_quietly(stats, constraints.on(stats))
            except InfeasibleError:
                points.record(point, Status.INFEASIBLE)
            except FarOffError:
                points.record(point, Status.UNRESOLVED)
            else:
                points.record(point, result)
                if constraints.diversity:  # A fraction above 0 always binds.
                    points.t2[point] = result.diversity


def _run(task: Task) -> Places:
    with np.errstate(all="ignore"):  # The kernel's guards see what overflows.
        task[1](task[0])
    return task[0]


def solve(batch: Batch, points: Points) -> Grid:
    """Solve and certify every point."""
    if len(points.t1) > batch.count == 1:
        return solve_grid(from_rows(batch.problem(0)), points)
    if not len(points.t1):
        return points.finish()
    job = _Job(batch, points)
    if batch.count == 1:  # One point, which is solved alone.
        job.finish(np.arange(1))
    else:
        for problems in map_in_order(_run, job.tasks(), resources.thread_limit()):
            job.finish(problems)
    return points.finish()
