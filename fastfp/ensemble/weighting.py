"""How members' outputs become a least-squares problem, for the estimators and the command line.

An ensemble is a weighted mean: its weights sum to 1. Its error is then the weighted mean of its
members' errors, so the problem is posed on the errors, with a target of zero. That leaves loss
and diversity as they were, and removes any offset that the outputs share.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..kernels.policy import Floats
from ..problem import Problem
from ..result import Result

Chunk = tuple[Floats, Floats, Floats | None]


def one_hot(codes: NDArray[Any], n_classes: int) -> Floats:
    """Return the probabilities that a perfect member would give for these class indices."""
    return (codes[:, None] == np.arange(n_classes)).astype(np.float64)


def stack(outputs: Floats, targets: Floats, sample_weight: Floats | None) -> Chunk:
    """Give each sample and class a row, so that a member has one weight for all classes.

    `outputs` is (samples, members) or (samples, classes, members), and `targets` lacks the last
    axis. The result is a chunk for `Problem.from_chunks`.
    """
    if sample_weight is not None and targets.ndim == 2:
        sample_weight = np.repeat(sample_weight, targets.shape[1])
    return outputs.reshape(-1, outputs.shape[-1]), targets.ravel(), sample_weight


def error_chunk(outputs: Floats, targets: Floats, sample_weight: Floats | None = None) -> Chunk:
    """Return the members' errors as a chunk, with shapes as in `stack`."""
    return stack(outputs - targets[..., None], np.zeros(targets.shape), sample_weight)


def weigh(errors: Problem, max_members: int | None = None, diversity: float = 0.0) -> Result:
    """Return the best weighted mean, for a problem built from `error_chunk`."""
    return errors.select(max_members, diversity=diversity, sum_to_t1=True)
