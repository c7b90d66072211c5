"""Reading several files side by side, so that a row means the same sample in each.

Files in the first one's order are streamed. Any other is sorted into that order, in memory and
one file at a time, and then streamed from a scratch file.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from typing import Any, NamedTuple, NoReturn

import numpy as np
import pyarrow as pa
from tqdm import tqdm

from ..common.atomic import scratch_file
from ..common.resources import allow_open_files
from ..tables.table import SCAN_ROWS, Place, Rows, block_length
from .buffers import to_numpy
from .cells import FileCells
from .file import Cursor, File
from .ids import RisingIds, positions, refuse_repeats, same_ids

_PROGRESS_AFTER = 1.0  # Seconds.


class Reader(NamedTuple):
    """A file, the columns to read from it, and those of its key if it has one."""

    table: File
    columns: Sequence[int]
    key: Sequence[int]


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
    counts = [sum(map(len, s.table.blocks([0], SCAN_ROWS))) for s in (first, other)]
    raise ValueError(
        f"{other.table.path} has {counts[1]} rows, but {first.table.path} has {counts[0]}; without "
        "an id column (--id) in both, rows pair up by position. Is one transposed, or is its first "
        "row misjudged (see --header)?"
    )


def aligned(
    files: Sequence[File], key: Sequence[str], places: Sequence[Place], width: int
) -> Iterator[Rows]:
    """Yield the same samples from each file, in the order of the first.

    `width` is how many numbers the caller makes of a sample. Some faults show only at the end,
    so nothing may be kept unless the iteration finishes.
    """
    size, own = block_length(width), defaultdict[Any, list[int]](list)
    for table, column in places:
        own[table].append(column)
    readers = [Reader(t, own[t], list(map(t.require, key)) if t.named else []) for t in files]
    allow_open_files(2 * len(readers))  # Each may need a scratch file too.
    first = readers[0]
    cursors = [Cursor(r.table.blocks([*r.columns, *r.key], size)) for r in readers]
    watch, done, all_ids = RisingIds(), 0, None
    with ExitStack() as stack:
        options = {"unit": " rows", "unit_scale": True, "leave": False, "delay": _PROGRESS_AFTER}
        bar = tqdm(desc="reading", total=first.table.n_rows, disable=None, **options)
        stack.enter_context(bar)
        while (block := cursors[0].take(size)) is not None:
            found = [FileCells(first.table, block)]
            if first.key:
                watch.add(ids := found[0].ids(first.key))
            for i, reader in enumerate(readers[1:], 1):
                rows = FileCells(reader.table, cursors[i].take(len(block)))
                if not first.key or not reader.key:
                    if rows.block is None or len(rows.block) != len(block):
                        _refuse_lengths(first, reader)
                elif rows.block is None or not same_ids(ids, rows.ids(reader.key)):
                    if all_ids is None:
                        refuse_repeats(first.table, first.key)
                        all_ids = pa.concat_tables(first.table.blocks(first.key, SCAN_ROWS))
                    wanted = FileCells(first.table, all_ids.slice(done))
                    rest = [] if rows.block is None else [rows.block, *cursors[i].rest()]
                    cursors[i] = _parked(_sorted_like(wanted, first.key, reader, rest), size, stack)
                    del rest
                    rows = FileCells(reader.table, cursors[i].take(len(block)))
                found.append(rows)
            yield dict(zip(files, found, strict=True))
            done += len(block)
            bar.update(len(block))
        if first.key and not watch.rising and all_ids is None:
            refuse_repeats(first.table, first.key)
        for reader, cursor in zip(readers[1:], cursors[1:], strict=True):
            if (block := cursor.take(1)) is not None:
                if not first.key or not reader.key:
                    _refuse_lengths(first, reader)
                refuse_repeats(reader.table, reader.key)
                fault = f"the id {{}} is missing from {first.table.path}"
                FileCells(reader.table, block).fail(0, reader.key, fault)
