"""The rows that are kept for other losses, against NumPy."""

import itertools

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from fastfp.statistics.stored import affine


@pytest.mark.parametrize("dtype", ["f8", "f4", "f2", "i1"])
@pytest.mark.parametrize("order", "CF")
def test_rows_are_scaled_shifted_and_floored_at_the_edges_of_vectors(dtype, order):
    rng = np.random.default_rng(0)
    for rows, members in itertools.product([1, 7, 8, 131, 264], range(1, 19)):
        X = rng.integers(-9, 9, (rows, members)).astype(dtype, order)
        factors, shifts = rng.integers(-3, 4, (2, rows)).astype(float)
        expected = np.maximum(factors * X.T + shifts, -5.0)
        assert_array_equal(affine(X.T, factors, shifts, -5.0), expected)
