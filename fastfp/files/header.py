"""Finding the delimiter and the header in a text file's first lines."""

import csv
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from ..blending.naming import folded, label_key
from ..common.spelling import decimal_mark, is_fraction, is_number

_DELIMITERS = "\t;|,"  # In a tie the comma loses, since it may be a decimal mark.
_LONGEST_TITLE = 20  # FileCells.


class Layout(NamedTuple):
    """How a text file is laid out. `names` is None if it has no header."""

    delimiter: str
    skipped_lines: int
    width: int
    names: list[str] | None
    decimal: str | None


class _Record(NamedTuple):
    first_line: int
    last_line: int
    cells: list[str]

    @property
    def filled(self) -> list[str]:
        return [cell for cell in self.cells if cell]


def _records(lines: Sequence[str], delimiter: str) -> list[_Record]:
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    records, done = [], 0
    with suppress(csv.Error):  # A very long cell ends the sample; Arrow will read it.
        for cells in reader:
            records.append(_Record(done + 1, reader.line_num, [cell.strip() for cell in cells]))
            done = reader.line_num
    return [record for record in records if record.filled]


def _usual_width(records: list[_Record]) -> tuple[int, int]:
    """Return the commonest number of cells, and how many records have it."""
    counts = Counter(len(record.cells) for record in records)
    return max(counts.items(), key=lambda item: item[::-1], default=(0, 0))


def _split(lines: Sequence[str]) -> tuple[str, list[_Record]]:
    splits = {delimiter: _records(lines, delimiter) for delimiter in _DELIMITERS}

    def agreement(delimiter: str) -> int:
        width, count = _usual_width(splits[delimiter])
        return count if width > 1 else 0

    delimiter = max(_DELIMITERS, key=agreement)
    whole = splits["\t"]
    one_name = bool(splits[","]) and len(splits[","][0].cells) == 1
    decimals = one_name and all(len(r.cells) == 1 and is_number(r.cells[0]) for r in whole[1:])
    if not agreement(delimiter) or (decimals and delimiter == ","):  # One column.
        return "\t", whole
    return delimiter, splits[delimiter]


def _header_index(records: list[_Record], width: int, expected: Sequence[str]) -> int:
    """Return which record is the first below any title."""
    wanted = {folded(name) for name in expected if name and not is_number(name)}
    for index, record in enumerate(records[:_LONGEST_TITLE]):
        if len(record.filled) > 1 and wanted & set(map(folded, record.filled)):
            return index
        if any(map(is_fraction, record.filled)):
            break
    for index, record in enumerate(records[:-1]):
        below = records[index + 1]
        if width == 1:
            set_apart = below.first_line > record.last_line + 1 and not is_number(below.cells[0])
            is_title = set_apart or folded(below.cells[0]) in wanted
            if not is_title or folded(record.cells[0]) in wanted:
                return index
            continue
        alone = len(record.filled) == 1 and bool(record.cells[0])
        alone = alone and (len(below.filled) > 1 or bool(below.cells[0]))
        if not (alone or len(record.cells) < len(below.filled)):
            return index
    return len(records) - 1


def _is_header(path: Path, first: _Record, body: list[_Record]) -> bool:
    """Tell names, which may be numbers such as classes, from a first row of data."""
    cells = first.filled
    if not all(map(is_number, cells)):
        return True
    if any(map(is_fraction, cells)) or len(set(cells)) < len(cells):
        return False
    counted = cells == [str(i) for i in range(len(cells))]  # As pandas names unnamed columns.
    if not counted and len(cells) == 1:
        return False
    below = [cell for record in body for cell in record.filled]
    unlike = any(is_fraction(cell) or not is_number(cell) for cell in below)
    # Such numbers name classes, unless they could as well be the first probabilities.
    if not first.cells[0] or (unlike and (counted or set(map(label_key, cells)) != {0, 1})):
        return True
    raise ValueError(
        f"{path}, row {first.first_line}: cannot tell whether {','.join(cells)} is a header or "
        "data; give the columns names that are not numbers"
    )


def find_layout(path: Path, lines: Sequence[str], expected: Sequence[str]) -> Layout:
    """Work out a file's layout from its first lines, and the names that its header may hold."""
    delimiter, records = _split(lines)
    if not records:
        raise ValueError(f"{path} is empty")
    width, _ = _usual_width(records)
    index = _header_index(records, width, expected)
    first, body = records[index], records[index + 1 :]
    # What looked like a title may be a short header, which would cost the first row of data.
    above = records[index - 1]
    is_data = is_number if len(above.filled) > 1 else is_fraction
    named = set(map(folded, expected)) & set(map(folded, first.filled))
    if index and not named and any(map(is_data, first.filled)):
        raise ValueError(
            f"{path}, row {above.first_line}: the header must name each of the {width} columns "
            f"below it, but names {len(above.filled)}"
        )
    decimal = decimal_mark((cell for record in body for cell in record.filled), delimiter)
    if not _is_header(path, first, body):
        return Layout(delimiter, first.first_line - 1, width, None, decimal)
    if not body:
        raise ValueError(f"{path} has a header but no rows")
    if any(first.cells[width:]):  # The rows are short, which the reader will say of the first.
        width = len(first.cells)
    names = (first.cells + [""] * width)[:width]
    return Layout(delimiter, first.last_line, width, names, decimal)
