"""A lower Cholesky factor L that grows and shrinks by one row at a time.

`factor` is a buffer whose leading `size` rows and columns hold L.
"""

import math

from .policy import Floats, helper


@helper
def solve_lower(factor: Floats, size: int, x: Floats) -> float:
    """Set x to ``L⁻¹x``, and return its squared norm."""
    square = 0.0
    for i in range(size):
        row, total = factor[i], x[i]
        for j in range(i):
            total -= row[j] * x[j]
        x[i] = total / row[i]
        square += x[i] * x[i]
    return square


@helper
def solve_upper(factor: Floats, size: int, x: Floats) -> None:
    """Set x to ``L⁻ᵀx``."""
    for i in range(size - 1, -1, -1):
        row = factor[i]
        x[i] = solved = x[i] / row[i]
        for j in range(i):
            x[j] -= solved * row[j]


@helper
def delete_row(factor: Floats, size: int, gone: int, rotations: Floats) -> None:
    """Remove row and column `gone` of ``LLᵀ``, by Givens rotations. `rotations` is scratch."""
    cosines, sines = rotations[0], rotations[1]
    for i in range(gone, size - 1):
        source, target = factor[i + 1], factor[i]
        for j in range(gone):
            target[j] = source[j]
        carried = source[gone]
        for j in range(gone, i):
            target[j] = cosines[j] * carried + sines[j] * source[j + 1]
            carried = cosines[j] * source[j + 1] - sines[j] * carried
        target[i] = math.sqrt(carried * carried + source[i + 1] * source[i + 1])
        cosines[i], sines[i] = carried / target[i], source[i + 1] / target[i]
