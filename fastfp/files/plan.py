"""From the top of each file to a plan for reading them: which columns hold what."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from ..blending import naming
from ..blending.columns import is_index, prediction_columns, without_notes
from ..blending.inference import (
    TOP_ROWS,
    Candidate,
    describe_members,
    find_classes,
    split_into_members,
)
from ..blending.table_source import Place, Roles
from ..common import validation
from ..common.text import listing
from .align import Reader, progress
from .cells import FileCells, trimmed
from .formats import open_table
from .paths import member_names
from .table import Cursor, Table

_SCAN_ROWS = 1 << 16


class Request(NamedTuple):
    """What the user said about the files. The fields are the flags of ``fastfp fit``."""

    labels: Path | None = None
    target: str | None = None
    id: str | None = None
    weight: str | None = None
    folds: str | None = None
    ignore: Sequence[str] = ()
    task: str | None = None
    positive: str | None = None


class Plan(NamedTuple):
    """The files to read, what their columns hold, and the column of fold labels if there is one."""

    readers: list[Reader]
    roles: Roles
    folds: Place | None


def _scan(table: Table, column: int) -> Iterator[FileCells]:
    """Yield one column of a whole file."""
    cursor = Cursor(table.blocks([column], _SCAN_ROWS))
    with progress(table, "finding classes") as bar:
        while (block := cursor.take(_SCAN_ROWS)) is not None:
            yield FileCells(table, block)
            bar.update(len(block))


def _id_name(tables: Sequence[Table], given: str | None) -> str | None:
    """Return `given`, or "id" if all the files that have a header have that column."""
    named = [table for table in tables if table.named]
    if given is None:
        return "id" if named and all(table.find("id") is not None for table in named) else None
    if not named:
        raise ValueError(f"--id {given} cannot be used: none of the files names its columns")
    return given


def _target_column(labels: Table, request: Request, others: list[str | None]) -> int:
    if request.target is not None and (labels.named or len(labels.names) > 1):
        return labels.require(request.target)
    if request.labels is not None and len(columns := prediction_columns(labels, others, None)) == 1:
        return columns[0]
    raise ValueError(f"name the target with --target: {labels.path} has {listing(labels.names)}")


def _warn_of_doubtful_columns(tops: Sequence[FileCells], by_id: bool) -> None:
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


def _open(paths: list[Path], request: Request) -> tuple[list[Table], Table]:
    """Return the prediction files, and the file that holds the target."""
    expected = tuple(name for name in (request.target, request.id or "id") if name)
    if request.labels is None:
        tables = [open_table(path, expected) for path in paths]
        others = [request.id, request.weight, request.folds, *request.ignore]
        for table in tables:
            if table.find(request.target) not in (
                None,
                *prediction_columns(table, others, request.target),
            ):
                return tables, table
        if len(tables) > 1 or request.target is None or tables[0].find(request.target) is not None:
            raise ValueError(
                "no file holds the target beside its predictions; "
                "name the target's column with --target, and its file with --labels"
            )
        return tables, tables[0]
    labels = open_table(request.labels, expected)
    # A pattern such as *.csv takes in the labels too, which would be a perfect member.
    rest = [path for path in paths if not (path.exists() and path.samefile(request.labels))]
    return [open_table(path, expected) for path in rest] or [labels], labels


def make_plan(paths: list[Path], request: Request) -> Plan:
    """Decide what the files hold."""
    tables, labels = _open(paths, request)
    # The first file sets the order, and is never held in memory: let a lone table be that file.
    lone = len(tables) == 1
    files = list(
        dict.fromkeys([*tables, labels] if lone and tables[0].named else [labels, *tables])
    )
    id_name = _id_name(files, request.id)
    if id_name is not None and not files[0].named:
        files.sort(key=lambda table: not table.named)
    ids = [t.require(id_name) if id_name is not None and t.named else None for t in files]
    for name in request.ignore:
        if all(table.find(name) is None for table in files):
            raise ValueError(f"--ignore {name}: no file has such a column")
    others = [id_name, request.weight, request.folds, *request.ignore]
    target = Place(files.index(labels), _target_column(labels, request, others))
    target_name = labels.names[target.column] if labels.named else request.target

    def locate(name: str | None) -> Place | None:
        if name is None:
            return None
        holder = next((t for t in [labels, *tables] if t.find(name) is not None), labels)
        return Place(files.index(holder), holder.require(name))

    weight, folds = locate(request.weight), locate(request.folds)

    classes = None
    if request.task != "regression":
        known = list({name for table in tables for name in table.names})
        classes = find_classes(_scan(labels, target.column), target.column, known)
    tops = {table: FileCells.first(table, TOP_ROWS) for table in files}
    columns = [prediction_columns(table, others, target_name, classes or ()) for table in tables]
    if labels in tables:
        own = tables.index(labels)
        columns[own] = [i for i in columns[own] if i != target.column]
        if not columns[own]:
            raise ValueError(f"{labels.path} holds the target, but no predictions")
    if id_name is not None or len(files) == 1:  # Otherwise the words may be ids that need naming.
        pairs = zip(tables, columns, strict=True)
        columns = [without_notes(tops[table], own, classes or ()) for table, own in pairs]
    names = member_names([table.path for table in tables])
    candidates = [
        Candidate(name, tops[table], files.index(table), own)
        for name, table, own in zip(names, tables, columns, strict=True)
    ]
    task, members = describe_members(
        split_into_members(candidates[0], classes) if lone else candidates,
        classes,
        f"{labels.path}, column {labels.names[target.column]!r},",
        task=request.task,
        positive=request.positive,
        own_tables=not lone,
    )
    _warn_of_doubtful_columns([tops[table] for table in tables], id_name is not None)

    copies = []
    if id_name is None and target_name not in request.ignore:
        for table, used in zip(tables, columns, strict=True):
            if table is not labels and (i := table.find(target_name)) not in (None, *used):
                copies.append(Place(files.index(table), i or 0))
    needed: list[list[int]] = [[] for _ in files]
    for member in members:
        needed[member.table] += member.columns
    for place in filter(None, (target, *copies, weight, folds)):
        needed[place.table].append(place.column)
    id_name = None if ids[0] is None else files[0].names[ids[0]]
    roles = Roles(task, members, target, weight, copies, target_name, id_name)
    return Plan(list(map(Reader, files, needed, ids)), roles, folds)
