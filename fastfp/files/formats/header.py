"""A text file's header: the row with a name that the user gave, or else the first full row."""

from collections import Counter
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from ...common.spelling import is_fraction, is_number, plain_id
from ...tables.labels import label_key
from ...tables.names import folded
from ..file import require_few_columns
from .dialect import Dialect, Record, find_delimiter, records

_LONGEST_TITLE = 20  # Rows.


class Layout(NamedTuple):
    """How a text file is laid out. `names` is None if it has no header."""

    delimiter: str
    skipped_lines: int
    width: int
    names: list[str] | None


def _column(rows: Sequence[Record], index: int) -> list[str]:
    return [record.cells[index] for record in rows if index < len(record.cells)]


def _below_title(rows: list[Record], width: int, expected: set[str]) -> int:
    """Return which row is the header, or without one the first of the data."""
    full = None
    for index, (record, below) in enumerate(pairwise(rows[: _LONGEST_TITLE + 1])):
        named = expected & {folded(cell.removeprefix("# ")) for cell in record.filled}
        if named and (len(record.filled) > 1 or len(below.filled) == 1):
            return index
        short = len(record.cells) < width - 1 or (
            len(record.filled) == 1 < width and record.cells[0]
        )
        # Above two columns, a title and R's short header differ in what follows them.
        data_below = any(map(is_number, below.filled[-1:]))
        set_apart = below.first_line > record.last_line + 1 and not data_below
        if full is None and not set_apart and (not short or (width == 2 and data_below)):
            full = index
        if any(map(is_fraction, record.filled)):
            break
    return full or 0


def _is_header(first: Record, body: list[Record]) -> bool | None:
    """Tell names, which may be numbers such as classes, from a first row of data; None in doubt."""
    cells = first.filled
    if words := {i: cell for i, cell in enumerate(first.cells) if cell and not is_number(cell)}:
        if all(cell in _column(body, i) for i, cell in words.items()):  # Labels recur; names don't.
            return False
        over_numbers = any(any(map(is_number, _column(body[:1], i))) for i in words)
        return over_numbers or not any(map(is_fraction, cells)) or None
    counted = cells == [str(i) for i in range(len(cells))]  # As pandas names unnamed columns.
    lone = len(cells) == 1 and not counted
    if any(map(is_fraction, cells)) or len(set(cells)) < len(cells) or lone:
        return False
    unlike = any(is_fraction(c) or not is_number(c) for record in body for c in record.filled)
    # Such numbers name classes, unless they could as well be the first probabilities.
    classes = unlike and (counted or set(map(label_key, cells)) != {0, 1})
    return not first.cells[0] or classes or None


def _has_row_names(body: list[Record], quoted: bool) -> bool:
    """Return whether the column that a short header lacks is the first, as in R's files."""
    first = _column(body, 0)
    numbered = all(plain_id(cell).isdecimal() for cell in first)
    return len(set(first)) == len(first) and (quoted or numbered)


def find_layout(path: Path, lines: list[str], known: Sequence[str], dialect: Dialect) -> Layout:
    """Work out a file's layout from its first lines, and the names that its header may hold."""
    expected = {folded(name) for name in known if name and not is_number(name)}
    delimiter = dialect.delimiter or find_delimiter(lines, expected, dialect.decimal)
    if not (rows := records(lines, delimiter)):
        raise ValueError(f"{path} is empty, or its first lines hold no table")
    require_few_columns(path, max(len(record.cells) for record in rows))
    width = Counter(len(record.cells) for record in reversed(rows)).most_common(1)[0][0]
    first, *body = rows[0 if dialect.header is False else _below_title(rows, width, expected) :]
    if delimiter == " " and any("" in record.cells for record in body):
        raise ValueError(f"{path}: the columns are padded with spaces; separate them by commas")
    names = first.cells[1:] if delimiter == " " and first.cells[0] == "#" else first.cells
    if folded(names[0].removeprefix("# ")) in expected:  # As `numpy.savetxt` starts a header.
        names = [names[0].removeprefix("# "), *names[1:]]
    evident = len(names) == width - 1 or bool(expected & set(map(folded, names)))
    named = (evident or _is_header(first, body)) if dialect.header is None else dialect.header
    if named is None:
        raise ValueError(
            f"{path}, row {first.first_line}: cannot tell whether {','.join(first.filled):.60} is "
            "a header or data; pass --header or --no-header"
        )
    if not named:
        return Layout(delimiter, first.first_line - 1, width, None)
    if not body:
        raise ValueError(f"{path} has a header but no rows")
    if len(names) < width and names[0] and any(_column(body, len(names))):
        quoted = all(lines[row.first_line - 1].startswith('"') for row in (first, body[0]))
        if len(names) < width - 1 or not _has_row_names(body, quoted):
            raise ValueError(
                f"{path}, row {first.first_line}: the header must name each of the {width} columns "
                f"below it, but names {len(names)}; if the file is split wrongly, see --delimiter"
            )
        names = ["", *names]
    width = len(names) if any(names[width:]) else width  # The reader will name a short row.
    return Layout(delimiter, first.last_line, width, (names + [""] * width)[:width])
