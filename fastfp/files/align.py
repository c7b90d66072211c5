"""Reading several files side by side, so that a row means the same sample in each.

Files in the first one's order are streamed. Any other is sorted into that order, in memory and
one file at a time, and then streamed from a scratch file.
"""

import sys
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, suppress
from typing import Any, NamedTuple, NoReturn

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from tqdm import tqdm

from ..blending.tables import block_length
from ..blending.totals import SUMMARY
from ..common import validation
from ..common.atomic import scratch_file
from .buffers import is_text, to_numpy
from .cells import FileCells
from .keys import positions, same_ids
from .repeats import RisingIds, refuse_repeats
from .table import Cursor, Table

_ID_ROWS = 65_000  # Rows read at a time where only one column is wanted.
_PROGRESS_AFTER = 1.0  # Seconds.


class Reader(NamedTuple):
    """A file, the columns to read from it, and those of its key if it has one."""

    table: Table
    columns: Sequence[int]
    key: Sequence[int]

    def cursor(self, size: int) -> Cursor:
        """Start reading."""
        return Cursor(self.table.blocks([*self.columns, *self.key], size))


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


def _all_ids(reader: Reader) -> FileCells:
    blocks = reader._replace(columns=()).cursor(_ID_ROWS).rest()
    return FileCells(reader.table, pa.concat_tables(blocks))


def _sorted_like(
    wanted: FileCells, wanted_key: Sequence[int], reader: Reader, blocks: list[Any]
) -> Any:
    """Return the rows in `blocks` in the order of `wanted`, whose ids they must have."""
    missing = f"the id {{}} is missing from {reader.table.path} (007 is not 7)"
    if not blocks:
        wanted.fail(0, wanted_key, missing)
    rows = FileCells(reader.table, pa.concat_tables(blocks))
    ids, own = wanted.ids(wanted_key), rows.ids(reader.key)
    order = positions(ids, own)
    if order.null_count or len(own) != len(ids):
        refuse_repeats(reader.table, reader.key)  # A repeat would explain either.
    if order.null_count:
        wanted.fail(to_numpy(order.is_null()).argmax(), wanted_key, missing)
    if len(own) != len(ids):
        extra = np.bincount(to_numpy(order), minlength=len(own)).argmin()
        rows.fail(extra, reader.key, f"the id {{}} is missing from {wanted.table.path}")
    return rows.block.take(order)


def _parked(block: Any, size: int, stack: ExitStack) -> Cursor:
    """Move rows from memory to a scratch file."""
    scratch = stack.enter_context(scratch_file())
    with pa.ipc.new_stream(scratch, block.schema) as writer:
        writer.write_table(block, max_chunksize=size)
    scratch.seek(0)
    return Cursor(pa.Table.from_batches([batch]) for batch in pa.ipc.open_stream(scratch))


def _refuse_lengths(first: Reader, other: Reader) -> NoReturn:
    counts = [sum(map(len, s.table.blocks([0], _ID_ROWS))) for s in (first, other)]
    hint = ""
    if counts[0] == len(other.table.names) > 1 or counts[1] == len(first.table.names) > 1:
        hint = ". Is one of them transposed?"
    elif abs(counts[0] - counts[1]) == 1:
        hint = ". If a first row was misjudged, see --header and --no-header"
    raise ValueError(
        f"{other.table.path} has {counts[1]} rows, but {first.table.path} has {counts[0]}; "
        f"without an id column (--id) in both, rows pair up by position{hint}"
    )


def _refuse_surplus(first: Reader, other: Reader, rows: FileCells) -> NoReturn:
    if not first.key or not other.key:
        _refuse_lengths(first, other)
    rows.ids(other.key)
    refuse_repeats(other.table, other.key)
    rows.fail(0, other.key, f"the id {{}} is missing from {first.table.path}")


def _warn_of_totals(rows: FileCells, ids: Any) -> None:
    """Warn of an id such as Total. Only at the foot of a table is such a row left out."""
    if is_text(ids) and (found := to_numpy(pc.match_substring_regex(ids, SUMMARY))).any():
        index = int(found.argmax())
        validation.warn(
            f"{rows.table.path}, row {rows.row_number(index)}, {ids[index].as_py()!r}, was read "
            "as a sample; if it sums up other rows, remove it"
        )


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
            if first.key:
                watch.add(ids := found[0].ids(first.key))
                _warn_of_totals(found[0], ids)
            for i, reader in enumerate(readers[1:], 1):
                rows = FileCells(reader.table, cursors[i].take(len(block)))
                if not first.key or not reader.key:
                    if rows.block is None or len(rows.block) != len(block):
                        _refuse_lengths(first, reader)
                elif rows.block is None or not same_ids(ids, rows.ids(reader.key)):
                    if all_ids is None:
                        refuse_repeats(first.table, first.key)
                        all_ids = _all_ids(first)
                    wanted = FileCells(first.table, all_ids.block.slice(done))
                    rest = [] if rows.block is None else [rows.block, *cursors[i].rest()]
                    cursors[i] = _parked(_sorted_like(wanted, first.key, reader, rest), size, stack)
                    del rest
                    rows = FileCells(reader.table, cursors[i].take(len(block)))
                found.append(rows)
            yield found
            done += len(block)
            bar.update(len(block))
        if not done:
            raise ValueError(f"{first.table.path} has no rows")
        if first.key and not watch.rising and all_ids is None:
            refuse_repeats(first.table, first.key)
        for reader, cursor in zip(readers[1:], cursors[1:], strict=True):
            if (block := cursor.take(1)) is not None:
                _refuse_surplus(first, reader, FileCells(reader.table, block))
    for reader in readers:
        if not reader.key and reader.table.first_blank:
            validation.warn(
                f"{reader.table.path}: skipped blank rows, the first at row "
                f"{reader.table.first_blank}; with no id column, later rows move up"
            )
