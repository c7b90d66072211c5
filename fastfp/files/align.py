"""Reading several files side by side, so that a row means the same sample in each.

Files in the first one's order are streamed. Any other is sorted into that order, in memory and
one file at a time, and then streamed from a scratch file.
"""

import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, suppress
from typing import Any, NamedTuple, NoReturn

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from tqdm import tqdm

from ..blending.tables import block_length
from ..common import validation
from .buffers import to_numpy
from .cells import FileCells
from .repeats import RisingIds, refuse_repeats
from .table import Cursor, Table

_ID_ROWS = 65_000  # Rows read at a time where only one column is wanted.
_TOTALS = ("total", "totals", "grand total", "sum", "average", "mean")
_PROGRESS_AFTER = 1.0  # Seconds.


class Reader(NamedTuple):
    """A file, the columns to read from it, and its id column if it has one."""

    table: Table
    columns: Sequence[int]
    id: int | None

    def cursor(self, size: int) -> Cursor:
        """Start reading."""
        return Cursor(
            self.table.blocks([*self.columns, *([] if self.id is None else [self.id])], size)
        )


def progress(table: Table, what: str) -> Any:
    """Return a bar that shows once a read has proved long, and only on a terminal."""
    options = {"unit": " rows", "unit_scale": True, "leave": False, "delay": _PROGRESS_AFTER}
    return tqdm(desc=what, total=table.n_rows, disable=None, **options)


def _allow_open_files(count: int) -> None:
    """Raise the soft limit, which can be as low as 256, to fit a file and a scratch file each."""
    if sys.platform != "win32":
        import resource

        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        wanted = 2 * count + 64 if hard < 0 else min(2 * count + 64, hard)
        if 0 <= soft < wanted:
            with suppress(ValueError, OSError):
                resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))


def _comparable(*ids: Any) -> tuple[Any, ...]:
    same = len({each.type for each in ids}) == 1
    return ids if same else tuple(each.cast(pa.string()) for each in ids)


def _same_ids(first: Any, second: Any) -> bool:
    first, second = _comparable(first, second)
    return first.equals(second)


def _all_ids(reader: Reader) -> FileCells:
    blocks = reader._replace(columns=()).cursor(_ID_ROWS).rest()
    return FileCells(reader.table, pa.concat_tables(blocks))


def _sorted_like(wanted: FileCells, wanted_id: int, reader: Reader, blocks: list[Any]) -> Any:
    """Return the rows in `blocks` in the order of `wanted`, whose ids they must have."""
    assert reader.id is not None
    missing = f"the id {{}} is missing from {reader.table.path} (ids are compared as text)"
    if not blocks:
        wanted.fail(0, wanted_id, missing)
    rows = FileCells(reader.table, pa.concat_tables(blocks))
    ids, own = _comparable(wanted.ids(wanted_id), rows.ids(reader.id))
    order = pc.index_in(ids, value_set=own)
    if order.null_count or len(own) != len(ids):
        refuse_repeats(reader.table, reader.id)  # A repeat would explain either.
    if order.null_count:
        wanted.fail(to_numpy(order.is_null()).argmax(), wanted_id, missing)
    if len(own) != len(ids):
        extra = np.bincount(to_numpy(order), minlength=len(own)).argmin()
        rows.fail(extra, reader.id, f"the id {{}} is missing from {wanted.table.path}")
    return rows.block.take(order)


def _parked(block: Any, size: int, stack: ExitStack) -> Cursor:
    """Move rows from memory to a scratch file."""
    scratch = stack.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
    with pa.ipc.new_stream(scratch, block.schema) as writer:
        writer.write_table(block, max_chunksize=size)
    scratch.seek(0)
    return Cursor(pa.Table.from_batches([batch]) for batch in pa.ipc.open_stream(scratch))


def _refuse_lengths(first: Reader, other: Reader) -> NoReturn:
    counts = [sum(map(len, s.table.blocks([0], _ID_ROWS))) for s in (first, other)]
    raise ValueError(
        f"{other.table.path} has {counts[1]} rows, but {first.table.path} has {counts[0]}; "
        "without an id column (--id) in both, rows pair up by position"
    )


def _refuse_surplus(first: Reader, other: Reader, rows: FileCells) -> NoReturn:
    if first.id is None or other.id is None:
        _refuse_lengths(first, other)
    rows.ids(other.id)
    refuse_repeats(other.table, other.id)
    rows.fail(0, other.id, f"the id {{}} is missing from {first.table.path}")


def aligned(readers: Sequence[Reader], width: int) -> Iterator[list[FileCells]]:
    """Yield the same samples from each reader, in the order of the first.

    `width` is how many numbers the caller makes of a sample. Some faults show only at the end,
    so nothing may be kept unless the iteration finishes.
    """
    size = block_length(width)
    _allow_open_files(len(readers))
    first, cursors = readers[0], [reader.cursor(size) for reader in readers]
    watch, done = RisingIds(), 0
    all_ids: FileCells | None = None
    with ExitStack() as stack:
        bar = stack.enter_context(progress(first.table, "reading"))
        while (block := cursors[0].take(size)) is not None:
            found = [FileCells(first.table, block)]
            if first.id is not None:
                watch.add(ids := found[0].ids(first.id))
            for i, reader in enumerate(readers[1:], 1):
                rows = FileCells(reader.table, cursors[i].take(len(block)))
                if first.id is None or reader.id is None:
                    if rows.block is None or len(rows.block) != len(block):
                        _refuse_lengths(first, reader)
                elif rows.block is None or not _same_ids(ids, rows.ids(reader.id)):
                    if all_ids is None:
                        refuse_repeats(first.table, first.id)
                        all_ids = _all_ids(first)
                    wanted = FileCells(first.table, all_ids.block.slice(done))
                    rest = [] if rows.block is None else [rows.block, *cursors[i].rest()]
                    cursors[i] = _parked(_sorted_like(wanted, first.id, reader, rest), size, stack)
                    del rest
                    rows = FileCells(reader.table, cursors[i].take(len(block)))
                found.append(rows)
            yield found
            done += len(block)
            bar.update(len(block))
        if not done:
            raise ValueError(f"{first.table.path} has no rows")
        if first.id is not None and str(last := ids[-1].as_py()).casefold() in _TOTALS:
            validation.warn(f"{first.table.path}: the last row, {last!r}, was read as a sample")
        if first.id is not None and not watch.rising and all_ids is None:
            refuse_repeats(first.table, first.id)
        for reader, cursor in zip(readers[1:], cursors[1:], strict=True):
            if (block := cursor.take(1)) is not None:
                _refuse_surplus(first, reader, FileCells(reader.table, block))
    for reader in readers:
        if reader.id is None and reader.table.first_blank:
            validation.warn(
                f"{reader.table.path}: skipped blank rows, the first at row "
                f"{reader.table.first_blank}; with no id column, later rows move up"
            )
