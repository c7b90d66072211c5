"""How numbers, dates and ids are spelled in text.

The patterns of numbers serve both Python's `re` and Arrow.
"""

import re
from contextlib import suppress
from datetime import UTC, datetime
from decimal import Decimal

GROUP_MARKS = " '\xa0\u202f\u2019"  # Besides the point and the comma, these separate thousands.


def _pattern(mark: str, group: str) -> str:
    whole = rf"(\d+|[1-9]\d{{0,2}}([{group}{GROUP_MARKS}]\d{{3}})+)"
    return rf"^[+-]?({whole}([{mark}]\d*)?|[{mark}]\d+)([eE][+-]?\d+)?$"


WITH_POINT, WITH_COMMA = _pattern(".", ","), _pattern(",", ".")
MISSING = frozenset({"", "na", "n/a", "#n/a", "nan", "null", "<na>", "nat"})
TYPED_MISSING = frozenset({"", "nan", "NaN", "<NA>", "NaT"})  # Typed text may be a word such as NA.
_POINT, _COMMA = re.compile(WITH_POINT), re.compile(WITH_COMMA)
_AMOUNT = re.compile(
    r"(?!\d+(st|nd|rd|th)$)"  # A rank is a word.
    rf"\W{{0,3}}\d([\d.,{GROUP_MARKS}]*\d)?(e[+-]?\d+|\W{{1,2}}|[a-z]{{1,3}}| [a-z]{{1,8}})?"
    r"|\D{1,4}\d+[.,]\d+|[+-]?inf(inity)?|#[a-z/0]+[!?]",
    re.IGNORECASE,
)
_DATE = re.compile(
    r"(\d{4}[-/]\d\d?([-/]\d\d?)?|\d\d?([-/.])\d\d?\3\d\d(\d\d)?|\d\d?[- ][a-z]{3}[- ]\d{2,4}"
    r"|\d{4}[- ]?(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
    r"|\d{4}[- ]?[qwm]\d\d?|\d\d?:\d\d.*|-?\d+ (days?|\w*seconds))([t ,].*)?",
    re.IGNORECASE,
)
# As programs write a float. With a leading zero, or as 1e3, an id is only text.
_FLOAT_ID = re.compile(r"-?((0|[1-9]\d{0,30})\.\d{1,30}|\d(\.\d{1,30})?[eE][+-]\d\d?)")
_ISO_DATE = re.compile(r"\d{4}[-/]\d\d[-/]\d\d")


def is_number(cell: str) -> bool:
    """Return whether a cell is a number, with either decimal mark."""
    return bool(_POINT.match(cell) or _COMMA.match(cell))


def marks_of(cell: str) -> str:
    """Return the decimal marks with which a cell is a number: both for 1.234, one for 0.5."""
    return ("." if _POINT.match(cell) else "") + ("," if _COMMA.match(cell) else "")


def is_fraction(cell: str) -> bool:
    """Return whether a cell is a number, and not a plain whole one such as 3 or 3.0."""
    return is_number(cell) and not re.fullmatch(r"[+-]?\d+([.,]0)?", cell)


def is_amount(cell: str) -> bool:
    """Return whether a cell is meant as a number: 0.5, but also $1,200, 5 kg or #DIV/0!."""
    return is_number(cell) or bool(_AMOUNT.fullmatch(cell))


def is_date(cell: str) -> bool:
    """Return whether a cell is a date, a period, a time or a duration."""
    return bool(_DATE.fullmatch(cell))


def plain_id(cell: str) -> str:
    """Return one spelling of an id's value: 7 for 7.0, and one for a date and its midnight."""
    if _FLOAT_ID.fullmatch(cell):
        digits = f"{Decimal(cell):f}"
        return digits.rstrip("0").rstrip(".") if "." in digits else digits
    if _ISO_DATE.match(cell):
        with suppress(ValueError, OverflowError):
            time = datetime.fromisoformat(cell.replace("/", "-"))
            return (time.astimezone(UTC) if time.tzinfo else time.replace(tzinfo=UTC)).isoformat()
    return cell.lower() if cell.lower() in ("true", "false") else cell
