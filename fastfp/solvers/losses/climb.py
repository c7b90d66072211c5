"""A local search over weights that sum to 1, for a score that is not convex. It proves nothing."""

import math
from collections.abc import Callable, Iterator, Sequence

import numpy as np

from ...common.arrays import Floats
from ...statistics.stored import StoredMatrix
from ..subset.cap import Cap

_STEPS = (0.5, 0.25, 0.1, 0.05, 0.02, 0.01)  # Of the whole weight, moved to or from one member.
_SWEEPS_PER_STEP = 3
_MOST_OUTSIDERS = 32  # Members without weight that are tried: those that are best alone.


def mixed(predictions: StoredMatrix, w: Floats) -> Floats:
    """Add the weighted members in turn, as a fitted blend does.

    A matrix product rounds each row in its own way, and so breaks ties that a ranking depends on.
    """
    kept = np.flatnonzero(w).tolist()
    return np.concatenate([sum(w[j] * block[j] for j in kept) for _, block in predictions.blocks()])


def _moves(w: Floats, member: int, step: float, cap: Cap) -> Iterator[tuple[float, int | None]]:
    """Yield shares to move toward a member, each with the member that leaves for it, if any."""
    kept = np.flatnonzero(w).tolist()
    if w[member] > 0 or cap.allows([*kept, member]):
        yield step, None
    elif step == _STEPS[0]:
        others = (other for other in kept if cap.allows(list({*kept, member} - {other})))
        yield from ((float(w[other]), other) for other in others)
    if 0 < w[member] < 1 - 1e-9:
        yield max(-step, -w[member] / (1 - w[member])), None


def climb(
    loss: Callable[[Floats], float],
    predictions: StoredMatrix,
    starts: Sequence[Floats],
    cap: Cap | None,
    units: Floats,
) -> tuple[Floats, float]:
    """Return weights with a loss no higher than any start's or single member's, and that loss.

    The search, and the `starts`, weight each member times its unit.
    """

    def alone(member: int) -> Floats:
        return units[member] * predictions.member(member)

    n = predictions.n
    cap = cap or Cap(n, np.zeros(n), 0.0)
    ranking = np.argsort([loss(alone(member)) for member in range(n)], kind="stable")
    ranking = ranking[cap.may_join([])[ranking]]
    starts = [*starts, np.eye(1, n, ranking[0])[0]]
    if cap.allows(np.arange(n)):
        starts.append(np.full(n, 1 / n))
    w = first = min(starts, key=lambda start: loss(mixed(predictions, start * units)))
    blended = mixed(predictions, w * units)
    value = first_value = loss(blended)
    for step in _STEPS:
        for _ in range(_SWEEPS_PER_STEP):
            before, outsiders = value, ranking[w[ranking] == 0][:_MOST_OUTSIDERS]
            for member in [*np.flatnonzero(w).tolist(), *outsiders.tolist()]:
                own = alone(member)
                for share, leaving in _moves(w, member, step, cap):
                    tried = blended + share * (
                        own - (blended if leaving is None else alone(leaving))
                    )
                    if (found := loss(tried)) < value:
                        w, blended, value = _moved(w, member, share, leaving), tried, found
                        break
            if value == before:
                break
    # Rounding in the running blend can break a tie otherwise, so score the weights themselves.
    value = loss(mixed(predictions, w * units))
    w = (w if value < first_value else first) * units
    return w / math.fsum(w) if np.any(units != 1) else w, min(value, first_value)


def _moved(w: Floats, member: int, share: float, leaving: int | None) -> Floats:
    moved = (1 - share) * w if leaving is None else np.where(np.arange(len(w)) == leaving, 0.0, w)
    moved[member] += share
    moved[moved < 1e-12] = 0.0
    return moved / math.fsum(moved)
