"""What a problem keeps of its rows, and the guards against what float64 cannot hold."""

import math
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import resources, validation
from .gram import as_floats, block_rows, lower_gram, spans
from .kernels.dense import complete
from .kernels.policy import EPSILON, Floats

# Inside this range of squared norms, no product that the solvers form leaves float64's.
_RANGE_EXPONENT = 400
_SMALLEST, _LARGEST = 2.0**-_RANGE_EXPONENT, 2.0**_RANGE_EXPONENT
# G blurs what sets a member apart from y once that is under 1e-5 of their size.
_RESOLUTION = 1e-10
_GRAM_TOLERANCE = 1e-9


class Statistics(NamedTuple):
    """The sufficient statistics of a set of rows.

    Attributes
    ----------
    gram
        ``[X y]ᵀ S [X y] / 4**exponent``: G, bordered by b and yᵀy. Never changed once built.
    exponent
        Zero unless the data's magnitude is extreme.
    rows
        How many rows were added; None if unknown.
    blurred
        Whether a common offset hides part of the data from G.
    """

    gram: Floats
    exponent: int = 0
    rows: int | None = None
    blurred: bool = False

    def scaled(self, value: float) -> float:
        """Convert an objective or a diversity from the caller's units to those of `gram`."""
        return _shift(value, -2 * self.exponent) if self.exponent else value

    def unscaled(self, value: float) -> float:
        """Undo `scaled`."""
        return _shift(value, 2 * self.exponent) if self.exponent else value

    def subset(self, members: ArrayLike) -> "Statistics":
        """Return the statistics of some members alone."""
        kept = np.append(members, len(self.gram) - 1).astype(np.intp)
        return self._replace(gram=self.gram.take(kept, 0).take(kept, 1))


def _shift(value: float, exponent: int) -> float:
    try:
        return math.ldexp(value, exponent)
    except OverflowError:
        return math.copysign(math.inf, value)


def from_rows(
    X: NDArray[Any], y: NDArray[Any], weights: NDArray[Any] | None, first_row: int = 0
) -> Statistics:
    """Reduce rows that `validation.rows` has checked. Errors count rows from `first_row`."""
    resources.require_room_for_gram(*X.shape)
    gram, exponent = lower_gram(X, y, weights), 0
    in_range, parallel = complete(gram, _SMALLEST, _LARGEST, _RESOLUTION)
    if not in_range:
        exponent = _choose_exponent(_log_norms(gram, X, y, weights, first_row))
        if exponent:
            gram = lower_gram(X, y, weights, math.ldexp(1.0, -exponent))
            _, parallel = complete(gram, _SMALLEST, _LARGEST, _RESOLUTION)
            if not np.isfinite(gram).all():
                raise ValueError("X, y and sample_weight are too extreme for float64; rescale them")
    if gram[0, 0] != gram[-1, -1] and len(X) and X.item(0) in (1, -1):
        _warn_of_zero_one_labels(X, y)
    return Statistics(gram, exponent, len(X), parallel and _is_blurred(gram, X, y, weights))


def from_chunks(chunks: Iterable[Sequence[Any]]) -> Statistics:
    """Reduce ``(X, y)`` or ``(X, y, sample_weight)`` blocks, one at a time."""
    total, seen, has_weight = None, 0, False
    for index, chunk in enumerate(chunks):
        if not isinstance(chunk, tuple | list) or len(chunk) not in (2, 3):
            raise TypeError(f"chunk {index} must be a tuple (X, y) or (X, y, sample_weight)")
        if np.shape(chunk[1]) == (0,) and np.shape(chunk[0]) == (0,):
            continue
        try:
            weights = chunk[2] if len(chunk) == 3 else None
            X, y, weights = validation.rows(chunk[0], chunk[1], weights, allow_empty=True)
            part = from_rows(X, y, weights, seen)
            total = part if total is None else join(total, part)
        except (TypeError, ValueError) as error:
            raise type(error)(f"chunk {index}: {error}") from error
        seen += len(X)
        has_weight = has_weight or bool(len(X) if weights is None else weights.any())
    if total is None or not seen:
        raise ValueError("the chunks are empty: they hold no rows")
    if not has_weight:
        raise ValueError("sample_weight is all zero; at least one row needs weight")
    return total


