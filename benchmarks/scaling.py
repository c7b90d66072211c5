"""Plot the time of a call against the number of rows and of members, on one thread."""

import argparse
from functools import partial
from pathlib import Path

import fastfp

from . import command, measure, peers, pools

_ROWS = [100, 300] if pools.SMALL else [1000, 3000, 10**4, 3 * 10**4, 10**5, 3 * 10**5, 10**6]
_MEMBERS = [5, 10] if pools.SMALL else [10, 30, 100, 300, 1000, 2000]
_STYLES = {
    "closed form (NumPy)": ("black", "o-"),
    "solve, real outputs": ("#D55E00", "s-"),
    "solve_incremental, votes": ("#009E73", "^-"),
    "solve, float64 votes": ("#0072B2", "o-"),
    "solve, int8 votes": ("#56B4E9", "D-"),
    "re-solve on a Problem": ("#777777", "v--"),
}


def _seconds(rows: int, members: int) -> list[float]:
    """Return one time for each entry of `_STYLES`."""
    X, y, t1, t2 = votes = pools.named(f"{rows}x{members}", "votes")
    return measure.side_by_side(
        partial(peers.closed_form, X, y),
        partial(fastfp.solve, *pools.named(f"{rows}x{members}", "real")),
        partial(fastfp.solve_incremental, *votes),
        partial(fastfp.solve, *votes),
        partial(fastfp.solve, X.astype("int8"), y, t1, t2),
        partial(fastfp.Problem(X, y).solve, t1, t2),
        rounds=3,
    )


def main() -> None:
    """Measure and draw."""
    parser = argparse.ArgumentParser("python -m benchmarks.scaling", description=__doc__)
    parser.add_argument("output", type=Path, help="the image to write, such as scaling.png")
    output = parser.parse_args().output
    if not output.parent.is_dir():
        parser.error(f"{output.parent}: no such folder")
    command.require(parser, "matplotlib")
    from matplotlib.figure import Figure

    measure.use_threads(1)
    figure = Figure(figsize=(9, 4.4), layout="constrained")
    if output.suffix[1:] not in figure.canvas.get_supported_filetypes():
        parser.error(f"{output} must end in an image format, such as .png or .svg")
    left, right = figure.subplots(1, 2, sharey=True)
    for axes, sizes, times in [
        (left, _ROWS, [_seconds(rows, 100) for rows in _ROWS]),
        (right, _MEMBERS, [_seconds(10_000, members) for members in _MEMBERS]),
    ]:
        for index, (label, (color, style)) in enumerate(_STYLES.items()):
            axes.loglog(sizes, [t[index] for t in times], style, color=color, label=label, ms=4)
        axes.grid(alpha=0.3)
    left.set(title="100 members", xlabel="rows, M", ylabel="seconds, one thread")
    right.set(title="10,000 rows", xlabel="members, N")
    figure.legend(handles=left.lines, loc="outside lower center", ncols=3, frameon=False)
    figure.savefig(output, dpi=110)


if __name__ == "__main__":
    main()
