"""The pass over the rows, which keeps each fold's statistics, and what follows from those.

The errors are those of `weighting.error_chunk`, but laid out a member at a time, as the files hold
them: turning them into rows would cost more than their Gram matrix does.
"""

import functools
import operator
import threading
from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from threadpoolctl import threadpool_limits

from ... import resources
from ...ensemble.weighting import one_hot, weigh
from ...kernels.policy import Floats
from ...problem import Problem
from ...result import Result
from ..files.align import aligned
from ..files.cells import Rows
from .plan import Place, Plan

N_FOLDS = 5  # Row i is in fold i mod 5, which needs no count of the rows.
_MOST_THREADS = 4  # Each holds a block.
_SAMPLE = 400  # Rows of each fold and block that show which class a member speaks of.
_SAME = 1e-13  # Of their squared errors: members that differ by less are duplicates.


class Folds(NamedTuple):
    """Sums over rows, which add from block to block.

    Attributes
    ----------
    grams
        Each fold's Gram matrix of the members' errors.
    weights
        Each fold's total weight.
    rows
        The number of samples.
    distance
        For two classes, how far each member's absolute errors exceed ½, summed over a sample.
    """

    grams: Floats
    weights: Floats
    rows: int
    distance: Floats

    def joined(self, other: "Folds") -> "Folds":
        """Return the sums over both sets of rows."""
        return Folds(*map(operator.add, self, other))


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


def _by_fold(values: NDArray[Any], start: int) -> NDArray[Any]:
    """Return rows from number `start` on as (folds, rows), evened out with zeros."""
    before, after = start % N_FOLDS, -(start + len(values)) % N_FOLDS
    if before or after:
        values = np.pad(values, [(before, after)] + [(0, 0)] * (values.ndim - 1))
    return values.reshape(-1, N_FOLDS, *values.shape[1:]).swapaxes(0, 1)


def _reduce(plan: Plan, found: list[Rows], start: int, scratch: threading.local) -> Folds:
    n, rows = len(plan.members), len(found[0].block)
    targets = _by_fold(_checked_targets(found, plan), start).copy()
    weights = _by_fold(
        np.ones(rows) if plan.weight is None else _weights(found, plan.weight), start
    )
    roots = np.sqrt(weights[..., None] if targets.ndim == 3 else weights, order="C")
    shape = (N_FOLDS, n, *targets.shape[1:])
    if getattr(scratch, "errors", np.empty(0)).shape != shape:
        scratch.errors = np.empty(shape)
    with np.errstate(all="ignore"):  # An overflow shows in the total.
        for member, error in zip(plan.members, scratch.errors.swapaxes(0, 1), strict=True):
            values = _by_fold(member.read(found[member.file], plan.classes), start)
            if values.dtype != error.dtype:  # Quicker than the subtraction's own conversion.
                error[...], values = values, error
            np.subtract(values, targets, out=error)
            if plan.weight is not None:
                error *= roots
        errors = scratch.errors.reshape(N_FOLDS, n, -1)
        grams = np.array([fold @ fold.T for fold in errors])
    distance = np.zeros(n)
    if plan.task == "binary":
        top = np.s_[..., :_SAMPLE]
        signs = (1 - 2 * targets[top]) * roots[top]
        distance = (errors[top] @ signs[..., None]).sum(axis=(0, 2)) - weights[top].sum() / 2
    return Folds(grams, weights.sum(axis=1), rows, distance)


def _reduced_blocks(plan: Plan) -> Iterator[Folds]:
    """Reduce blocks on other threads while this one reads. They come back in order."""
    width = len(plan.members) * (len(plan.classes) if len(plan.classes) > 2 else 1)
    threads, scratch, start = min(resources.thread_limit(), _MOST_THREADS), threading.local(), 0
    pending: deque[Future[Folds]] = deque()
    with threadpool_limits(1, "blas"), ThreadPoolExecutor(threads) as pool:
        for found in aligned(plan.sources, width):
            pending.append(pool.submit(_reduce, plan, found, start, scratch))
            start += len(found[0].block)
            if len(pending) > threads:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()


def accumulate(plan: Plan) -> Folds:
    """Read the files once."""
    total = functools.reduce(Folds.joined, _reduced_blocks(plan))
    if not total.weights.any():
        raise ValueError("the weights are all zero; at least one row needs weight")
    if not np.isfinite(total.grams).all():
        raise ValueError("the squared errors are too large for float64; rescale the files' values")
    return total


def best_mean(gram: Floats, max_members: int | None, diversity: float) -> Result:
    """Return the weights for a Gram matrix of errors."""
    return weigh(Problem.from_gram(gram, np.zeros(len(gram)), 0.0), max_members, diversity)


def squared_error(gram: Floats, w: Floats) -> float:
    """Return the sum of squared errors of a weighted mean."""
    return max(float(w @ gram @ w), 0.0)


def cross_validated(folds: Folds, max_members: int | None, diversity: float) -> float | None:
    """Return the mean squared error of blends that are chosen without the rows they predict."""
    grams, total = folds.grams[folds.weights > 0], 0.0
    if len(grams) < 2:
        return None
    for i, held_out in enumerate(grams):
        result = best_mean(np.delete(grams, i, axis=0).sum(axis=0), max_members, diversity)
        total += squared_error(held_out, result.weights)
    return total / float(folds.weights.sum())


def duplicates(gram: Floats) -> list[list[int]]:
    """Return the groups of members that predict the same."""
    sizes = gram.diagonal() + gram.diagonal()[:, None]
    first = (sizes - 2 * gram <= _SAME * sizes).argmax(axis=1)
    return [np.flatnonzero(first == i).tolist() for i in np.flatnonzero(np.bincount(first) > 1)]
