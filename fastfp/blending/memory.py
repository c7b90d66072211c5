"""The arguments of `Blend.fit`, as a source."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..common import validation
from ..common.pairing import by_index
from ..common.text import listing
from ..statistics.folds import partition
from .columns import Hints
from .frames import Frame, is_frame, is_pandas, keys_of, require_equal_ids, require_equal_lengths
from .inference import find_classes
from .roles import Place, Roles, assign_roles, offer
from .table_source import TableSource
from .tables import TOP_ROWS, Cells, block_length
from .task import TASKS
from .totals import TAIL_ROWS, count_totals

_SCAN_ROWS = 1 << 16


def _by_member(predictions: Any) -> dict[str, Any] | None:
    """Return each member's own predictions; None if they are one table."""
    if isinstance(predictions, Mapping):
        members = {str(name): value for name, value in predictions.items()}
        if not members or len(members) < len(predictions):
            raise ValueError("predictions needs at least one member, and names that differ as text")
        return members
    if is_frame(predictions) or (axes := np.ndim(predictions)) == 2:
        return None
    if axes != 3:
        raise ValueError(
            "predictions must be a DataFrame, a mapping, or an array of shape (rows, members) or "
            f"(rows, classes, members), but has shape {np.shape(predictions)}"
        )
    array = np.asanyarray(predictions)
    return _by_member({j: array[..., j] for j in range(array.shape[-1])})


def _one_column(value: Any, name: str) -> Frame:
    frame = Frame(value, name)
    if len(frame.names) > 1:
        raise ValueError(f"{name} must be a vector or one column, but has {listing(frame.names)}")
    return frame


def _name_of(value: Any) -> str | None:
    """Return the name of a Series, or of a DataFrame's only column."""
    name = keys_of(value)[0] if hasattr(value, "columns") else getattr(value, "name", None)
    return name if isinstance(name, str) and name else None


def _key(table: Frame, predictions: Any, y: Any) -> tuple[str, ...]:
    """Return the name of the column that y's index is named after, or else of an id."""
    indexed = y.index.name if is_pandas(y) and is_pandas(predictions) else None
    for name in (indexed, "id"):
        if table.named and isinstance(name, str) and (column := table.find(name)) is not None:
            return (table.names[column],)
    return ("id",) if is_pandas(predictions) and predictions.index.name == "id" else ()


def _count_totals(table: Frame, predictions: Any) -> int:
    """Return how many rows of totals end a table, going by its first column, id and index."""
    end = table.rows(max(0, len(table) - TAIL_ROWS))
    tails = [end.words(column, TAIL_ROWS) or [] for column in (0, table.find("id") or 0)]
    if is_pandas(predictions):
        tails.append(list(map(str, predictions.index[-TAIL_ROWS:])))
    return count_totals(tails, table.origin)


