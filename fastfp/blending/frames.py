"""Tables in memory: pandas and Polars frames, arrays and lists. Neither library is imported."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NoReturn

import numpy as np
from numpy.typing import NDArray

from ..common import validation
from .tables import TOP_ROWS, Cells, Header

_FIRST_LABELS = 256


def _as_array(value: Any, name: str) -> NDArray[Any]:
    """Return `value` as an array, without a copy where possible. pandas' NA becomes None."""
    if isinstance(value, np.ma.MaskedArray) and value.dtype.kind in "OSU":
        return np.ma.filled(value.astype(object), "")
    if isinstance(value, np.ma.MaskedArray) or hasattr(type(value), "tocsr"):
        return validation.real_array(value, name)
    if getattr(value, "hasnans", False) and not isinstance(value.dtype, np.dtype):
        return value.to_numpy(dtype=object, na_value=None)
    try:
        return np.asarray(value)
    except ValueError as error:
        raise ValueError(f"{name} is not rectangular: its rows differ in length") from error


def is_pandas(value: Any) -> bool:
    """Return whether `value` is a pandas DataFrame or Series."""
    return hasattr(value, "iloc")


def is_frame(value: Any) -> bool:
    """Return whether `value` is a DataFrame, and refuse a lazy one."""
    if hasattr(type(value), "columns") and (
        hasattr(type(value), "collect") or validation.is_dask(value)
    ):
        raise TypeError(
            f"the {type(value).__name__} must be in memory; collect or compute it first"
        )
    return hasattr(value, "columns")


def keys_of(frame: Any) -> list[Any]:
    """Return the keys of a DataFrame's columns, or of an Arrow table's."""
    return list(frame.column_names if hasattr(type(frame), "column_names") else frame.columns)


def column_name(key: Any) -> str:
    """Spell a column's key. ("forest", "cat") names a member and a class, as forest_cat does."""
    return "_".join(map(str, key)) if isinstance(key, tuple) else str(key)


class Frame(Header):
    """A DataFrame, a matrix or a vector, as a list of columns. Messages call it `origin`."""

    def __init__(self, value: Any, origin: str) -> None:
        value = value.compute() if validation.is_dask(value) else value
        self._origin, self.named = origin, is_frame(value)
        self.array: NDArray[Any] | None = None  # What the columns are views of.
        if self.named:
            keys, by_position = keys_of(value), is_pandas(value)
            self.names = list(map(column_name, keys))
            self.columns = [
                _as_array(value.iloc[:, i] if by_position else value[key], origin)
                for i, key in enumerate(keys)
            ]
        else:
            array = _as_array(value, origin)
            if array.ndim not in (1, 2):
                raise ValueError(
                    f"{origin} must be a vector or a matrix, but has shape {array.shape}"
                )
            self.array = array
            self.columns = [array] if array.ndim == 1 else list(array.T)
            self.names = [str(i) for i in range(len(self.columns))]
        if not self.columns:
            raise ValueError(f"{origin} has no columns")

    @property
    def origin(self) -> str:
        """The argument's name, or the member's."""
        return self._origin

    def __len__(self) -> int:
        return len(self.columns[0])

    def drop_last(self, count: int) -> None:
        """Forget the last rows."""
        self.columns = [column[: len(column) - count] for column in self.columns]

    def top(self) -> "FrameCells":
        """Return the rows that show what each column holds."""
        if self.array is None or self.array.ndim == 1:
            return self.rows(0, TOP_ROWS)
        # They are read several times, which is slow down a matrix's columns.
        return Frame(np.asfortranarray(self.array[: min(TOP_ROWS, len(self))]), self.origin).rows()

    def rows(self, start: int = 0, count: int | None = None) -> "FrameCells":
        """Return `count` rows from `start` on; by default all."""
        stop = len(self) if count is None else min(start + count, len(self))
        return FrameCells(self, slice(start, stop))


def require_equal_lengths(frames: Sequence[Frame]) -> None:
    """Refuse frames whose rows cannot be paired."""
    for frame in frames:
        if len(frame) != len(frames[0]):
            raise ValueError(
                f"{frame.origin} has {len(frame)} rows, but {frames[0].origin} has {len(frames[0])}"
            )


def require_equal_ids(frames: Sequence[Frame]) -> None:
    """Refuse to pair rows by position if the frames' columns named "id" say otherwise."""
    ids = [(f, f.columns[i]) for f in frames if f.named and (i := f.find("id")) is not None]
    for frame, own in ids[1:]:
        if not np.array_equal(own, ids[0][1]):
            raise ValueError(
                f"the id columns of {ids[0][0].origin} and {frame.origin} differ, but rows pair "
                "up by position; put every member's rows in the same order"
            )


@dataclass(frozen=True)
class FrameCells(Cells):
    """Some rows of a `Frame`. Rows are numbered from 0."""

    frame: Frame
    span: slice

    @property
    def header(self) -> Frame:
        """The frame."""
        return self.frame

    def __len__(self) -> int:
        return int(self.span.stop - self.span.start)

    def _values(self, column: int) -> NDArray[Any]:
        return self.frame.columns[column][self.span]

    def _name(self, column: int) -> str:
        several = self.frame.named or len(self.frame.names) > 1
        return self.frame.origin + (f", column {self.frame.names[column]!r}," if several else "")

    def fail(self, index: int | np.intp, column: int, fault: str) -> NoReturn:
        """Raise an error about one cell. "{}" in `fault` stands for its content."""
        cell, row = self._values(column)[index], self.span.start + index
        raise ValueError(
            f"{self._name(column)} holds {cell} at row {row}: {fault.replace('{}', 'that', 1)}"
        )

    def words(self, column: int, count: int) -> list[str] | None:
        """Return the first `count` cells if they are stored as text, truth values or times."""
        values = self._values(column)[:count]
        return _as_text(values).tolist() if values.dtype.kind in "OSUTbMm" else None

    def labels(self, column: int) -> tuple[Sequence[Any], NDArray[Any]]:
        """Return a column's distinct values, and which of them each row holds."""
        values = self._values(column)
        values = values if values.dtype.kind in "fiub" else _as_text(values)
        distinct = np.unique(values[:_FIRST_LABELS])  # Mostly that is all, which saves a sort.
        which = distinct.searchsorted(values)
        if not np.array_equal(distinct.take(which, mode="clip"), values):
            distinct, which = np.unique(values, return_inverse=True)
        return distinct.tolist(), which

    def matrix(self, columns: Sequence[int]) -> NDArray[Any] | None:
        """Return the rows of a matrix of floats, if these are all its columns."""
        array = self.frame.array
        if array is None or array.ndim != 2 or array.dtype.kind != "f":
            return None
        return array[self.span] if list(columns) == list(range(array.shape[1])) else None

    def numbers(self, column: int, *, check: bool = True) -> NDArray[Any]:
        """Return a column as numbers. Without `check`, the caller looks for NaN and infinity."""
        if (values := self._values(column)).dtype.kind != "f":
            values = validation.real_array(values, self._name(column))
        if check and not (finite := np.isfinite(values)).all():
            self.fail(finite.argmin(), column, "{} is not a finite number")
        return values


def _as_text(values: NDArray[Any]) -> NDArray[np.str_]:
    """Spell each value, and a missing one as nothing."""
    if values.dtype.kind in "OT":
        values = np.array(["" if value is None else str(value) for value in values.tolist()])
    return np.strings.strip(values.astype(str))
