"""Applying a blend to files: find the kept members, and blend them a block at a time."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from ..blending.apply import Blender, Located
from ..blending.intervals import Intervals
from ..tables.labels import ranks
from ..tables.new_predictions import in_one_table
from ..tables.table import Place, Request, find_place
from ..tables.totals import cut_footer
from .align import aligned
from .buffers import text_to_arrow, to_arrow
from .decimals import settle_marks
from .formats import Dialect, open_table
from .paths import is_file_of, member_files, member_names


def _own_files(blender: Blender, paths: list[Path], request: Request) -> list[Path]:
    """Return each kept member's file. Any other must be that of a member that got no weight."""
    own = member_files([w.name for w in blender.wanted], paths)
    names = [*blender.offered, *request.ignore]
    for path in (path for path in paths if path not in own):
        # An older blend file has no record of the others.
        if not any(is_file_of(name, path) for name in names) and (
            blender.offered or len(set(paths)) > blender.n_offered
        ):
            raise ValueError(
                f"{path} is not the file of a member of this blend, so it would not be used"
            )
    return own


def locate(blender: Blender, paths: list[Path], request: Request, dialect: Dialect) -> Located:
    """Open the files that are needed, of which the first sets the order, and find the members."""
    wanted, found = blender.wanted, None
    expected = [
        *(request.id or blender.fitted.id or ["id"]),
        *request.members,
        *request.ignore,
        *request.by,
    ]
    expected += [name for each in wanted for name in (each.name, *each.columns[:1])]
    if len(paths) == 1 and [each.name for each in wanted] != member_names(paths):
        tables = [open_table(paths[0], expected, dialect)]
        found = in_one_table(wanted, tables[0], blender.classes, blender.n_offered)
    if found is None:
        tables = [
            open_table(path, expected, dialect) for path in _own_files(blender, paths, request)
        ]
    for table in tables if blender.classes else ():  # A total of values is blended, as any row is.
        cut_footer(table)
    request = blender.with_key(tables, request)
    members = blender.locate(tables, found, request)
    settle_marks(
        [place for member in members for place in member.places], [w.size for w in wanted if w.size]
    )
    tables.sort(key=lambda table: (not table.named, paths.index(table.path)))
    return Located(tables, members, [find_place(tables, name) for name in request.by], request)


def blended(blender: Blender, located: Located, hard: bool, ids: bool) -> Iterator[Any]:
    """Yield the output's rows as Arrow tables, with the columns that identify them if `ids`."""
    files: Any = located.tables
    _, members, by, request = located
    first, classes = files[0], blender.classes
    carried: list[int] = []
    if ids and first.named:
        carried = list(map(first.require, request.id)) or blender.identifying(located)
        carried += [i for table, i in by if table is first and i not in carried]
    # Two classes get a column each only if every member had a column for each.
    pairs = blender.output != "score" and all(len(member.columns) == 2 for member in members)
    by_class = len(classes) > 2 or pairs
    by_rank = np.argsort(ranks(classes))
    single = [blender.fitted.target or "prediction"]
    names = [classes[i] for i in by_rank] if by_class and not hard else single
    read, more = partial(aligned, files, request.id), [Place(first, i) for i in carried]
    for rows, values, weights in blender.blocks(located, read, more):
        mean = blender.mix(values, weights)
        if len(classes) == 2 and (by_class or hard):
            mean = np.column_stack([1 - mean, mean])
        if hard:
            columns = [text_to_arrow(classes).take(to_arrow(mean.argmax(axis=1)))]
        else:
            columns = [to_arrow(mean[:, i]) for i in by_rank] if by_class else [to_arrow(mean)]
        own = [rows[first].for_output(i) for i in carried]  # type: ignore[attr-defined]
        yield pa.Table.from_arrays([*own, *columns], [*(first.names[i] for i in carried), *names])
    _require_no_empty_row(first, carried)


def with_intervals(blender: Blender, located: Located, ids: bool) -> Iterator[Any]:
    """As `blended`, in the columns that `Blend.forecast` gives."""
    file: Any = located.tables[0]
    if not (intervals := Intervals(blender, located)).ends:
        raise ValueError(f"--intervals needs columns such as ETS-lo-80, and {file.path} has none")
    carried = intervals.carried if ids else []
    for rows, found in intervals.blocks(partial(aligned, [file], located.request.id)):
        own = [rows[file].for_output(i) for i in carried]  # type: ignore[attr-defined]
        names = [*(file.names[i] for i in carried), *(f"Blend{suffix}" for suffix in found)]
        yield pa.Table.from_arrays([*own, *map(to_arrow, found.values())], names)
    _require_no_empty_row(file, carried)


def _require_no_empty_row(first: Any, carried: list[int]) -> None:
    if not carried and (row := first.empty_row()):
        raise ValueError(
            f"{first.path}, row {row}: every cell is empty, and without an id the rows below "
            "would move up; fill or remove that row"
        )
