"""The arguments of `Blend.apply`, as predictions to mix."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np

from ..common.arrays import Floats
from ..common.text import listing
from ..tables.frames import Frame, is_frame
from ..tables.labels import ranks
from ..tables.names import member_columns
from ..tables.new_predictions import in_one_table
from ..tables.table import Read, Request
from . import arguments
from .apply import Blender, Located


def _columns_of(blender: Blender, shape: tuple[int, ...]) -> list[int]:
    """Return where the kept members are on the last axis of an array."""
    kept, offered = len(blender.wanted), blender.n_offered
    if len(shape) not in (2, 3) or shape[-1] not in (kept, offered):
        raise ValueError(
            f"the last axis must hold the {kept} kept members or all {offered} that were offered, "
            f"but the predictions have shape {shape}"
        )
    return [each.position for each in blender.wanted] if shape[-1] == offered else [*range(kept)]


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
    places = [place for holder in holders for place in arguments.by_places(holder, [], [])]
    if not holders and (by is not None or any(frame.has(request.by) for frame in frames)):
        places = arguments.by_places(None, frames, request.by)
    return Located(frames, members, places, request), partial(
        arguments.side_by_side, [*frames, *holders]
    )


def blend(
    blender: Blender, predictions: Any, by: Any, id: Any, ignore: Any, members: Any
) -> Floats:
    """Do the work of `Blend.apply`."""
    located, read = locate(blender, predictions, by, arguments.as_request(id, ignore, members))
    empty = np.empty((0, len(blender.classes)) if len(blender.classes) > 2 else 0)
    return np.concatenate(
        [empty, *(blender.mix(*block[1:]) for block in blender.blocks(located, read))]
    )
