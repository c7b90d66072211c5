"""Comparing ids, which may be stored as numbers, dates or text, and spelled in several ways."""

from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from ..common.spelling import plain_id
from .buffers import text_to_arrow
from .cells import KEY_SEPARATOR


def _comparable(first: Any, second: Any) -> tuple[Any, Any]:
    same = first.type == second.type
    return (first, second) if same else (first.cast(pa.string()), second.cast(pa.string()))


def _plain(ids: Any) -> Any:
    """Return each id in the one spelling of its value."""
    keys = ids.cast(pa.string()).to_pylist()
    return text_to_arrow(
        [KEY_SEPARATOR.join(map(plain_id, key.split(KEY_SEPARATOR))) for key in keys]
    )


def _distinct(ids: Any) -> bool:
    return bool(pc.count_distinct(ids).as_py() == len(ids))


def same_ids(first: Any, second: Any) -> bool:
    """Return whether two blocks have the same ids in the same order."""
    first, second = _comparable(first, second)
    if first.equals(second):
        return True
    if len(first) != len(second) or not _plain(first[:1]).equals(_plain(second[:1])):
        return False
    return bool((plain := _plain(first)).equals(_plain(second))) and _distinct(plain)


def positions(wanted: Any, own: Any) -> Any:
    """Return where in `own` each wanted id is, or null.

    Ids are compared as they are spelled, and by value only where that tells them all apart: 1.1
    and 1.10 in one file are two ids.
    """
    wanted, own = _comparable(wanted, own)
    order = pc.index_in(wanted, value_set=own)
    if order.null_count and _distinct(wanted := _plain(wanted)) and _distinct(own := _plain(own)):
        return pc.index_in(wanted, value_set=own)
    return order
