"""Pairing the rows of pandas and Dask objects by their indexes. Neither library is imported."""

import sys
from typing import Any

import numpy as np

from .arrays import type_has
from .dask_order import index_names, is_dask, is_dask_frame, keeps_order, partitions_of_one_frame


def is_pandas(value: Any) -> bool:
    """Return whether `value` is a pandas DataFrame or Series."""
    return type_has(type(value), "iloc") and not type_has(type(value), "__dask_graph__")


def same_index(first: Any, second: Any) -> bool:
    """Return whether two indexes hold the same values in the same order, whatever their dtypes."""
    if first.equals(second):
        return True
    return first.dtype != second.dtype and first.astype(object).equals(second.astype(object))


def counts_rows(index: Any) -> bool:
    """Return whether an index is the default one, which says nothing of whose row it is."""
    return index.name is None and index.tolist() == list(range(len(index)))


def require_one_order(value: Any, name: str, key: str) -> None:
    """Refuse a frame that has a key as its index and as a column, in two different orders."""
    if is_pandas(value) and value.index.name == key and key in getattr(value, "columns", ()):
        column = value[[key]].set_index(key).index
        if not column.equals(value.index) and column.isin(value.index).all():
            raise ValueError(
                f"{name} has an index and a column named {key!r}, in different orders, and rows "
                "could pair up by either; drop or rename one"
            )


def _in_order_of(first: Any, first_name: str, value: Any, name: str) -> Any:
    own, wanted = value.index, first.index
    if own.name not in (None, wanted.name) and own.name in getattr(first, "columns", ()):
        wanted = first.set_index(own.name).index
    if same_index(own, wanted):
        return value
    if own.is_unique and wanted.is_unique and not (counts_rows(own) or counts_rows(wanted)):
        order = own.get_indexer(wanted)
        if len(own) == len(wanted) and np.all(order >= 0):
            return value.iloc[order]
    raise ValueError(
        f"the pandas indexes of {name} and {first_name} differ. To pair rows by index, reorder "
        f"{name} with .loc; to pair them by position, pass it with .to_numpy()"
    )


def by_index(given: dict[str, Any]) -> list[Any]:
    """Return the named arguments in memory, with each pandas object in the order of the first.

    Refuse rows that may not pair up.
    """
    if "dask" in sys.modules and any(map(is_dask, given.values())):
        given = given | _computed({name: v for name, v in given.items() if _has_rows(v)})
    paired, first = given.copy(), None
    for name, value in given.items():
        if not is_pandas(value):
            continue
        if first is None:
            first = name
        else:
            paired[name] = _in_order_of(given[first], first, value, name)
    return list(paired.values())


def _has_rows(value: Any) -> bool:
    return hasattr(value, "__len__") and not isinstance(value, str)


def _computed(given: dict[str, Any]) -> dict[str, Any]:
    if (partitions := partitions_of_one_frame(list(given.values()))) is not None:
        columns = zip(*sys.modules["dask"].compute(*partitions), strict=True)
        return dict(zip(given, map(sys.modules["pandas"].concat, columns), strict=True))
    moved = require_keys(given)
    return from_dask({name: v.compute() if is_dask(v) else v for name, v in given.items()}, moved)


def from_dask(computed: dict[str, Any], moved: list[str]) -> dict[str, Any]:
    """Prepare arguments for pairing, of which Dask has computed some, and may have `moved` some.

    An index that counts rows starts again at each of Dask's partitions. It becomes the default one,
    unless two such differ: their frames were cut differently, and perhaps ordered differently too.
    """
    require_keys(computed, moved)
    restarts = {name: _restarts(value) for name, value in computed.items()}
    if len({own for own in restarts.values() if own}) > 1:
        return computed
    return {name: v.reset_index(drop=True) if restarts[name] else v for name, v in computed.items()}


def _restarts(value: Any) -> tuple[int, ...]:
    """Return the rows at which an index that only counts them starts again from 0."""
    if is_pandas(value) and value.index.name is None and value.index.dtype.kind in "iu":
        numbers = np.asarray(value.index)
        if np.all((numbers == 0) | (np.diff(numbers, prepend=-1) == 1)):
            return tuple(np.flatnonzero(numbers == 0)[1:].tolist())
    return ()


def _has_key(value: Any) -> bool:
    if is_dask_frame(value):  # Whether it is unique shows once it is computed.
        return None not in index_names(value)
    return is_pandas(value) and None not in value.index.names and value.index.is_unique


def require_keys(given: dict[str, Any], moved: list[str] | None = None) -> list[str]:
    """Return the arguments whose rows Dask may have moved. If there are any, all need a key."""
    if moved is None:
        moved = [name for name, value in given.items() if not keeps_order(value)]
    if moved and len(given) > 1 and not all(map(_has_key, given.values())):
        raise ValueError(
            f"the rows of {' and '.join(given)} may not pair up: Dask is not known to keep the "
            f"order of {moved[0]}, as after a merge, a groupby, a sort, or from_pandas without "
            "sort=False. Pass columns of one Dask DataFrame, as in Problem(frame[members], "
            "frame[target]), without .values; or give each the same named, unique index"
        )
    return moved
