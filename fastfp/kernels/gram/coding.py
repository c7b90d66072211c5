"""Finding ±1 votes against 0/1 labels, or the reverse: the weights would be useless."""

from ..compiler.policy import entry, inlined
from ..compiler.untyped import MATRIX, VECTOR, first_byte
from .matrix import Array, read_entry

# A coding has a bit for each value that the votes or the labels take. `|` joins those of chunks.
_MINUS_ONE, _ZERO, _ONE, _OTHER = 1, 2, 4, 8
_LABEL = 4  # The labels' bits lie this much higher.
SIGNED_VOTES = _MINUS_ONE | _ONE | (_ZERO | _ONE) << _LABEL
SIGNED_LABELS = _ZERO | _ONE | (_MINUS_ONE | _ONE) << _LABEL
_LEAST_ROWS = 8  # The fewest in which 0s and 1s count as votes.


@inlined
def _bit(value: float) -> int:
    return _ONE if value == 1 else _ZERO if value == 0 else _MINUS_ONE if value == -1 else _OTHER


@inlined
def is_harmless(coding: int) -> bool:
    """Return whether these rows rule out both mistakes, whatever any others hold."""
    return coding & ~SIGNED_VOTES != 0 and coding & ~SIGNED_LABELS != 0


@inlined
def mistake(coding: int, rows: int) -> int:
    """Return `SIGNED_VOTES`, `SIGNED_LABELS` or 0, given the coding of all the rows."""
    if coding | _ONE == SIGNED_VOTES:
        return SIGNED_VOTES
    return SIGNED_LABELS if coding | _ONE << _LABEL == SIGNED_LABELS and rows >= _LEAST_ROWS else 0


@entry(MATRIX, VECTOR)
def read_coding(X: Array, y: Array) -> int:
    """Read rows until they are harmless, which nearly always takes one or two."""
    coding = 0
    for m in range(len(y)):
        coding |= _bit(read_entry(first_byte(y), y.itemsize, m * y.strides[0])) << _LABEL
        for j in range(X.shape[1]):
            at = m * X.strides[0] + j * X.strides[1]
            coding |= _bit(read_entry(first_byte(X), X.itemsize, at))
            if is_harmless(coding):
                return coding
    return coding
