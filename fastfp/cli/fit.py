"""Find the best weighted mean of out-of-fold predictions, and save it as a blend file."""

import argparse
import json
from pathlib import Path

from ..blending.storage import require_replaceable
from ..common import atomic, validation
from ..weighting.metrics import METRICS
from ..weighting.task import TASKS
from .reading import add_reading_flags, dialect_of, expand


def _strength(text: str) -> float | str:
    return "auto" if text.lower() == "auto" else float(text)


def configure(parser: argparse.ArgumentParser) -> None:
    """Add the command's arguments."""
    add = parser.add_argument
    add(
        "files",
        nargs="+",
        metavar="FILE",
        help="one table with a column a member, or one file a member: "
        "CSV, TSV, their gzip, Parquet or .npy",
    )
    add("-o", "--output", type=Path, metavar="BLEND", help="the blend file to write")
    add("--target", metavar="COLUMN", help="the true values or classes")
    add("--labels", type=Path, metavar="FILE", help="the file that holds the target")
    add("--weight", metavar="COLUMN", help="sample weights")
    add("--folds", metavar="COLUMN", help="fold labels (default: a column such as 'fold')")
    add("--task", choices=TASKS, help="default: inferred")
    add(
        "--positive", metavar="CLASS", help="whose probability one column holds (default: the last)"
    )
    add("--logits", action="store_true", help="the members give margins or logits")
    add(
        "--metric",
        default="squared_error",
        metavar="NAME",
        help=f"what to optimise: {', '.join(METRICS)} (default: the first)",
    )
    add("--quantile", type=float, default=0.5, metavar="Q", help="for pinball (default: 0.5)")
    add("--max-members", type=int, metavar="K", help="keep at most K members")
    add("--costs", type=Path, metavar="FILE", help="a table of each member's name and cost")
    add("--budget", type=float, metavar="B", help="the most that the kept members may cost")
    add("--diversity", type=float, default=0.0, metavar="F", help="from 0 (default) to 1")
    add("--shrinkage", type=_strength, metavar="K", help="a pull toward equal weights, or 'auto'")
    add("--negative", action="store_true", help="let a regression's weights go below zero")
    add("--json", action="store_true", help="print the report as JSON")
    add_reading_flags(parser, default_key="what the files share")


def run(args: argparse.Namespace) -> None:
    """Read the files once, weight the members, save the blend and print its report."""
    from threadpoolctl import threadpool_limits

    from ..blending.blend import fit_blend
    from ..files.fit import costs_in_file, source_in_files
    from ..tables.table import Request
    from ..weighting.settings import Settings

    if args.max_members is not None:
        validation.count(args.max_members, "--max-members")
    validation.fraction(args.diversity, "--diversity")
    settings = Settings(**{flag: getattr(args, flag) for flag in Settings._fields})
    settings = settings.checked(grouped=bool(args.by))
    if args.costs:
        settings = settings._replace(costs=costs_in_file(args.costs, dialect_of(args)))
    paths = expand(args.files)
    if args.output:
        atomic.require_writable(args.output, [*paths, *filter(None, [args.labels, args.costs])])
        require_replaceable(args.output)

    request = Request(**{flag: getattr(args, flag) for flag in Request._fields if flag in args})
    source = source_in_files(
        paths, args.labels, request._replace(metric=settings.metric_name), dialect_of(args)
    )
    # The limit holds for the whole process, so only a command may set it, and no library call.
    with threadpool_limits(1 if source.threads > 1 else None, "blas"):
        blend = fit_blend(source, settings)
    if args.output:
        blend.save(args.output)
    if args.json:
        print(json.dumps(blend.report, indent=2))
    else:
        saved = f"Wrote {args.output}" if args.output else "Not saved; to save, add -o blend.json"
        print(f"{blend.report}\n\n{saved}")
