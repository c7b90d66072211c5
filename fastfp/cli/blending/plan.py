"""From ``fit``'s arguments and the top of each file to a plan for one pass over the rows."""

import argparse
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ... import validation
from ...ensemble import naming
from ..files.align import Source
from ..files.cells import Rows, trimmed
from ..files.formats import open_table
from ..files.table import Table
from .members import Located, columns_by_class, is_index, prediction_columns, without_notes
from .paths import member_names
from .task import Candidate, infer_output, infer_task, scan_classes, sums_to_one

_TOP_ROWS = 2000


class Place(NamedTuple):
    """A column, and its file's place among the sources."""

    file: int
    column: int


class Plan(NamedTuple):
    """What to read. `copies` are the target's repeats, which check an alignment by position."""

    task: str
    classes: tuple[str, ...]
    sources: list[Source]
    members: list[Located]
    target: Place
    weight: Place | None
    copies: list[Place]
    target_name: str | None
    id_name: str | None


def _id_name(tables: Sequence[Table], given: str | None) -> str | None:
    """Return `given`, or "id" if all the files that have a header have that column."""
    named = [table for table in tables if table.named]
    if given is None:
        return "id" if named and all(table.find("id") is not None for table in named) else None
    if not named:
        raise ValueError(f"--id {given} cannot be used: none of the files names its columns")
    return given


def _target_column(labels: Table, args: argparse.Namespace, others: list[str | None]) -> int:
    if args.target is not None and (labels.named or len(labels.names) > 1):
        return labels.require(args.target)
    if args.labels is not None and len(columns := prediction_columns(labels, others, None)) == 1:
        return columns[0]
    raise ValueError(
        f"name the target with --target: {labels.path} has {naming.listing(labels.names)}"
    )


def _table_members(top: Rows, columns: list[int], classes: Sequence[str] | None) -> list[Candidate]:
    """Return a member a column or, for the likes of rf_cat and rf_dog, a member a prefix."""
    names = [top.table.names[i] for i in columns]
    for name in names:
        top.table.find(name)  # Refuses a repeated name.
    if classes and 1 < len(classes) <= len(names):
        groups = {
            prefix: [columns[i] for i in group]
            for prefix, group in naming.class_groups(names, classes).items()
        }
        # Without the sums, rf_0 and rf_1 may as well be two seeds.
        if any(sums_to_one(top, group) for group in groups.values()):
            grouped = {i for group in groups.values() for i in group}
            stem = member_names([top.table.path])[0]
            found = [Candidate(prefix or stem, top, group) for prefix, group in groups.items()]
            found += [Candidate(top.table.names[i], top, [i]) for i in columns if i not in grouped]
            return sorted(found, key=lambda member: min(member.columns))
    return [Candidate(name, top, [i]) for name, i in zip(names, columns, strict=True)]


def _with_unseen_classes(members: Sequence[Candidate], classes: tuple[str, ...]) -> tuple[str, ...]:
    """Add the classes that the members have columns for, though no row has them as its label."""
    _, top, columns = max(members, key=lambda member: len(member.columns))
    names = [top.table.names[i] for i in columns]
    if len(columns) <= len(classes) or not sums_to_one(top, columns):
        return classes
    order = naming.class_columns(names, classes)
    if order is None:
        return classes
    prefix = names[order[0]][: -len(classes[0])]
    unseen = [name.removeprefix(prefix) for i, name in enumerate(names) if i not in order]
    return naming.sorted_classes([*classes, *unseen])


def _checked_classes(
    task: str, classes: tuple[str, ...] | None, positive: str | None, target: str
) -> tuple[str, ...]:
    if positive is not None and task != "binary":
        raise ValueError(f"--positive is for two classes, but the task is {task}")
    if task == "regression":
        return ()
    if classes is None:
        raise ValueError(f"{target} has too many distinct values to be classes")
    if len(classes) < 2 or (task == "binary" and len(classes) > 2):
        raise ValueError(
            f"a {task} task needs two classes{'' if task == 'binary' else ' or more'}, but "
            f"{target} has {len(classes)}: {naming.listing(classes)}"
        )
    if positive is None:
        return classes
    (index,) = naming.class_indices([positive], classes)
    if index < 0:
        raise ValueError(
            f"--positive {positive} is not a class: {target} has {naming.listing(classes)}"
        )
    return classes[1 - index], classes[index]


