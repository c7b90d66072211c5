"""From the top of each file to a plan for reading them: which columns hold what."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ..blending import naming
from ..blending.columns import TARGET, Hints, choose_by_name, is_index, matching
from ..blending.inference import find_classes
from ..blending.roles import Offer, Place, Roles, assign_roles, offer
from ..blending.tables import TOP_ROWS
from ..common import resources, validation
from ..common.spelling import is_fraction, plain_id
from ..common.text import listing
from .align import Reader, progress
from .cells import FileCells
from .decimals import settle_marks
from .dialect import Dialect
from .formats import open_table
from .paths import member_names
from .table import Table

_SCAN_ROWS = 1 << 16


class Request(NamedTuple):
    """What the user said about the files. The fields are the flags of ``fastfp fit``."""

    labels: Path | None = None
    target: str | None = None
    id: Sequence[str] = ()
    weight: str | None = None
    folds: str | None = None
    ignore: Sequence[str] = ()
    members: Sequence[str] = ()
    task: str | None = None
    positive: str | None = None
    logits: bool = False
    dialect: Dialect = Dialect()


class Plan(NamedTuple):
    """The files to read, what their columns hold, and the column of fold labels if there is one."""

    readers: list[Reader]
    roles: Roles
    folds: Place | None


def _scan(table: Table, column: int) -> Iterator[FileCells]:
    """Yield one column of a whole file."""
    with progress(table, "finding classes") as bar:
        for rows in FileCells.scan(table, [column], _SCAN_ROWS):
            yield rows
            bar.update(len(rows))


def _classes(labels: Table, column: int, tables: Sequence[Table]) -> tuple[str, ...] | None:
    """Return the target's classes. Two consecutive integers, the commonest, may need no read."""
    span = labels.integer_range(column)
    if span is not None and span.stop == span.start + 2:
        return naming.sorted_classes(map(str, span))
    known = list({name for table in tables for name in table.names})
    return find_classes(_scan(labels, column), column, known)


def _key(tables: Sequence[Table], given: Sequence[str]) -> Sequence[str]:
    """Return `given`, or "id" if all the files that have a header have that column."""
    named = [table for table in tables if table.named]
    if not given:
        return ["id"] if named and all(table.find("id") is not None for table in named) else []
    if not named:
        raise ValueError(f"--id {given[0]} cannot be used: none of the files names its columns")
    return given


def _target_column(labels: Table, request: Request, hints: Hints) -> int:
    if request.target is not None and (labels.named or len(labels.names) > 1):
        return labels.require(request.target)
    if request.labels is not None:
        columns = choose_by_name(labels, hints._replace(target=None, members=())).columns
        if len(columns) == 1:
            return columns[0]
    raise ValueError(f"name the target with --target: {labels.path} has {listing(labels.names)}")


def warn_of_doubtful_order(tops: Sequence[FileCells]) -> None:
    """Warn if rows that pair up by position have ids or indexes that say otherwise."""
    first: dict[str, tuple[Path, list[str]]] = {}
    unsorted: list[tuple[Path, str]] = []
    indexed = 0
    for top in tops:
        table, kinds = top.table, dict[str, int]()
        for i, name in enumerate(table.names):
            if naming.folded(name) == "id" or (is_index(table, i) and (name or not i)):
                kinds.setdefault("id" if naming.folded(name) == "id" else "index", i)
        indexed += "index" in kinds
        for kind, i in kinds.items():
            ids = [plain_id(cell or "") for cell in top.trimmed(i).to_pylist()]
            path, others = first.setdefault(kind, (table.path, ids))
            values = top.numbers_or_none(i) if kind == "index" else None
            if values is not None and (np.diff(values) < 0).any():
                unsorted.append((table.path, table.names[i]))
            if ids != others:
                validation.warn(
                    f"the {kind} columns of {path} and {table.path} differ, but rows pair up by "
                    f"position; to align by that column, pass --id {table.names[i]!r}"
                )
                return
    if unsorted and indexed < len(tops):
        validation.warn(
            f"the index of {unsorted[0][0]} is not in order, but rows pair up by position; to "
            "align them, save an id in every file and name it with --id"
        )


