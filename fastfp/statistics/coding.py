"""Refusing ±1 votes against 0/1 labels, or the reverse."""

from typing import Any

from numpy.typing import NDArray

from ..common.arrays import block_rows, spans
from ..kernels.gram import coding
from ..kernels.gram.matrix import readable

_REMEDIES = {
    coding.SIGNED_VOTES: "X holds ±1 votes but y holds 0/1 labels; pass 2 * y - 1 as y",
    coding.SIGNED_LABELS: "X holds 0/1 votes but y holds ±1 labels; pass 2 * X - 1 as X",
}


def find_coding(X: NDArray[Any], y: NDArray[Any]) -> int:
    """Return the coding of these rows, reading as few as it takes."""
    found = 0
    for span in spans(len(X), block_rows(16 * X.shape[1])):
        found |= coding.read_coding(readable(X[span]), readable(y[span]))
        if coding.is_harmless(found):
            break
    return found


def require_one_coding(found: int, rows: int) -> None:
    """Refuse either mistake, given the coding of all the rows."""
    if mistake := coding.mistake(found, rows):
        raise ValueError(_REMEDIES[mistake])