def _warn_of_doubtful_columns(
    tops: Sequence[Rows], members: Sequence[Candidate], by_id: bool
) -> None:
    indexes: dict[str, tuple[Path, list[str]]] = {}
    for top in tops:
        for i, name in enumerate(top.table.names):
            kind = "index" if i == 0 and is_index(name) else naming.folded(name)
            if kind in ("index", "id") and not by_id:
                index = trimmed(top.block[str(i)]).to_pylist()
                path, first = indexes.setdefault(kind, (top.table.path, index))
                if index != first:
                    validation.warn(
                        f"the {kind} columns of {path} and {top.table.path} differ, but rows pair "
                        f"up by position; to align by that column, pass --id {name!r}"
                    )
            elif i and not name and any(trimmed(top.block[str(i)]).to_pylist()):
                validation.warn(f"{top.table.path}: column {i + 1} has no name, and is left out")
    for name, top, columns in members:
        if len(columns) == 2 and not sums_to_one(top, columns):
            validation.warn(f"the two classes' columns of the member {name!r} do not sum to 1")
        distinct, which = top.labels(columns[0])
        counts = len(which) == len(distinct) > 9 and all(map(str.isdecimal, distinct))
        if counts and np.all(np.diff(top.numbers(columns[0])) > 0):
            validation.warn(f"the member {name!r} looks like an id; see --id and --ignore")


def _open(paths: list[Path], args: argparse.Namespace) -> tuple[list[Table], Table]:
    """Return the prediction files, and the file that holds the target."""
    expected = tuple(name for name in (args.target, args.id or "id") if name)
    if args.labels is None:
        tables = [open_table(path, expected) for path in paths]
        others = [args.id, args.weight, *args.ignore]
        for table in tables:
            if table.find(args.target) not in (
                None,
                *prediction_columns(table, others, args.target),
            ):
                return tables, table
        if len(tables) > 1 or args.target is None or tables[0].find(args.target) is not None:
            raise ValueError(
                "no file holds the target beside its predictions; "
                "name the target's column with --target, and its file with --labels"
            )
        return tables, tables[0]
    labels = open_table(args.labels, expected)
    # A pattern such as *.csv takes in the labels too, which would be a perfect member.
    others = [path for path in paths if not (path.exists() and path.samefile(args.labels))]
    return [open_table(path, expected) for path in others] or [labels], labels


def make_plan(paths: list[Path], args: argparse.Namespace) -> Plan:
    """Decide what the files hold."""
    tables, labels = _open(paths, args)
    # The first file sets the order, and is never held in memory: let a lone table be that file.
    lone = len(tables) == 1
    files = list(
        dict.fromkeys([*tables, labels] if lone and tables[0].named else [labels, *tables])
    )
    id_name = _id_name(files, args.id)
    if id_name is not None and not files[0].named:
        files.sort(key=lambda table: not table.named)
    ids = [t.require(id_name) if id_name is not None and t.named else None for t in files]
    for name in args.ignore:
        if all(table.find(name) is None for table in files):
            raise ValueError(f"--ignore {name}: no file has such a column")
    others = [id_name, args.weight, *args.ignore]
    target = Place(files.index(labels), _target_column(labels, args, others))
    target_name = labels.names[target.column] if labels.named else args.target
    weight = None
    if args.weight is not None:
        holder = next((t for t in [labels, *tables] if t.find(args.weight) is not None), labels)
        weight = Place(files.index(holder), holder.require(args.weight))

    classes = None
    if args.task != "regression":
        known = list({name for table in tables for name in table.names})
        classes = scan_classes(labels, target.column, known)
    tops = {table: Rows.first(table, _TOP_ROWS) for table in files}
    columns = [prediction_columns(table, others, target_name, classes or ()) for table in tables]
    if labels in tables:
        own = tables.index(labels)
        columns[own] = [i for i in columns[own] if i != target.column]
        if not columns[own]:
            raise ValueError(f"{labels.path} holds the target, but no predictions")
    if id_name is not None or len(files) == 1:  # Otherwise the words may be ids that need naming.
        pairs = zip(tables, columns, strict=True)
        columns = [without_notes(tops[table], own, classes or ()) for table, own in pairs]
    if lone:
        members = _table_members(tops[tables[0]], columns[0], classes)
    else:
        names = member_names([table.path for table in tables])
        members = list(map(Candidate, names, (tops[table] for table in tables), columns))
        classes = classes and _with_unseen_classes(members, classes)
    task = args.task or infer_task(members, classes)
    where = f"{labels.path}, column {labels.names[target.column]!r},"
    classes = _checked_classes(task, classes, args.positive, where)
    task = "binary" if len(classes) == 2 else task
    members = [
        m._replace(columns=columns_by_class(m.top.table, m.columns, classes)) for m in members
    ]
    _warn_of_doubtful_columns([tops[table] for table in tables], members, id_name is not None)
    located = [
        Located(m.name, files.index(m.top.table), m.columns, infer_output(m, classes, not lone))
        for m in members
    ]

    copies = []
    if id_name is None and target_name not in args.ignore:
        for table, used in zip(tables, columns, strict=True):
            if table is not labels and (i := table.find(target_name)) not in (None, *used):
                copies.append(Place(files.index(table), i or 0))
    needed: list[list[int]] = [[] for _ in files]
    for member in located:
        needed[member.file] += member.columns
    for file, index in (target, *copies, *([weight] if weight else [])):
        needed[file].append(index)
    sources = list(map(Source, files, needed, ids))
    id_name = None if ids[0] is None else files[0].names[ids[0]]
    return Plan(task, classes, sources, located, target, weight, copies, target_name, id_name)
