"""Ids, which may be numbers, dates or text: comparing them, and finding a repeated one."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from ..common.atomic import scratch_file
from .buffers import is_text, to_numpy
from .cells import FileCells, plain_ids

_RUN = 1 << 17  # Ids that are hashed and sorted at a time.
_BOUNDS = np.arange(-127, 128, dtype=np.int64) << 56  # Cut the hashes into 256 ranges.
_SCATTER = np.int64(0x2545F4914F6CDD1D)  # Odd, so that distinct integers stay distinct.


def _comparable(first: Any, second: Any) -> tuple[Any, Any]:
    same = first.type == second.type
    return (first, second) if same else (first.cast(pa.string()), second.cast(pa.string()))


def _distinct(ids: Any) -> bool:
    return bool(pc.count_distinct(ids).as_py() == len(ids))


def same_ids(first: Any, second: Any) -> bool:
    """Return whether two blocks have the same ids in the same order."""
    first, second = _comparable(first, second)
    if first.equals(second):
        return True
    if len(first) != len(second) or not plain_ids(first[:1]).equals(plain_ids(second[:1])):
        return False
    return bool((plain := plain_ids(first)).equals(plain_ids(second))) and _distinct(plain)


def positions(wanted: Any, own: Any) -> Any:
    """Return where in `own` each wanted id is, or null.

    Ids are compared as they are spelled, and by value only where that tells them all apart: 1.1
    and 1.10 in one file are two ids.
    """
    wanted, own = _comparable(wanted, own)
    order = pc.index_in(wanted, value_set=own)
    if not order.null_count:
        return order
    wanted, own = plain_ids(wanted), plain_ids(own)
    return pc.index_in(wanted, value_set=own) if _distinct(wanted) and _distinct(own) else order


class RisingIds:
    """Watches for ids that only ever rise, shorter text first, since those cannot repeat."""

    def __init__(self) -> None:
        self.rising, self._last = True, None

    def add(self, ids: Any) -> None:
        """Take the next ids into account."""
        if not self.rising:
            return
        rises = to_numpy(pc.greater(ids[1:], ids[:-1]))
        first, last = ids[0].as_py(), ids[-1].as_py()
        if is_text(ids):
            growth = np.diff(to_numpy(pc.utf8_length(ids)))
            rises = (growth > 0) | (rises & (growth == 0))
            first, last = (len(first), first), (len(last), last)
        self.rising = bool(rises.all()) and (self._last is None or first > self._last)
        self._last = last


def _hashed(table: Any, key: Sequence[int]) -> Iterator[tuple[FileCells, Any, NDArray[np.int64]]]:
    for rows in table.scan(key, _RUN):
        ids = rows.ids(key)
        if is_text(ids):
            yield rows, ids, np.fromiter(map(hash, ids.to_pylist()), np.int64, len(ids))
        else:
            yield rows, ids, to_numpy(ids).astype(np.int64) * _SCATTER


def _shared_hashes(table: Any, key: Sequence[int]) -> Iterator[NDArray[np.int64]]:
    """Sort runs of hashes into a scratch file, then compare the runs one range at a time."""
    with scratch_file() as scratch:
        cuts = []
        for _, _, hashes in _hashed(table, key):
            hashes.sort()
            cuts.append(scratch.tell() + 8 * np.r_[0, hashes.searchsorted(_BOUNDS), len(hashes)])
            scratch.write(hashes.tobytes())
        for part in range(len(_BOUNDS) + 1):
            pieces = []
            for cut in cuts:
                scratch.seek(cut[part])
                pieces.append(scratch.read(cut[part + 1] - cut[part]))
            hashes = np.sort(np.frombuffer(b"".join(pieces), np.int64))
            if len(shared := hashes[1:][hashes[1:] == hashes[:-1]]):
                yield shared


def refuse_repeats(table: Any, key: Sequence[int]) -> None:
    """Read the ids once more, and name a repeated one if there is any."""
    for shared in _shared_hashes(table, key):
        seen: dict[Any, int] = {}
        for rows, ids, hashes in _hashed(table, key):
            for index in np.flatnonzero(np.isin(hashes, shared)).tolist():
                row = rows.row_number(index)
                if (earlier := seen.setdefault(ids[index].as_py(), row)) != row:
                    fault = f"the id {{}} is repeated from row {earlier}"
                    rows.fail(index, key, f"{fault}; give --id once for each column of the key")