def source_in_memory(
    predictions: Any,
    y: Any,
    *,
    task: str | None,
    sample_weight: Any,
    cv: Any,
    logits: bool,
    with_labels: bool,
) -> TableSource:
    """Check and align the arguments, and decide what their columns hold.

    `with_labels` fills in `Source.labels`, which can cost a pass over y.
    """
    if task is not None and task not in TASKS:
        raise ValueError(f"task must be one of {listing(TASKS)}, not {task!r}")
    members = _by_member(predictions)
    given = {f"member {name!r}": value for name, value in (members or {}).items()}
    given = (given or {"predictions": predictions}) | {
        "y": y,
        "sample_weight": sample_weight,
        "cv": cv,
    }
    given = dict(zip(given, by_index(given), strict=True))
    y, sample_weight, cv = (given.pop(name) for name in ("y", "sample_weight", "cv"))

    tables = [Frame(value, name) for name, value in given.items()]
    frames = [*tables, labels := _one_column(y, "y")]
    weight = None if sample_weight is None else Place(len(frames), 0)
    if sample_weight is not None:
        frames.append(_one_column(sample_weight, "sample_weight"))
    if members is None and len(tables[0]) != len(labels) == len(tables[0].names):
        raise ValueError(
            f"predictions has {len(tables[0])} rows, but y has {len(labels)}; the members go in "
            "the columns, so transpose it, or pass a mapping from each name to its predictions"
        )
    require_equal_lengths(frames)
    require_equal_ids(tables)
    if not len(labels):
        raise ValueError("the predictions have no rows")
    if members is None and tables[0].named:
        footer = _count_totals(tables[0], predictions)
        for frame in frames:
            frame.drop_last(footer)
        cv = cv[: len(labels)] if footer and np.ndim(cv) else cv

    classes = None
    if task != "regression":
        blocks = (labels.rows(start, _SCAN_ROWS) for start in range(0, len(labels), _SCAN_ROWS))
        classes = find_classes(blocks, 0, list({name for table in tables for name in table.names}))
    # A table may still hold the columns that were passed as the other arguments.
    key = _key(tables[0], predictions, y) if members is None else ()
    hints = Hints(_name_of(y), key, _name_of(sample_weight), _name_of(cv), classes=classes or ())
    target = Place(len(tables), 0)
    offers = [
        offer(name, table.top(), place, hints, target)
        for place, (name, table) in enumerate(zip(members or ["predictions"], tables, strict=True))
    ]
    roles = assign_roles(
        offers, target, classes, "y", task=task, lone=members is None, logits=logits
    )
    roles = roles._replace(weight=weight, key=key)
    _require_one_class_order(roles, tables, labels)
    if members is None:
        for name, value in {"y": y, "sample_weight": sample_weight, "cv": cv}.items():
            _warn_if_a_member_has_its_name(tables[0], value, name)
        roles = roles._replace(copies=())

    parts, splits = None, None
    if cv is not None:
        by_class = roles.task.classes and isinstance(cv, int | np.integer)
        codes = labels.rows().codes(0, roles.task.classes) if by_class else None
        parts, splits = partition(cv, labels.columns[0], codes)

    def read() -> Iterator[Sequence[Cells]]:
        # Half a file's block, since each is read several times and should stay in the cache.
        size = block_length(2 * len(roles.members) * roles.task.width)
        for start in range(0, len(labels), size):
            yield [frame.rows(start, size) for frame in frames]

    def parts_of(cells: Sequence[Cells], start: int) -> NDArray[np.intp]:
        assert parts is not None
        return parts[start : start + len(cells[0])]

    source = TableSource(roles, read, None if parts is None else parts_of)
    source.splits = splits
    if with_labels:
        source.labels = _own_labels(labels, roles.task.classes)
    return source


def _own_labels(y: Frame, classes: Sequence[str]) -> NDArray[Any] | None:
    """Return each class as y holds it. The entry of a class that y lacks is never read."""
    if not classes:
        return None
    rows = np.zeros(len(classes), np.intp)
    for cells in (y.rows(0, TOP_ROWS), y.rows()):  # The first rows mostly show every class.
        codes = cells.codes(0, classes)
        rows[codes] = np.arange(len(codes))
        if np.bincount(codes, minlength=len(classes)).all():
            break
    return y.columns[0][rows]


def _require_one_class_order(roles: Roles, tables: Sequence[Frame], y: Frame) -> None:
    """Refuse unnamed columns for classes such as "2" and "10", which sort in two ways."""
    classes = roles.task.classes
    if list(classes) == sorted(classes) or not isinstance(y.columns[0][0], str):
        return
    numbered = [str(i) for i in range(len(classes))]
    if any(len(m.columns) > 1 and tables[m.table].names == numbered for m in roles.members):
        raise ValueError(
            "y holds numbers as text, so unnamed columns could be in the order "
            f"{listing(classes, 3)} or {listing(sorted(classes), 3)}; name them, as in "
            "DataFrame(probabilities, columns=model.classes_), or for the first, pass y as numbers"
        )


def _warn_if_a_member_has_its_name(table: Frame, value: Any, argument: str) -> None:
    """A column with an argument's name is left out, so say if it holds something else."""
    name = _name_of(value)
    column = table.find(name) if table.named and len(table.names) > 1 else None
    if column is None:
        return
    if not np.array_equal(table.columns[column], Frame(value, argument).columns[0][: len(table)]):
        validation.warn(
            f"predictions: left out {name!r}, which has {argument}'s name but other values"
        )