def _warn_of_unnamed_columns(top: FileCells) -> None:
    for i, name in enumerate(top.table.names):
        if i and not name and any(top.trimmed(i).to_pylist()):
            shifted = "; if the first holds row names, every name is one column too far left"
            validation.warn(
                f"{top.table.path}: column {i + 1} has no name, and is left out"
                + (shifted if i == len(top.table.names) - 1 and top.table.names[0] else "")
            )


def _open(paths: list[Path], request: Request, hints: Hints) -> tuple[list[Table], Table]:
    """Return the prediction files, and the file that holds the target."""
    names = (request.target, *(request.id or ["id"]), *request.members, *request.ignore)
    expected = [name for name in names if name]
    if request.labels is None:
        tables = [open_table(path, expected, request.dialect) for path in paths]
        for table in tables:
            column = table.find(request.target)
            if column not in (None, *choose_by_name(table, hints._replace(members=())).columns):
                return tables, table
        lone_with_names = tables[0].named and tables[0].find(request.target) is not None
        if len(tables) > 1 or request.target is None or lone_with_names:
            raise ValueError(
                "no file holds the target beside its predictions; "
                "name the target's column with --target, and its file with --labels"
            )
        return tables, tables[0]
    labels = open_table(request.labels, expected, request.dialect)
    # A pattern such as *.csv takes in the labels too, which would be a perfect member.
    rest = [path for path in paths if not (path.exists() and path.samefile(request.labels))]
    return [open_table(path, expected, request.dialect) for path in rest] or [labels], labels


def _by_key(top: FileCells, key: Sequence[str], column: int) -> dict[object, str]:
    """Return the first cells of a column, by their rows' keys or else their positions."""
    cells = [cell or "" for cell in top.trimmed(column).to_pylist()]
    if not (key and top.table.named):
        return dict(enumerate(cells))
    return dict(zip(top.ids(top.table.require_all(key)).to_pylist(), cells, strict=True))


def _predicts_several_targets(top: FileCells, labels: FileCells, target: int, hints: Hints) -> bool:
    """Return whether a file is laid out like a submission with a column for each of some targets.

    Then its column with the target's name holds predictions, and not a copy of the target.
    """
    choice = choose_by_name(top.table, hints)
    own = next((i for i, reason in choice.left_out.items() if reason == TARGET), None)
    others = {naming.folded(top.table.names[i]) for i in choice.columns}
    if own is None or hints.members or not others <= set(map(naming.folded, labels.table.names)):
        return False
    found, truth = (
        {plain_id(str(row)): cell for row, cell in _by_key(cells, hints.key, column).items()}
        for cells, column in ((top, own), (labels, target))
    )
    shared = found.keys() & truth.keys()
    return 2 * sum(_is_rounded(found[row], truth[row]) for row in shared) <= len(shared)


def _warn_of_other_targets(roles: Roles, files: Sequence[Table]) -> None:
    """Warn of a member's own column that has the name of another column of the labels."""
    labels = files[roles.target.table]
    others = {naming.folded(name) for name in labels.names if not naming.is_numeric(name)}
    others -= {"", naming.folded(target := labels.names[roles.target.column])}
    for member in roles.members:
        table = files[member.table]
        name = naming.folded(column := table.names[member.columns[0]])
        doubtful = name in others and name != naming.folded(member.name)
        if doubtful and len(member.columns) == 1 and member.name not in roles.vouched:
            validation.warn(
                f"{table.path}: {column!r} is read as a prediction of {target!r}, but is named "
                f"after another column of {labels.path}; see --target, or confirm it with --members"
            )


def _is_rounded(copy: str, value: str) -> bool:
    a, b = naming.label_key(copy), naming.label_key(value)
    return a == b if isinstance(a, str) or isinstance(b, str) else abs(a - b) <= abs(b) / 10_000


