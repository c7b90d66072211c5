"""Blend new predictions with the weights in a blend file."""

import argparse
import sys
from pathlib import Path

from ..blending.blend import Blend, blender_of
from ..common import atomic
from ..tables.table import Request
from .reading import add_reading_flags, dialect_of, expand


def configure(parser: argparse.ArgumentParser) -> None:
    """Add the command's arguments."""
    add = parser.add_argument
    add("blend", type=Path, metavar="BLEND", help="the file that `fastfp fit` wrote")
    add("files", nargs="+", metavar="FILE", help="one table, or a file for each kept member")
    add(
        "-o",
        "--output",
        type=Path,
        required=True,
        metavar="FILE",
        help="CSV, TSV, their gzip, Parquet or .npy, by its name",
    )
    add("--hard", action="store_true", help="write the likeliest class, not probabilities")
    add("--intervals", action="store_true", help="blend bounds such as ETS-lo-80 too")
    add_reading_flags(parser, default_key="as in the fit")


def _require_not_a_member(output: Path, blend: Blend, paths: list[Path]) -> None:
    """Refuse to replace a member's predictions, as ``-o test/*.csv`` would."""
    from ..files.paths import is_file_of

    if output.is_file() and output.stat().st_size:
        for seen in blend.seen:
            if is_file_of(seen.name, output) and not any(is_file_of(seen.name, p) for p in paths):
                raise ValueError(
                    f"{output} is named after the member {seen.name!r}, and would be lost; "
                    "give -o another name"
                )


def run(args: argparse.Namespace) -> None:
    """Stream the kept members' files into the output."""
    from ..files.apply import blended, locate, with_intervals
    from ..files.formats import split_name
    from ..files.formats.write import write_table

    blend, paths = Blend.load(args.blend), expand(args.files)
    atomic.require_writable(args.output, [args.blend, *paths])
    numbers_only = split_name(args.output)[1] == ".npy"
    blender = blender_of(blend)
    if args.hard and (numbers_only or blender.output != "probability"):
        raise ValueError(
            "--hard needs a blend of classifiers' probabilities, and an output other than .npy"
        )
    _require_not_a_member(args.output, blend, paths)
    request = Request(id=args.id, ignore=args.ignore, members=args.members, by=args.by or blend.by)
    located = locate(blender, paths, request, dialect_of(args))
    if args.intervals:
        write_table(args.output, with_intervals(blender, located, not numbers_only))
    else:
        write_table(args.output, blended(blender, located, args.hard, not numbers_only))

    # Standard output stays clean, since it may be the output file.
    for member in located.members:
        print(f"{member.name}: {member.table.origin}", file=sys.stderr)
    print(f"Wrote {args.output}", file=sys.stderr)
