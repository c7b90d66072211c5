"""Refusing ±1 votes against 0/1 labels, or the reverse: the weights would be useless."""

import functools
import operator
from enum import Flag, auto
from typing import Any

from numpy.typing import NDArray

from ..common.arrays import block_rows, spans

_FIRST_ROWS = 8  # Looked at before all of X; also the fewest in which 0s and 1s count as votes.


class Coding(Flag):
    """The values that some rows hold."""

    NOTHING = 0
    VOTE_MINUS_ONE, VOTE_ZERO, VOTE_ONE = auto(), auto(), auto()
    LABEL_MINUS_ONE, LABEL_ZERO, LABEL_ONE = auto(), auto(), auto()
    HARMLESS = auto()  # These rows rule out both mistakes, whatever the others hold.


_VOTES = {-1: Coding.VOTE_MINUS_ONE, 0: Coding.VOTE_ZERO, 1: Coding.VOTE_ONE}
_LABELS = {-1: Coding.LABEL_MINUS_ONE, 0: Coding.LABEL_ZERO, 1: Coding.LABEL_ONE}


def _found(values: NDArray[Any], low: int, names: dict[int, Coding]) -> Coding:
    """Return which of `low` and 1 occur, or nothing if any other value does."""
    found = Coding.NOTHING
    for span in spans(len(values), block_rows(values[0].size)):
        is_low, is_one = values[span] == low, values[span] == 1
        if not (is_low | is_one).all():
            return Coding.NOTHING
        if is_low.any():
            found |= names[low]
        if is_one.any():
            found |= names[1]
    return found


def find_coding(X: NDArray[Any], y: NDArray[Any]) -> Coding:
    """Read as little as it takes to tell whether the rows could be part of a mistake."""
    if not len(X):
        return Coding.NOTHING
    if X.item(0) in _VOTES and y.item(0) in _LABELS:
        for vote, label in (-1, 0), (0, -1):
            labels = _found(X[:_FIRST_ROWS], vote, _VOTES) and _found(y, label, _LABELS)
            votes = labels and _found(X, vote, _VOTES)
            if votes:
                return votes | labels
    return Coding.HARMLESS


def join_codings(*codings: Coding) -> Coding:
    """Return what the rows of several chunks hold together."""
    return functools.reduce(operator.or_, codings)


def require_one_coding(found: Coding, rows: int) -> None:
    """Refuse either mistake, given what all the rows hold."""
    if found | Coding.VOTE_ONE == _VOTES[-1] | _VOTES[1] | _LABELS[0] | _LABELS[1]:
        raise ValueError("X holds ±1 votes but y holds 0/1 labels; pass 2 * y - 1 as y")
    unsigned = found | Coding.LABEL_ONE == _VOTES[0] | _VOTES[1] | _LABELS[-1] | _LABELS[1]
    if unsigned and rows >= _FIRST_ROWS:
        raise ValueError("X holds 0/1 votes but y holds ±1 labels; pass 2 * X - 1 as X")
