"""Algorithm 3.2 with one term a sample, ``f_m(w) = s_m (x_mᵀw - y_m)²``."""

from .iterations import Schedule
from .operators import add_diversity_move, add_l1_move, add_orthant_move, project_ball
from .policy import Floats, inlined, kernel
from .simd import prefetch

ORTHANT, L1, DIVERSITY = range(3)
_L1_PERIOD = 4
_LOOKAHEAD = 1024  # Entries of X fetched ahead of their use.


@inlined
def diversity_period(n: int) -> int:
    """Return how many samples share one diversity operator, whose cost is that of N samples."""
    return _L1_PERIOD * -(-n // _L1_PERIOD)


@inlined
def operator_at(phase: int) -> int:
    """Return the operator of sample m, given ``m % diversity_period(N)``."""
    if phase == 2:
        return DIVERSITY
    return L1 if phase % _L1_PERIOD == 1 else ORTHANT


@kernel
def visit_rows(
    X: Floats,
    y: Floats,
    sample_weight: Floats,
    first_row: int,
    gram: Floats,
    w: Floats,
    schedule: Schedule,
    step: float,
    scratch: Floats,
) -> None:
    """For each row in turn, ``w ← P_K[Q_α(w) - λ ∇f_m(Q_α(w))]``.

    λ is `step`, but at most ``1 / (2 s_m ‖x_m‖²)``: that step fits the row exactly, and one twice
    as long diverges. Empty `sample_weight` stands for ones.
    """
    n = len(w)
    share, period = 1.0 - schedule.alpha, diversity_period(n)
    phase = first_row % period
    for m in range(len(y)):
        x = X[m]
        for j in range(0, n, 8):
            prefetch(x, _LOOKAHEAD + j)
        operator = operator_at(phase)
        if operator == ORTHANT:
            add_orthant_move(w, share, w)
        elif operator == L1:
            add_l1_move(w, schedule.t1, share, w)
        else:
            add_diversity_move(gram, w, schedule.t2, share, w, scratch)
        phase = phase + 1 if phase + 1 < period else 0

        fit = square = 0.0
        for j in range(n):
            fit += x[j] * w[j]
            square += x[j] * x[j]
        rate = 2.0 * step * (sample_weight[m] if len(sample_weight) else 1.0)
        if rate * square > 1.0:
            rate = 1.0 / square
        length = rate * (fit - y[m])
        for j in range(n):
            w[j] -= length * x[j]
        project_ball(w, schedule.radius)
