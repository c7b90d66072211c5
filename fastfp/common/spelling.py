"""How numbers are spelled in text. The patterns serve both Python's `re` and Arrow."""

import re
from collections.abc import Iterable


def _pattern(mark: str, group: str) -> str:
    whole = rf"(\d+|[1-9]\d{{0,2}}([{group} '\xa0]\d{{3}})+)"
    return rf"^[+-]?({whole}([{mark}]\d*)?|[{mark}]\d+)([eE][+-]?\d+)?$"


WITH_POINT, WITH_COMMA = _pattern(".", ","), _pattern(",", ".")
MISSING = frozenset({"", "na", "n/a", "#n/a", "nan", "null", "<na>"})
_POINT, _COMMA = re.compile(WITH_POINT), re.compile(WITH_COMMA)


def is_number(cell: str) -> bool:
    """Return whether a cell is a number, with either decimal mark."""
    return bool(_POINT.match(cell) or _COMMA.match(cell))


def is_fraction(cell: str) -> bool:
    """Return whether a cell is a number, and not a plain whole one such as 3 or 3.0."""
    return is_number(cell) and not re.fullmatch(r"[+-]?\d+([.,]0)?", cell)


def decimal_mark(cells: Iterable[str], delimiter: str) -> str | None:
    """Return the mark by which to read the likes of 1.234 and 1,234, going by the other cells.

    "" stands for a point where only the custom of the format speaks for it, and None for doubt.
    """
    marks, commas = set(), False
    for cell in cells:
        point, comma = bool(_POINT.match(cell)), bool(_COMMA.match(cell))
        commas = commas or (comma and "," in cell)
        if point != comma:
            marks.add("." if point else ",")
    if marks:
        return marks.pop() if len(marks) == 1 else None
    if delimiter == ";":
        return "," if commas else None
    return ""
