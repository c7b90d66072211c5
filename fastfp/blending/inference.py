"""What each column holds, judged from the top of its table: the task, classes and members.

Tables in memory and in files go through the same rules, so they give the same blend.
"""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from ..common import validation
from ..common.spelling import MISSING, is_amount, is_number
from ..common.text import listing
from . import naming
from .columns import columns_by_class, is_named_like_a_key
from .member import MemberColumns, Seen, are_whole
from .outputs import first_out_of_range
from .tables import Cells
from .task import Task

_MOST_CLASSES = 1000  # Unless the files have more columns than that.
_MOST_NUMBERED_LABELS = 20  # More whole numbers than this, predicted as such, are counts.
_LEAST_COUNTER_ROWS = 10
_EARLIEST_TIME = 1800  # As a year. Counts of days and of seconds are larger.


class Candidate(NamedTuple):
    """A member: the top of its table, that table's place among all, and the member's columns."""

    name: str
    top: Cells
    table: int
    columns: list[int]


def find_classes(
    blocks: Iterable[Cells], column: int, known: Sequence[str]
) -> tuple[str, ...] | None:
    """Read the target column for its classes. Stop, with None, once there are too many.

    `known` holds the members' column names, which show that a label such as NA is a class.
    """
    seen, most = dict[str, None](), max(_MOST_CLASSES, len(known))
    for cells in blocks:
        distinct, which = cells.labels(column)
        if len(distinct) > most:
            return None
        labels = [str(label) for label in distinct]
        seen.update(dict.fromkeys(labels))
        if len(seen) > most:
            return None
        for i, label in enumerate(labels):
            if label.lower() in MISSING and label not in known:
                cells.fail(int(np.argmax(which == i)), column, "{} is a missing value")
    return naming.sorted_classes(seen)


def sums_to_one(top: Cells, columns: Sequence[int]) -> bool:
    """Return whether these columns look like the probabilities of all the classes."""
    try:
        total = np.sum([top.numbers(column) for column in columns], axis=0)
    except (TypeError, ValueError):  # The pass over the rows will name the cell.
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


def _holds_classes(member: Candidate, classes: Sequence[str]) -> bool:
    return len(member.columns) > 1 or _holds_labels(member, classes)


def _holds_plain_numbers(member: Candidate) -> bool:
    return len(member.columns) == 1 and member.top.numbers_or_none(member.columns[0]) is not None


def _binary_output(member: Candidate, classes: Sequence[str]) -> str | None:
    """Return what a single column holds; None if it looks like nothing that a classifier gives."""
    keys, column = [naming.label_key(name) for name in classes], member.columns[0]
    truth_values = any(
        word.lower() in ("true", "false") for word in member.top.words(column, 2) or ()
    )
    # With classes 0 and 1, a label is a probability too, and later rows may hold fractions.
    if (truth_values or set(keys) != {0, 1}) and _holds_labels(member, classes):
        return "label"
    if first_out_of_range(member.top.numbers(column, check=False), "probability") is None:
        return "probability"
    values = member.top.numbers(column)
    signed = set(keys) == {-1, 1} or bool(np.all(np.abs(values) == 1))
    return "vote" if signed and first_out_of_range(values, "vote") is None else None


def _warn_of_regressed_labels(
    members: Sequence[Candidate], classes: Sequence[str], target: str
) -> None:
    """Warn if the target of a regression could as well hold classes."""
    keys = [naming.label_key(name) for name in classes]
    if not all(not isinstance(key, str) and key == int(key) for key in keys):
        return
    few = len(classes) <= _MOST_NUMBERED_LABELS and len(members[0].top) >= 2 * len(classes)
    if few or any(_holds_labels(member, classes) for member in members):
        validation.warn(
            f"{target} holds only {listing(classes)}, which may be classes, but is fitted as a "
            "number. If that is meant, pass --task regression. If the members give margins or "
            "logits, pass --logits (logits=True); if probabilities or labels, "
            f"--task {'binary' if len(classes) == 2 else 'multiclass'}"
        )