def _require_named_columns(files: Sequence[Table], tables: Sequence[Table], hints: Hints) -> None:
    for name in hints.ignore:
        if all(table.find(name) is None for table in files):
            raise ValueError(f"--ignore {name}: no file has such a column")
    for pattern in hints.members:
        if not any(matching(table, pattern, hints.classes) for table in tables):
            raise ValueError(f"--members {pattern}: no file has such a column")


def _require_room_for_members(table: Table, hints: Hints) -> None:
    """Refuse a table that is too wide for its Gram matrix, before its columns are examined."""
    count = len(choose_by_name(table, hints).columns)
    per_member = 1 if any(map(is_fraction, hints.classes)) else max(len(hints.classes), 1)
    if not resources.has_room_for_gram(count // per_member):
        raise ValueError(
            f"{table.path} has {count:,} columns of predictions, whose Gram matrix does not fit in "
            "memory. Is it transposed? It needs a row for each sample; or see --members"
        )


def make_plan(paths: list[Path], request: Request) -> Plan:
    """Decide what the files hold."""
    hints = Hints(
        request.target, request.id, request.weight, request.folds, request.ignore, request.members
    )
    tables, labels = _open(paths, request, hints)
    # The first file sets the order, and is never held in memory: let a lone table be that file.
    lone = len(tables) == 1
    files = list(
        dict.fromkeys([*tables, labels] if lone and tables[0].named else [labels, *tables])
    )
    hints = hints._replace(key=_key(files, request.id))
    if hints.key and not files[0].named:
        files.sort(key=lambda table: not table.named)
    keys = [table.require_all(hints.key) if table.named else [] for table in files]
    target = Place(files.index(labels), _target_column(labels, request, hints))

    def locate(name: str | None) -> Place | None:
        if name is None:
            return None
        holder = next((t for t in [labels, *tables] if t.find(name) is not None), labels)
        return Place(files.index(holder), holder.require(name))

    weight, folds = locate(request.weight), locate(request.folds)
    classes = None
    if request.task != "regression":
        classes = _classes(labels, target.column, tables)
    hints = hints._replace(
        target=labels.names[target.column] if labels.named else request.target,
        classes=classes or (),
        paired=bool(hints.key) or len(files) == 1,
    )
    _require_named_columns(files, tables, hints)
    for table in tables:
        _require_room_for_members(table, hints)

    tops = [FileCells.first(table, TOP_ROWS) for table in files]
    offers: list[Offer] = []
    for name, table in zip(member_names([table.path for table in tables]), tables, strict=True):
        top, own = tops[place := files.index(table)], hints
        if table is not labels and _predicts_several_targets(
            top, tops[target.table], target.column, hints
        ):
            own = hints._replace(members=[labels.names[target.column]])
        offers.append(offer(name, top, place, own, target))
        _warn_of_unnamed_columns(top)
    numeric = [Place(own.table, i) for own in offers for i in own.choice.columns]
    numeric += [target, *(place for own in offers for place in own.copies if place != target)]
    settle_marks(
        [(tops[place.table], place.column) for place in numeric],
        (tops[weight.table], weight.column) if weight else None,
    )
    described_as = f"{labels.path}, column {labels.names[target.column]!r},"
    roles = assign_roles(
        offers,
        target,
        classes,
        described_as,
        task=request.task,
        positive=request.positive,
        lone=lone,
        logits=request.logits,
    )
    if not lone and labels not in tables:
        _warn_of_other_targets(roles, files)
    if not hints.key and len(files) > 1:
        warn_of_doubtful_order(tops)

    needed: list[list[int]] = [[] for _ in files]
    for member in roles.members:
        needed[member.table] += member.columns
    for used in filter(None, (target, *roles.copies, weight, folds)):
        needed[used.table].append(used.column)
    roles = roles._replace(weight=weight, key=tuple(files[0].names[i] for i in keys[0]))
    return Plan(list(map(Reader, files, needed, keys)), roles, folds)
