"""Which columns of the inputs are the target, the predictions, the weights and the folds."""

import fnmatch
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from ..common import resources
from ..common.spelling import MISSING, TYPED_MISSING, is_fraction, is_number
from ..common.text import listing
from .columns import Why, is_nameless, leave_out, matching, remaining
from .labels import class_indices, is_numeric, sorted_classes
from .names import folded
from .table import Member, Place, Request, Table

_MOST_CLASSES = 1000  # Unless the tables have more columns than that.


class Layout(NamedTuple):
    """The roles of the columns. What the predictions hold is for `task` to say.

    Attributes
    ----------
    request
        With the key and the target's name filled in.
    offered
        Each table of predictions, as one member. A `lone` table holds all the members.
    left_out
        For those tables and the target's, the columns that are no members.
    counts
        The rows of each of the target's values, in sorted order; None if there are many.
    footers
        The labels of the rows of totals that were left out.
    """

    request: Request
    target: Place
    offered: list[Member]
    lone: bool
    left_out: dict[Table, dict[int, Why]]
    counts: dict[str, int] | None
    footers: Sequence[str]

    @property
    def keyed(self) -> bool:
        """Whether the key ties the predictions to the target, or they are in the same table."""
        target, key = self.request.target, self.request.id
        beside = self.lone and target and self.offered[0].table.has([target])
        return bool(key and (beside or self.target.table.has(key)))

    def places(self, why: Why) -> list[Place]:
        """Return the columns that were left out for a reason, the target's table first."""
        tables = dict.fromkeys([self.target.table, *self.left_out])
        found = (Place(t, i) for t in tables for i, own in self.left_out[t].items() if own is why)
        return [place for place in found if place != self.target]


def count_labels(
    place: Place, known: Sequence[str] = (), *, gaps: bool = False
) -> dict[str, int] | None:
    """Read a column for the rows of each of its values. Stop, with None, if there are too many.

    `known` holds the names of columns, which show that a label such as NA is a class. A missing
    value is refused, unless there may be `gaps`.
    """
    seen, (table, column), most = Counter[str](), place, max(_MOST_CLASSES, len(known))
    named = {name.rpartition("_")[2] for name in known} - {""}
    if any(map(is_number, table.top.words(column, 9) or "0")):
        named = set()
    gaps = gaps and not any(word.lower() in MISSING for word in named)
    if not table.top.missing(column).any() and len(table.top.labels(column)[0]) > most:
        return None
    for cells in table.scan([column]):
        if gaps and (absent := cells.missing(column)).any():
            cells = cells.take(np.flatnonzero(~absent))
        distinct, which = cells.labels(column) if len(cells) else ([], np.zeros(0, np.intp))
        if len(distinct) > most:
            return None
        seen.update(dict(zip(map(str, distinct), np.bincount(which).tolist(), strict=True)))
        if len(seen) > most:
            return None
        for i, label in enumerate(map(str, distinct)):
            missing = label in TYPED_MISSING if table.typed else label.lower() in MISSING
            if missing and label not in named:
                cells.fail(int(np.argmax(which == i)), column, "{} is a missing value")
    if not seen:
        raise ValueError(f"{place} has no values")
    classes = sorted_classes(seen, typed=table.typed)
    counts = np.bincount(class_indices(seen, classes), list(seen.values()), len(classes))
    return dict(zip(classes, map(int, counts), strict=True))


def find_target(labels: Table, request: Request) -> Place:
    """Return the column that `request` names, or else the only one that is not bookkeeping."""
    if request.target is not None and (labels.named or len(labels.names) > 1):
        return Place(labels, labels.require(request.target))
    left_out = leave_out(labels, request._replace(target=None, members=()), ())
    # A target of words, with no classes known yet, is text.
    columns = [i for i in range(len(labels.names)) if left_out.get(i) in (None, Why.TEXT)]
    if len(columns) != 1:
        raise ValueError(
            f"{labels.origin} must be a vector or one column beside the key, but has "
            f"{listing(labels.names)}; name the target's column"
        )
    return Place(labels, columns[0])