def _infer_task(members: Sequence[Candidate], classes: Sequence[str] | None, target: str) -> str:
    """Return "binary", "multiclass" or "regression"."""
    if classes is None:
        return "regression"
    numeric = [naming.is_numeric(name) or is_number(name) for name in classes]
    by_count = "multiclass" if len(classes) > 2 else "binary"
    if not any(numeric) and len(classes) > 2 and all(map(_holds_plain_numbers, members)):
        raise ValueError(
            f"{target} holds {listing(classes, 3)}, which are not numbers, but each member is one "
            "column of numbers. Save amounts without units or signs of currency; for classes, a "
            "member needs their labels, or a column for each"
        )
    amounts = all(map(is_amount, classes)) or 2 * len(classes) > len(members[0].top)  # Few recur.
    if not any(numeric) and amounts and len(classes) > _MOST_NUMBERED_LABELS:
        return by_count if all(_holds_classes(m, classes) for m in members) else "regression"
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


def _task_of_logits(task: str | None, classes: Sequence[str] | None, target: str) -> str:
    if task == "regression" or classes is None:
        cause = "the task is regression" if task else f"{target} has too many distinct values"
        raise ValueError(f"--logits (logits=True) is for classes, but {cause}")
    return task or ("multiclass" if len(classes) > 2 else "binary")


def _logit_output(member: Candidate, classes: Sequence[str]) -> str:
    """Return "logit", unless the member gives labels."""
    if len(member.columns) > 1:
        return "logit"
    if _holds_labels(member, classes) and (len(classes) > 2 or not _holds_plain_numbers(member)):
        return "label"
    if len(classes) > 2:
        raise ValueError(
            f"the logits of the member {member.name!r} need a column for each class "
            f"({listing(classes)})"
        )
    return "logit"


def _opposed(top: Cells, columns: Sequence[int]) -> bool:
    """Return whether these columns could be the logits of all the classes."""
    if len(columns) > 2:
        return True
    a, b = map(top.numbers_or_none, columns)
    return a is not None and b is not None and (a - a.mean()) @ (b - b.mean()) <= 0


def _infer_output(member: Candidate, classes: Sequence[str], own_table: bool) -> str:
    """Return what the member's columns hold, as the blend file records it."""
    if not classes:
        return "value"
    if len(member.columns) > 1:
        return "probability"
    if len(classes) > 2:
        return "label"
    output = _binary_output(member, classes) or "probability"
    # A column named after the negative class holds that class's probability. This does not go for
    # a class that is a number, since pandas calls any unnamed column 0.
    if output != "probability" or not own_table or naming.is_numeric(classes[0]):
        return output
    named = naming.named_class(member.top.header.names[member.columns[0]], classes)
    return "complement" if named == 0 else output


def split_into_members(
    whole: Candidate, classes: Sequence[str] | None, logits: bool
) -> list[Candidate]:
    """Split one table into members: one for each column, or each prefix as in rf_cat and rf_dog.

    Columns that are named after the classes alone make a member with the name of the `whole`.
    """
    stem, top, table, columns = whole
    names = [top.header.names[i] for i in columns]
    counts = Counter(top.header.names)
    for name in names:
        if counts[name] > 1:
            top.header.find(name)  # Refuses a repeated name.
    counted = all(map(str.isdigit, names)) and len(names) > len(classes or ())
    if classes and 1 < len(classes) <= len(names) and not counted:
        groups = {
            prefix: [columns[i] for i in group]
            for prefix, group in naming.class_groups(names, classes).items()
        }
        # Without the sums, rf_0 and rf_1 may as well be two seeds.
        if any((_opposed if logits else sums_to_one)(top, group) for group in groups.values()):
            grouped = {i for group in groups.values() for i in group}
            found = [
                Candidate(prefix or stem, top, table, group) for prefix, group in groups.items()
            ]
            found += [
                Candidate(top.header.names[i], top, table, [i]) for i in columns if i not in grouped
            ]
            return sorted(found, key=lambda member: min(member.columns))
    return [Candidate(name, top, table, [i]) for name, i in zip(names, columns, strict=True)]


