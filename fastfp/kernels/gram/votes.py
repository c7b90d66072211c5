"""The Gram matrix of votes, ±1 or 0/1, by counting bits. It is exact.

With a bit for each vote, ``popcount(bits_i xor bits_j)`` is the number of rows on which two members
disagree, and their inner product follows from that. Sample weights come as *planes*: sets of rows
that share a weight, each counted under its own mask.

A popcount ignores the order of its bits. So a block of rows is cut into 64 slabs of `depth` rows,
and row k of slab r goes to bit r of word k. Packing then reads memory in long straight runs,
whatever the number of members.
"""

from typing import Any

import numpy as np
from numba import types

from ...common.arrays import Floats, Indices
from ..compiler.policy import FLOATS, INDICES, entry, helper, inlined, seldom
from ..compiler.simd import LANES, count_ones, load, pointer, prefetch, recast, splat, store
from ..compiler.untyped import MATRIX, VECTOR, first_byte
from .matrix import Array, Bytes

DEPTH = 120  # Words a member in a block. Not a power of two, whose slabs would share cache sets.
BLOCK_ROWS = 64 * DEPTH
_VECTOR = 8 * LANES  # Bytes.
_LOOKAHEAD = 512  # Bytes of each slab fetched ahead of their use.

NOT_VOTES, MEMBERS_ONLY, MEMBERS_AND_TARGET = range(3)

# A dtype's size; 64 bits' worth of the vote whose bit is clear (+1, or 0), and of the other (-1, or
# 1); and how far left to shift an entry so that a bit that tells them apart is its highest.
Encoding = tuple[int, int, int, int]


