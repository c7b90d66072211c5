"""Numbers in text. A column has one decimal mark, and 1.234 or 1,234 alone does not show which."""

from collections.abc import Sequence
from statistics import median
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from ..common.spelling import GROUP_MARKS, marks_of


def as_floats(text: Any, mark: str) -> Any:
    """Convert Arrow text that is valid with this decimal mark."""
    grouping = f"[{',' if mark == '.' else '.'}{GROUP_MARKS}]"
    text = pc.replace_substring_regex(text, grouping, "")
    return pc.replace_substring(text, ",", ".").cast(pa.float64())


def _digits(words: Sequence[str], mark: str) -> float:
    """Return how many digits a column has before its decimal mark."""
    return median(sum(map(str.isdigit, word.partition(mark)[0])) for word in words[:99])


def settle_marks(used: Sequence[Any], fitted: Sequence[float] = ()) -> None:
    """Give each file the marks of its used columns, which are `Place`s. "" is for two readings.

    A column takes the only mark that reads its first rows. If both do, the size of the other
    columns, or else the `fitted` sizes, says whether it is in the thousands. Nothing but the
    format's usual mark is assumed.
    """
    marks, undecided, sizes = {}, {}, []
    for place in (place for place in used if not (place.table.typed or place.table.decimal)):
        words = place.table.top.words(place.column)
        marked = [word for word in words if "." in word or "," in word]
        shown = next((each for each in map(marks_of, marked) if len(each) == 1), None)
        if marked and not shown:
            undecided[place] = marked, "." if "." in marked[0] else ","
        else:
            marks[place] = shown
            sizes.append(_digits(words, shown or "."))
    shown_marks, sizes = set(marks.values()), sizes or [len(f"{size:.0f}") for size in fitted]
    for place, (words, own) in undecided.items():
        thousands = bool(sizes) and median(sizes) > _digits(words, own) + 1.5
        if own == place.table.usual_mark:
            marks[place] = "" if thousands and len(sizes) >= len(undecided) else own
        else:
            marks[place] = ".,".strip(own) if thousands else own if own in shown_marks else ""
    for table in {place.table for place in marks}:
        table.marks = {place.column: mark for place, mark in marks.items() if place.table is table}
