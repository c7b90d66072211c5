"""What the commands share: the choice of pool, and Markdown output."""

import argparse
import importlib
from collections.abc import Iterable, Sequence

from fastfp.common.text import markdown_lines

from . import measure, pools


def parser(name: str, description: str | None) -> argparse.ArgumentParser:
    """Return the parser of ``python -m benchmarks.NAME``, with its ``--pool``."""
    parser = argparse.ArgumentParser(f"python -m benchmarks.{name}", description=description)
    parser.add_argument(
        "--pool",
        default=pools.names("adult")[0],
        help="an .npz file with X (samples by members) and y; or a pool to generate, as MxN or "
        f"one of {', '.join(pools.PAPER_SHAPES)} (default: %(default)s)",
    )
    parser.add_argument("--kind", choices=pools.KINDS, help="of a generated pool (default: votes)")
    return parser


def chosen_pool(parser: argparse.ArgumentParser, args: argparse.Namespace) -> pools.Case:
    """Return the pool that the arguments name, after printing what is measured and on what."""
    try:
        pool = pools.named(args.pool, args.kind)
    except (ValueError, NotImplementedError) as error:
        parser.error(str(error))
    (rows, members), kind = pool.X.shape, "votes" if pools.is_votes(pool.X) else "real outputs"
    print(measure.describe_machine())
    print(f"{args.pool}: {rows} x {members} {kind}, t1 = {pool.t1:g}, t2 = {pool.t2:.6g}\n")
    return pool


def print_table(
    header: Sequence[str], widths: Sequence[int], rows: Iterable[Sequence[str]]
) -> None:
    """Print a Markdown table, each row as soon as it is known."""
    for line in markdown_lines(header, rows, widths):
        print(line, flush=True)


def require(parser: argparse.ArgumentParser, *modules: str) -> None:
    """Import optional modules, or exit with the command that installs them."""
    for module in modules:
        try:
            importlib.import_module(module)
        except ImportError as error:
            parser.error(f'{error}; from the clone, run: pip install ".[bench]"')
