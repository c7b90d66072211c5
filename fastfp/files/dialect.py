"""A text file's encoding and delimiter: as the user names them, or as CleverCSV finds them."""

import csv
import gzip
import re
from collections.abc import Sequence
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

from ..blending.naming import folded
from ..common.spelling import is_number

LONGEST_LINE = 1 << 24  # Bytes.
_HEAD_LINES = 60
_SAMPLE = 1 << 15  # Characters that the delimiter is found from.
_DELIMITERS = "\t;|,"  # In a tie the comma loses, since it may be a decimal mark.
_ONE_COLUMN = "\t"


class Dialect(NamedTuple):
    """What the user said of the text files. None leaves it to be found."""

    encoding: str = "utf-8"
    delimiter: str | None = None
    decimal: str | None = None
    header: bool | None = None


class Record(NamedTuple):
    """A row near the top of a file, with its lines, which count from 1."""

    first_line: int
    last_line: int
    cells: list[str]

    @property
    def filled(self) -> list[str]:
        """The cells that are not empty."""
        return [cell for cell in self.cells if cell]


def not_text(path: Path, encoding: str) -> ValueError:
    """Return the error for a file that cannot be decoded."""
    return ValueError(
        f"{path} is not {encoding.upper()} text; name its encoding with --encoding, such as "
        "cp1252 or utf-16, or save it as CSV in UTF-8"
    )


def read_head(path: Path, gzipped: bool, encoding: str) -> list[str]:
    """Return a file's first lines."""
    opener: Any = gzip.open if gzipped else open
    lines, room = list[str](), LONGEST_LINE
    with opener(path, "rt", encoding=encoding) as file:
        while len(lines) < _HEAD_LINES and room > 0 and (line := file.readline(LONGEST_LINE + 1)):
            if len(line) > LONGEST_LINE:
                raise ValueError(f"{path}: line {len(lines) + 1} is over {LONGEST_LINE >> 20} MiB")
            if "\0" in line and not lines:
                raise not_text(path, encoding)
            lines.append(line if lines else line.removeprefix("\ufeff"))
            room -= len(line)
    return lines


def records(lines: Sequence[str], delimiter: str) -> list[Record]:
    """Split lines into the rows that are not blank."""
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=delimiter != " ")
    found, done = [], 0
    usual_limit = csv.field_size_limit(2 * LONGEST_LINE)  # As long as `read_head` can give.
    try:
        for cells in reader:
            found.append(Record(done + 1, reader.line_num, [cell.strip() for cell in cells]))
            done = reader.line_num
    finally:
        csv.field_size_limit(usual_limit)
    return [record for record in found if any(record.cells)]


def _candidates(sample: str, expected: set[str], decimal: str | None) -> str:
    """Rule out what CleverCSV would mistake for a delimiter: decimal commas, and marks in text."""
    first, *rest = lines = [line.strip(" ") for line in sample.strip("\n ").split("\n")]
    if rest and all(map(is_number, filter(None, rest))) and ("," not in first or decimal == ","):
        return _ONE_COLUMN
    last = lines[-1]  # NumPy and R put spaces between numbers, and after quoted text.
    if re.match(r'"[^"]*" [^\s,;|]', last):  # A quoted row name; any commas are decimal marks.
        return " "
    spaced = '" ' in last or re.search(r"\d +-?\d", last)
    offered = _DELIMITERS + (" " if spaced and not set(last) & set(_DELIMITERS) else "")
    split = {d: [r.cells for r in records(lines, d) if len(r.cells) > 1] for d in offered}
    named = "".join(d for d in offered if expected & set(map(folded, chain(*split[d]))))
    numbered = "".join(d for d in offered if any(map(is_number, chain(*split[d][1:]))))
    usual = "".join(d for d in offered if 2 * len(split[d]) >= len(lines))
    return named or numbered or usual or _ONE_COLUMN


def find_delimiter(lines: Sequence[str], expected: set[str], decimal: str | None) -> str:
    """Return the delimiter that gives the most regular rows and cells.

    `expected` holds folded names of columns, which the right delimiter sets apart.
    """
    sample = "".join(lines)[:_SAMPLE]
    candidates = _candidates(sample, expected, decimal)
    if len(candidates) == 1:
        return candidates
    from clevercsv.consistency import ConsistencyDetector  # Its import takes a while.
    from clevercsv.dialect import SimpleDialect

    dialects = [SimpleDialect(delimiter, '"', "") for delimiter in candidates]
    scores = ConsistencyDetector().compute_consistency_scores(sample, dialects)
    return str(max(dialects, key=lambda dialect: scores[dialect].Q or 0.0).delimiter)
