"""Rows at the foot of a table that sum it up, and so are no samples."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence

from ..common import validation

TAIL_ROWS = 100
_TOTALS = ("total", "totals", "grand total", "subtotal")
_MEANS = ("sum", "average", "mean")  # These may as well be classes, or words that serve as ids.
SUMMARY = f"(?i)^({'|'.join((*_TOTALS, *_MEANS))}):?$"


def _word(cell: str) -> str:
    return cell.strip(' \t":').casefold()


def _is_summary(cell: str) -> bool:
    """Return whether a cell is a word that labels a row of totals."""
    return _word(cell) in (*_TOTALS, *_MEANS)


def _footer(tail: Sequence[str]) -> Sequence[str]:
    count = 0
    while count < len(tail) and _is_summary(tail[-1 - count]):
        count += 1
    above, footer = tail[: len(tail) - count], tail[len(tail) - count :]
    words = set(map(_word, footer))
    if not above or len(words) < count or any(map(_is_summary, above)):
        return []  # A word that recurs names a class or a series.
    numbered = all(any(map(str.isdigit, cell)) for cell in above)
    return footer if numbered or words & set(_TOTALS) else []


def count_totals(tails: Iterable[Sequence[str]], origin: str | None) -> int:
    """Return how many rows of totals end a table, and warn of them if it has an `origin`.

    `tails` holds the last cells of each column that may label the rows.
    """
    footer = max(map(_footer, tails), key=len, default=())
    for label in footer if origin is not None else ():
        validation.warn(f"{origin}: left out the row {label.strip()!r}, which sums up the others")
    return len(footer)


def warn_of_inner_totals(labels: Sequence[str], origin: str) -> None:
    """Warn of a row of totals among the samples. A label that recurs names a series instead."""
    for label, count in Counter(labels).items():
        if re.search(r"(?i)\bsubtotal\b" if count > 1 else r"(?i)\b(sub)?totals?\b", label):
            validation.warn(
                f"{origin}: the row {label[:60]!r} was read as a sample; if it sums up other rows, "
                "remove it"
            )
            return
