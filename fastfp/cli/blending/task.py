"""Inferring the task, the classes and what each member predicts, from the top of each file."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ...ensemble import naming
from ...ensemble.blend import first_out_of_range
from ..files.align import progress
from ..files.cells import Rows
from ..files.spelling import MISSING, is_number
from ..files.table import Cursor, Table

_SCAN_ROWS = 1 << 16
_MOST_CLASSES = 1000  # Unless the files have more columns than that.
_MOST_NUMBERED_LABELS = 20  # More whole numbers than this, predicted as such, are counts.


class Candidate(NamedTuple):
    """A member, with the top of its file."""

    name: str
    top: Rows
    columns: list[int]


def scan_classes(table: Table, column: int, known: Sequence[str]) -> tuple[str, ...] | None:
    """Read the target column for its classes. Stop, with None, once there are too many.

    `known` holds the members' column names, which show that a label such as NA is a class.
    """
    cursor, seen = Cursor(table.blocks([column], _SCAN_ROWS)), dict[str, None]()
    with progress(table, "finding classes") as bar:
        while (block := cursor.take(_SCAN_ROWS)) is not None:
            rows = Rows(table, block)
            distinct, which = rows.labels(column)
            seen.update(dict.fromkeys(distinct))
            if len(seen) > max(_MOST_CLASSES, len(known)):
                return None
            for i, label in enumerate(distinct):
                if label.lower() in MISSING and label not in known:
                    rows.fail(int(np.argmax(which == i)), column, "{} is a missing value")
            bar.update(len(block))
    return naming.sorted_classes(seen)


def sums_to_one(top: Rows, columns: Sequence[int]) -> bool:
    """Return whether these columns look like the probabilities of all the classes."""
    try:
        total = np.sum([top.numbers(column) for column in columns], axis=0)
    except ValueError:  # The pass over the rows will name the cell.
        return False
    return bool(np.median(np.abs(total - 1)) < 0.02 and np.abs(total - 1).mean() < 0.02)


def _holds_labels(member: Candidate, classes: Sequence[str]) -> bool:
    """Return whether most cells are classes. The rest will be named as faults."""
    distinct, which = member.top.labels(member.columns[0])
    if len(distinct) > 2 * len(classes) + 2:
        return False
    is_class = np.array(naming.class_indices(distinct, classes)) >= 0
    if all(map(naming.is_numeric, distinct)):
        return bool(is_class.all())
    return bool(is_class[which].mean() > 0.5)


def _binary_output(member: Candidate, classes: Sequence[str]) -> str | None:
    """Return what a single column holds; None if it looks like nothing that a classifier gives."""
    keys, column = [naming.label_key(name) for name in classes], member.columns[0]
    distinct, _ = member.top.labels(column)
    truth_values = any(label.lower() in ("true", "false") for label in distinct[:2])
    # With classes 0 and 1, a label is a probability too, and later rows may hold fractions.
    if (truth_values or set(keys) != {0, 1}) and _holds_labels(member, classes):
        return "label"
    values = member.top.numbers(column)
    if first_out_of_range(values, "probability") is None:
        return "probability"
    signed = set(keys) == {-1, 1} or bool(np.all(np.abs(values) == 1))
    return "vote" if signed and first_out_of_range(values, "vote") is None else None


def infer_task(members: Sequence[Candidate], classes: Sequence[str] | None) -> str:
    """Return "binary", "multiclass" or "regression"."""
    if classes is None:
        return "regression"
    numeric = [naming.is_numeric(name) or is_number(name) for name in classes]
    by_count = "multiclass" if len(classes) > 2 else "binary"
    if not any(numeric) or len(classes) == 1:
        return by_count
    if any(len(member.columns) > 1 for member in members):
        widest = max(len(member.columns) for member in members)
        return by_count if len(classes) <= max(widest + 1, _MOST_NUMBERED_LABELS) else "regression"
    if len(classes) == 2:
        classifies = any(_binary_output(member, classes) for member in members)
    else:
        few = len(classes) <= _MOST_NUMBERED_LABELS or not all(numeric)
        classifies = few and all(_holds_labels(member, classes) for member in members)
    return by_count if classifies else "regression"


def infer_output(member: Candidate, classes: Sequence[str], own_file: bool) -> str:
    """Return what the member's columns hold, as the blend file records it."""
    if not classes:
        return "value"
    if len(member.columns) > 1:
        return "probability"
    if len(classes) > 2:
        return "label"
    output = _binary_output(member, classes) or "probability"
    # A number is no such evidence: pandas calls any unnamed column 0.
    name, negative = naming.folded(member.top.table.names[member.columns[0]]), classes[0]
    endings = [naming.folded(negative), *(naming.folded(sep + negative) for sep in "_.")]
    names_negative = name == endings[0] or name.endswith(tuple(endings[1:]))
    names_negative &= not name.endswith(naming.folded(classes[1])) or name == endings[0]
    if output == "probability" and own_file and names_negative and not naming.is_numeric(negative):
        return "complement"
    return output
