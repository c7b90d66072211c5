"""The pass over a Dask array: each worker reduces its own blocks, and only statistics travel."""

import math
from typing import Any

import numpy as np

from ..common import validation
from .chunks import finish, join_sums, reduce_chunk
from .core import Statistics

_FAN_IN = 8  # How many partial sums one task joins.


def _as_array(value: Any, name: str) -> Any:
    import dask.array as da

    if hasattr(value, "to_dask_array"):
        return value.to_dask_array()
    if not validation.is_dask(value):
        return da.from_array(validation.real_array(value, name), name=False)
    if not isinstance(value, da.Array):
        raise TypeError(f"{name} must be a Dask array or DataFrame, not {type(value).__name__}")
    return value


def _as_vector(value: Any, name: str) -> Any:
    array = _as_array(value, name)
    if array.ndim == 2 and array.shape[1] == 1:
        array = array[:, 0]
    if array.ndim != 1:
        raise ValueError(f"{name} must be a vector or one column, but has shape {array.shape}")
    return array


def _with_known_rows(array: Any) -> Any:
    return array.copy().compute_chunk_sizes() if math.isnan(array.shape[0]) else array


def from_dask(X: Any, y: Any, sample_weight: Any) -> Statistics:
    """Reduce the rows on the current Dask scheduler. `y` and the weights may be in memory."""
    import dask

    X = _as_array(X, "X")
    if X.ndim != 2:
        raise ValueError(f"X must be 2-D, samples by members, but has shape {X.shape}")
    vectors = {"y": _as_vector(y, "y")}
    if sample_weight is not None:
        vectors["sample_weight"] = _as_vector(sample_weight, "sample_weight")

    # Columns of one DataFrame have blocks of unknown but equal lengths, which each task checks.
    # Anything else of unknown length costs a pass to count.
    arrays = [X, *vectors.values()]
    if not all(math.isnan(a.shape[0]) and a.numblocks[0] == X.numblocks[0] for a in arrays):
        X = _with_known_rows(X)
        for name, vector in vectors.items():
            vector = _with_known_rows(vector)
            if len(vector) != len(X):
                raise ValueError(f"{name} has {len(vector)} entries, but X has {len(X)} rows")
            vectors[name] = vector.rechunk((X.chunks[0],))
    if 0 in X.shape:
        raise ValueError(f"X is empty: it has shape {X.shape}")
    if X.numblocks[1] > 1:
        X = X.rechunk({1: -1})

    starts = np.nan_to_num(np.cumsum([0, *X.chunks[0]])).astype(int).tolist()  # 0 if unknown.
    # Fusing each array's graph apart would read a source that they share once for each.
    blocks = [a.to_delayed(optimize_graph=False).ravel() for a in (X, *vectors.values())]
    parts = [
        dask.delayed(reduce_chunk)(f"Dask block {index}", starts[index], *block)
        for index, block in enumerate(zip(*blocks, strict=True))
    ]
    while len(parts) > 1:
        parts = [
            dask.delayed(join_sums)(*parts[i : i + _FAN_IN]) for i in range(0, len(parts), _FAN_IN)
        ]
    stats = finish(parts[0].compute())
    # What came over the wire may be read-only, which would mean a recompile.
    return stats._replace(gram=np.array(stats.gram))
