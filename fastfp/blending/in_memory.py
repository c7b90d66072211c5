"""The arguments of `Blend.apply` and `Blend.forecast`, as predictions to mix."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np

from ..common.arrays import Floats
from ..common.pairing import is_pandas
from ..common.text import listing
from ..tables.frames import Frame, is_frame, keys_of
from ..tables.labels import ranks
from ..tables.names import member_columns
from ..tables.new_predictions import in_one_table
from ..tables.table import Read, Request, find_place
from . import arguments
from .apply import Blender, Located
from .intervals import Intervals

_BLOCK_ENTRIES = 1 << 16


def _columns_of(blender: Blender, shape: tuple[int, ...]) -> Any:
    """Return where the kept members are on the last axis of an array."""
    kept, offered = len(blender.wanted), blender.n_offered
    if len(shape) not in (2, 3) or shape[-1] not in (kept, offered):
        raise ValueError(
            f"the last axis must hold the {kept} kept members or all {offered} that were offered, "
            f"but the predictions have shape {shape}"
        )
    return blender.positions if shape[-1] == offered else np.arange(kept)


def _by_member(blender: Blender, predictions: Any) -> list[Any]:
    """Return each kept member's own predictions. A mapping may have an entry for each class."""
    if not isinstance(predictions, Mapping):
        array = np.asanyarray(predictions)
        return [array[..., i] for i in _columns_of(blender, array.shape)]
    wanted, values = [each.name for each in blender.wanted], list(predictions.values())
    found = member_columns(wanted, list(map(str, predictions)), blender.classes, renamed=True)
    if missing := [name for name in wanted if name not in found]:
        raise ValueError(f"the predictions lack the member {listing(missing)}")
    groups, by_rank = (
        ([values[i] for i in found[name]] for name in wanted),
        np.argsort(ranks(blender.classes)),
    )
    return [own[0] if len(own) == 1 else np.column_stack(own)[:, by_rank] for own in groups]


def _own_tables(blender: Blender, predictions: Any) -> dict[str, Any]:
    """Return each kept member's table, by what messages call it."""
    given = {}
    for each, value in zip(blender.wanted, _by_member(blender, predictions), strict=True):
        flipped = each.output == "complement" and arguments.is_named_series(value)
        by_name = flipped or arguments.says_its_class(value, each.name, blender.classes)
        given[f"member {each.name!r}"] = value.to_frame() if by_name else value
    return given


def locate(blender: Blender, predictions: Any, by: Any, request: Request) -> tuple[Located, Read]:
    """Find the members and the groups' labels, and pair their rows."""
    mapping = predictions if isinstance(predictions, Mapping) else {}
    names, labels = arguments.split_by(by, list(mapping.values()) or [predictions])
    request = request._replace(by=names if names and labels is None else list(blender.fitted.by))
    found, given = None, {"predictions": predictions}
    if is_frame(predictions):
        frames = [Frame(predictions, "predictions")]
        found = in_one_table(blender.wanted, frames[0], blender.classes, blender.n_offered)
        if found is None and blender.n_offered > 1:
            raise ValueError(
                f"the predictions lack the member {listing(w.name for w in blender.wanted)}"
            )
        predictions = {
            blender.wanted[0].name: predictions
        }  # Unless found, it is the only member's.
    if found is None:
        given = _own_tables(blender, predictions)
        frames = [Frame(value, origin) for origin, value in given.items()]
    request = blender.with_key(frames, request)
    frames = arguments.paired(given, dict(zip(given, frames, strict=True)), request.id)
    members, first = blender.locate(frames, found, request), next(iter(given.values()))

    own = [] if labels is None else [labels]
    if not own and request.by and all(name in mapping for name in request.by):
        own = [mapping[name] for name in request.by]
    holders = [arguments.paired_labels(each, first, frames[0]) for each in own]
    places = [place for holder in holders for place in arguments.label_places(holder)]
    if not holders and (by is not None or any(frame.has(request.by) for frame in frames)):
        places = [find_place(frames, name) for name in request.by]
    return Located(frames, members, places, request), partial(
        arguments.side_by_side, [*frames, *holders]
    )


