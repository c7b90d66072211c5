"""The pass over a Dask array: each worker reduces its own blocks, and only statistics travel."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from ..common import validation
from ..common.pairing import by_index, counts_rows, is_pandas
from .chunks import finish, join_sums, reduce_chunk
from .core import Statistics

_FAN_IN = 8  # How many partial sums one task joins.
_UNORDERED = ("diskshuffle", "shuffle-transfer", "hash-join-transfer")  # Dask's names of tasks.

Blocks = list[tuple[Any, ...]]  # Each one's name, first row, X, y and any sample weights.


def _as_array(value: Any, name: str) -> Any:
    import dask.array as da

    if hasattr(value, "to_dask_array"):
        return value.to_dask_array()
    if not validation.is_dask(value):
        return da.from_array(validation.real_array(value, name), name=False)
    value = value.data if hasattr(type(value), "coords") else value  # An xarray.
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


def _shuffles(collection: Any) -> set[str]:
    """Return the steps of a graph that leave rows in an order which differs from run to run."""
    names = {key[0] if isinstance(key, tuple) else key for key in collection.__dask_graph__()}
    return {name for name in map(str, names) if name.startswith(_UNORDERED)}


def _partitions(frames: list[Any]) -> list[Any]:
    """Return the partitions of frames, which share any shuffle that they have in common.

    Optimising gives each frame a shuffle of its own, and fuses each one's partitions differently.
    """
    blocks = [frame.to_delayed() for frame in frames]
    if any(len(own) != frames[0].npartitions or _shuffles(own[0]) for own in blocks):
        return [frame.to_delayed(optimize_graph=False) for frame in frames]
    return blocks


def _by_index_of(X: Any, value: Any, name: str) -> Any:
    """Put a pandas vector that has an index of its own in the order of a Dask frame's."""
    if not hasattr(X, "to_dask_array") or not is_pandas(value) or counts_rows(value.index):
        return value
    return by_index({"X": X.index.compute().to_series(), name: value})[1]


def blocks_of(X: Any, y: Any, sample_weight: Any) -> Blocks:
    """Pair the blocks of a Dask array or frame with `y` and the weights, which may be in memory."""
    y, sample_weight = _by_index_of(X, y, "y"), _by_index_of(X, sample_weight, "sample_weight")
    given = [X, y] if sample_weight is None else [X, y, sample_weight]
    if all(hasattr(each, "to_dask_array") and each.npartitions == X.npartitions for each in given):
        starts, blocks = [0] * X.npartitions, _partitions(given)
    else:
        starts, blocks = _array_blocks(X, y, sample_weight)
    if any(_shuffles(own[0]) != _shuffles(blocks[0][0]) for own in blocks[1:]):
        raise ValueError(
            "the rows of X and y may not pair up: a merge, sort or set_index in Dask keeps no "
            "order, and they do not share it. Pass columns of one Dask DataFrame, as in "
            "Problem(frame[members], frame[target]), or persist() the frame first"
        )
    together = enumerate(zip(starts, *blocks, strict=True))
    return [(f"Dask block {index}", *block) for index, block in together]


def fold(reduce: Callable[..., Any], join: Callable[..., Any], blocks: Blocks) -> Any:
    """Reduce each block on the current Dask scheduler, and join the results there too."""
    import dask

    parts = [dask.delayed(reduce)(*block) for block in blocks]
    while len(parts) > 1:
        parts = [dask.delayed(join)(*parts[i : i + _FAN_IN]) for i in range(0, len(parts), _FAN_IN)]
    return parts[0].compute()


def from_dask(blocks: Blocks) -> Statistics:
    """Return the statistics of all the blocks."""
    stats = finish(fold(reduce_chunk, join_sums, blocks))
    # What came over the wire may be read-only, which would mean a recompile.
    return stats._replace(gram=np.array(stats.gram))


def _array_blocks(X: Any, y: Any, sample_weight: Any) -> tuple[list[int], list[Any]]:
    """Return the first row of each block, and the blocks of X, y and any sample weights."""
    X = _as_array(X, "X")
    if X.ndim != 2:
        raise ValueError(f"X must be 2-D, samples by members, but has shape {X.shape}")
    vectors = {"y": _as_vector(y, "y")}
    if sample_weight is not None:
        vectors["sample_weight"] = _as_vector(sample_weight, "sample_weight")

    # Arrays from one DataFrame have blocks of unknown but equal lengths, which each task checks.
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

    starts = np.nan_to_num(np.cumsum([0, *X.chunks[0][:-1]])).astype(int).tolist()  # 0 if unknown.
    # Fusing each array's graph apart would read a source that they share once for each.
    return starts, [a.to_delayed(optimize_graph=False).ravel() for a in (X, *vectors.values())]
