"""What the per-sample loop contributes to the working set, beside other ways to start it."""

from collections.abc import Callable
from functools import partial
from unittest import mock

import numpy as np

import fastfp
from fastfp.solvers import incremental
from fastfp.statistics.weighted import WeightedRows
from fastfp.statistics.wide import WidePool

from . import command, measure


def _equal_weights(rows: WeightedRows, t1: float, _: object) -> np.ndarray:
    return np.full(rows.X.shape[1], t1 / rows.X.shape[1])


def _least_errors(rows: WeightedRows, t1: float, _: object) -> np.ndarray:
    errors = np.einsum("mn,mn->n", rows.X, rows.X) - 2 * rows.y @ rows.X
    return t1 * (errors <= np.sort(errors)[35]) / 36


_rough_pass = incremental.rough_pass
STARTS: dict[str, Callable[..., np.ndarray]] = {
    "the per-sample loop": lambda *given: _rough_pass(*given)["raw_weights"],
    "equal weights": _equal_weights,
    "the 36 best members": _least_errors,
}


def _solve(start: Callable[..., np.ndarray], *arguments: object) -> int:
    """Solve from a start, and return how many times all of X was read."""
    reads, moments = [], WidePool.moments

    def counted(pool: WidePool, *rest: np.ndarray, **options: bool) -> np.ndarray:
        reads.append(len(pool.rows.X))
        return moments(pool, *rest, **options)

    with (
        mock.patch.object(incremental, "rough_pass", lambda *given: {"raw_weights": start(*given)}),
        mock.patch.object(WidePool, "moments", counted),
    ):
        fastfp.solve_incremental(*arguments)
    return reads.count(len(arguments[0]))


def main() -> None:
    """Print the mean reads and time over random subsets of the pool's members."""
    parser = command.parser("starts", __doc__)
    parser.add_argument("--members", type=int, nargs="+", default=[300, 1000])
    args, rng = parser.parse_args(), np.random.default_rng(0)
    pool, rows = command.chosen_pool(parser, args), []
    if max(args.members) > pool.X.shape[1]:
        parser.error(f"the pool has only {pool.X.shape[1]} members; see --pool and --members")
    measure.use_threads(1)
    for members in args.members:
        reads, times = [], []
        for t1 in np.repeat([0.5, 1.0, 2.0], 4):
            X = pool.X.take(rng.permutation(pool.X.shape[1])[:members], axis=1)
            calls = [partial(_solve, start, X, pool.y, t1) for start in STARTS.values()]
            reads.append([call() for call in calls])
            times.append(measure.side_by_side(*calls, rounds=1))
        means = zip(np.mean(reads, axis=0), np.mean(times, axis=0), strict=True)
        rows.append(
            [str(members), *(f"{r:.1f} reads, {measure.format_seconds(t)}" for r, t in means)]
        )
    command.print_table(["Members", *STARTS], [7, 20, 20, 20], rows)


if __name__ == "__main__":
    main()
