"""Rerun the paper's experiment, and print the results beside its Table 2."""

import argparse
import json
from pathlib import Path

from ..common import atomic
from ..experiments import datasets, storage


def _names(text: str) -> list[str]:
    names = text.lower().replace(",", " ").split()
    if not names or not set(names) <= set(datasets.NAMES):
        raise argparse.ArgumentTypeError(
            f"unknown data set {text!r}; choose from {', '.join(datasets.NAMES)}"
        )
    return names


def configure(parser: argparse.ArgumentParser) -> None:
    """Add the command's arguments."""
    add = parser.add_argument
    add(
        "--datasets",
        nargs="+",
        action="extend",
        type=_names,
        metavar="NAME",
        help=f"some of {', '.join(datasets.NAMES)} (default: all)",
    )
    add("--data-dir", metavar="DIR", help="read local copies, plain or .bz2, and download nothing")
    add("--cache-dir", metavar="DIR", help="for downloads and finished work (default: your cache)")
    add("--bag-rows", type=int, default=2000, metavar="N", help="cap on a bag (default: 2000)")
    add("--seed", type=int, default=0, help="for the folds and the bags (default: 0)")
    add("--json", type=Path, metavar="FILE", help="also write the results, with every fold's")
    add(
        "--plot",
        type=Path,
        nargs="?",
        const=Path("convergence.png"),
        metavar="FILE",
        help="draw the algorithms' convergence, as .png, .svg or .pdf (default: convergence.png)",
    )


def run(args: argparse.Namespace) -> None:
    """Check everything that can fail early, then run the experiment."""
    from ..experiments import convergence, experiment, tables

    if args.bag_rows < 2:
        raise ValueError(f"--bag-rows must be at least 2, not {args.bag_rows}")
    if not 0 <= args.seed < 2**32:
        raise ValueError(f"--seed must be from 0 to {2**32 - 1}, not {args.seed}")
    for path in filter(None, (args.json, args.plot)):
        atomic.require_writable(path)
    if args.plot:
        plot_format = args.plot.suffix[1:].lower()
        convergence.new_figure(plot_format)
        if args.json and args.json.resolve() == args.plot.resolve():
            raise ValueError("--json and --plot name the same file")
    chosen = {name for names in args.datasets or [datasets.NAMES] for name in names}
    data = {
        name: datasets.load(name, args.data_dir, cache_dir=args.cache_dir)
        for name in datasets.NAMES
        if name in chosen
    }

    cache = storage.cache_folder(args.cache_dir) / "reproduce"
    report, curves = experiment.run(data, args.seed, args.bag_rows, cache, bool(args.plot))
    print(tables.render(report), flush=True)
    if args.json:
        with atomic.replacing(args.json) as file:
            file.write(f"{json.dumps(report, indent=2, allow_nan=False)}\n".encode())
    if args.plot:
        with atomic.replacing(args.plot) as file:
            file.write(convergence.draw(curves, plot_format))
