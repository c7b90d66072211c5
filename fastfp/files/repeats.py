"""Finding a repeated id without holding the ids in memory."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pyarrow.compute as pc
from numpy.typing import NDArray

from ..common.atomic import scratch_file
from .buffers import is_text, to_numpy
from .cells import FileCells
from .table import Table

_RUN = 1 << 17  # Ids that are hashed and sorted at a time.
_BOUNDS = np.arange(-127, 128, dtype=np.int64) << 56  # Cut the hashes into 256 ranges.
_SCATTER = np.int64(0x2545F4914F6CDD1D)  # Odd, so that distinct integers stay distinct.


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


def _hashed(table: Table, key: Sequence[int]) -> Iterator[tuple[FileCells, Any, NDArray[np.int64]]]:
    for rows in FileCells.scan(table, key, _RUN):
        ids = rows.ids(key)
        if is_text(ids):
            yield rows, ids, np.fromiter(map(hash, ids.to_pylist()), np.int64, len(ids))
        else:
            yield rows, ids, to_numpy(ids).astype(np.int64) * _SCATTER


def _shared_hashes(table: Table, key: Sequence[int]) -> Iterator[NDArray[np.int64]]:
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


def refuse_repeats(table: Table, key: Sequence[int]) -> None:
    """Read the ids once more, and name a repeated one if there is any."""
    for shared in _shared_hashes(table, key):
        seen: dict[Any, int] = {}
        for rows, ids, hashes in _hashed(table, key):
            for index in np.flatnonzero(np.isin(hashes, shared)).tolist():
                row = rows.row_number(index)
                if (earlier := seen.setdefault(ids[index].as_py(), row)) != row:
                    fault = f"the id {{}} is repeated from row {earlier}"
                    rows.fail(index, key, f"{fault}; give --id once for each column of the key")
