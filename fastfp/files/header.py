"""Finding the header among a text file's first rows: below any title, or absent."""

from collections import Counter
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from ..blending.naming import folded, label_key
from ..common.spelling import is_fraction, is_number, plain_id
from .dialect import Dialect, Record, find_delimiter, records
from .table import require_few_columns

_LONGEST_TITLE = 20  # Rows.


class Layout(NamedTuple):
    """How a text file is laid out. `names` is None if it has no header."""

    delimiter: str
    skipped_lines: int
    width: int
    names: list[str] | None


def _names_any(record: Record, expected: set[str]) -> bool:
    return bool(expected & {folded(cell.removeprefix("# ")) for cell in record.filled})


def _below_title(rows: list[Record], width: int, expected: set[str]) -> int:
    """Return which row is the first below any title."""
    one_column = 2 * sum(len(record.filled) > 1 for record in rows) < len(rows)
    for index, record in enumerate(rows[:_LONGEST_TITLE]):
        once = one_column and _column(rows, 0).count(record.cells[0]) == 1
        if (once or len(record.filled) > 1) and _names_any(record, expected):
            return index
        if any(map(is_fraction, record.filled)):
            break
    for index, (record, below) in enumerate(pairwise(rows)):
        if width == 1:
            set_apart = below.first_line > record.last_line + 1 and not is_number(below.cells[0])
            is_title = (set_apart or _names_any(below, expected)) and not _names_any(
                record, expected
            )
        else:
            alone = len(record.filled) == 1 and bool(record.cells[0])
            alone = alone and (len(below.filled) > 1 or bool(below.cells[0]))
            is_title = alone or len(record.cells) < len(below.filled)
        if not is_title:
            return index
    return len(rows) - 1


def _column(rows: Sequence[Record], index: int) -> list[str]:
    return [record.cells[index] for record in rows if index < len(record.cells)]


def _could_be_ids(cells: list[str]) -> bool:
    fractions = any(is_fraction(plain_id(cell)) for cell in cells)  # R writes 100000 as 1e+05.
    return len(set(cells)) == len(cells) and all(cells) and not fractions


def _has_row_names(header: Record, body: list[Record], quoted: bool, delimiter: str) -> bool | None:
    """Return whether a short header lacks its first name, as R's does; None in doubt."""
    first, last = _column(body, 0), _column(body, len(header.filled))
    if not (header.cells[0] and any(last) and len(set(first)) == len(first)):
        return False
    if quoted:  # Of the programs that quote, only R writes a short header.
        return True
    if not _could_be_ids(first):
        return False
    split = delimiter == "," and sum(map(str.isdecimal, body[0].cells[1:])) > 1
    if split and not any(is_fraction(cell) for record in body for cell in record.cells):
        return None  # Decimal commas may have split numbers in two.
    if folded(header.cells[0]) == "id":  # Then either the first column or the second holds ids.
        numbered = all(map(str.isdecimal, first)) and is_number(last[0])
        return numbered and _could_be_ids(_column(body, 1))
    counted = any(first == [str(i + start) for i in range(len(first))] for start in (0, 1))
    return counted or None


def _is_header(first: Record, body: list[Record]) -> bool | None:
    """Tell names, which may be numbers such as classes, from a first row of data; None in doubt."""
    cells = first.filled
    words = {i: cell for i, cell in enumerate(first.cells) if cell and not is_number(cell)}
    if words:
        if all(cell in _column(body, i) for i, cell in words.items()):  # Labels recur; names don't.
            return False
        over_numbers = any(any(map(is_number, _column(body[:1], i))) for i in words)
        return over_numbers or not any(map(is_fraction, cells)) or None
    if any(map(is_fraction, cells)) or len(set(cells)) < len(cells):
        return False
    counted = cells == [str(i) for i in range(len(cells))]  # As pandas names unnamed columns.
    if not counted and len(cells) == 1:
        return False
    unlike = any(is_fraction(c) or not is_number(c) for record in body for c in record.filled)
    # Such numbers name classes, unless they could as well be the first probabilities.
    classes = unlike and (counted or set(map(label_key, cells)) != {0, 1})
    return not first.cells[0] or classes or None


def _uncommented(names: list[str], expected: set[str], delimiter: str) -> list[str]:
    """Remove the # that `numpy.savetxt` puts before a header, unless it may be part of a name."""
    if delimiter == " " and names[0] == "#":
        return names[1:]
    bare = names[0].removeprefix("# ")
    return [bare if folded(bare) in expected else names[0], *names[1:]]


def find_layout(path: Path, lines: list[str], known: Sequence[str], dialect: Dialect) -> Layout:
    """Work out a file's layout from its first lines, and the names that its header may hold."""
    expected = {folded(name) for name in known if name and not is_number(name)}
    delimiter = dialect.delimiter or find_delimiter(lines, expected, dialect.decimal)
    if not (rows := records(lines, delimiter)):
        raise ValueError(f"{path} is empty, or its first lines hold no table")
    require_few_columns(path, max(len(record.cells) for record in rows))
    counted = rows[1:] if delimiter == " " and len(rows) > 1 else rows
    counts = Counter(len(record.cells) for record in counted)
    width = max(counts, key=lambda count: (counts[count], count))
    index = 0 if dialect.header is False else _below_title(rows, width, expected)
    first, named, was_title = rows[index], _names_any(rows[index], expected), False
    if index and not named:  # What looked like a title may be a short header, above data.
        above = rows[index - 1]
        short = len(above.cells) == width - 1 and above.last_line + 1 == first.first_line
        is_data = is_number if len(above.filled) > 1 else is_fraction
        if any(map(is_data, first.filled)) or (short and first.cells[0] == "1"):
            index, first, named, was_title = index - 1, above, True, True
            if not short:
                raise _too_few_names(path, first, width)
    body = rows[index + 1 :]

    has_header = (named or _is_header(first, body)) if dialect.header is None else dialect.header
    if has_header is None:
        raise ValueError(
            f"{path}, row {first.first_line}: cannot tell whether {','.join(first.filled):.60} is "
            "a header or data; pass --header or --no-header"
        )
    if not has_header:
        return Layout(delimiter, first.first_line - 1, width, None)
    if not body:
        raise ValueError(f"{path} has a header but no rows")
    names = _uncommented(first.cells, expected, delimiter)
    if len(names) == width - 1:
        quoted = all(lines[row.first_line - 1].startswith('"') for row in (first, body[0]))
        row_names = _has_row_names(first, body, quoted, delimiter)
        if row_names is None or (was_title and not row_names):
            raise _too_few_names(path, first, width)
        names = ["", *names] if row_names else names
    if any(names[width:]):  # The rows are short, which the reader will say of the first.
        width = len(names)
    return Layout(delimiter, first.last_line, width, (names + [""] * width)[:width])


def _too_few_names(path: Path, header: Record, width: int) -> ValueError:
    return ValueError(
        f"{path}, row {header.first_line}: the header must name each of the {width} columns below "
        f"it, but names {len(header.filled)}; if the file is split wrongly, see --delimiter"
    )