def encode(dtype: np.dtype[Any], signed: bool) -> Encoding:
    """Describe the votes ±1, or else 0 and 1, in a dtype."""
    votes, width = (1, -1) if signed else (0, 1), 8 * dtype.itemsize
    clear, other = (int(np.full(8 // dtype.itemsize, v, dtype).view(np.int64)[0]) for v in votes)
    return dtype.itemsize, clear, other, width - (other & ~clear & (1 << width) - 1).bit_length()


_SIGNED_TARGET, _BINARY_TARGET = (encode(np.dtype(np.float64), signed) for signed in (True, False))


@inlined
def pitch_of(X: Array) -> int:
    """Return how many entries to read for each row: 1 if X is stored by columns, or 0 if neither.

    A slice of a table is read together with the few columns between its rows.
    """
    size, n, (stride, step) = X.itemsize, X.shape[1], X.strides
    if (step == size or n == 1) and stride % size == 0 and n * size <= stride <= 2 * n * size:
        return stride // size
    return 1 if stride == size else 0


@inlined
def scratch_size(X: Array) -> int:
    """Return the length of the int64 scratch that `add_votes` needs."""
    n, pitch = X.shape[1], pitch_of(X)
    return (3 * DEPTH + 4) * (max(n, pitch) + 2) + (DEPTH * pitch if pitch > n else 0) + 32 * LANES


@seldom
def _pad(source: Bytes, stride: int, available: int, clear: int, padded: Bytes) -> None:
    """Copy eight vectors, `stride` bytes apart, with `clear` for what lies past the data's end."""
    for r in range(8):
        left = available - r * stride
        store(padded, r * _VECTOR, load(source, r * stride) if left >= _VECTOR else splat(clear))
        for k in range(left if left < _VECTOR else 0):
            padded[r * _VECTOR + k] = source[r * stride + k]


@helper
def _pack(
    data: Bytes,
    length: int,
    following: int,
    encoding: Encoding,
    wanted: tuple[bool, Bytes],
    words: Indices,
    scratch: Indices,
) -> bool:
    """Set one bit of ``words[k]`` for each r, to the vote in entry ``r * len(words) + k``.

    The entries are read 64 bits at a time whatever their width, so one compiled loop serves every
    dtype. Return whether those in `length` bytes were all votes. If only some are `wanted`, a mask
    has a byte for each of a slab's, which is 0 where any entry will do.
    """
    size, clear, other, lift = encoding
    width, slab, (only_some, mask) = 8 * size, size * len(words), wanted
    top_bits = 0
    for k in range(width - 1, 64, width):
        top_bits |= 1 << k
    tops, to_lowest, flips = splat(top_bits), splat(width - 1), splat(clear ^ other)
    strays, padded = splat(0), recast(scratch, data)
    fields = pointer(padded, 8 * _VECTOR)
    for k in range(len(words)):
        words[k] = 0

    # A column's slabs are short, so they fetch the next column instead, in the order of its bytes.
    # That is `following + first * slab + 8 * at + r * _VECTOR`, and `source` has one `at` already.
    ahead, apart, gain = (following, _VECTOR, 7) if following else (_LOOKAHEAD, slab, 0)
    for first in range(0, 64, 8):  # Eight slabs at once keep eight memory streams in flight.
        for at in range(0, slab, _VECTOR):
            start = first * slab + at
            source, stride = pointer(data, start), slab
            if start + 7 * slab + _VECTOR > length:
                _pad(source, slab, length - start, clear, padded)
                source, stride = padded, _VECTOR
            gathered = load(fields, at) if first % width else splat(0)
            others = splat(0)
            for r in range(8):
                prefetch(source, ahead + at * gain + r * apart)
                entries = load(source, r * stride)
                marked = (entries << splat(lift)) & tops
                spread = marked | (marked - (marked >> to_lowest))
                others = others | (entries ^ splat(clear) ^ (spread & flips))
                gathered = (gathered >> splat(1)) | marked
            strays = strays | (others & load(mask, at) if only_some else others)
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
                full, field = pointer(scratch, 8 * LANES), -1 if size == 8 else (1 << width) - 1
                for k in range(len(words)):
                    words[k] |= (full[k * size >> 3] >> (k * width & 63) & field) << shift
    return True


@inlined
def _add_bits(a: Any, b: Any, c: Any) -> tuple[Any, Any]:
    """Add three vectors bit by bit: return the carries and the sums."""
    odd = a ^ b
    return (a & b) | (odd & c), odd ^ c


@helper
def _count_disagreements(
    own: Indices, words: Indices, n: int, depth: int, count: int, out: Indices
) -> None:
    """Set ``out[j]`` to the popcount of ``own[::n] xor words[j::n]``, for j < count.

    Carry-save adders (the Harley-Seal method) leave one popcount for every eight words.
    """
    for j in range(0, count, LANES):
        ones = twos = fours = total = splat(0)
        whole = depth - depth % 8
        for k in range(0, whole, 8):
            a, b = pointer(own, k * n), pointer(words, k * n + j)
            x0, x1 = splat(a[0]) ^ load(b, 0), splat(a[n]) ^ load(b, n)
            x2, x3 = splat(a[2 * n]) ^ load(b, 2 * n), splat(a[3 * n]) ^ load(b, 3 * n)
            x4, x5 = splat(a[4 * n]) ^ load(b, 4 * n), splat(a[5 * n]) ^ load(b, 5 * n)
            x6, x7 = splat(a[6 * n]) ^ load(b, 6 * n), splat(a[7 * n]) ^ load(b, 7 * n)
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
            total = total + count_ones(splat(own[k * n]) ^ load(words, k * n + j))
        store(out, j, total)


@helper
def _mask_plane(
    codes: Bytes, plane: int, words: Indices, n: int, depth: int, out: Indices
) -> tuple[int, int]:
    """Copy to `out` the bits of the rows whose code has bit `plane` set, without empty words.

    Return how many rows that is, and the depth of the copy.
    """
    masks = pointer(out, DEPTH * n)
    rows = kept = 0
    for k in range(depth):
        masks[k] = 0
    for r in range(64):
        slab = pointer(codes, r * depth)
        for k in range(min(depth, len(codes) - r * depth)):
            bit = np.int64(slab[k]) >> plane & 1
            masks[k] |= bit << r
            rows += 1 if bit else 0
    for k in range(depth):
        mask = masks[k]
        if mask != 0:
            source, target = pointer(words, k * n), pointer(out, kept * n)
            for j in range(n):
                target[j] = source[j] & mask
            kept += 1
    return rows, kept


@entry(
    MATRIX,
    types.UniTuple(types.int64, 4),
    VECTOR,
    types.uint8[::1],
    FLOATS,
    types.float64[:, ::1],
    INDICES,
)
def add_votes(
    X: Array,
    encoding: Encoding,
    y: Array,
    codes: Bytes,
    levels: Floats,
    gram: Floats,
    scratch: Indices,
) -> int:
    """Add one block of at most `BLOCK_ROWS` rows to the lower triangle of ``[X y]ᵀS[X y]``.

    Parameters
    ----------
    X
        Of any dtype, with a `pitch_of` above 0.
    encoding
        X's votes, from `encode`.
    codes, levels
        A row's weight is the sum of the levels whose bit is set in its code. Empty for ones.

    Returns
    -------
    int
        `NOT_VOTES` if nothing was added, or `MEMBERS_ONLY` if y holds no votes in contiguous
        float64, and the last row of `gram` is left to the caller.
    """
    rows, n, size = len(y), len(gram) - 1, encoding[0]
    depth, width = (rows + 63) // 64, n + 2
    # Each row of `words` holds the members' bits, then y's, then zeros. Vector loads overrun it by
    # less than a register; those lanes are unused.
    words, masked = pointer(scratch, 0), pointer(scratch, DEPTH * width)
    pitch = pitch_of(X)
    packed, rest = scratch[DEPTH * width :], scratch[DEPTH * (width + max(n, pitch) + 2) :]
    wanted = recast(scratch[len(scratch) - DEPTH * pitch - LANES :], codes)
    end = depth * pitch * size + _VECTOR if pitch > n else 0
    for start in range(0, end, pitch * size):
        for k in range(min(pitch * size, end - start)):
            pointer(wanted, start)[k] = 255 if k < n * size else 0

    count = n if pitch >= n else 1  # The members that are packed at once.
    length, following = ((rows - 1) * pitch + count) * size, X.strides[1] if count < n else 0
    for j in range(0, n, count):
        entries = pointer(first_byte(X), j * X.strides[1])
        if not _pack(
            entries, length, following, encoding, (end > 0, wanted), packed[: depth * pitch], rest
        ):
            return NOT_VOTES
        for k in range(depth):
            source, target = pointer(masked, k * pitch), pointer(words, k * width + j)
            target[0] = source[0]  # So that a lone member starts no vector loop.
            for i in range(1, count):
                target[i] = source[i]
    labels = signed_target = False
    for attempt in range(2 if y.strides[0] == y.itemsize == 8 else 0):
        own = _BINARY_TARGET if attempt else _SIGNED_TARGET
        # y has no mask. A literal False would compile `_pack` again.
        labels = _pack(
            first_byte(y),
            8 * rows,
            8 * rows,
            own,
            (end < 0, wanted),
            packed[:depth],
            rest,
        )
        signed_target = not attempt
        if labels:
            break
    for k in range(depth):
        words[k * width + n], words[k * width + n + 1] = masked[k], 0

    # A vote is base + step * bit.
    base, step = (1.0, -2.0) if encoding[1] else (0.0, 1.0)
    ones, disagreements = pointer(rest, 0), pointer(rest, width + LANES)
    for plane in range(max(1, len(levels))):
        bits, counted, level, kept = words, rows, 1.0, depth
        if len(levels):
            bits, level = masked, levels[plane]
            counted, kept = _mask_plane(codes, plane, words, width, depth, masked)
        _count_disagreements(pointer(bits, n + 1), bits, width, kept, n + 1, ones)
        for i in range(n + labels):
            _count_disagreements(pointer(bits, i), bits, width, kept, i + 1, disagreements)
            own_base, own_step = base, step
            if i == n:
                own_base, own_step = (1.0, -2.0) if signed_target else (0.0, 1.0)
            # Rows with both bits set number (ones[i] + ones[j] - disagreements[j]) / 2.
            own_ones, joint, row = ones[i], 0.5 * step * own_step, pointer(gram, i * (n + 1))
            constant = base * (own_base * counted + own_step * own_ones) + joint * own_ones
            slope = step * own_base + joint
            for j in range(i):  # 32 bits convert to floats a vector at a time.
                total = constant + slope * np.int32(ones[j]) - joint * np.int32(disagreements[j])
                row[j] += level * total
            row[i] += level * (counted if own_base else ones[i])
    return MEMBERS_AND_TARGET if labels else MEMBERS_ONLY
