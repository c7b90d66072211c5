"""The pass over the rows, which keeps each fold's statistics, and all that follows from those."""

import functools
import operator
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...ensemble.weighting import one_hot, weigh
from ...kernels.policy import Floats
from ...problem import Problem
from ..files.align import aligned
from ..files.cells import Rows
from .plan import Place, Plan

N_FOLDS = 5  # Row i is in fold i mod 5, which needs no count of the rows.
_SAME = 1e-13  # Of their squared errors: members that differ by less are duplicates.


class Folds(NamedTuple):
    """The statistics of the members' errors.

    Attributes
    ----------
    problems
        One for each fold that has any weight.
    rows, weight
        The number of samples, and their total weight.
    distance
        For two classes, each member's mean absolute error.
    """

    problems: list[Problem]
    rows: int
    weight: float
    distance: Floats


def _targets(found: list[Rows], place: Place, classes: Sequence[str]) -> NDArray[Any]:
    rows = found[place.file]
    return rows.codes(place.column, classes) if classes else rows.numbers(place.column)


def _checked_targets(found: list[Rows], plan: Plan) -> Floats:
    """Return the targets, with a column a class if there are more than two."""
    values = _targets(found, plan.target, plan.classes)
    for copy in plan.copies:
        # A copy may have been rounded on its way through a file.
        same = np.isclose(_targets(found, copy, plan.classes), values, 1e-4, 1e-4)
        if not same.all():
            fault = (
                f"{{}} is not the target that {found[plan.target.file].table.path} has there; if "
                "the rows are in another order, use --id, and otherwise --ignore this column"
            )
            found[copy.file].fail(int(same.argmin()), copy.column, fault)
    return one_hot(values, len(plan.classes)) if len(plan.classes) > 2 else values.astype(float)


def _weights(found: list[Rows], place: Place) -> Floats:
    weights = found[place.file].numbers(place.column).astype(np.float64)
    if weights.min() < 0:
        found[place.file].fail(int((weights < 0).argmax()), place.column, "{} is a negative weight")
    return weights


def accumulate(plan: Plan) -> Folds:
    """Read the files once.

    The errors are those of `weighting.error_chunk`, but built a member at a time, which is how
    the files hold them.
    """
    n, per_row = len(plan.members), len(plan.classes) if len(plan.classes) > 2 else 1
    problems: dict[int, Problem] = {}
    done, weight, distance, buffer = 0, 0.0, np.zeros(n), np.empty(0)
    for found in aligned(plan.sources, n * per_row):
        targets = _checked_targets(found, plan)
        weights = None if plan.weight is None else _weights(found, plan.weight)
        if not done:  # The first block is the longest.
            buffer = np.empty((n, *targets.shape))
        errors = buffer[:, : len(targets)]
        for member, error in zip(plan.members, errors, strict=True):
            np.subtract(member.read(found[member.file], plan.classes), targets, out=error)
        if plan.task == "binary":
            signs = 1 - 2 * targets if weights is None else (1 - 2 * targets) * weights
            distance += np.einsum("nm,m->n", errors, signs)
        for fold in range(N_FOLDS):
            rows = slice((fold - done) % N_FOLDS, None, N_FOLDS)
            X = errors[:, rows].reshape(n, -1).T
            part = None if weights is None else np.repeat(weights[rows], per_row)
            if len(X) and (part is None or part.any()):
                problem = Problem(X, np.zeros(len(X)), part)
                problems[fold] = problems[fold] + problem if fold in problems else problem
        done += len(targets)
        weight += len(targets) if weights is None else float(weights.sum())
    if not weight:
        raise ValueError("the weights are all zero; at least one row needs weight")
    return Folds([problems[fold] for fold in sorted(problems)], done, weight, distance / weight)


def joined(problems: Sequence[Problem]) -> Problem:
    """Return the problem of all these rows."""
    return functools.reduce(operator.add, problems)


def squared_error(errors: Problem, w: Floats) -> float:
    """Return the sum of squared errors of a weighted mean."""
    return errors._stats.unscaled(max(float(w @ errors._stats.gram[:-1, :-1] @ w), 0.0))


def member_errors(errors: Problem) -> Floats:
    """Return each member's own sum of squared errors."""
    return np.array([errors._stats.unscaled(d) for d in errors._stats.gram.diagonal()[:-1]])


def cross_validated(folds: Folds, max_members: int | None, diversity: float) -> float | None:
    """Return the mean squared error of blends that are chosen without the rows they predict."""
    problems, total = folds.problems, 0.0
    if len(problems) < 2:
        return None
    for i, held_out in enumerate(problems):
        result = weigh(joined(problems[:i] + problems[i + 1 :]), max_members, diversity)
        total += squared_error(held_out, result.weights)
    return total / folds.weight


def duplicates(errors: Problem) -> list[list[int]]:
    """Return the groups of members that predict the same."""
    G = errors._stats.gram[:-1, :-1]
    sizes = G.diagonal() + G.diagonal()[:, None]
    first = (sizes - 2 * G <= _SAME * sizes).argmax(axis=1)
    return [np.flatnonzero(first == i).tolist() for i in np.flatnonzero(np.bincount(first) > 1)]
