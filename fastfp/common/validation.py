"""Checks on what callers pass. Each error names the argument and the cause."""

import math
import operator
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .arrays import Floats, type_has
from .dask_order import is_dask
from .pairing import by_index

_SMALL_TABLE = 10_000  # Entries. Converting these takes less time than asking for the dtypes.
_PACKAGE = str(Path(__file__).parents[1])


def warn(message: str, category: type[Warning] = UserWarning) -> None:
    """Warn at the first caller outside this package."""
    frame, level = sys._getframe(), 1  # noqa: SLF001
    while frame.f_back is not None and frame.f_code.co_filename.startswith(_PACKAGE):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)


@contextmanager
def naming(place: str) -> Iterator[None]:
    """Start the message of a fault with the name of the chunk or problem that it is in."""
    try:
        yield
    except (TypeError, ValueError) as error:
        if not place or type(error) not in (TypeError, ValueError):
            raise
        raise type(error)(f"{place}: {error}") from error


def real_array(value: Any, name: str) -> NDArray[Any]:
    """Return `value` as an array of real numbers, without a copy where possible."""
    if type(value) is not np.ndarray:
        if type_has(type(value), "tocsr"):
            raise TypeError(f"{name} is a sparse matrix; pass a dense one, as {name}.toarray()")
        if isinstance(value, np.ma.MaskedArray) and np.ma.is_masked(value):
            raise ValueError(f"{name} has masked entries; fill or drop them first")
        if hasattr(type(value), "iloc"):
            value = _from_pandas(value)
        try:
            value = np.asarray(value)
        except ValueError as error:
            raise ValueError(f"{name} is not rectangular: its rows differ in length") from error
    array: NDArray[Any] = value
    kind = array.dtype.kind
    if kind in "fiub":
        return array
    if kind == "c":
        raise TypeError(f"{name} holds complex numbers; only real ones are supported")
    if kind in "SUT" or (kind == "O" and any(isinstance(x, str | bytes) for x in array.flat)):
        raise TypeError(f"{name} holds text; it must hold real numbers")
    if kind == "O":
        if any(isinstance(x, complex | np.complexfloating) for x in array.flat):
            raise TypeError(f"{name} holds complex numbers; only real ones are supported")
        try:
            return array.astype(np.float64)
        except (TypeError, ValueError, OverflowError) as error:
            raise TypeError(f"{name} must hold real numbers: {error}") from error
    raise TypeError(f"{name} must hold real numbers, not {array.dtype}")


def _from_pandas(table: Any) -> Any:
    """Convert mixed or nullable columns to floats, where NumPy would make Python objects."""
    if math.prod(table.shape) <= _SMALL_TABLE and (array := table.to_numpy()).dtype.kind != "O":
        return array
    dtypes = set(table.dtypes) if table.ndim == 2 else {table.dtype}
    plain = len(dtypes) == 1 and all(isinstance(dtype, np.dtype) for dtype in dtypes)
    if not plain and all(dtype.kind in "fiub" for dtype in dtypes):
        return table.to_numpy(dtype=np.float64, na_value=np.nan)
    return table


def vector(value: ArrayLike, name: str, length: int, unit: str) -> NDArray[Any]:
    """Return `value`, a vector or a column, with one entry for each of `length` `unit`."""
    array = real_array(value, name)
    if array.ndim == 2 and array.shape[1] == 1:
        array = array[:, 0]
    if array.ndim != 1:
        raise ValueError(f"{name} must be a vector or one column, but has shape {array.shape}")
    if len(array) != length:
        raise ValueError(f"{name} has {len(array)} entries, but X has {length} {unit}")
    return array


def rows(
    X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None, *, allow_empty: bool = False
) -> tuple[NDArray[Any], NDArray[Any], NDArray[Any] | None]:
    """Check types and shapes. The pass over the data finds NaN and infinity at no extra cost.

    pandas objects are paired by index. With `allow_empty`, there may be no rows, or no weight.
    """
    if not (type(X) is type(y) is np.ndarray) or is_dask(sample_weight):
        X, y, sample_weight = by_index({"X": X, "y": y, "sample_weight": sample_weight})
    X, y = real_array(X, "X"), real_array(y, "y")
    if X.ndim != 2:
        raise ValueError(f"X must be 2-D, samples by members, but has shape {X.shape}")
    if X.shape[1] == 0 or (len(X) == 0 and not allow_empty):
        raise ValueError(f"X is empty: it has shape {X.shape}")
    if y.ndim and len(X) != len(y) == X.shape[1]:
        raise ValueError(f"y has {len(y)} entries, but X has {len(X)} rows; is X transposed?")
    y = vector(y, "y", len(X), "rows")
    if sample_weight is None:
        return X, y, None
    return X, y, sample_weights(sample_weight, len(X), allow_zero=allow_empty)


