"""Tables in memory: pandas and Polars frames, arrays and lists. Neither library is imported."""

import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NoReturn

import numpy as np
from numpy.typing import NDArray

from ..common import validation
from ..common.dask_order import is_dask
from ..common.pairing import is_pandas
from ..common.spelling import plain_id
from .table import SCAN_ROWS, TOP_ROWS, Cells, Place, Table
from .totals import FOOTER_ROWS

_FIRST_LABELS = 256


def _as_array(value: Any, name: str) -> NDArray[Any]:
    """Return `value` as an array, without a copy where possible. pandas' NA becomes None."""
    if isinstance(value, np.ma.MaskedArray) and value.dtype.kind in "OSU":
        return np.ma.filled(value.astype(object), "")
    if isinstance(value, np.ma.MaskedArray) or hasattr(type(value), "tocsr"):
        return validation.real_array(value, name)
    if getattr(value, "hasnans", False) and (
        value.dtype == object or not isinstance(value.dtype, np.dtype)
    ):
        return value.to_numpy(dtype=object, na_value=None)
    try:
        array = np.asarray(value)
    except ValueError as error:
        raise ValueError(f"{name} is not rectangular: its rows differ in length") from error
    if array.dtype.kind == "O" and (pandas := sys.modules.get("pandas")) and not is_pandas(value):
        return np.where(pandas.isna(array), None, array)  # type: ignore[call-overload]
    return array


def is_frame(value: Any) -> bool:
    """Return whether `value` is a DataFrame, and refuse a lazy one."""
    kind = type(value)
    if hasattr(kind, "columns") and (hasattr(kind, "collect") or is_dask(value)):
        raise TypeError(f"the {kind.__name__} must be in memory; collect or compute it first")
    return hasattr(value, "columns")


def keys_of(frame: Any) -> list[Any]:
    """Return the keys of a DataFrame's columns, or of an Arrow table's."""
    return list(frame.column_names if hasattr(type(frame), "column_names") else frame.columns)


def column_name(key: Any) -> str:
    """Spell a column's key. ("forest", "cat") names a member and a class, as forest_cat does."""
    return "_".join(map(str, key)) if isinstance(key, tuple) else str(key)


class Frame(Table):
    """A DataFrame, a matrix or a vector. A pandas index of names or text adds last columns."""

    n_rows: int

    def __init__(self, value: Any, origin: str) -> None:
        value = value.compute() if is_dask(value) else value
        self.origin, self.named = origin, is_frame(value)
        self.array: NDArray[Any] | None = None  # What the columns are views of.
        if self.named:
            keys, by_position = keys_of(value), is_pandas(value)
            self.names = list(map(column_name, keys))
            parts = (value.iloc[:, i] if by_position else value[key] for i, key in enumerate(keys))
            self.columns = [_as_array(part, origin) for part in parts]
        else:
            self.array = array = _as_array(value, origin)
            if array.ndim not in (1, 2):
                raise ValueError(f"{origin} must be a vector or a matrix, not shape {array.shape}")
            self.columns = [array] if array.ndim == 1 else list(array.T)
            self.names = [str(i) for i in range(len(self.columns))]
        if not self.columns:
            raise ValueError(f"{origin} has no columns")
        for i in (i for i, column in enumerate(self.columns) if column.ndim > 1):
            raise ValueError(f"{Place(self, i)} holds arrays; give each class a column of its own")
        self.n_rows, first = len(self.columns[0]), len(self.columns)
        for level, name in enumerate(value.index.names if is_pandas(value) else ()):
            index = value.index.get_level_values(level)
            if (name is not None or index.dtype.kind == "O") and not self.has([str(name or "")]):
                self.names.append(str(name or ""))
                self.columns.append(_as_array(index, origin))
        self.index_columns = range(first, len(self.columns))
        self.opaque_columns = [i for i, each in enumerate(self.columns) if each.dtype.kind == "m"]

    def scan(self, columns: Sequence[int], size: int = SCAN_ROWS) -> Iterator[Cells]:
        for start in range(0, self.n_rows, size):
            yield FrameCells(self, slice(start, min(start + size, self.n_rows)))

    @cached_property
    def top(self) -> Cells:
        top = next(self.scan((), TOP_ROWS), None) or FrameCells(self, slice(0, 0))
        if self.array is None or self.array.ndim == 1:
            return top
        # They are read several times, which is slow down a matrix's columns.
        copy = Frame(np.asfortranarray(self.array[: len(top)]), self.origin)
        return FrameCells(copy, slice(0, len(top)))

    def ending(self) -> str:
        ends = (column[-FOOTER_ROWS:] for column in self.columns if column.dtype.kind in "OSUT")
        return " ".join(str(cell) for end in ends for cell in end.tolist())

    def is_distinct(self, key: Sequence[int]) -> bool:
        numbers = _numbered([[self.columns[i]] for i in key])
        return bool(numbers.max(initial=0) == len(numbers) - 1)

    def sort_like(self, first: "Frame", key: Sequence[str]) -> None:
        """Put the rows in the order of the `first` frame's key."""
        pairs = [[frame.columns[frame.require(name)] for frame in (first, self)] for name in key]
        if all(np.array_equal(a, b) for a, b in pairs):
            return
        wanted, own = np.split(_numbered(pairs), [first.n_rows])
        for frame, other, ids, others in (first, self, wanted, own), (self, first, own, wanted):
            if (unpaired := (np.bincount(ids)[ids] > 1) | ~np.isin(ids, others)).any():
                fault = f"{{}} row's {', '.join(key)} is repeated, or missing from {other.origin}"
                next(frame.scan((), len(ids))).fail(unpaired.argmax(), frame.require(key[0]), fault)
        order = own.argsort()[wanted]
        self.columns, self.array = [column[order] for column in self.columns], None
        vars(self).pop("top", None)


