"""Find the best weighted mean of out-of-fold predictions, and save it as a blend file."""

import argparse
import json
from pathlib import Path

from .. import validation
from ..ensemble.blend import TASKS, Blend, Member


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
    add("--id", metavar="COLUMN", help="align rows by this (default: 'id' if all files have it)")
    add("--weight", metavar="COLUMN", help="sample weights")
    add("--ignore", action="append", default=[], metavar="COLUMN", help="not a member; repeatable")
    add("--task", choices=TASKS, help="default: inferred")
    add(
        "--positive", metavar="CLASS", help="whose probability one column holds (default: the last)"
    )
    add("--max-members", type=int, metavar="K", help="keep at most K members")
    add("--diversity", type=float, default=0.0, metavar="F", help="from 0 (default) to 1")
    add("--json", action="store_true", help="print the report as JSON")


def run(args: argparse.Namespace) -> None:
    """Read the files once, weigh the members, save the blend and report on it."""
    from .blending import folds, report
    from .blending.paths import expand
    from .blending.plan import make_plan
    from .files.write import check_output

    if args.max_members is not None:
        validation.count(args.max_members, "--max-members")
    validation.fraction(args.diversity, "--diversity")
    paths = expand(args.files)
    if args.output:
        check_output(args.output, [*paths, *filter(None, [args.labels])])

    plan = make_plan(paths, args)
    found = folds.accumulate(plan)
    report.check_members(plan, found, args.positive is not None)
    result = folds.best_mean(found.grams.sum(axis=0), args.max_members, args.diversity)
    held_out = folds.cross_validated(found, args.max_members, args.diversity)
    figures = report.figures(plan, found, result, held_out)

    if args.output:
        kept = tuple(
            Member(member.name, float(result.weights[i]), member.output, i)
            for i, member in enumerate(plan.members)
            if result.weights[i]
        )
        offered = len(plan.members)
        Blend(plan.task, kept, plan.classes, offered, plan.target_name, plan.id_name).save(
            args.output
        )
    if args.json:
        print(json.dumps(figures, indent=2))
    else:
        saved = f"Wrote {args.output}" if args.output else "Not saved; to save, add -o blend.json"
        print(f"{report.as_text(figures)}\n\n{saved}")
