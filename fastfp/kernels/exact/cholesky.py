"""A lower Cholesky factor L that grows and shrinks by one row at a time.

`factor` holds the rows of L's triangle back to back, from `row_start`.
"""

import math

from ...common.arrays import Floats
from ..compiler.policy import helper, inlined
from ..compiler.simd import pointer


@inlined
def row_start(factor: Floats, i: int) -> Floats:
    """Return a pointer to row i."""
    return pointer(factor, i * (i + 1) >> 1)


@helper
def solve_lower(factor: Floats, size: int, x: Floats) -> float:
    """Set x to ``L⁻¹x``, and return its squared norm."""
    square = 0.0
    for i in range(size):
        row, total = row_start(factor, i), x[i]
        for j in range(i):
            total -= row[j] * x[j]
        x[i] = total * (1.0 / row[i])  # The division need not wait for the sum.
        square += x[i] * x[i]
    return square


@helper
def solve_upper(factor: Floats, size: int, x: Floats) -> None:
    """Set x to ``L⁻ᵀx``."""
    for i in range(size - 1, -1, -1):
        row = row_start(factor, i)
        x[i] = solved = x[i] * (1.0 / row[i])
        for j in range(i):
            x[j] -= solved * row[j]


@helper
def delete_row(factor: Floats, size: int, gone: int, rotations: Floats) -> None:
    """Remove row and column `gone` of ``LLᵀ``, by Givens rotations. `rotations` is scratch."""
    cosines, sines = rotations, pointer(rotations, size)
    for i in range(gone, size - 1):
        source, target = row_start(factor, i + 1), row_start(factor, i)
        for j in range(gone):
            target[j] = source[j]
        carried = source[gone]
        for j in range(gone, i):
            target[j] = cosines[j] * carried + sines[j] * source[j + 1]
            carried = cosines[j] * source[j + 1] - sines[j] * carried
        target[i] = math.sqrt(carried * carried + source[i + 1] * source[i + 1])
        cosines[i], sines[i] = carried / target[i], source[i + 1] / target[i]
