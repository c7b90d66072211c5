"""Buffers and indices in the forms that kernels take."""

import math

import numpy as np
from numpy.typing import NDArray

from ..common.arrays import Floats, Indices
from ..kernels.linalg import first_aligned


def padded(members: NDArray[np.intp], multiple: int) -> Indices:
    """Repeat the last member, up to a multiple of `multiple`."""
    return members.take(np.arange(len(members) + -len(members) % multiple), mode="clip").astype(
        np.int64, copy=False
    )


def aligned_zeros(*shape: int) -> Floats:
    """Return zeros that start a cache line, so that no vector straddles two."""
    room = np.zeros((size := math.prod(shape)) + 8)
    return room[(start := first_aligned(room)) : start + size].reshape(shape)
