"""The arguments of `Blend.fit`, as tables whose rows are paired."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from itertools import product
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..common.pairing import by_index, is_pandas, require_one_order
from ..common.text import listing
from ..tables.frames import Frame, column_name, is_frame, keys_of
from ..tables.keys import find_key
from ..tables.labels import sorted_classes
from ..tables.layout import Layout, find_target, lay_out
from ..tables.names import telling_words, words_of
from ..tables.table import Member, Place, Read, Request, Rows, Table, block_length, find_place
from ..tables.totals import cut_footer


class Arguments(NamedTuple):
    """The layout, how to read its rows, and `sample_weight`, `cv`, y and `by` in their order."""

    layout: Layout
    read: Read
    weight: Place | None
    cv: Any
    y: NDArray[Any]
    by: Sequence[Place]


def as_names(value: Any, argument: str) -> list[str]:
    """Return the argument `members`, `ignore` or `id`: one name, or several."""
    values = [] if value is None else [value] if np.ndim(value) == 0 else list(value)
    values = list(value) if isinstance(value, set | frozenset) else values
    if not all(isinstance(each, str | int | np.integer) for each in values):
        raise TypeError(f"{argument} must be a name or a list of names, not {value!r:.60}")
    return list(map(str, values))


def as_request(id: Any, ignore: Any, members: Any) -> Request:
    """Read the arguments that name columns."""
    return Request(
        id=as_names(id, "id"),
        ignore=as_names(ignore, "ignore"),
        members=as_names(members, "members"),
    )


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


def _name_of(value: Any) -> str | None:
    """Return the name of a Series, or of a DataFrame's only column."""
    name = keys_of(value)[0] if hasattr(value, "columns") else getattr(value, "name", None)
    return name if isinstance(name, str) and name else None


def is_named_series(value: Any) -> bool:
    """Return whether `value` is a pandas or Polars Series that has a name."""
    return type(value).__name__ == "Series" and _name_of(value) is not None


def says_its_class(value: Any, member: str, classes: Sequence[str]) -> bool:
    """Return whether a Series' name says "the probability of this class" and no more, as prob_no.

    It is then read as a column. Any other name may be a model's, a seed's or the target's.
    """
    if len(classes) != 2 or not is_named_series(value) or value.name == member:
        return False
    probability = any(word == "p" or word.startswith("prob") for word in words_of(value.name))
    return probability and telling_words(value.name) in [set(words_of(c)) for c in classes]


def paired(given: dict[str, Any], frames: dict[str, Frame], key: Sequence[str]) -> list[Frame]:
    """Put the `frames` of the `given` values in one order, in place, and return them as a list.

    The order is that of the key, the index or position.
    """
    keyed = [name for name, frame in frames.items() if frame.has(key)]
    for frame in (f for f in frames.values() if f.named and len(f.names) > 1 and keyed[1:]):
        for name in key:
            frame.require(name)
    for name, column in product(keyed, key) if keyed[1:] else ():
        require_one_order(given[name], name, column)
    indexed = {name: value for name, value in given.items() if name not in keyed[1:]}
    for (name, value), ordered in zip(indexed.items(), by_index(indexed), strict=True):
        frames[name] = frames[name] if ordered is value else Frame(ordered, name)
    for name in keyed[1:]:
        frames[name].sort_like(frames[keyed[0]], key)
    first, *others = frames.values()
    for frame in others:
        if frame.n_rows != first.n_rows:
            turned = first.array is not None and frame.n_rows == len(first.names)
            raise ValueError(
                f"{frame.origin} has {frame.n_rows} rows, but {first.origin} has {first.n_rows}"
                + turned * "; the members go in the columns, so transpose it"
            )
    return [first, *others]


def side_by_side(frames: Sequence[Table], _: Sequence[Place], width: int) -> Iterator[Rows]:
    """Yield the same rows of paired frames."""
    # Half a file's block, since each is read several times and should stay in the cache.
    scans = [frame.scan((), block_length(2 * width)) for frame in frames]
    return (dict(zip(frames, cells, strict=True)) for cells in zip(*scans, strict=True))


def _name_in(table: Frame, vector: Frame | None, value: Any, request: Request) -> str | None:
    """Return the name of the column that was passed as `sample_weight` or `cv`, if there is one."""
    name = _name_of(value)
    if vector is None or name is None or not table.named or not table.has([name]):
        return None
    if np.array_equal(table.columns[table.require(name)], vector.columns[0]):
        return name
    if request.members or name in request.ignore:
        return None
    raise ValueError(
        f"{vector.origin} has the name of the column {name!r}, but other values. If that column is "
        f"no member, pass ignore={name!r}; otherwise select the members with members="
    )


def split_by(by: Any, tables: Sequence[Any]) -> tuple[list[str], Any]:
    """Return the names of the groups' columns, and the labels themselves if `by` holds those."""
    if by is None or isinstance(by, str):
        return as_names(by, "by"), None
    if isinstance(by, list | tuple) and all(isinstance(each, str) for each in by):
        frames = [table for table in tables if is_frame(table)]
        columns = {str(key) for frame in frames for key in keys_of(frame)}
        if len(by) != len(tables[0]) or (len(set(by)) == len(by) and set(by) <= columns):
            return list(by), None
    if is_frame(by):
        return list(map(column_name, keys_of(by))), by
    if (name := _name_of(by)) is None:
        return [], by
    # Labels that were derived from a column have its name too.
    holders = (table for table in tables if is_frame(table) and name in keys_of(table))
    pairs = (by_index({"predictions": table[name], "by": by}) for table in holders)
    return [name] * all(np.array_equal(*pair) for pair in pairs), by