def _with_unseen_classes(members: Sequence[Candidate], classes: tuple[str, ...]) -> tuple[str, ...]:
    """Add the classes that the members have columns for, though no row has them as its label."""
    _, top, _, columns = max(members, key=lambda member: len(member.columns))
    names = [top.header.names[i] for i in columns]
    if len(columns) <= len(classes) or not sums_to_one(top, columns):
        return classes
    order = naming.class_columns(names, classes)
    if order is None:
        return classes
    prefix = naming.class_prefix([names[i] for i in order], classes)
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
            f"{target} has {len(classes)}: {listing(classes)}"
        )
    if positive is None:
        return classes
    (index,) = naming.class_indices([positive], classes)
    if index < 0:
        raise ValueError(f"--positive {positive} is not a class: {target} has {listing(classes)}")
    return classes[1 - index], classes[index]


def warn_unless_sum_is_one(member: MemberColumns, top: Cells) -> None:
    """Warn if a member's columns, one for each class, are not a distribution."""
    if len(top) and not sums_to_one(top, member.columns):
        validation.warn(f"the classes' columns of the member {member.name!r} do not sum to 1")


def warn_of_doubtful_member(member: MemberColumns, top: Cells, seen: Seen) -> None:
    """Warn of a member whose first rows do not look like predictions."""
    name, _, columns, output = member
    member.warn_unless_logits(top)
    if len(columns) > 1 and output != "logit":
        warn_unless_sum_is_one(member, top)
    if seen.whole is not False and _looks_like_a_counter(top, columns[0]):
        validation.warn(
            f"the member {name!r} looks like an id; drop it, or see --id, --ignore and --members"
        )
    elif (
        output != "probability"
        and name == top.header.names[columns[0]]
        and _looks_like_a_time(top, columns[0])
    ):
        validation.warn(
            f"the member {name!r} looks like a key or a time; drop it, or see --id, --ignore and "
            "--members"
        )


def _looks_like_a_time(top: Cells, column: int) -> bool:
    """Recognise R's 2024.25 or Excel's 45000.5: by a key's name, or by a slow and steady rise."""
    values = top.numbers_or_none(column)
    if values is None or are_whole(values):
        return False
    slow = max(_EARLIEST_TIME, values[-1] / 2) < values[0] < values[-1]
    rises = slow and len(top) >= _LEAST_COUNTER_ROWS and bool(np.all(np.diff(values) >= 0))
    return rises or is_named_like_a_key(top.header.names[column])


def _looks_like_a_counter(top: Cells, column: int) -> bool:
    """Return whether a column holds whole numbers that rise, or consecutive ones in any order."""
    values = top.numbers_or_none(column) if len(top) >= _LEAST_COUNTER_ROWS else None
    if values is None or not are_whole(values) or values.min() < 0:
        return False
    return bool(np.all(np.diff(values) > 0) or np.all(np.diff(np.sort(values)) == 1))


def describe_members(
    members: Sequence[Candidate],
    classes: tuple[str, ...] | None,
    target: str,
    *,
    task: str | None,
    positive: str | None = None,
    own_tables: bool,
    logits: bool,
) -> tuple[Task, list[MemberColumns]]:
    """Decide the task, unless it is given, and what each member predicts.

    `classes` are the target's distinct values, from `find_classes`, and `target` is what messages
    call it. `own_tables` says that each member has a table to itself.
    """
    if own_tables and classes:
        classes = _with_unseen_classes(members, classes)
    if logits:
        task = _task_of_logits(task, classes, target)
    elif task is None:
        task = _infer_task(members, classes, target)
        if task == "regression" and classes:
            _warn_of_regressed_labels(members, classes, target)
    classes = _checked_classes(task, classes, positive, target)
    members = [
        m._replace(columns=columns_by_class(m.top.header, m.columns, classes)) for m in members
    ]
    outputs = [
        _logit_output(m, classes) if logits else _infer_output(m, classes, own_tables)
        for m in members
    ]
    return Task(classes), [
        MemberColumns(m.name, m.table, m.columns, output)
        for m, output in zip(members, outputs, strict=True)
    ]