def _select(
    tables: Mapping[str, Table], labels: Table, request: Request, classes: Sequence[str]
) -> tuple[dict[str, Table], Request]:
    """Apply the names in `members` and `ignore` that are those of whole tables, and no column's."""
    wide = [table for table in tables.values() if table.named or len(tables) == 1]
    loose = request.members
    for table in wide:
        loose = [p for p, found in matching(table, loose, classes).items() if not found]
    kept = [name for pattern in loose for name in fnmatch.filter(tables, pattern) or [pattern]]
    gone = [name for name in request.ignore if not any(t.has([name]) for t in [labels, *wide])]
    for name in (name for name in (*kept, *gone) if name not in tables):
        argument = "members" if name in kept else "ignore"
        raise ValueError(f"{argument}={name!r}: there is no such column")
    chosen = {n: table for n, table in tables.items() if n in (kept or tables) and n not in gone}
    if not chosen:
        raise ValueError("members= and ignore= leave no member")
    return chosen, request._replace(members=[p for p in request.members if p not in loose])


def _own_columns(
    name: str, table: Table, target: Place, request: Request, classes: Sequence[str], apart: bool
) -> dict[int, Why]:
    """Return what to leave out of a table. `apart`: it and the labels have files of their own."""
    left_out, labels = leave_out(table, request, classes), target.table
    if table is labels:
        return left_out | {target.column: Why.TARGET}
    columns = remaining(table, left_out)
    others = set(map(folded, labels.names)) - {folded(target.name), folded(name), ""}
    foreign = [folded(table.names[i]) in others and not is_numeric(table.names[i]) for i in columns]
    if not apart or request.members or not all(foreign):
        return left_out
    # Each column predicts another column of the labels, as in a submission for several targets.
    if Why.TARGET in left_out.values():
        return leave_out(table, request._replace(members=[target.name]), classes)
    raise ValueError(
        f"{Place(table, columns[0])} is named after another column of {labels.origin} than the "
        f"target {target.name!r}; if it predicts the target, select it with members="
    )


def _require_sound_width(member: Member, classes: Sequence[str]) -> None:
    table, count = member.table, len(member.columns)
    per_member = 1 if any(map(is_fraction, classes)) else max(len(classes), 1)
    if not resources.has_room_for_gram(count // per_member):
        raise ValueError(
            f"{table.origin} has {count:,} columns of predictions, whose Gram matrix does not fit "
            "in memory. Is it transposed? It needs a row for each sample; or see members="
        )
    if table.named and (nameless := [p for p in member.places if is_nameless(p.name)]):
        raise ValueError(
            f"{table.origin}: column {nameless[0].column + 1} holds numbers, but has no name. If "
            "the first holds row names, each name is one column too far left; otherwise name it, "
            f"or pass ignore={nameless[0].name!r}"
        )


def lay_out(
    tables: Mapping[str, Table], target: Place, request: Request, lone: bool, footers: Sequence[str]
) -> Layout:
    """Give each column its role. `tables` hold predictions, and `request.id` is the key."""
    labels, known = target.table, list({name for t in tables.values() for name in t.names})
    counts = None if request.task == "regression" else count_labels(target, known, gaps=True)
    classes = tuple(counts or ())
    request = request._replace(target=target.name if labels.named else request.target)
    request = request._replace(bounds=lone and request.metric == "pinball")
    tables, own = _select(tables, labels, request, classes)
    apart = not lone and labels not in tables.values()
    left_out = {t: _own_columns(name, t, target, own, classes, apart) for name, t in tables.items()}
    offered = [Member(name, t, remaining(t, left_out[t])) for name, t in tables.items()]
    for member in offered:
        _require_sound_width(member, classes)
    if labels not in left_out:
        left_out[labels] = leave_out(labels, own._replace(members=()), classes)
    return Layout(request, target, offered, lone, left_out, counts, footers)
