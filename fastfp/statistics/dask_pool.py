"""A pool whose rows stay in Dask's blocks. A read is the sum of what the workers find."""

import functools
import operator
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..common import validation
from ..common.arrays import Floats
from ..kernels.gram.coding import is_harmless
from ..kernels.gram.dense import LARGEST, RESOLUTION, SMALLEST
from . import guards
from .chunks import checked_chunk
from .coding import find_coding, require_one_coding
from .dask_arrays import Blocks, fold
from .gram import lower_gram
from .sampling import sample
from .weighted import WeightedRows
from .wide import DenseOptimumError, WidePool

_SAMPLED_BLOCKS = 4


def rows_of(blocks: Blocks) -> Iterator[WeightedRows]:
    """Fetch the blocks that have rows, one at a time."""
    import dask

    return (rows for block in blocks if len((rows := checked_chunk(*dask.compute(*block))).X))


def _sampled(count: int, *block: Any) -> tuple[int, WeightedRows]:
    return len((rows := checked_chunk(*block)).X), sample(rows, count)


def sample_of(blocks: Blocks, count: int) -> tuple[int, WeightedRows]:
    """Return about how many rows there are, and about `count` of them from a few of the blocks."""
    import dask

    some = blocks[:: -(-len(blocks) // _SAMPLED_BLOCKS)]
    tasks = (dask.delayed(_sampled)(-(-count // len(some)), *block) for block in some)
    lengths, parts = zip(*dask.compute(*tasks), strict=True)
    X, y, weights = zip(*parts, strict=True)
    joined = (None if each[0] is None else np.concatenate(each) for each in (X, y, weights))
    return sum(lengths) * len(blocks) // len(some), WeightedRows(*joined)  # type: ignore[arg-type]


def _on_block(reduce: Callable[..., Any], arguments: tuple[Any, ...], *block: Any) -> Any:
    rows = checked_chunk(*block)
    with validation.naming(block[0]):
        return reduce(rows, block[1], *arguments) if len(rows.X) else 0


def _add(*sums: Any) -> Any:
    with np.errstate(all="ignore"):
        return functools.reduce(operator.add, sums)


def _moments(rows: WeightedRows, first_row: int, members: NDArray[np.intp], w: Floats) -> Floats:
    """Return the moments, with yᵀy in a last column. Name any fault in the rows."""
    moments, yty = (pool := WidePool(rows)).moments(members, w), pool.target_square()
    if not np.isfinite(squares := np.append(moments[0], yty)).all():
        guards.measure_norms(squares, rows.X, rows.y, rows.weights, first_row)
    return np.column_stack([moments, np.full(3, yty)])


def _coding(*block: Any) -> set[int]:
    return {find_coding(*checked_chunk(*block)[:2])}


def _lower_gram(rows: WeightedRows, _: int, members: NDArray[np.intp], known: int) -> Floats:
    return lower_gram(rows, members, known)


def _differ(rows: WeightedRows, _: int, first: int, second: int) -> int:
    return not WidePool(rows).are_identical(first, second)


class DaskPool(WidePool):
    """`rows` are only a sample, and `n_rows` an estimate."""

    def __init__(self, blocks: Blocks, n_rows: int, sampled: WeightedRows) -> None:
        super().__init__(sampled)
        self._blocks, self.n_rows = blocks, n_rows

    def _sum(self, reduce: Callable[..., Any], *arguments: Any) -> Any:
        return fold(functools.partial(_on_block, reduce, arguments), _add, self._blocks)

    def first_moments(self, members: NDArray[np.intp], w: Floats) -> Floats:
        """As `moments`. Extreme scales and cancellation are left to the guards of the whole G."""
        sums = self._sum(_moments, members[w != 0], w[w != 0]) + np.zeros((3, self.n + 1))
        (d, b, _), yty = (moments := sums[:, :-1].copy()), sums[0, -1]
        in_range = SMALLEST <= yty <= sums[0].max() <= LARGEST
        if not in_range or np.any(b * b > (1 - RESOLUTION) * d * yty):
            raise DenseOptimumError
        if not is_harmless(find_coding(self.rows.X, self.rows.y)):
            codings = fold(_coding, set.union, self._blocks)
            require_one_coding(functools.reduce(operator.or_, codings), self.n_rows)
        return moments

    def moments(self, members: NDArray[np.intp], w: Floats, *, own: bool = True) -> Floats:
        return self._sum(_moments, members, w)[:, :-1].copy()

    def _lower_gram(self, members: NDArray[np.intp], known: int) -> Floats:
        return np.array(self._sum(_lower_gram, members, known))  # What travels may be read-only.

    def are_identical(self, first: int, second: int) -> bool:
        return not self._sum(_differ, first, second)
