"""Applying a blend to files: find the kept members, and blend them a block at a time."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from ..blending.blend import Blend, blender, wanted_by, warn_of_other_scale
from ..tables.columns import Why, leave_out
from ..tables.keys import checking_witnesses, find_key, find_witnesses
from ..tables.labels import ranks
from ..tables.new_predictions import in_one_table, in_own_table
from ..tables.table import Member, Place, Request, find_place
from ..tables.totals import cut_footer
from .align import aligned
from .buffers import text_to_arrow, to_arrow
from .decimals import settle_marks
from .file import File
from .formats import Dialect, open_table
from .paths import member_files, member_names

_CARRIED = (Why.ID, Why.DATES, Why.TEXT, Why.GROUPS)  # To the output, where there is no key.


def locate(
    blend: Blend, paths: list[Path], request: Request, dialect: Dialect
) -> tuple[list[File], list[Member], Request]:
    """Return the files to read, of which the first sets the order, the members, and the key."""
    wanted, classes, found = wanted_by(blend), blend.classes, None
    expected = [*(request.id or blend.key or ["id"]), *blend.weights, *request.members]
    expected += [
        *request.ignore,
        *request.by,
        *(name for each in wanted for name in each.columns[:1]),
    ]
    if len(paths) == 1 and list(blend.weights) != member_names(paths):
        tables = [open_table(paths[0], expected, dialect)]
        found = in_one_table(wanted, tables[0], classes, blend.n_offered)
    if found is None:
        own = member_files(list(blend.weights), paths)
        tables = [open_table(path, expected, dialect) for path in own]
    for table in tables if classes else ():  # A total of values is blended, as any row is.
        cut_footer(table)
    known = blend.key if any(table.has(blend.key) for table in tables) else ()
    request = request._replace(target=blend.target, id=request.id or known)
    request = request._replace(id=find_key(tables, request, labelled=False))
    found = found or [
        in_own_table(each, table, classes, request, blend.by_column)
        for each, table in zip(wanted, tables, strict=True)
    ]
    settle_marks([place for member in found for place in member.places])
    warn_of_other_scale(blend, found)
    return sorted(tables, key=lambda t: (not t.named, paths.index(t.path))), found, request


def blended(
    blend: Blend, files: list[File], members: list[Member], request: Request, hard: bool, ids: bool
) -> Iterator[Any]:
    """Yield the output's rows as Arrow tables, with the columns that identify them if `ids`."""
    first, classes, used = files[0], blend.classes, [p for m in members for p in m.places]
    left_out: dict[Any, dict[int, Why]] = {}
    for table in files:
        reasons = {} if request.id else leave_out(table, request._replace(members=()), classes)
        left_out[table] = {i: why for i, why in reasons.items() if (table, i) not in used}
    carried = [i for i, why in sorted(left_out[first].items()) if why in _CARRIED]
    carried = list(map(first.require, request.id)) or carried if ids and first.named else []
    witnesses, by = find_witnesses(left_out), [find_place(files, name) for name in request.by]
    carried += [i for table, i in by if ids and table is first and i not in carried]
    mean_of, used = blender(blend, members, by), used + by
    used += [Place(first, i) for i in carried] + [place for each in witnesses for place in each]
    # Two classes get a column each only if every member had a column for each.
    by_class = len(classes) > 2 or all(len(member.columns) == 2 for member in members)
    by_rank = np.argsort(ranks(classes))
    single = [blend.target or "prediction"]
    names = [classes[i] for i in by_rank] if by_class and not hard else single
    blocks = aligned(files, request.id, used, len(members) * max(len(classes), 1))
    for rows in checking_witnesses(blocks, witnesses):
        mean = mean_of(rows)
        if len(classes) == 2 and (by_class or hard):
            mean = np.column_stack([1 - mean, mean])
        if hard:
            columns = [text_to_arrow(classes).take(to_arrow(mean.argmax(axis=1)))]
        else:
            columns = [to_arrow(mean[:, i]) for i in by_rank] if by_class else [to_arrow(mean)]
        own = [rows[first].for_output(i) for i in carried]  # type: ignore[attr-defined]
        yield pa.Table.from_arrays([*own, *columns], [*(first.names[i] for i in carried), *names])
    if not carried and (row := first.empty_row()):
        raise ValueError(
            f"{first.path}, row {row}: every cell is empty, and without an id the rows below "
            "would move up; fill or remove that row"
        )
