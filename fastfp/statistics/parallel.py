"""Summing over parts of the rows on several threads, with the same bits on any number of them."""

import functools
import threading
from collections.abc import Callable

import numpy as np

from ..common import resources
from ..common.arrays import Floats, spans
from ..common.threads import map_in_order
from .weighted import WeightedRows

_PART_ENTRIES = 1 << 21  # The least work that pays for a thread.
LEAST_SHARED_ENTRIES = 2 * _PART_ENTRIES
_MAX_PARTS = 16
_PARTS_BYTES = 16 << 20  # What the parts' sums may take together.
_MAX_CONVERTING_THREADS = 4  # Input that is not read in place costs each a converted block.
NEVER = threading.Event()

# Reduces some rows, which are at the slice of the whole. It may give up once the event is set.
Reduce = Callable[[WeightedRows, slice, threading.Event], Floats]


def sum_over_parts(
    reduce: Reduce, rows: WeightedRows, width: int, sum_size: int, in_place: bool
) -> Floats:
    """Add up `reduce` over the rows, reading `width` entries of each, into `sum_size` sums.

    The parts and the order of their sum depend on the shape alone.
    """
    m = len(rows.X)
    parts = min(m * width // _PART_ENTRIES, _MAX_PARTS, max(2, _PARTS_BYTES // (8 * sum_size)))
    if parts < 2:
        return reduce(rows, slice(None), NEVER)
    pieces, stop = spans(m, -(-m // parts)), threading.Event()
    threads = min(resources.thread_limit(), parts, parts if in_place else _MAX_CONVERTING_THREADS)
    sums = map_in_order(lambda piece: reduce(rows.cut(piece), piece, stop), pieces, threads, stop)
    with np.errstate(all="ignore"):
        return functools.reduce(np.ndarray.__iadd__, sums)
