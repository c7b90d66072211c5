"""`Problem`: one pass over the rows, then any number of solves."""

from collections.abc import Iterable, Sequence
from typing import Any, NoReturn, Unpack

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .common import validation
from .common.dask_order import is_dask
from .result import Grid, Result
from .solvers import closed_form, exact, on_gram
from .solvers.constraints import check_limits
from .solvers.on_gram import GramOptions
from .solvers.points import Points
from .solvers.rescue import objective_at
from .solvers.subset import selection
from .solvers.subset.cap import make_cap
from .statistics import Statistics
from .statistics.chunks import from_chunks
from .statistics.core import join
from .statistics.dask_arrays import blocks_of, from_dask
from .statistics.given import from_gram
from .statistics.rows import from_rows, is_consistent, joinable
from .statistics.weighted import WeightedRows

_PICKLE_FORMAT = 1


class Problem:
    """The statistics ``G = XᵀX``, ``b = Xᵀy`` and ``yᵀy``, on which every solve depends.

    A problem keeps none of its rows, so a solve costs the same at any number of them. It is
    immutable, can be pickled, and can be shared between threads. ``a + b`` and `sum` join the rows
    of several, and ``0.99 * a`` multiplies every row's weight.

    Parameters
    ----------
    X : array-like of shape (M, N)
        ``X[m, n]`` is member n's output on sample m. A Dask array is reduced where its blocks
        are, and only the statistics come back.
    y : array-like of shape (M,)
        The targets; ±1 for votes.
    sample_weight : array-like of shape (M,), optional
        A weight of 2 counts a row twice, in the loss and in the diversity.
    """

    __slots__ = ("_stats",)
    _stats: Statistics

    def __init__(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> None:
        if is_dask(X):
            stats = from_dask(blocks_of(X, y, sample_weight))
        else:
            rows = WeightedRows(*validation.rows(X, y, sample_weight))
            stats = joinable(from_rows(rows), rows)
        object.__setattr__(self, "_stats", stats)

    @classmethod
    def _of(cls, stats: Statistics) -> "Problem":
        problem = object.__new__(cls)
        object.__setattr__(problem, "_stats", stats)
        return problem

    @classmethod
    def from_gram(cls, G: ArrayLike, b: ArrayLike, yty: float) -> "Problem":
        """Build a problem from ``XᵀX``, ``Xᵀy`` and ``yᵀy``, which are checked and copied."""
        return cls._of(from_gram(G, b, yty))

    @classmethod
    def from_chunks(cls, chunks: Iterable[Sequence[Any]]) -> "Problem":
        """Build a problem from blocks of rows, holding one at a time.

        Each chunk is ``(X, y)`` or ``(X, y, sample_weight)``, and may be empty.
        """
        return cls._of(from_chunks(chunks))

    def __add__(self, other: "Problem") -> "Problem":
        if not isinstance(other, Problem):
            return NotImplemented
        return self._of(join(self._stats, other._stats))

    def __radd__(self, other: int) -> "Problem":
        return self if type(other) is int and other == 0 else NotImplemented  # Where `sum` starts.

    def __mul__(self, factor: float) -> "Problem":
        return self._of(self._stats.times(validation.non_negative(factor, "a Problem's factor")))

    __rmul__ = __mul__
    __array_ufunc__ = None  # A NumPy scalar on the left then defers to `__rmul__`.

    @property
    def n_members(self) -> int:
        """N, the number of columns of X."""
        return len(self._stats.gram) - 1

    def solve(
        self,
        t1: float,
        t2: float | None = None,
        *,
        diversity: float | None = None,
        w0: ArrayLike | None = None,
        sum_to_t1: bool = False,
    ) -> Result:
        """Return the certified optimum; see `fastfp.solve`."""
        return exact.solve(self._stats, check_limits(t1, t2, sum_to_t1, diversity), w0)

    def solve_grid(
        self,
        t1: ArrayLike,
        t2: ArrayLike | None = None,
        *,
        diversity: ArrayLike | None = None,
        sum_to_t1: bool = False,
    ) -> Grid:
        """Solve and certify at every point of a grid, each starting from a neighbour.

        t1 is broadcast against t2 or `diversity` as in NumPy, and the values may come in any
        order. An infeasible point has the status "infeasible", and raises nothing.
        """
        return exact.solve_grid(self._stats, Points(t1, t2, diversity, sum_to_t1, self.n_members))

    def evaluate(self, weights: ArrayLike) -> Any:
        """Return ``½ ‖Xw - y‖²``: a float for one vector, or an array for a stack of them.

        The members are on the last axis. A vector that is all NaN, as at an infeasible point of a
        grid, gives NaN.
        """
        w = validation.real_array(weights, "weights").astype(np.float64, copy=False)
        if w.shape[-1:] != (self.n_members,):
            raise ValueError(
                f"weights has shape {w.shape}, but its last axis must have {self.n_members} members"
            )
        if not (np.isfinite(w).all(axis=-1) | np.isnan(w).all(axis=-1)).all():
            raise ValueError("weights must be finite, but holds NaN or infinity")
        values = objective_at(self._stats, w)
        return float(values) if w.ndim == 1 else values

    def solve_fixed_point(
        self,
        t1: float,
        t2: float | None = None,
        *,
        diversity: float | None = None,
        polish: bool = True,
        **options: Unpack[GramOptions],
    ) -> Result:
        """Run eq. (3.2); see `fastfp.solve_fixed_point`."""
        limits = check_limits(t1, t2, False, diversity)
        return on_gram.solve(self._stats, limits, polish, options, cyclic=False)

    def solve_cyclic(
        self,
        t1: float,
        t2: float | None = None,
        *,
        diversity: float | None = None,
        polish: bool = True,
        **options: Unpack[GramOptions],
    ) -> Result:
        """Run eq. (3.3); see `fastfp.solve_cyclic`."""
        limits = check_limits(t1, t2, False, diversity)
        return on_gram.solve(self._stats, limits, polish, options, cyclic=True)

    def solve_closed_form(
        self, *, l1_penalty: float = 0.0, diversity_penalty: float = 0.0
    ) -> NDArray[np.float64]:
        """Return the weights of eq. (4.1); see `fastfp.solve_closed_form`."""
        return closed_form.solve(self._stats, l1_penalty, diversity_penalty)

    def select(
        self,
        max_members: int | None = None,
        t1: float = 1.0,
        t2: float | None = None,
        *,
        diversity: float | None = 0.0,
        sum_to_t1: bool = False,
        max_nodes: selection.Nodes = "auto",
        costs: ArrayLike | None = None,
        budget: float | None = None,
    ) -> Result:
        """Choose the best `max_members` members or fewer, and return their optimal weights.

        A local search makes the choice, and branch and bound proves or improves it. The result's
        `subset_gap` is 0 once it is proved. Its gap and status are about the weights alone.

        Parameters
        ----------
        max_members : int or None
            The cap; None for none.
        t1, t2, sum_to_t1
            As in `fastfp.solve`.
        diversity : float
            In place of `t2`: a fraction, from 0 to 1, of the chosen members' `diversity_range`.
            It only reweights them; they are chosen, and `subset_gap` is taken, without it.
        max_nodes : int, "auto" or None
            How many solves branch and bound may make. "auto" allows some tens of milliseconds'
            worth, which proves any pool of a dozen. None searches until the choice is proved.
        costs : array-like of shape (N,), optional
        budget : float, optional
            Choose members whose costs add up to the budget at most. A cap may hold as well.

        Raises
        ------
        InfeasibleError
            If no subset that reaches `t2` is found. The message says whether none exists.
        """
        cap = make_cap(self.n_members, max_members, costs, budget)
        if isinstance(max_nodes, str):
            if max_nodes != "auto":
                raise TypeError(f'max_nodes must be an integer, "auto" or None, not {max_nodes!r}')
        elif max_nodes is not None:
            max_nodes = validation.count(max_nodes, "max_nodes", 0)
        if diversity is not None:  # The default, 0, may come with a t2.
            diversity = validation.fraction(diversity, "diversity") or None
        constraints = check_limits(t1, t2, sum_to_t1, diversity)
        return selection.select(self._stats, constraints, cap, max_nodes)

    def diversity_range(self, t1: float, *, sum_to_t1: bool = False) -> tuple[float, float]:
        """Return ``(low, high)``: t2 costs no loss up to `low`, and is infeasible above `high`."""
        stats = self._stats
        low, high = exact.diversity_range(stats, check_limits(t1, None, sum_to_t1))
        return stats.unscaled(low), stats.unscaled(high)

    def __setattr__(self, name: str, value: object) -> NoReturn:
        raise AttributeError("a Problem is immutable")

    def __delattr__(self, name: str) -> NoReturn:
        raise AttributeError("a Problem is immutable")

    def __getstate__(self) -> dict[str, Any]:
        fields = self._stats._asdict()
        if self._stats.errors is None:
            del fields["errors"]
        return {"format": _PICKLE_FORMAT, **fields}

    def __setstate__(self, state: dict[str, Any]) -> None:
        fields = dict(state)
        if fields.pop("format") != _PICKLE_FORMAT:
            raise ValueError("this Problem was pickled by a newer fastfp; upgrade to load it")
        # A loader may hand over a read-only or memory-mapped array, which would mean a recompile.
        fields["gram"] = np.array(fields["gram"], dtype=np.float64, order="C")
        object.__setattr__(self, "_stats", Statistics(**fields))

    def __repr__(self) -> str:
        rows = "" if self._stats.rows is None else f"{self._stats.rows} rows, "
        return f"Problem({rows}{self.n_members} members)"


def statistics_of(problem: Problem) -> Statistics:
    """Return what the problem holds, for code in this library that calls the solvers directly."""
    if not isinstance(problem, Problem):
        raise TypeError(f"problem must be a fastfp.Problem, not {type(problem).__name__}")
    return problem._stats


def statistics_for_rows(problem: Problem, rows: WeightedRows) -> Statistics:
    """Return the problem's statistics, after spot checks that they belong to these rows."""
    stats, X = statistics_of(problem), rows.X
    if problem.n_members != X.shape[1] or stats.rows not in (None, len(X)):
        raise ValueError(f"problem is {problem!r}, but X has shape {X.shape}")
    if not is_consistent(stats, rows):
        raise ValueError("problem was not built from this X, y and sample_weight")
    return stats
