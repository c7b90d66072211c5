"""The pass over a Dask array: each worker reduces its own blocks, and only statistics travel."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from ..common import dask_order, pairing, validation
from ..common.dask_order import is_dask, is_dask_frame
from .chunks import finish, join_sums, reduce_chunk
from .core import Statistics

_FAN_IN = 8  # How many partial sums one task joins.

Blocks = list[tuple[Any, ...]]  # Each one's name, first row, X, y and any sample weights.


def _as_array(value: Any, name: str) -> Any:
    import dask.array as da

    if is_dask_frame(value):
        return value.to_dask_array()
    if not is_dask(value):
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


def blocks_of(X: Any, y: Any, sample_weight: Any) -> Blocks:
    """Pair the blocks of a Dask array or frame with `y` and the weights, which may be in memory."""
    given = {"X": X, "y": y} | ({} if sample_weight is None else {"sample_weight": sample_weight})
    if (partitions := dask_order.partitions_of_one_frame(list(given.values()))) is not None:
        starts = [0] * len(partitions)
        blocks = [[partition[k] for partition in partitions] for k in range(len(given))]
    elif is_dask_frame(X):
        starts, blocks = _frame_blocks(given)
    else:
        starts, blocks = _array_blocks(given)
    together = enumerate(zip(starts, *blocks, strict=True))
    return [(f"Dask block {index}", *block) for index, block in together]


def _index_of(partition: Any) -> Any:
    return partition.index


def _frame_blocks(given: dict[str, Any]) -> tuple[list[int], list[Any]]:
    """As `_array_blocks`, for a frame and rows from elsewhere. Reading the indexes takes a pass."""
    import dask

    moved = pairing.require_keys(given)
    partitions = {name: v.to_delayed() for name, v in given.items() if is_dask_frame(v)}
    index_of = dask.delayed(_index_of)
    (indexes,) = dask.compute({name: list(map(index_of, own)) for name, own in partitions.items()})
    labels = first, *rest = indexes["X"]
    lengths = tuple(map(len, labels))
    starts = np.cumsum([0, *lengths[:-1]]).tolist()
    # Frames that are cut as X is stay with the workers. Any others are brought here, and cut.
    for name, own in indexes.items():
        alike = len(own) == len(labels) and all(map(pairing.same_index, own, labels))
        if name != "X" and (moved or not alike):
            given = given | {name: given[name].compute()}
    here = {name: value for name, value in given.items() if not is_dask_frame(value)}
    here = pairing.from_dask({"X": first.append(rest).to_series()} | here, moved)
    blocks = [partitions["X"]]
    for name in list(given)[1:]:
        if name not in here:
            blocks.append(partitions[name])
        elif pairing.is_pandas(here[name]):  # Each task pairs its rows by index once more.
            _, vector = pairing.by_index({"X": here["X"], name: here[name]})
            pieces = (
                vector.iloc[at : at + len(own)].set_axis(own)
                for at, own in zip(starts, labels, strict=True)
            )
            blocks.append(list(map(dask.delayed, pieces)))
        else:
            blocks.append(_delayed(_cut_like(_as_vector(here[name], name), name, lengths)))
    return starts, blocks


def _cut_like(vector: Any, name: str, lengths: tuple[int, ...]) -> Any:
    vector = _with_known_rows(vector)
    if len(vector) != sum(lengths):
        raise ValueError(f"{name} has {len(vector)} entries, but X has {sum(lengths)} rows")
    return vector.rechunk((lengths,))


def _delayed(array: Any) -> Any:
    # Fusing each array's graph apart would read a source that they share once for each.
    return array.to_delayed(optimize_graph=False).ravel()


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


def _array_blocks(given: dict[str, Any]) -> tuple[list[int], list[Any]]:
    """Return the first row of each block, and the blocks of X, y and any sample weights."""
    alike = dask_order.share_their_frames(list(given.values()))
    if not alike:  # An array has no index, so this refuses any rows that moved.
        pairing.require_keys(given)
    X = _as_array(given["X"], "X")
    if X.ndim != 2:
        raise ValueError(f"X must be 2-D, samples by members, but has shape {X.shape}")
    vectors = {name: _as_vector(value, name) for name, value in list(given.items())[1:]}

    # Arrays of one source have blocks of unknown but equal lengths, which each task checks.
    # Anything else of unknown length costs a pass to count.
    arrays = [X, *vectors.values()]
    unknown = all(math.isnan(a.shape[0]) and a.numblocks[0] == X.numblocks[0] for a in arrays)
    if not (alike and unknown):
        X = _with_known_rows(X)
        vectors = {name: _cut_like(vector, name, X.chunks[0]) for name, vector in vectors.items()}
    if 0 in X.shape:
        raise ValueError(f"X is empty: it has shape {X.shape}")
    if X.numblocks[1] > 1:
        X = X.rechunk({1: -1})

    starts = np.nan_to_num(np.cumsum([0, *X.chunks[0][:-1]])).astype(int).tolist()  # 0 if unknown.
    return starts, [_delayed(array) for array in (X, *vectors.values())]
