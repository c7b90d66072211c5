"""Which of a table's columns hold a member's predictions, and reading those."""

import re
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..common import validation
from ..common.spelling import MISSING
from ..common.text import listing
from . import naming
from .outputs import first_out_of_range, on_common_scale
from .tables import Cells, Header

# What pandas, R and cross-validation scripts leave beside predictions.
_INDEX = re.compile(r"|unnamed: \d+(\.\d+)?|__index_level_\d+__|index|level_0")
_BOOKKEEPING = re.compile(r"id|(k|cv)?[_ ]?fold([_ ]?(id|idx|index|no|num|number))?")
_NUMBER_LIKE = re.compile(r"\W*(\d|inf$)|#")
NOTES_ROWS = 100
_FAULTS = {
    "value": "{} is not a finite number",
    "vote": "{} is not a vote, from -1 to 1",
    "probability": "{} is not a probability; raw scores can be fitted with the task 'regression'",
}


def is_index(name: str) -> bool:
    """Return whether a column has the name of a saved index, or none."""
    return bool(_INDEX.fullmatch(naming.folded(name)))


def prediction_columns(
    table: Header, others: Sequence[str | None], target: str | None, classes: Sequence[str] = ()
) -> list[int]:
    """Return the columns that may hold predictions: all but `others`, bookkeeping and the target.

    If the target's name is on the only such column, the table is laid out like a submission, and
    that column holds the predictions.
    """
    if not table.named:
        return list(range(len(table.names)))
    taken = {naming.folded(name) for name in others if name is not None}
    spared = set(map(naming.folded, classes))
    columns = [
        i
        for i, name in enumerate(map(naming.folded, table.names))
        if name not in taken
        and (name in spared or not (is_index(name) or _BOOKKEEPING.fullmatch(name)))
    ]
    if not columns:
        raise ValueError(f"{table.origin} has no predictions, only {listing(table.names)}")
    truth = table.find(target)
    return [i for i in columns if i != truth] or columns


def without_notes(top: Cells, columns: list[int], classes: Sequence[str]) -> list[int]:
    """Leave out the columns that hold words, but neither numbers nor classes."""
    known, notes = set(map(naming.folded, classes)) | {"true", "false"}, []
    for i in columns:
        filled = set(map(naming.folded, top.words(i, NOTES_ROWS) or ())) - MISSING
        if filled and not any(word in known or _NUMBER_LIKE.match(word) for word in filled):
            notes.append(i)
    if not 0 < len(notes) < len(columns):
        return columns
    names = listing(top.header.names[i] for i in notes)
    validation.warn(f"{top.header.origin}: left out {names}, which holds no numbers and no classes")
    return [i for i in columns if i not in notes]


def columns_by_class(table: Header, columns: list[int], classes: Sequence[str]) -> list[int]:
    """Return the one column of a member's own table, or its column for each class."""
    if len(columns) == 1:
        return columns
    names = [table.names[i] for i in columns]
    order = naming.class_columns(names, classes) if classes else None
    if order is not None and (table.named or len(order) == len(columns)):
        if spare := [name for i, name in enumerate(names) if i not in order]:
            validation.warn(f"{table.origin}: left out {listing(spare)}, which is no class")
        return [columns[i] for i in order]
    wanted = "one column of predictions"
    if classes:
        wanted += f", or one for each class ({listing(classes)})"
        known = naming.class_indices(map(naming.folded, names), list(map(naming.folded, classes)))
        if max(known) >= 0 and (absent := [c for i, c in enumerate(classes) if i not in known]):
            raise ValueError(f"{table.origin} has no column for the class {listing(absent)}")
    raise ValueError(
        f"{table.origin} has the columns {listing(names)}, but a member's file needs "
        f"{wanted}; name any others with --id or --ignore"
    )


class MemberColumns(NamedTuple):
    """A member, its table's place among those that are read, its columns, and what they hold."""

    name: str
    table: int
    columns: list[int]
    output: str

    def read(self, cells: Cells, classes: Sequence[str]) -> NDArray[Any]:
        """Return the member's checked predictions, on the common scale."""
        if self.output == "label":
            return on_common_scale(cells.codes(self.columns[0], classes), "label", len(classes))
        vectors = [cells.numbers(column, check=False) for column in self.columns]
        for column, vector in zip(self.columns, vectors, strict=True):
            if (index := first_out_of_range(vector, self.output)) is not None:
                kind = self.output if np.isfinite(vector[index]) else "value"
                cells.fail(index, column, _FAULTS.get(kind, _FAULTS["probability"]))
        values = vectors[0] if len(vectors) == 1 else np.array(vectors).T
        return on_common_scale(values, self.output, len(classes))
