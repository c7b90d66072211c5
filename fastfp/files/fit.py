"""Prediction files as a source for blending."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

from ..blending.table_source import TableSource
from ..common import resources
from ..common.spelling import is_number
from ..tables.columns import Why, leave_out
from ..tables.keys import find_key
from ..tables.layout import find_target, lay_out
from ..tables.table import Place, Request, find_place
from ..tables.totals import cut_footer
from .align import aligned
from .decimals import settle_marks
from .file import File
from .formats import Dialect, open_table
from .ids import refuse_repeats
from .paths import member_names

_MOST_THREADS = 4  # Each holds a block.


def _open(
    paths: Sequence[Path], labels: Path | None, request: Request, dialect: Dialect
) -> tuple[list[File], File]:
    """Return the prediction files, and the file that holds the target."""
    names = [request.target or "", *(request.id or ["id"]), *request.members, *request.ignore]
    open_file = partial(open_table, expected=[*names, *request.by], dialect=dialect)
    if labels is not None:
        holder = open_file(labels)
        # A pattern such as *.csv takes in the labels too, which would be a perfect member.
        rest = [path for path in paths if not (path.exists() and path.samefile(labels))]
        return list(map(open_file, rest)) or [holder], holder
    tables = list(map(open_file, paths))
    if request.target is not None and len(tables) == 1:
        return tables, tables[0]
    for table in tables:
        if Why.TARGET in leave_out(table, request._replace(members=()), ()).values():
            return tables, table
    raise ValueError(
        "no file holds the target beside its predictions; "
        "name the target's column with --target, and its file with --labels"
    )


def source_in_files(
    paths: Sequence[Path], labels: Path | None, request: Request, dialect: Dialect
) -> TableSource:
    """Decide what the files hold, reading past their first rows only where a rule needs it."""
    tables, holder = _open(paths, labels, request, dialect)
    files = list(dict.fromkeys([holder, *tables]))
    footers = [label for table in files for label in cut_footer(table)]
    request = request._replace(id=find_key(files, request, labelled=True))
    offered = dict(zip(member_names([table.path for table in tables]), tables, strict=True))
    layout = lay_out(offered, find_target(holder, request), request, len(tables) == 1, footers)
    used = [place for member in layout.offered for place in member.places]
    settle_marks([*used, layout.target, *layout.places(Why.TARGET)])

    locate = partial(find_place, files)
    # The first file sets the order, and is never held in memory: let a lone table be that file.
    order = sorted(files, key=lambda t: (not t.named, not (layout.lone and t in tables)))
    return TableSource(
        layout,
        partial(aligned, order, request.id),
        None if request.weight is None else locate(request.weight),
        "auto" if request.folds is None else locate(request.folds),
        list(map(locate, request.by)),
        threads=min(resources.thread_limit(), _MOST_THREADS),
        quiet=None,
    )


def costs_in_file(path: Path, dialect: Dialect) -> dict[str, float]:
    """Read a table with a row for each member: its name, and its cost."""
    table = open_table(path, ["cost"], dialect)
    if len(table.names) != 2:
        raise ValueError(
            f"{path} needs two columns, the member and its cost, but has {len(table.names)}"
        )
    if any(map(is_number, table.names)):  # The first row is a member's too.
        table = open_table(path, [], dialect._replace(header=False))
    key = 1 if table.find("cost") == 0 else 0
    refuse_repeats(table, [key])
    settle_marks([Place(table, 1 - key)])
    pairs = (
        zip(c.ids([key]).to_pylist(), c.numbers(1 - key), strict=True) for c in table.scan([0, 1])
    )
    return {str(name): float(cost) for each in pairs for name, cost in each}
