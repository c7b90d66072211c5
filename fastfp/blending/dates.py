"""The dates of a table's rows, as numbers in their order."""

import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime
from typing import Any

import numpy as np

from ..common.arrays import Floats
from ..common.spelling import is_date, plain_id
from ..tables.columns import Why
from ..tables.layout import Layout
from ..tables.names import folded
from ..tables.table import Place, Rows

_NAMES = ("ds", "date", "datetime", "timestamp", "time", "year")  # These may be plain numbers.
_PERIOD = re.compile(r"(?i)(\d{4})[-/ ]?[qmw]?(\d\d?)")
_NO_DAY = re.compile(r"\d\d?:.*|.*(days?|seconds).*")
_MOST_KEPT = 100_000


def _holds_dates(place: Place) -> bool:
    words = place.table.top.words(place.column, 1) or [""]
    return is_date(words[0]) and not _NO_DAY.fullmatch(words[0])


def _time_of(label: Any) -> float | None:
    with suppress(ValueError):
        return float(label)
    with suppress(ValueError):
        return datetime.fromisoformat(plain_id(label)).timestamp()
    return 100.0 * int(found[1]) + int(found[2]) if (found := _PERIOD.fullmatch(label)) else None


class Dates:
    """A column of dates, and that of the forecasts' cutoffs if there is one.

    Dates whose spelling does not show their order, as 01/02/2024, are in that of their first rows.
    """

    def __init__(self, places: Sequence[Place]) -> None:
        self._times: dict[Any, float] = {}
        first = places[0].table.top.labels(places[0].column)[0][0]
        self._in_order = _time_of(first) is not None
        self.places = places if self._in_order else places[:1]

    def read(self, rows: Rows, place: Place) -> Floats:
        """Return the times in one of the `places`."""
        (labels, which), known = rows[place.table].labels(place.column), self._times
        if self._in_order and len(known) > _MOST_KEPT:
            known.clear()
        ordered = labels
        if not self._in_order:
            first = np.zeros(len(labels), np.intp)
            first[which[::-1]] = np.arange(len(which))[::-1]
            ordered = [labels[i] for i in first.argsort()]
        for label in (label for label in ordered if label not in known):
            time = _time_of(label) if self._in_order else len(known)
            known[label] = np.nan if time is None else time
        return np.array([known[label] for label in labels], np.float64)[which]


def find_dates(layout: Layout) -> Dates | None:
    """Return the table's dates, unless it has none or some of its first rows lack theirs."""
    places = [p for why in (Why.DATES, Why.ID, Why.KEY, Why.GROUPS) for p in layout.places(why)]
    named = {folded(place.name): place for place in reversed(places)}
    cutoff = named.pop("cutoff", None)
    dated = (place for place in reversed(named.values()) if _holds_dates(place))
    date = named.get("ds") or next(dated, None) or next(filter(None, map(named.get, _NAMES)), None)
    if date is None or date in layout.places(Why.GROUPS):
        return None
    found = [date] if cutoff is None or cutoff in layout.places(Why.GROUPS) else [date, cutoff]
    return None if any(p.table.top.missing(p.column).any() for p in found) else Dates(found)