def _as_rows(blender: Blender, predictions: Any) -> tuple[Any, bool]:
    """Return the predictions with an axis of rows, and whether they lacked one.

    Plain numbers have no names or order to reconcile, and become one matrix.
    """
    if type(predictions) is not np.ndarray:
        if is_pandas(predictions) and predictions.ndim == 1:
            by_name = predictions.index.dtype.kind not in "iu"
            predictions = predictions.to_dict() if by_name else predictions.to_numpy()
        if isinstance(predictions, Mapping):
            row = [predictions.get(each.name) for each in blender.wanted]
            if not blender.groups and all([isinstance(value, float) for value in row]):  # noqa: C419
                return np.array([row]), True
            single = bool(predictions) and not any(map(np.ndim, predictions.values()))
            return {key: [v] for key, v in predictions.items()} if single else predictions, single
        if is_frame(predictions):
            return predictions, False
        predictions = np.asanyarray(predictions)
    return (predictions[None], True) if predictions.ndim == 1 else (predictions, False)


def _mix_matrix(blender: Blender, matrix: Any) -> Floats | None:
    """Mix plain numbers. Return None for what must be read as tables, which names any fault."""
    if not (
        type(matrix) is np.ndarray and matrix.ndim == 2 and matrix.size and matrix.dtype.kind == "f"
    ):
        return None
    columns, blocks = _columns_of(blender, matrix.shape), []
    for start in range(0, len(matrix), size := _BLOCK_ENTRIES // len(columns) + 1):
        if not blender.are_sound(values := matrix[start : start + size].T[columns]):
            return None
        blocks.append(blender.mix(values, blender.weights))
    return blocks[0] if len(blocks) == 1 else np.concatenate(blocks)


def blend(blender: Blender, predictions: Any, by: Any, id: Any, ignore: Any, members: Any) -> Any:
    """Do the work of `Blend.apply`."""
    predictions, single = _as_rows(blender, predictions)
    if (
        by is id is ignore is members is None
        and (mixed := _mix_matrix(blender, predictions)) is not None
    ):
        return mixed[0] if single else mixed
    if single and isinstance(by, tuple) and len(by) > 1 and by != blender.fitted.by:
        by = np.array([by], object)
    elif single and by is not None and np.ndim(by) == 0:
        by = None if by in blender.fitted.by else [by]
    located, read = locate(blender, predictions, by, arguments.as_request(id, ignore, members))
    empty = np.empty((0, len(blender.classes)) if len(blender.classes) > 2 else 0)
    mixed = np.concatenate(
        [empty, *(blender.mix(*block[1:]) for block in blender.blocks(located, read))]
    )
    return mixed[0] if single else mixed


def forecast(blender: Blender, table: Any, alias: str, by: Any, members: Any) -> Any:
    """Do the work of `Blend.forecast`."""
    if not is_frame(table) or hasattr(type(table), "column_names"):
        raise TypeError(f"table must be a pandas or Polars DataFrame, not {type(table).__name__}")
    located, read = locate(blender, table, by, arguments.as_request(None, None, members))
    intervals, keys = Intervals(blender, located), keys_of(table)
    blocks = [columns for _, columns in intervals.blocks(read)]
    found = {keys[i]: table[keys[i]] for i in intervals.carried if i < len(keys)}
    if not isinstance(alias, str) or not alias or alias in found:
        raise ValueError(f"alias must be a name that none of the ids has, not {alias!r}")
    for suffix in "", *intervals.ends:
        found[alias + suffix] = np.concatenate([np.empty(0), *(block[suffix] for block in blocks)])
    return type(table)(found, index=table.index) if is_pandas(table) else type(table)(found)