def _numbered(key: list[list[NDArray[Any]]]) -> NDArray[np.intp]:
    """Number the distinct rows of a key from 0. Each of its columns comes in pieces."""
    numbers = np.zeros(1, np.intp)
    for pieces in key:
        kinds = {piece.dtype.kind for piece in pieces}
        plain = kinds <= set("iuf") or kinds == {"M"}
        joined = np.concatenate(pieces if plain else list(map(_as_text, pieces)))
        if not plain and len({type(cell) for piece in pieces for cell in piece[:1].tolist()}) > 1:
            joined = np.array(list(map(plain_id, joined.tolist())))
        own = np.unique(joined, return_inverse=True)[1]
        numbers = np.unique(numbers * len(own) + own, return_inverse=True)[1]
    return numbers


@dataclass(frozen=True)
class FrameCells(Cells):
    """Some rows of a `Frame`. Rows are numbered from 0."""

    table: Frame
    rows: slice | NDArray[np.intp]

    def __len__(self) -> int:
        return len(self._values(0))

    def _numbers_of(self, rows: Any) -> Any:
        return self.rows.start + rows if isinstance(self.rows, slice) else self.rows[rows]

    def take(self, rows: NDArray[np.intp]) -> "FrameCells":
        return FrameCells(self.table, self._numbers_of(rows))

    def _values(self, column: int) -> NDArray[Any]:
        return self.table.columns[column][self.rows]

    def fail(self, index: int | np.intp, column: int, fault: str) -> NoReturn:
        place = f"{Place(self.table, column)} holds {self._values(column)[index]}"
        fault = fault.replace("{}", "that", 1)
        raise ValueError(f"{place} at row {self._numbers_of(index)}: {fault}")

    def words(self, column: int, count: int | None = None) -> list[str] | None:
        values = self._values(column)[:count]
        numbers = values.dtype.kind in "fiu" or (len(values) and type(values[0]) in (int, float))
        filled = not len(values) or values[0] == values[0] or np.any(values == values)
        return None if numbers and filled else _as_text(values).tolist()

    def missing(self, column: int) -> NDArray[np.bool_]:
        missing = (values := self._values(column)) != values
        if values.dtype.kind in "OUT":
            missing |= (values == "") | (values == None)  # noqa: E711
        return np.asarray(missing)

    def differs(self, column: int, other: "FrameCells", other_column: int) -> NDArray[np.bool_]:
        a, b = self._values(column), other._values(other_column)  # noqa: SLF001
        a, b = (_as_text(a), _as_text(b)) if "O" in a.dtype.kind + b.dtype.kind else (a, b)
        return np.asarray((a != b) & ((a == a) | (b == b)))

    def labels(self, column: int) -> tuple[Sequence[Any], NDArray[Any]]:
        values = self._values(column)
        starts = np.flatnonzero(np.append(True, values[1:] != values[:-1]))
        if 4 * len(starts) < len(values):  # In runs, as the rows of series are.
            labels, of_runs = self.take(starts).labels(column)
            return labels, of_runs.repeat(np.diff(starts, append=len(values)))
        values = values if values.dtype.kind in "fiubM" else _as_text(values)
        distinct = np.unique(values[:_FIRST_LABELS])  # Mostly that is all, which saves a sort.
        which = distinct.searchsorted(values)
        if not np.array_equal(distinct.take(which, mode="clip"), values):
            distinct, which = np.unique(values, return_inverse=True)
        return (_as_text(distinct) if values.dtype.kind == "M" else distinct).tolist(), which

    def matrix(self, columns: Sequence[int]) -> NDArray[Any] | None:
        array = self.table.array
        if array is None or array.ndim != 2 or array.dtype.kind != "f":
            return None
        return array[self.rows] if list(columns) == list(range(array.shape[1])) else None

    def numbers(self, column: int, *, check: bool = True) -> NDArray[Any]:
        if (values := self._values(column)).dtype.kind != "f":
            values = validation.real_array(values, str(Place(self.table, column)))
        if check and not (finite := np.isfinite(values)).all():
            self.fail(finite.argmin(), column, "{} is not a finite number")
        return values


def _as_text(values: NDArray[Any]) -> NDArray[np.str_]:
    """Spell each value, and a missing one as nothing."""
    if values.dtype.kind in "OT":
        values = np.array(["" if value is None else str(value) for value in values.tolist()])
    return np.strings.strip(values.astype(str))
