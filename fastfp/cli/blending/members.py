"""Where a member's predictions are in a file, and reading them."""

import re
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ... import validation
from ...ensemble import naming
from ...ensemble.blend import first_out_of_range, on_common_scale
from ..files.cells import Rows, is_text
from ..files.spelling import MISSING
from ..files.table import Table

# What pandas, R and cross-validation scripts leave beside predictions.
_INDEX = re.compile(r"|unnamed: \d+(\.\d+)?|__index_level_\d+__|index|level_0")
_BOOKKEEPING = re.compile(r"id|(k|cv)?[_ ]?fold([_ ]?(id|idx|index|no|num|number))?")
_NUMBER_LIKE = re.compile(r"\W*(\d|inf$)|#")
NOTES_ROWS = 100
_FAULTS = {
    "value": "{} is not a finite number",
    "vote": "{} is not a vote, from -1 to 1",
    "probability": "{} is not a probability; raw scores can be fitted with --task regression",
}


def is_index(name: str) -> bool:
    """Return whether a column has the name of a saved index, or none."""
    return bool(_INDEX.fullmatch(naming.folded(name)))


def prediction_columns(
    table: Table, others: Sequence[str | None], target: str | None, classes: Sequence[str] = ()
) -> list[int]:
    """Return the columns that may hold predictions: all but `others`, bookkeeping and the target.

    A file that has nothing else is in the form of a submission, and predicts under the target's
    name.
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
        raise ValueError(f"{table.path} has no predictions, only {naming.listing(table.names)}")
    truth = table.find(target)
    return [i for i in columns if i != truth] or columns


def without_notes(top: Rows, columns: list[int], classes: Sequence[str]) -> list[int]:
    """Leave out the columns that hold words, but neither numbers nor classes."""
    known, notes = set(map(naming.folded, classes)) | {"true", "false"}, []
    for i in columns:
        if is_text(cells := top.block[str(i)]):
            words = (naming.folded(cell or "") for cell in cells[:NOTES_ROWS].to_pylist())
            filled = {word for word in words if word not in MISSING}
            if filled and not any(word in known or _NUMBER_LIKE.match(word) for word in filled):
                notes.append(i)
    if not 0 < len(notes) < len(columns):
        return columns
    names = naming.listing(top.table.names[i] for i in notes)
    validation.warn(f"{top.table.path}: left out {names}, which holds no numbers and no classes")
    return [i for i in columns if i not in notes]


def columns_by_class(table: Table, columns: list[int], classes: Sequence[str]) -> list[int]:
    """Return a member file's one column, or its column for each class."""
    if len(columns) == 1:
        return columns
    names = [table.names[i] for i in columns]
    order = naming.class_columns(names, classes) if classes else None
    if order is not None and (table.named or len(order) == len(columns)):
        if spare := [name for i, name in enumerate(names) if i not in order]:
            validation.warn(f"{table.path}: left out {naming.listing(spare)}, which is no class")
        return [columns[i] for i in order]
    wanted = "one column of predictions"
    if classes:
        wanted += f", or one for each class ({naming.listing(classes)})"
        known = naming.class_indices(map(naming.folded, names), list(map(naming.folded, classes)))
        if max(known) >= 0 and (absent := [c for i, c in enumerate(classes) if i not in known]):
            raise ValueError(f"{table.path} has no column for the class {naming.listing(absent)}")
    raise ValueError(
        f"{table.path} has the columns {naming.listing(names)}, but a member's file needs "
        f"{wanted}; name any others with --id or --ignore"
    )


class Located(NamedTuple):
    """A member, its file's place among those that are read, its columns, and what they hold."""

    name: str
    file: int
    columns: list[int]
    output: str

    def read(self, rows: Rows, classes: Sequence[str]) -> NDArray[Any]:
        """Return the member's checked predictions, on the scale on which they are averaged."""
        if self.output == "label":
            return on_common_scale(rows.codes(self.columns[0], classes), "label", len(classes))
        vectors = [rows.numbers(column, check=False) for column in self.columns]
        for column, vector in zip(self.columns, vectors, strict=True):
            if (index := first_out_of_range(vector, self.output)) is not None:
                kind = self.output if np.isfinite(vector[index]) else "value"
                rows.fail(index, column, _FAULTS.get(kind, _FAULTS["probability"]))
        values = vectors[0] if len(vectors) == 1 else np.array(vectors).T
        return on_common_scale(values, self.output, len(classes))