def paired_labels(labels: Any, given: Any, frame: Frame) -> Frame:
    """Return the groups' labels in the order of `frame`, which was made of what was `given`."""
    frames = {frame.origin: frame, "by": Frame(labels, "by")}
    return paired({frame.origin: given, "by": labels}, frames, ())[1]


def label_places(labels: Frame) -> list[Place]:
    """Return the columns that hold the groups' labels."""
    return [Place(labels, i) for i in range(len(labels.names)) if i not in labels.index_columns]


def _column(tables: Sequence[Any], name: str) -> Any:
    """Return the column that was named in place of y."""
    for table in filter(is_frame, tables):
        keys = keys_of(table)
        return table[keys[Frame(table[:0], "predictions").require(name)]]
    raise ValueError(f"y={name!r} names a column, but the predictions are no DataFrame")


def read_arguments(
    predictions: Any, y: Any, sample_weight: Any, cv: Any, by: Any, request: Request
) -> Arguments:
    """Check and pair the arguments of `Blend.fit`, and give each column its role."""
    members = _by_member(predictions)
    y = _column([*members.values()] if members else [predictions], y) if isinstance(y, str) else y
    again = y, sample_weight, cv, by, request
    given = {f"member {name!r}": value for name, value in (members or {}).items()}
    given = given or {"predictions": predictions}
    count, vectors = len(given), {"y": y, "sample_weight": sample_weight}
    vectors["cv"] = cv if is_pandas(cv) or _name_of(cv) else None
    names, vectors["by"] = split_by(by, [*given.values(), y])
    request = request._replace(by=names)
    given |= {name: value for name, value in vectors.items() if name == "y" or value is not None}
    frames = {name: Frame(value, name) for name, value in given.items()}
    tables = list(frames.values())[:count]
    if not frames["y"].n_rows:
        raise ValueError("y has no rows")
    name = None if frames["y"].named else _name_of(y)
    request = request._replace(target=name)
    own_target = members is None and tables[0].named and name and tables[0].has([name])
    own_target = own_target and not any(frames["y"].names[1:])  # Unless y has a key of its own.
    key = find_key(tables if own_target else [frames["y"], *tables], request, labelled=True)
    if key and not any(table.has(key) for table in tables):
        key = [tables[0].names[tables[0].require(name)] for name in request.id]
    columns_of_y = frames["y"].columns
    ordered = paired(given, frames, key)
    y_was_reordered = frames["y"].columns is not columns_of_y  # Reordering replaces the list.
    footer = cut_footer(ordered[0]) if members is None else []
    for frame in ordered:
        frame.n_rows = ordered[0].n_rows

    weight, folds = frames.get("sample_weight"), frames.get("cv")
    if weight is not None and len(weight.names) - len(weight.index_columns) > 1:
        raise ValueError(f"sample_weight must be one column, but has {listing(weight.names)}")
    request = request._replace(
        id=key,
        weight=_name_in(ordered[0], weight, sample_weight, request),
        folds=_name_in(ordered[0], folds, cv, request),
    )
    if frames["y"].named and key and y_was_reordered:
        for name, value, column in (
            ("sample_weight", sample_weight, request.weight),
            ("cv", cv, request.folds),
            ("by", vectors["by"], any(frame.has(names) for frame in ordered[:count])),
        ):
            if np.ndim(value) and not column and not (name in frames and frames[name].has(key)):
                raise ValueError(
                    f"y and the predictions are in different orders, and {name} could be in "
                    f"either; index it by {listing(key)}, or put all three in one order"
                )
    offered = dict(zip(members or ["predictions"], ordered, strict=False))
    target = find_target(frames["y"], request._replace(target=None, weight=None, folds=None))
    cv = cv if folds is None else folds.columns[0]
    cv = cv[: ordered[0].n_rows] if footer and np.ndim(cv) else cv
    layout = lay_out(offered, target, request, members is None, footer)
    own, classes = members or {}, list(layout.counts or ())  # Only now are the classes known.
    if columns := {k: v.to_frame() for k, v in own.items() if says_its_class(v, k, classes)}:
        return read_arguments(own | columns, *again)
    y = frames["y"].columns[target.column][: ordered[0].n_rows]
    weights = None if weight is None else Place(weight, 0)
    labels = frames.get("by")
    groups = [find_place(ordered, n) for n in names] if labels is None else label_places(labels)
    return Arguments(layout, partial(side_by_side, ordered), weights, cv, y, groups)


def require_one_class_order(members: Sequence[Member], y: Place, classes: Sequence[str]) -> None:
    """Refuse unnamed columns for classes such as "2" and "10", which sort in two ways."""
    if list(sorted_classes(classes)) == sorted(classes) or not y.table.top.words(y.column, 1):
        return
    numbered = [str(i) for i in range(len(classes))]
    if any(len(member.columns) > 1 and member.table.names == numbered for member in members):
        raise ValueError(
            "y holds numbers as text, so unnamed columns could be in the order "
            f"{listing(classes, 3)} or {listing(sorted(classes), 3)}; name them, as in "
            "DataFrame(probabilities, columns=model.classes_), or for the first, pass y as numbers"
        )
