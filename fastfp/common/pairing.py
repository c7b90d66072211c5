"""Pairing the rows of pandas objects by their indexes. pandas is not imported."""

from typing import Any

import numpy as np


def is_pandas(value: Any) -> bool:
    """Return whether `value` is a pandas DataFrame or Series."""
    return hasattr(type(value), "iloc") and not hasattr(type(value), "__dask_graph__")


def same_index(first: Any, second: Any) -> bool:
    """Return whether two indexes hold the same values in the same order, whatever their dtypes."""
    if first.equals(second):
        return True
    return first.dtype != second.dtype and first.astype(object).equals(second.astype(object))


def counts_rows(index: Any) -> bool:
    """Return whether an index is the default one, which says nothing of whose row it is."""
    return index.name is None and index.tolist() == list(range(len(index)))


def _in_order_of(first: Any, first_name: str, value: Any, name: str) -> Any:
    own, wanted = value.index, first.index
    if own.name is not None and own.name in getattr(first, "columns", ()):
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
    """Return the named arguments, with each pandas object in the order of the first, or refuse."""
    first = next((name for name, value in given.items() if is_pandas(value)), "")
    return [
        _in_order_of(given[first], first, value, name) if is_pandas(value) else value
        for name, value in given.items()
    ]
