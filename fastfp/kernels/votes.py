"""The Gram matrix of ±1 votes: ``G[i, j] = M - 2 popcount(bits_i xor bits_j)``, exactly.

A popcount ignores the order of its bits. So a block of rows is cut into 64 slabs of `depth` rows,
and row k of slab r goes to bit r of word k. Packing then reads memory in long straight runs,
whatever the number of members.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from .policy import Floats, Indices, helper, inlined, kernel
from .simd import LANES, count_ones, load, splat, store

DEPTH = 120  # Words a member in a block. Not a power of two, whose slabs would share cache sets.
BLOCK_ROWS = 64 * DEPTH
_RUN = 2048  # Entries packed at a time.

NOT_VOTES, MEMBERS_ONLY, MEMBERS_AND_TARGET = range(3)


def scratch_size(n: int) -> int:
    """Return the length of the int64 scratch that `add_votes` needs for n members."""
    return DEPTH * (n + 1) + _RUN + n + 2 * LANES


@helper
def _pack(
    entries: NDArray[Any], base: int, other: int, words: Indices, signs: NDArray[Any]
) -> bool:
    """Set bit r of ``words[k]`` to the sign of ``entries[r * len(words) + k]``.

    `entries` holds the votes' bit patterns as signed integers, and `signs` is scratch of the same
    type. Return whether every entry was `base` or `other`, which differ by a power of two.
    """
    slab = len(words)
    lane = entries.dtype.type
    strays = lane(0)
    for k in range(slab):
        words[k] = 0
    r = 0
    # Eight slabs at once keep eight memory streams in flight, and fill a byte.
    while (r + 8) * slab <= len(entries):
        for start in range(0, slab, _RUN):
            run = words[start : start + _RUN]
            slabs = entries[r * slab + start :]
            rows = (
                slabs, slabs[slab:], slabs[2 * slab :], slabs[3 * slab :],
                slabs[4 * slab :], slabs[5 * slab :], slabs[6 * slab :], slabs[7 * slab :],
            )  # fmt: skip
            for k in range(len(run)):
                byte = lane(0)
                for bit in range(8):
                    entry = rows[bit][k]
                    strays = lane(strays | lane(entry - base))
                    byte = lane(byte | (lane(1 << bit) if entry < 0 else lane(0)))
                signs[k] = byte
            for k in range(len(run)):
                run[k] |= (signs[k] & 0xFF) << r
            if strays & ~lane(other - base):
                return False
        r += 8
    while r * slab < len(entries):
        rest = entries[r * slab : (r + 1) * slab]
        for k in range(len(rest)):
            strays = lane(strays | lane(rest[k] - base))
            words[k] |= np.int64(rest[k] < 0) << r
        r += 1
    return not strays & ~lane(other - base)


@helper
def _pack_bytes(
    data: NDArray[np.uint8], encoding: tuple[int, int, int], words: Indices, signs: Indices
) -> bool:
    """Call `_pack` at the entries' own width, so that one compiled kernel serves every dtype."""
    size, base, other = encoding
    if size == 8:
        return _pack(data.view(np.int64), base, other, words, signs)
    if size == 4:
        return _pack(data.view(np.int32), base, other, words, signs.view(np.int32))
    if size == 2:
        return _pack(data.view(np.int16), base, other, words, signs.view(np.int16))
    return _pack(data.view(np.int8), base, other, words, signs.view(np.int8))


@inlined
def _add_bits(a: Any, b: Any, c: Any) -> tuple[Any, Any]:
    """Add three vectors bit by bit: return the carries and the sums."""
    odd = a ^ b
    return (a & b) | (odd & c), odd ^ c


@inlined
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
            a, b = own[k * stride :], words[k * n + j :]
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
    data: NDArray[np.uint8],
    encoding: tuple[int, int, int],
    column_stride: int,
    y: Floats,
    gram: Floats,
    scratch: Indices,
) -> int:
    """Add one block of at most `BLOCK_ROWS` rows to the lower triangle of ``[X y]ᵀ[X y]``.

    Parameters
    ----------
    data
        The bytes of X, from the block's first entry on.
    encoding
        The size of an entry, and the two votes' bit patterns.
    column_stride
        Bytes from one column to the next if X is stored by columns, else 0.

    Returns
    -------
    int
        `NOT_VOTES` if nothing was added, or `MEMBERS_ONLY` if y is not ±1 and the last row of
        `gram` is left to the caller.
    """
    rows, n, size = len(y), len(gram) - 1, encoding[0]
    depth = (rows + 63) // 64
    # Vector loads overrun `words` by less than a register, into `column`; those lanes are unused.
    words, column = scratch[: depth * n], scratch[DEPTH * n :][:depth]
    signs, counts = scratch[DEPTH * (n + 1) :][:_RUN], scratch[DEPTH * (n + 1) + _RUN :]

    if column_stride:
        for j in range(n):
            if not _pack_bytes(data[j * column_stride :][: rows * size], encoding, column, signs):
                return NOT_VOTES
            for k in range(depth):
                words[k * n + j] = column[k]
    elif not _pack_bytes(data[: rows * n * size], encoding, words, signs):
        return NOT_VOTES
    labels = _pack(y.view(np.int64), 0x3FF << 52, -0x401 << 52, column, signs)  # 1.0 and -1.0

    for i in range(n + labels):
        own, stride, count = (words[i:], n, i + 1) if i < n else (column, 1, n)
        _count_disagreements(own, stride, words, n, depth, count, counts)
        row = gram[i]
        for j in range(count):
            row[j] += rows - 2 * counts[j]
    if not labels:
        return MEMBERS_ONLY
    gram[n, n] += rows
    return MEMBERS_AND_TARGET
