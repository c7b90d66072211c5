"""Applying a blend to files: find the kept members, and blend them a block at a time."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from ..blending import naming
from ..blending.blend import Blend, weighted_mean
from ..blending.columns import (
    NOTES_ROWS,
    MemberColumns,
    columns_by_class,
    prediction_columns,
    without_notes,
)
from ..common.text import listing
from .align import Reader, aligned
from .buffers import to_arrow
from .cells import FileCells
from .formats import open_table
from .paths import member_files, member_names
from .table import Table


def _id_columns(tables: Sequence[Table], blend: Blend, given: str | None) -> list[int | None]:
    """Use the blend's id column, or one called "id", unless the new files do without."""
    names = [given] if given is not None else [blend.id, "id"]
    for name in names:
        if name is not None and any(
            table.named and table.find(name) is not None for table in tables
        ):
            return [table.require(name) if table.named else None for table in tables]
    if given is not None:
        tables[0].require(given)
    return [None] * len(tables)


def _as_one_table(blend: Blend, path: Path, expected: tuple[str, ...]) -> tuple[Table, Any] | None:
    """Return the file and each member's columns, unless it is the only member's own file."""
    table, names = open_table(path, expected), list(blend.weights)
    try:
        found = naming.member_columns(names, table.names, blend.classes)
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from None
    if not table.named and found and len(table.names) != blend.n_offered:
        raise ValueError(
            f"{path} has {len(table.names)} unnamed columns, but the blend was fitted to "
            f"{blend.n_offered}; without names, all of them are needed"
        )
    if len(found) == len(names):
        return table, [found[name] for name in names]
    if found:
        missing = listing(name for name in names if name not in found)
        raise ValueError(f"{path} has no column for the member {missing}")
    return None


def locate(
    blend: Blend, paths: list[Path], id_name: str | None, ignore: Sequence[str]
) -> tuple[list[Reader], list[MemberColumns]]:
    """Return the files to read, of which the first sets the order, and the members in them."""
    expected = tuple(name for name in (id_name or blend.id or "id", *blend.weights) if name)
    own_file = list(blend.weights) == member_names(paths[:1])
    if len(paths) == 1 and not own_file and (lone := _as_one_table(blend, paths[0], expected)):
        homes, columns = [lone[0]] * len(blend.members), lone[1]
    else:
        homes = [open_table(path, expected) for path in member_files(list(blend.weights), paths)]
        others, columns = [id_name, blend.id, *ignore], []
        for table in homes:
            candidates = prediction_columns(table, others, blend.target, blend.classes)
            if table.find(id_name or blend.id) is not None:
                candidates = without_notes(
                    FileCells.first(table, NOTES_ROWS), candidates, blend.classes
                )
            columns.append(columns_by_class(table, candidates, blend.classes))
    tables = sorted(dict.fromkeys(homes), key=lambda t: (not t.named, paths.index(t.path)))
    members, needed = [], [list[int]() for _ in tables]
    for member, table, own in zip(blend.members, homes, columns, strict=True):
        if len(own) == 1 and len(blend.classes) > 2 and member.output != "label":
            raise ValueError(
                f"{table.path}: the member {member.name!r} needs a column for each class "
                f"({listing(blend.classes)})"
            )
        members.append(member.in_columns(tables.index(table), own))
        needed[members[-1].table] += own
    return list(map(Reader, tables, needed, _id_columns(tables, blend, id_name))), members


def blended(
    blend: Blend, readers: list[Reader], members: list[MemberColumns], *, hard: bool, with_ids: bool
) -> Iterator[Any]:
    """Yield the output's rows, as Arrow tables."""
    first, classes = readers[0], blend.classes
    # Two classes get a column each only if every member had a column for each.
    by_class = len(classes) > 2 or all(len(member.columns) == 2 for member in members)
    by_rank = np.argsort(naming.ranks(classes))
    names = (
        [classes[i] for i in by_rank] if by_class and not hard else [blend.target or "prediction"]
    )
    for found in aligned(readers, len(members) * max(len(classes), 1)):
        mean = weighted_mean(
            blend, (member.read(found[member.table], classes) for member in members)
        )
        if len(classes) == 2 and (by_class or hard):
            mean = np.column_stack([1 - mean, mean])
        if hard:
            columns = [pa.array(classes).take(to_arrow(mean.argmax(axis=1)))]
        else:
            columns = [to_arrow(mean[:, i]) for i in by_rank] if by_class else [to_arrow(mean)]
        if first.id is not None and with_ids:
            ids = found[0].cells(first.id)
            yield pa.Table.from_arrays([ids, *columns], [first.table.names[first.id], *names])
        else:
            yield pa.Table.from_arrays(columns, names)
