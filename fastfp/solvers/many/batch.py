"""`Batch`: the checked arguments of `solve_many`, and the rows of each of its problems."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...common import validation
from ...common.dask_order import is_dask
from ...common.pairing import by_index, is_pandas
from ...statistics.coding import find_coding, require_one_coding
from ...statistics.weighted import WeightedRows
from ..points import require_few

Places = NDArray[np.intp]


def _vectors(value: Any, name: str, rows: int) -> NDArray[Any]:
    array = validation.real_array(value, name)
    if array.shape[-2:] == (rows, 1) and (rows > 1 or array.ndim == 2):
        array = array[..., 0]
    if array.shape[-1:] != (rows,):
        turned = "; the rows go on its last axis, so transpose it" * (rows in array.shape)
        raise ValueError(f"{name} has shape {array.shape}, but X has {rows} rows{turned}")
    return array


def _paired(X: Any, vectors: Any, name: str) -> Any:
    """Put several pandas vectors, in a list or as a DataFrame's rows, in the order of X's index."""
    if isinstance(vectors, list | tuple) and any(map(is_pandas, vectors[:1])):
        return [by_index({"X": X, name: each})[1].to_numpy() for each in vectors]
    if not is_pandas(vectors) or vectors.ndim == 1 or vectors.shape[1] == 1:
        return vectors
    across = np.shape(X)[:1] == vectors.shape[1:]
    return (by_index({"X": X, name: vectors.T})[1].T if across else vectors).to_numpy()


class Batch:
    """Problems, numbered in the order of `shape`: each stacked table, cut into its `parts`.

    Attributes
    ----------
    X, y, weights
        With as many leading axes as `stack` has, each of its length or of 1.
    starts, lengths
        The rows of each part: places in `order` if there are groups, and otherwise row numbers.
    """

    def __init__(
        self, X: Any, y: Any, sample_weight: Any, groups: Any, window: Any, step: Any
    ) -> None:
        given = {"X": X, "y": y, "sample_weight": sample_weight, "groups": groups}
        if any(map(is_dask, given.values())):
            raise TypeError("the rows must be in memory or memory-mapped; compute them first")
        y, sample_weight = _paired(X, y, "y"), _paired(X, sample_weight, "sample_weight")
        X, y, sample_weight, groups = by_index(given | {"y": y, "sample_weight": sample_weight})
        if isinstance(X, list | tuple) and len({np.shape(table) for table in X[:99]}) > 1:
            raise ValueError("the tables in X differ in shape; join their rows, and pass groups")
        X = validation.real_array(X, "X")
        if X.ndim < 2 or 0 in X.shape[-2:]:
            raise ValueError(f"X must be (..., samples, members), but has shape {X.shape}")
        (m, self.n), y = X.shape[-2:], _vectors(y, "y", X.shape[-2])
        weights = None if sample_weight is None else _vectors(sample_weight, "sample_weight", m)
        leading = [X.shape[:-2], y.shape[:-1], () if weights is None else weights.shape[:-1]]
        try:
            self.stack = np.broadcast_shapes(*leading)
        except ValueError:
            raise ValueError(
                "the leading axes of X, y and sample_weight do not broadcast: they are "
                + ", ".join(map(str, leading))
            ) from None
        require_few(math.prod(self.stack), self.n)
        axes = len(self.stack)
        self.X, self.y = X[(None,) * (axes + 2 - X.ndim)], y[(None,) * (axes + 1 - y.ndim)]
        self.weights = None if weights is None else weights[(None,) * (axes + 1 - weights.ndim)]
        self._cut(m, groups, window, step)
        self.count = math.prod(self.shape)

    def check_rows(self) -> None:
        """Make the checks that read rows, which come after all that the shapes can tell."""
        least = self.weights.min() if self.weights is not None and self.count else 1
        self.all_rows_count = bool(least > 0)
        if self.count:
            self._require_sound_weights(least)
            self._require_one_coding()

    def _cut(self, m: int, groups: Any, window: Any, step: Any) -> None:
        self.order: Places | None = None
        self.labels: NDArray[Any] | None = None
        self.window, self.step = 0, validation.count(step, "step")
        self.starts, self.lengths = np.zeros(1, np.intp), np.full(1, m)
        if groups is not None and window is not None:
            raise ValueError("give groups or window, not both")
        if window is None and self.step != 1:
            raise ValueError("step is the distance between windows, so it needs window")
        if groups is not None:
            self.labels, codes = validation.grouped(groups, "groups", m)
            small = codes.astype(np.min_scalar_type(len(self.labels)))  # Those sort much faster.
            self.order, self.lengths = small.argsort(kind="stable"), np.bincount(codes)
            self.starts = self.lengths.cumsum() - self.lengths
        elif window is not None:
            self.window = validation.count(window, "window")
            if self.window > m:
                raise ValueError(f"window is {self.window}, but X has only {m} rows")
            require_few(math.prod(self.stack) * ((m - self.window) // self.step + 1), self.n)
            self.starts = np.arange(0, m - self.window + 1, self.step)
            self.lengths = np.full(len(self.starts), self.window)
        self.parts = len(self.starts)
        self.shape = self.stack + (self.parts,) * (groups is not None or window is not None)

    def _require_sound_weights(self, least: float) -> None:
        if self.weights is None or 0 <= least <= self.weights.max() < math.inf:
            return
        for at in np.ndindex(self.weights.shape[:-1]):
            with validation.naming(f"problem {_spelled(at)}" * bool(at)):
                validation.sample_weights(self.weights[at], self.X.shape[-2], allow_zero=True)

    def _require_one_coding(self) -> None:
        X, y = self.X[..., 0, :], self.y[..., :2]  # The first entries rule most tables out.
        could = np.isin(X, (-1, 0, 1)).all(axis=-1) & np.isin(y, (-1, 0, 1)).all(axis=-1)
        for at in map(tuple, np.argwhere(could)):
            table = np.ravel_multi_index(at, self.stack) if at else 0
            with validation.naming(f"problem {_spelled(at)}" * (could.size > 1)):
                require_one_coding(find_coding(*self.rows(table)[:2]), self.X.shape[-2])

    def is_shared(self, array: NDArray[Any] | None) -> bool:
        """Return whether all problems have the same X, y or weights."""
        return array is None or math.prod(array.shape[: len(self.stack)]) == 1

    def pick(self, array: NDArray[Any], tables: Any, *rows: Any) -> NDArray[Any]:
        """Index X, y or the weights by the flat numbers of stacked tables, and then by rows."""
        at = np.unravel_index(tables, self.stack) if self.stack else ()
        return array[(*(i if k > 1 else 0 for i, k in zip(at, array.shape, strict=False)), *rows)]

    def rows(self, tables: Any, rows: Any = slice(None)) -> WeightedRows:
        """Return some rows of a table, or one row from each of `tables`."""
        X, y, weights = (
            a if a is None else self.pick(a, tables, rows) for a in (self.X, self.y, self.weights)
        )
        return WeightedRows(X, y, weights)  # type: ignore[arg-type]

    def _stacked(self, array: Any, tables: Places) -> Any:
        """Return X, y or the weights of consecutive tables, one below another."""
        if array is None:
            return None
        shape, own = array.shape[len(self.stack) :], slice(tables[0], tables[-1] + 1)
        picked = (
            array[own] if array.shape[: -len(shape)] == (self.count,) else self.pick(array, tables)
        )
        return np.broadcast_to(picked, (len(tables), *shape)).reshape(-1, *shape[1:])

    def joined(self, problems: Places) -> WeightedRows:
        """Return the rows of these consecutive problems, one after another."""
        tables, parts = np.divmod(problems, self.parts)
        if self.shape == self.stack:  # Whole tables copy faster, or need no copy.
            return WeightedRows(*(self._stacked(a, tables) for a in (self.X, self.y, self.weights)))
        lengths = self.lengths[parts]
        ends = lengths.cumsum()
        rows = np.arange(ends[-1]) + np.repeat(self.starts[parts] - ends + lengths, lengths)
        rows = rows if self.order is None else self.order[rows]
        if tables[0] == tables[-1]:
            return self.rows(tables[0]).cut(rows)
        return self.rows(np.repeat(tables, lengths), rows)

    def _own_rows(self, problem: int) -> slice | Places:
        part = problem % self.parts
        span = slice(self.starts[part], self.starts[part] + self.lengths[part])
        return span if self.order is None else self.order[span]

    def problem(self, problem: int) -> WeightedRows:
        """Return one problem's rows, which must have some weight."""
        rows = self.rows(problem // self.parts).cut(self._own_rows(problem))
        if rows.weights is not None:
            validation.sample_weights(rows.weights, len(rows.X))
        return rows

    def require_finite(self, problem: int) -> None:
        """Name a problem's first NaN or infinity, by its row in the caller's table."""
        X, y, _ = self.rows(problem // self.parts)
        own = np.arange(len(X))[self._own_rows(problem)]
        for row in own[~(np.isfinite(X[own]).all(axis=1) & np.isfinite(y[own]))][:1]:
            validation.require_finite(X[row : row + 1], "X", row)
            validation.require_finite(y[row : row + 1], "y", row)

    def name(self, problem: int) -> str:
        """Return what messages call a problem."""
        name = f"problem {_spelled(np.unravel_index(problem, self.shape or (1,)))}"
        if self.labels is None:
            return name
        return f"{name} (group {self.labels[problem % self.parts]!s})"


def _spelled(index: tuple[Any, ...]) -> str:
    return str(index[0]) if len(index) == 1 else str(tuple(map(int, index)))
