"""Recognising votes, and sample weights that can be counted, for the kernel that counts bits."""

import functools
import threading
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..common.arrays import Floats, as_floats, read_only
from ..kernels.compiler.policy import COMPILED
from ..kernels.gram import votes
from ..kernels.gram.matrix import Bytes
from .layout import bytes_of
from .weighted import WeightedRows

_FULL_BLOCKS_UP_TO = 1280  # Members whose packed words, a whole block of each, stay in cache.
_MOST_PLANES = 8
_PEEK = 16  # Entries of the first row and of the last that are looked at to recognise votes.
_NO_CODES, _NO_LEVELS = read_only(np.empty(0, np.uint8)), read_only(np.empty(0))

_encode = functools.cache(votes.encode)


class Ballot(NamedTuple):
    """The kinds of vote that X may hold (True for ±1, False for 0/1), and the planes of weight."""

    kinds: tuple[bool, ...]
    codes: Bytes = _NO_CODES
    levels: Floats = _NO_LEVELS


def recognise(X: NDArray[Any], weights: NDArray[Any] | None) -> Ballot | None:
    """Return how to count X, if a glance shows votes. The kernel checks every entry."""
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
    return planes and Ballot(kinds, read_only(planes[0]), as_floats(planes[1]))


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


def _for_counting(X: NDArray[Any], signed: bool) -> tuple[Bytes, votes.Encoding, int]:
    """Return X as `add_votes` reads it: in place, if it is stored by rows or by columns."""
    if not X.dtype.isnative or X.itemsize > 8:
        X = X.astype(np.float64)
    by_columns = not X.flags.c_contiguous and X.strides[0] == X.itemsize and X.strides[1] > 0
    data = bytes_of(X if by_columns else np.ascontiguousarray(X))
    return data, _encode(X.dtype, signed), X.strides[1] if by_columns else 0


def add_votes(
    rows: WeightedRows, ballot: Ballot, codes: Bytes, gram: Floats, stop: threading.Event
) -> int:
    """Add blocks of rows for as long as they are votes, and return how many rows that was.

    `codes` is these rows' share of the ballot's.
    """
    X, y, weights, _ = rows
    n = X.shape[1]
    scratch = np.empty(votes.scratch_size(n), np.int64)
    size = votes.BLOCK_ROWS
    if n > _FULL_BLOCKS_UP_TO:  # Keep a block's packed words in cache, and any copy of it small.
        size = max(512, size * _FULL_BLOCKS_UP_TO // n // 512 * 512)
    for start in range(0, len(X), size):
        span = slice(start, start + size)
        block, target = X[span], as_floats(y[span])
        labels = target.view(np.uint8)
        for signed in ballot.kinds:
            data, encoding, stride = _for_counting(block, signed)
            found = votes.add_votes(
                data, encoding, stride, labels, codes[span], ballot.levels, gram, scratch
            )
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
