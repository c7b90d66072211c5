"""Recognising votes, and sample weights that can be counted, for the kernel that counts bits."""

import functools
import threading
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..common.arrays import EMPTY, Floats, as_floats
from ..kernels.compiler.policy import COMPILED
from ..kernels.gram import votes
from ..kernels.gram.matrix import Bytes
from .weighted import WeightedRows

_FULL_BLOCKS_UP_TO = 1280  # Members whose packed words, a whole block of each, stay in cache.
_MOST_PLANES = 8
_PEEK = 16  # Entries of the first row and of the last that are looked at to recognise votes.
_LEAST_PRODUCTS = 1 << 17  # Multiplying out fewer takes less time than setting up the count.
_NO_CODES = np.empty(0, np.uint8)

_encode = functools.cache(votes.encode)


class Ballot(NamedTuple):
    """The kinds of vote that X may hold (True for ±1, False for 0/1), and the planes of weight."""

    kinds: tuple[bool, ...]
    codes: Bytes = _NO_CODES
    levels: Floats = EMPTY


def recognise(X: NDArray[Any], weights: NDArray[Any] | None) -> Ballot | None:
    """Return how to count X, if a glance shows votes. The kernel checks every entry."""
    if X.size * (X.shape[1] - 1) < _LEAST_PRODUCTS:
        return None
    if not (COMPILED and len(X) and X.item(0) in (1, -1, 0)):
        return None
    seen = {*X[0, :_PEEK].tolist(), *X[-1, -_PEEK:].tolist()}
    kinds: tuple[bool, ...] = (True,) if seen <= {1, -1} and X.dtype.kind in "fi" else ()
    if seen <= {0, 1}:
        kinds += (False,)
    if not kinds:
        return None
    if weights is None:
        return Ballot(kinds)
    planes = _planes(weights)
    return planes and Ballot(kinds, planes[0], as_floats(planes[1]))


def _planes(weights: NDArray[Any]) -> tuple[Bytes, NDArray[Any]] | None:
    """Split small whole weights into their bits, or a few distinct ones into a mask for each."""
    if (largest := weights.max()) < 2**_MOST_PLANES:
        codes = weights.astype(np.uint8)
        if weights.dtype.kind != "f" or np.array_equal(codes, weights):
            return codes, 2.0 ** np.arange(max(1, int(largest).bit_length()))
    codes, left, levels = np.zeros(len(weights), np.uint8), weights != 0, list[float]()
    while left[first := left.argmax()]:
        if len(levels) == _MOST_PLANES:
            return None
        same = weights == weights[first]
        codes += same.view(np.uint8) * np.uint8(1 << len(levels))
        left ^= same
        levels.append(weights[first])
    return codes, np.array(levels)


def _for_counting(X: NDArray[Any]) -> NDArray[Any]:
    """Return X as `add_votes` reads it: in place, if it is stored by rows or by columns."""
    if not X.dtype.isnative or X.itemsize > 8:
        X = X.astype(np.float64)
    return X if votes.pitch_of(X) else X.copy()


def add_votes(
    rows: WeightedRows, ballot: Ballot, codes: Bytes, gram: Floats, stop: threading.Event
) -> int:
    """Add blocks of rows for as long as they are votes, and return how many rows that was.

    `codes` is these rows' share of the ballot's.
    """
    X, y, weights = rows
    n = X.shape[1]
    size = votes.BLOCK_ROWS
    if n > _FULL_BLOCKS_UP_TO:  # Keep a block's packed words in cache, and any copy of it small.
        size = max(512, size * _FULL_BLOCKS_UP_TO // n // 512 * 512)
    for start in range(0, len(X), size):
        span = slice(start, start + size)
        block, target = _for_counting(X[span]), as_floats(y[span])
        if not start:
            scratch = np.empty(votes.scratch_size(block), np.int64)
        for signed in ballot.kinds:
            encoding, planes = _encode(block.dtype, signed), (codes[span], ballot.levels)
            found = votes.add_votes(block, encoding, target, *planes, gram, scratch)
            if found != votes.NOT_VOTES:
                break
        if found == votes.NOT_VOTES or stop.is_set():
            return start
        if found == votes.MEMBERS_ONLY:
            with np.errstate(all="ignore"):
                weighted = target if weights is None else target * weights[span]
            gram[n, :n] += np.einsum("mn,m->n", block, weighted, dtype=float, casting="same_kind")
            gram[n, n] += np.einsum("m,m->", target, weighted)
    return len(X)
