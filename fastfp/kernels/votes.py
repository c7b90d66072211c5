"""The Gram matrix of ±1 votes: ``G[i, j] = M - 2 popcount(bits_i xor bits_j)``, exactly.

A popcount ignores the order of its bits. So a block of rows is cut into 64 slabs of `depth` rows,
and row k of slab r goes to bit r of word k. Packing then reads memory in long straight runs,
whatever the number of members.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..common.arrays import Floats, Indices
from .policy import helper, inlined, kernel
from .simd import LANES, count_ones, load, pointer, prefetch, splat, store

DEPTH = 120  # Words a member in a block. Not a power of two, whose slabs would share cache sets.
BLOCK_ROWS = 64 * DEPTH
_VECTOR = 8 * LANES  # Bytes.
_LOOKAHEAD = 512  # Bytes of each slab fetched ahead of their use.

NOT_VOTES, MEMBERS_ONLY, MEMBERS_AND_TARGET = range(3)

Bytes = NDArray[np.uint8]


def encode(dtype: np.dtype[Any]) -> tuple[int, int, int]:
    """Return the size of a signed dtype, and 64 bits' worth of its +1 and of its -1."""
    plus, minus = (np.full(8 // dtype.itemsize, vote, dtype).view(np.int64) for vote in (1, -1))
    return dtype.itemsize, int(plus[0]), int(minus[0])


_FLOAT64 = encode(np.dtype(np.float64))


def scratch_size(n: int) -> int:
    """Return the length of the int64 scratch that `add_votes` needs for n members."""
    return (2 * DEPTH + 1) * n + DEPTH + 12 * LANES


@helper
def _pad(source: Bytes, stride: int, available: int, plus: int, padded: Bytes) -> None:
    """Copy eight vectors, `stride` bytes apart, with +1 for whatever lies past the data's end."""
    for r in range(8):
        left = available - r * stride
        store(padded, r * _VECTOR, load(source, r * stride) if left >= _VECTOR else splat(plus))
        for k in range(left if left < _VECTOR else 0):
            padded[r * _VECTOR + k] = source[r * stride + k]


@helper
def _pack(data: Bytes, encoding: tuple[int, int, int], words: Indices, scratch: Indices) -> bool:
    """Set one bit of ``words[k]`` for each r, to the sign of entry ``r * len(words) + k``.

    The entries are read 64 bits at a time whatever their width, so one compiled loop serves every
    dtype. Return whether they were all ±1.
    """
    size, plus, minus = encoding
    width, slab = 8 * size, size * len(words)
    sign_bits = 0
    for k in range(width - 1, 64, width):
        sign_bits |= 1 << k
    signs, to_lowest, flips = splat(sign_bits), splat(width - 1), splat(plus ^ minus)
    strays, padded = splat(0), pointer(scratch.view(np.uint8), 0)
    fields = pointer(padded, 8 * _VECTOR)
    for k in range(len(words)):
        words[k] = 0

    for first in range(0, 64, 8):  # Eight slabs at once keep eight memory streams in flight.
        for at in range(0, slab, _VECTOR):
            start = first * slab + at
            source, stride = pointer(data, start), slab
            if start + 7 * slab + _VECTOR > len(data):
                _pad(source, slab, len(data) - start, plus, padded)
                source, stride = padded, _VECTOR
            gathered = load(fields, at) if first % width else splat(0)
            for r in range(8):
                prefetch(source, r * stride + _LOOKAHEAD)
                entries = load(source, r * stride)
                negative = entries & signs
                spread = negative | (negative - (negative >> to_lowest))
                strays = strays | (entries ^ splat(plus) ^ (spread & flips))
                gathered = (gathered >> splat(1)) | negative
            store(fields, at, gathered)
        store(scratch, 0, strays)
        for k in range(LANES):
            if scratch[k]:
                return False
        if (first + 8) % width == 0:  # Each entry's field is full: move it to that entry's word.
            shift = first + 8 - width
            if size == 1:
                for k in range(len(words)):
                    words[k] |= np.int64(fields[k]) << shift
            else:
                full, mask = pointer(scratch, 8 * LANES), -1 if size == 8 else (1 << width) - 1
                for k in range(len(words)):
                    words[k] |= (full[k * size >> 3] >> (k * width & 63) & mask) << shift
    return True


@inlined
def _add_bits(a: Any, b: Any, c: Any) -> tuple[Any, Any]:
    """Add three vectors bit by bit: return the carries and the sums."""
    odd = a ^ b
    return (a & b) | (odd & c), odd ^ c


@helper
def _count_disagreements(
    own: Indices, stride: int, words: Indices, n: int, depth: int, count: int, out: Indices
) -> None:
    """Set ``out[j]`` to the popcount of ``own[::stride] xor words[j::n]``, for j < count.

    Carry-save adders (the Harley-Seal method) leave one popcount for every eight words.
    """
    for j in range(0, count, LANES):
        ones = twos = fours = total = splat(0)
        whole = depth - depth % 8
        for k in range(0, whole, 8):
            a, b = pointer(own, k * stride), pointer(words, k * n + j)
            x0, x1 = splat(a[0]) ^ load(b, 0), splat(a[stride]) ^ load(b, n)
            x2, x3 = splat(a[2 * stride]) ^ load(b, 2 * n), splat(a[3 * stride]) ^ load(b, 3 * n)
            x4, x5 = splat(a[4 * stride]) ^ load(b, 4 * n), splat(a[5 * stride]) ^ load(b, 5 * n)
            x6, x7 = splat(a[6 * stride]) ^ load(b, 6 * n), splat(a[7 * stride]) ^ load(b, 7 * n)
            twos_a, ones = _add_bits(ones, x0, x1)
            twos_b, ones = _add_bits(ones, x2, x3)
            fours_a, twos = _add_bits(twos, twos_a, twos_b)
            twos_a, ones = _add_bits(ones, x4, x5)
            twos_b, ones = _add_bits(ones, x6, x7)
            fours_b, twos = _add_bits(twos, twos_a, twos_b)
            eights, fours = _add_bits(fours, fours_a, fours_b)
            total = total + count_ones(eights)
        if whole:
            total = total + total + count_ones(fours)
            total = total + total + count_ones(twos)
            total = total + total + count_ones(ones)
        for k in range(whole, depth):
            total = total + count_ones(splat(own[k * stride]) ^ load(words, k * n + j))
        store(out, j, total)


@kernel
def add_votes(
    data: Bytes,
    encoding: tuple[int, int, int],
    column_stride: int,
    y: Bytes,
    gram: Floats,
    scratch: Indices,
) -> int:
    """Add one block of at most `BLOCK_ROWS` rows to the lower triangle of ``[X y]ᵀ[X y]``.

    Parameters
    ----------
    data
        The bytes of X, from the block's first entry to its last.
    encoding
        X's dtype, from `encode`.
    column_stride
        Bytes from one column to the next if X is stored by columns, else 0.
    y
        The bytes of the targets, in float64.

    Returns
    -------
    int
        `NOT_VOTES` if nothing was added, or `MEMBERS_ONLY` if y is not ±1 and the last row of
        `gram` is left to the caller.
    """
    rows, n, size = len(y) // 8, len(gram) - 1, encoding[0]
    depth = (rows + 63) // 64
    # Vector loads overrun `words` by less than a register, into `column`; those lanes are unused.
    words, column = scratch[: depth * n], scratch[DEPTH * n : DEPTH * n + depth]
    rest = scratch[DEPTH * (n + 1) :]

    for j in range(n if column_stride else 1):
        start = j * column_stride
        entries = data[start : start + rows * size] if column_stride else data
        if not _pack(entries, encoding, column if column_stride else words, rest):
            return NOT_VOTES
        for k in range(depth if column_stride else 0):
            words[k * n + j] = column[k]
    labels = _pack(y, _FLOAT64, column, rest)

    packed, counts = pointer(words, 0), pointer(rest, 0)
    for i in range(n + labels):
        own, stride, count = (i, n, i + 1) if i < n else (DEPTH * n, 1, n)
        _count_disagreements(pointer(scratch, own), stride, packed, n, depth, count, counts)
        row = gram[i]
        for j in range(count):
            row[j] += rows - 2 * counts[j]
    if not labels:
        return MEMBERS_ONLY
    gram[n, n] += rows
    return MEMBERS_AND_TARGET
