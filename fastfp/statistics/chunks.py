"""Rows that come in chunks, from an iterable or from Dask: reduce each, then join the sums."""

import functools
import operator
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from ..common import validation
from .coding import find_coding, require_one_coding
from .core import Statistics, join
from .rows import from_rows, joinable
from .weighted import WeightedRows


class PartialSum(NamedTuple):
    """The statistics of some chunks, and what only all the chunks together can be refused for."""

    stats: Statistics
    has_weight: bool
    coding: int


def checked_chunk(name: str, _: int, X: Any, y: Any, weights: Any = None) -> WeightedRows:
    """Check one chunk, which may be empty. Errors give its `name`."""
    with validation.naming(name):
        return WeightedRows(*validation.rows(X, y, weights, allow_empty=True))


def reduce_chunk(name: str, first_row: int, *chunk: Any) -> PartialSum:
    """Check and reduce one chunk."""
    X, y, weights = rows = checked_chunk(name, first_row, *chunk)
    with validation.naming(name):
        stats = joinable(from_rows(rows, first_row, as_given=False), rows)
    return PartialSum(stats, bool(len(X) if weights is None else weights.any()), find_coding(X, y))


def join_sums(*sums: PartialSum) -> PartialSum:
    """Return the sum over all their chunks."""
    stats, has_weight, codings = zip(*sums, strict=True)
    return PartialSum(
        functools.reduce(join, stats), any(has_weight), functools.reduce(operator.or_, codings)
    )


def finish(total: PartialSum | None) -> Statistics:
    """Return the statistics of all the chunks, unless together they hold nothing."""
    if total is None or not total.stats.rows:
        raise ValueError("X is empty: its chunks hold no rows")
    if not total.has_weight:
        raise ValueError("sample_weight is all zero; at least one row needs weight")
    require_one_coding(total.coding, total.stats.rows)
    return total.stats


def from_chunks(chunks: Iterable[Sequence[Any]]) -> Statistics:
    """Reduce ``(X, y)`` or ``(X, y, sample_weight)`` chunks, one at a time."""
    total, seen = None, 0
    for index, chunk in enumerate(chunks):
        name = f"chunk {index}"
        if not isinstance(chunk, tuple | list) or len(chunk) not in (2, 3):
            raise TypeError(f"{name} must be a tuple (X, y) or (X, y, sample_weight)")
        if np.shape(chunk[1]) == (0,) and np.shape(chunk[0]) == (0,):
            continue
        part = reduce_chunk(name, seen, *chunk)
        with validation.naming(name):
            total = part if total is None else join_sums(total, part)
        seen = total.stats.rows or 0
    return finish(total)