def _log_norms(
    gram: Floats, X: NDArray[Any], y: NDArray[Any], weights: NDArray[Any] | None, first_row: int
) -> Floats:
    """Return about log2 of each column's norm, y's last. Name any NaN or infinity."""
    squares = gram.diagonal()
    doubtful = ~((squares >= _SMALLEST) & (squares <= _LARGEST))
    members = np.flatnonzero(doubtful[:-1])
    with np.errstate(all="ignore"):
        logs = np.where(doubtful, -np.inf, 0.5 * np.log2(squares))
        if not len(members) and not y.any():  # As in every problem that is posed on errors.
            return logs
        for span in spans(len(X), block_rows(X.shape[1])):
            block = np.column_stack([as_floats(X[span][:, members]), as_floats(y[span])])
            if not np.isfinite(block).all():
                validation.require_finite(as_floats(X[span]), "X", first_row + span.start)
                validation.require_finite(block[:, -1], "y", first_row + span.start)
            if not doubtful[-1]:
                block = block[:, :-1]
            if block.any():
                sizes = np.log2(np.abs(block))
                if weights is not None:
                    sizes += 0.5 * np.log2(as_floats(weights[span]))[:, None]
                logs[doubtful] = np.maximum(logs[doubtful], sizes.max(axis=0))
    return logs


