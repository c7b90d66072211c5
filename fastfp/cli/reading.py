"""The flags that say how to read prediction files, which `fit` and `apply` share."""

import argparse
import glob
import io
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ..files.formats import Dialect

_SPELLED_OUT = {"tab": "\t", "\\t": "\t", "space": " "}


def expand(arguments: Iterable[str]) -> list[Path]:
    """Expand the patterns that the shell did not, as on Windows."""
    found = ([a] if Path(a).exists() else sorted(glob.glob(a)) or [a] for a in arguments)  # noqa: PTH207
    return [Path(name) for names in found for name in names]


def _encoding(name: str) -> str:
    try:
        io.TextIOWrapper(io.BytesIO(), name)
    except LookupError:
        raise argparse.ArgumentTypeError(f"unknown encoding {name!r}") from None
    return name


def _delimiter(text: str) -> str:
    mark = _SPELLED_OUT.get(text, text)
    if len(mark) != 1 or not mark.isascii() or mark in '"\r\n':
        raise argparse.ArgumentTypeError(f"{text!r} is not one ASCII character, 'tab' or 'space'")
    return mark


def add_reading_flags(parser: argparse.ArgumentParser, default_key: str) -> None:
    """Add the flags for the columns' roles, and those for text files."""
    add = parser.add_argument_group("columns (each flag can be repeated)").add_argument
    for flag, metavar, meaning in [
        ("--id", "COLUMN", f"align rows by this (default: {default_key})"),
        ("--members", "PATTERN", "only these columns hold predictions: a name, or such as 'oof_*'"),
        ("--ignore", "COLUMN", "not a member"),
        ("--by", "COLUMN", "each group, such as a series, has its own weights"),
    ]:
        add(flag, action="append", default=[], metavar=metavar, help=meaning)
    add = parser.add_argument_group("text files").add_argument
    add("--encoding", type=_encoding, default="utf-8", metavar="NAME", help="default: utf-8")
    add("--delimiter", type=_delimiter, metavar="CHAR", help="or 'tab' or 'space' (default: found)")
    add("--decimal", choices=[".", ","], metavar="MARK", help=". or , (default: by each column)")
    add(
        "--header",
        action=argparse.BooleanOptionalAction,
        help="whether the first row holds names (default: found)",
    )


def dialect_of(args: argparse.Namespace) -> "Dialect":
    """Return what the flags say of the text files."""
    from ..files.formats import Dialect

    return Dialect(args.encoding, args.delimiter, args.decimal, args.header)
