"""Many solves on one G, each starting from the one before."""

from ...common.arrays import Flags, Floats, Indices
from ..compiler.policy import inlined, kernel
from .active_set import EXHAUSTED, PAUSED
from .certificate import evaluate_certificate, read_moments
from .search import OUT_OF_REACH, RAISE, RESUME, exact_steps, multiplier_at

# Columns of a point's figures.
OBJECTIVE, DIVERSITY, GAP, MULTIPLIER, VIOLATION, STEPS, VERDICT, FIGURES = range(8)
UNCERTIFIED, OPTIMAL, INFEASIBLE = range(3)
_WORK_PER_SLICE = 20_000_000  # Entries of G.


@inlined
def record(
    gram: Floats,
    w: Floats,
    limits: tuple[float, float, bool],
    report: tuple[int, float, int],
    moments: Floats,
    row: Floats,
) -> None:
    """Certify the weights that `exact_steps` left with this `report`, and fill a row of figures."""
    (t1, t2, sum_to_t1), (outcome, theta, steps) = limits, report
    objective, diversity, gap, beta, violation, optimal = evaluate_certificate(
        moments, read_moments(gram, w, moments), w, t1, t2, sum_to_t1, multiplier_at(theta)
    )
    row[OBJECTIVE], row[DIVERSITY], row[GAP], row[MULTIPLIER] = objective, diversity, gap, beta
    row[VIOLATION], row[STEPS] = violation, steps
    row[VERDICT] = INFEASIBLE if outcome == OUT_OF_REACH else OPTIMAL if optimal else UNCERTIFIED


@kernel
def solve_points(
    gram: Floats,
    limits: Floats,
    order: Indices,
    sum_to_t1: bool,
    first: int,
    keep: int,
    weights: Floats,
    figures: Floats,
    buffers: tuple[Floats, Indices, Floats, Floats, Flags],
) -> tuple[int, int]:
    """Solve and certify the points ``order[first:]`` for one slice of work.

    Parameters
    ----------
    limits
        t1 and t2 for each point. `order` sorts them by t1, then by t2.
    keep
        As for `exact_steps`, for the first of these points: 0 at the start.
    weights, figures
        A row for each point, to be filled.
    buffers
        The exact method's two; (2, N) for the weights; (3, N) for moments; and an empty mask.

    Returns
    -------
    first, keep
        For the next call.
    """
    floats, integers, vectors, moments, nobody = buffers
    n, w, lowest, work = len(gram) - 1, vectors[0], vectors[1], 0
    for k in range(first, len(order)):
        point = order[k]
        t1, t2 = limits[point, 0], limits[point, 1]
        new_t1 = k > 0 and t1 != limits[order[k - 1], 0]
        if new_t1 and keep != RESUME:  # Start from the last t1's lowest t2, scaled up.
            keep, scale = n, t1 / limits[order[k - 1], 0]
            for j in range(n):
                w[j] = scale * lowest[j]
        outcome, theta, steps = exact_steps(
            gram, w[:0], nobody, w, t1, t2, sum_to_t1, 0.0, keep, floats, integers
        )
        if outcome == PAUSED:
            return k, RESUME
        keep = n if outcome == EXHAUSTED else RAISE

        record(gram, w, (t1, t2, sum_to_t1), (outcome, theta, steps), moments, figures[point])
        for j in range(n):
            weights[point, j] = w[j]
            if new_t1 or k == 0:
                lowest[j] = w[j]
        work += n * n
        if work > _WORK_PER_SLICE:
            return k + 1, keep
    return len(order), keep