def _choose_exponent(log_norms: Floats) -> int:
    """Return the power of two to divide by, so that y and the largest column are in range."""
    largest, half_range = log_norms.max(), _RANGE_EXPONENT // 2
    target = log_norms[-1] if log_norms[-1] > -math.inf else largest
    if largest == -math.inf or -half_range <= target <= largest <= half_range:
        return 0
    if largest - target > 2 * half_range:
        raise ValueError(
            f"member {log_norms.argmax()} is over 1e120 times as large as y, "
            "which float64 cannot resolve; rescale it"
        )
    return int(np.clip((largest + target) // 2, -1000, 1000))


def _warn_of_zero_one_labels(X: NDArray[Any], y: NDArray[Any]) -> None:
    if y.min() == 0 and y.max() == 1:
        blocks = spans(len(X), block_rows(X.shape[1]))
        labels = np.count_nonzero(y) == np.count_nonzero(y == 1)
        if labels and X[:1000].min() < 0 and all(np.all(np.abs(X[span]) == 1) for span in blocks):
            validation.warn("X holds ±1 votes but y holds 0/1 labels; pass 2 * y - 1 as y")


def _is_blurred(
    gram: Floats, X: NDArray[Any], y: NDArray[Any], weights: NDArray[Any] | None
) -> bool:
    """Return whether a member that G shows as parallel to y is, by the rows, not quite so."""
    d, b, yty = gram.diagonal()[:-1], gram[-1, :-1], gram[-1, -1]
    members = np.flatnonzero(b * b > (1 - _RESOLUTION) * d * yty)
    ratios = b[members] / yty
    # The ratios carry the rounding error of a long sum.
    slack = 16 * EPSILON * math.sqrt(len(y)) * np.abs(ratios) * float(max(y.max(), -1.0 * y.min()))
    for span in spans(len(X), block_rows(X.shape[1])):
        apart = np.abs(X[span][:, members] - np.outer(y[span], ratios)) > slack
        if (apart if weights is None else apart[weights[span] > 0]).any():
            return True
    return False


def from_gram(G: ArrayLike, b: ArrayLike, yty: float) -> Statistics:
    """Check and adopt statistics that the caller computed."""
    G = validation.real_array(G, "G")
    if G.ndim != 2 or G.shape[0] != G.shape[1] or not G.size:
        raise ValueError(f"G must be square and not empty, but has shape {G.shape}")
    b = validation.vector(b, "b", len(G), "members (the size of G)")
    validation.require_finite(G, "G")
    validation.require_finite(b, "b", unit="member")
    gram = np.empty((len(G) + 1, len(G) + 1))
    gram[:-1, :-1], gram[-1, :-1], gram[:-1, -1] = G, b, b
    gram[-1, -1] = validation.non_negative(yty, "yty")

    # The certificate rests on convexity, so an indefinite G must not pass.
    norms = np.sqrt(np.abs(gram.diagonal()))
    with np.errstate(all="ignore"):
        cosines = np.where(gram == 0, 0.0, gram / norms / norms[:, None])
        if np.any(np.abs(cosines - cosines.T) > _GRAM_TOLERANCE):
            raise ValueError("G must be symmetric")
        exponent = _choose_exponent(np.log2(norms))
    if not _is_semidefinite(cosines):
        if not _is_semidefinite(cosines[:-1, :-1]):
            raise ValueError("G must be positive semidefinite; compute X.T @ X in float64")
        raise ValueError("b and yty do not belong with G: no X and y give all three")
    gram = np.ldexp(gram, -2 * exponent)
    complete(gram, _SMALLEST, _LARGEST, _RESOLUTION)
    return Statistics(gram, exponent)


def _is_semidefinite(cosines: Floats) -> bool:
    try:
        factor = np.linalg.cholesky(cosines + _GRAM_TOLERANCE * np.eye(len(cosines)))
    except np.linalg.LinAlgError:
        return False
    return bool(np.isfinite(factor).all())


def join(first: Statistics, second: Statistics) -> Statistics:
    """Return the statistics of both sets of rows."""
    if len(first.gram) != len(second.gram):
        raise ValueError(
            f"cannot join rows of {len(first.gram) - 1} members with rows of {len(second.gram) - 1}"
        )
    exponent = 0
    if first.exponent or second.exponent:
        with np.errstate(divide="ignore"):
            logs = [0.5 * np.log2(part.gram.diagonal()) + part.exponent for part in (first, second)]
        exponent = _choose_exponent(np.maximum(*logs))
        gram = np.add(*(np.ldexp(p.gram, 2 * (p.exponent - exponent)) for p in (first, second)))
    else:
        gram = first.gram + second.gram
    rows = None if first.rows is None or second.rows is None else first.rows + second.rows
    # Offset rows may come one a chunk, where none is blurred by itself.
    d, b, yty = gram.diagonal()[:-1], gram[-1, :-1], gram[-1, -1]
    apart = d * yty - b * b
    near = apart < _RESOLUTION * d * yty
    blurred = (
        first.blurred or second.blurred or bool(np.any(near & (apart > 64 * EPSILON * d * yty)))
    )
    return Statistics(gram, exponent, rows, blurred and bool(near.any()))


def is_consistent(
    stats: Statistics, X: NDArray[Any], y: NDArray[Any], weights: NDArray[Any] | None
) -> bool:
    """Return whether the rows reproduce yᵀy and the first entry of b."""
    if stats.exponent:  # The sums below would leave float64's range.
        return np.allclose(from_rows(X, y, weights).gram, stats.gram, _GRAM_TOLERANCE, 0.0)
    yty = first = 0.0
    for span in spans(len(X), block_rows(1)):
        target, member = as_floats(y[span]), as_floats(X[span, 0])
        weighted = target if weights is None else target * weights[span]
        yty, first = yty + float(weighted @ target), first + float(weighted @ member)
    if not math.isfinite(yty + first):
        from_rows(X, y, weights)  # Names the entry.
    gram = stats.gram
    return bool(
        abs(yty - gram[-1, -1]) <= _GRAM_TOLERANCE * yty
        and abs(first - gram[-1, 0]) <= _GRAM_TOLERANCE * math.sqrt(yty * gram[0, 0])
    )