def sample_weights(value: ArrayLike, length: int, *, allow_zero: bool = False) -> NDArray[Any]:
    """Return `length` finite weights, none negative."""
    weights = vector(value, "sample_weight", length, "rows")
    if not length:
        return weights
    # These take a tenth of the time of `min` and `max` on a few rows, and find a NaN too.
    least, greatest = weights.item(weights.argmin()), weights.item(weights.argmax())
    if not 0 <= least <= greatest < math.inf:
        row = int(np.argmin(np.isfinite(weights) & (weights >= 0)))
        fault = "is negative" if weights[row] < 0 else "must be finite, but is not"
        raise ValueError(f"sample_weight {fault} at row {row}: {_spell(weights[row])}")
    if not allow_zero and not greatest:
        raise ValueError("sample_weight is all zero; at least one row needs weight")
    return weights


def grouped(value: Any, name: str, length: int) -> tuple[NDArray[Any], NDArray[np.intp]]:
    """Return the distinct labels in sorted order, and each of `length` rows' place among them."""
    labels = np.asarray(value)
    if labels.shape not in ((length,), (length, 1)):
        raise ValueError(
            f"{name} needs a label for each of {length} rows, but has shape {labels.shape}"
        )
    if labels.dtype.kind == "i" and length and 0 <= labels.min() <= labels.max() < 4 * length:
        present = np.bincount(labels.ravel()) > 0  # Counting is far quicker than sorting.
        return np.flatnonzero(present), (present.cumsum() - 1).take(labels.ravel())
    try:
        distinct, codes = np.unique(labels.ravel(), return_inverse=True)
        if np.all(distinct == distinct) and None not in distinct[:1].tolist():
            return distinct, codes
    except TypeError:
        pass
    raise ValueError(f"{name} has a missing label, or labels of several types")


def require_finite(array: NDArray[Any], name: str, first_row: int = 0, unit: str = "row") -> None:
    """Name the first NaN or infinity in `array`, if there is one."""
    finite = np.isfinite(array)
    if np.count_nonzero(finite) < finite.size:
        at = np.unravel_index(np.argmin(finite), array.shape)
        place = f"{unit} {at[0] + first_row}" + (f", member {at[1]}" if len(at) > 1 else "")
        raise ValueError(f"{name} must be finite, but holds {_spell(array[at])} at {place}")


def _spell(value: float) -> str:
    return "NaN" if np.isnan(value) else "infinity (inf)" if np.isinf(value) else str(value)


def start_weights(w0: ArrayLike | None, n: int) -> Floats:
    """Return a fresh copy of the starting weights, zero by default."""
    if w0 is None:
        return np.zeros(n)
    w = vector(w0, "w0", n, "members").astype(np.float64)
    if n > 50 or not math.isfinite(sum(w.tolist())):  # On a few members, NumPy is slower.
        require_finite(w, "w0", unit="member")
    return w


def number(value: Any, name: str) -> float:
    """Return `value` as a float."""
    if type(value) in (float, np.float64) or (type(value) is int and abs(value) < 1 << 64):
        return float(value)
    if not isinstance(value, str | bytes | bool | np.bool_ | complex | np.complexfloating):
        try:
            if np.ndim(value) == 0:
                return float(value)
        except OverflowError:
            return math.inf
        except (TypeError, ValueError):
            pass
    raise TypeError(f"{name} must be a real number, not {value!r}")


def finite(value: Any, name: str) -> float:
    """Return `value` as a finite float."""
    result = number(value, name)
    if not math.isfinite(result):
        raise ValueError(f"{name} must be finite, not {value}")
    return result


def positive(value: Any, name: str) -> float:
    """Return `value` as a positive, finite float."""
    result = number(value, name)
    if not 0.0 < result < math.inf:
        raise ValueError(f"{name} must be positive and finite, not {value}")
    return result


def non_negative(value: Any, name: str) -> float:
    """Return `value` as a finite float, zero or more."""
    result = finite(value, name)
    if result < 0.0:
        raise ValueError(f"{name} must not be negative, but is {value}")
    return result


def fraction(value: Any, name: str, *, allow_one: bool = True) -> float:
    """Return `value` as a float from 0 to 1."""
    result = number(value, name)
    if not (0.0 <= result < 1.0 or (allow_one and result == 1.0)):
        raise ValueError(f"{name} must lie in [0, 1{']' if allow_one else ')'}, not {value}")
    return result


def count(value: Any, name: str, least: int = 1) -> int:
    """Return `value` as an integer, at least `least`."""
    if isinstance(value, bool) or not hasattr(value, "__index__"):
        raise TypeError(f"{name} must be an integer, not {value!r}")
    result = operator.index(value)
    if result < least:
        raise ValueError(f"{name} must be at least {least}, not {value}")
    return result


def flag(value: Any, name: str) -> bool:
    """Return `value` as a bool, refusing the likes of "no", which Python counts as true."""
    if value is True or value is False or value in (0, 1):
        return bool(value)
    raise TypeError(f"{name} must be True or False, not {value!r}")


def shares(omega: ArrayLike | None, length: int) -> tuple[float, ...]:
    """Return `length` positive floats that sum to 1, equal by default."""
    if omega is None:
        return (1 / length,) * length
    values = real_array(omega, "omega").astype(float)
    if values.shape != (length,) or not (values.min() > 0 and abs(values.sum() - 1) < 1e-6):
        raise ValueError(f"omega must be {length} positive numbers that sum to 1, not {omega!r}")
    return tuple(values.tolist())
