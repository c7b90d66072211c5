"""Applying a blend to files: find the kept members, and blend them a block at a time."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from ..blending import naming
from ..blending.blend import Blend, KeptMember, fitted, weighted_mean
from ..blending.changes import rechecked
from ..blending.columns import (
    TARGET,
    Hints,
    choose_columns,
    columns_by_class,
    is_named_member,
)
from ..blending.member import MemberColumns
from ..blending.tables import TOP_ROWS
from ..common.text import listing
from .align import Reader, aligned
from .buffers import text_to_arrow, to_arrow
from .cells import FileCells
from .decimals import settle_marks
from .dialect import Dialect
from .formats import open_table
from .paths import is_file_of, member_files, member_names
from .plan import warn_of_doubtful_order
from .table import Table


def require_not_a_member(output: Path, blend: Blend, paths: Sequence[Path]) -> None:
    """Refuse to replace a member's predictions, as ``-o test/*.csv`` would."""
    if output.is_file() and output.stat().st_size:
        for seen in blend.seen:
            if is_file_of(seen.name, output) and not any(is_file_of(seen.name, p) for p in paths):
                raise ValueError(
                    f"{output} is named after the member {seen.name!r}, and would be lost; "
                    "give -o another name"
                )


def _keys(tables: Sequence[Table], blend: Blend, given: Sequence[str]) -> list[list[int]]:
    """Use the blend's key, or a column called "id", unless the new files do without."""
    for key in [given] if given else [blend.key, ["id"]]:
        if any(table.named and table.find(name) is not None for table in tables for name in key):
            return [table.require_all(key) if table.named else [] for table in tables]
    tables[0].require_all(given)
    return [[] for _ in tables]


def _in_one_table(blend: Blend, table: Table) -> list[list[int]] | None:
    """Return each member's columns, unless the table is the only member's own file."""
    path, names = table.path, list(blend.weights)
    try:
        found = naming.member_columns(names, table.names, blend.classes)
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from None
    if not table.named and found and len(table.names) != blend.n_offered:
        raise ValueError(
            f"{path} has {len(table.names)} unnamed columns, but the blend was fitted to "
            f"{blend.n_offered}; without names, all of them are needed"
        )
    # Unnamed columns were numbered with the target among them, if it was in the same table.
    renumbered = all(seen.name.isdigit() and not seen.columns for seen in blend.seen)
    renumbered = renumbered and bool(blend.seen or (blend.target or "").isdigit())
    if not table.named and renumbered and len(table.names) == blend.n_offered > 1:
        return [[member.position] for member in blend.members]
    if len(found) == len(names):
        return [found[name] for name in names]
    if found:
        missing = listing(name for name in names if name not in found)
        raise ValueError(f"{path} has no column for the member {missing}")
    return None


def _in_own_table(blend: Blend, member: KeptMember, top: FileCells, hints: Hints) -> list[int]:
    """Return a member's columns in its own file: those of the fit, or the only ones that can be."""
    table, seen = top.table, fitted(blend, member).seen
    before = [] if seen is None or hints.members or not table.named else seen.columns
    places = [table.find(name) for name in before]
    if before and None not in places and blend.by_column:
        hints = hints._replace(members=before)
    elif len(before) == 1 and blend.by_column:
        raise ValueError(
            f"{table.path} has no column {before[0]!r}, which the member {member.name!r} had at "
            "the fit; select another with --members"
        )
    choice = choose_columns(top, hints)
    if len(places) == 1 and (places[0], TARGET) in choice.left_out.items():
        raise ValueError(
            f"{table.path}: at the fit {before[0]!r} held the predictions, but now it may be the "
            f"target, beside {listing(table.names[i] for i in choice.columns)}; select the "
            "predictions with --members"
        )
    return columns_by_class(table, choice.columns, blend.classes)


def locate(
    blend: Blend, paths: list[Path], hints: Hints, dialect: Dialect
) -> tuple[list[Reader], list[MemberColumns]]:
    """Return the files to read, of which the first sets the order, and the members in them.

    `hints` holds what the user said: the key, the columns to ignore and those to select.
    """
    given, key = hints.key, hints.key or blend.key
    before = [name for seen in blend.seen for name in seen.columns[:1] if blend.by_column]
    expected = [*(key or ["id"]), *blend.weights, *hints.members, *hints.ignore, *before]
    lone = None
    if len(paths) == 1 and list(blend.weights) != member_names(paths):
        lone = _in_one_table(blend, table := open_table(paths[0], expected, dialect))
    if lone:
        top = FileCells.first(table, TOP_ROWS, [i for own in lone for i in own])
        tops, columns = [top] * len(lone), lone
    else:
        files = member_files(list(blend.weights), paths)
        tops = [FileCells.first(open_table(path, expected, dialect), TOP_ROWS) for path in files]
        hints = hints._replace(target=blend.target, key=[*given, *blend.key], classes=blend.classes)
        columns = []
        for member, top in zip(blend.members, tops, strict=True):
            paired = bool(key) and all(top.table.find(name) is not None for name in key)
            columns.append(_in_own_table(blend, member, top, hints._replace(paired=paired)))
    settle_marks((top, i) for top, own in zip(tops, columns, strict=True) for i in own)

    homes = dict.fromkeys(top.table for top in tops)
    tables = sorted(homes, key=lambda table: (not table.named, paths.index(table.path)))
    members, needed = [], [list[int]() for _ in tables]
    for member, top, own in zip(blend.members, tops, columns, strict=True):
        if len(own) == 1 and len(blend.classes) > 2 and member.output != "label":
            raise ValueError(
                f"{top.table.path}: the member {member.name!r} needs a column for each class "
                f"({listing(blend.classes)})"
            )
        confirmed = is_named_member(top.table.names[own[0]], hints)
        found = MemberColumns(member.name, tables.index(top.table), own, member.output)
        members.append(
            rechecked(found, top, fitted(blend, member), own_table=not lone, confirmed=confirmed)
        )
        needed[members[-1].table] += own
    keys = _keys(tables, blend, given)
    if len(tables) > 1 and not any(keys):
        warn_of_doubtful_order(tops)
    return list(map(Reader, tables, needed, keys)), members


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
            columns = [text_to_arrow(classes).take(to_arrow(mean.argmax(axis=1)))]
        else:
            columns = [to_arrow(mean[:, i]) for i in by_rank] if by_class else [to_arrow(mean)]
        key = first.key if with_ids else ()
        yield pa.Table.from_arrays(
            [*map(found[0].cells, key), *columns], [*(first.table.names[i] for i in key), *names]
        )
