"""A text file's encoding and delimiter: as the user names them, or as CleverCSV finds them."""

import csv
import gzip
import re
from collections.abc import Sequence
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

from ...common.spelling import is_number
from ...tables.names import folded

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


def open_text(path: Path, gzipped: bool, encoding: str) -> Any:
    """Open a file, to be read by lines."""
    return gzip.open(path, "rt", encoding=encoding) if gzipped else path.open(encoding=encoding)


def read_head(path: Path, gzipped: bool, encoding: str) -> list[str]:
    """Return a file's first lines."""
    lines, room = list[str](), LONGEST_LINE
    with open_text(path, gzipped, encoding) as file:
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


def find_delimiter(lines: Sequence[str], expected: set[str], decimal: str | None) -> str:
    """Return the delimiter that CleverCSV finds the most regular, of those that split most rows.

    `expected` holds folded names of columns, which the right delimiter sets apart.
    """
    from clevercsv.consistency import ConsistencyDetector  # Its import takes a while.
    from clevercsv.dialect import SimpleDialect

    sample = "".join(lines)[:_SAMPLE].replace("\0", "")
    first, *rest = lines = [line.strip(" ") for line in sample.strip("\n ").split("\n")]
    if rest and all(map(is_number, filter(None, rest))) and ("," not in first or decimal == ","):
        return _ONE_COLUMN
    # NumPy and R put spaces between numbers, and after quoted names.
    spaced = re.match(r'"[^"]*" [^\s,;|]|[^,;|\t]*\d +-?\d[^,;|\t]*$', lines[-1])
    split = {d: [r.cells for r in records(lines, d) if r.cells[1:]] for d in _DELIMITERS}
    usual = " " if spaced else [d for d in split if 2 * len(split[d]) >= len(lines)]
    named = [d for d in split if expected & set(map(folded, chain(*split[d])))]
    dialects = [SimpleDialect(each, '"', "") for each in named or usual or _ONE_COLUMN]
    scores = ConsistencyDetector().compute_consistency_scores(sample, dialects)
    return str(max(dialects, key=lambda dialect: scores[dialect].Q or 0.0).delimiter)
