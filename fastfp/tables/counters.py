"""Whole numbers that a constant beats, beside members with fractions: a key, such as a store."""

import re

import numpy as np

from ..common.arrays import Floats
from ..solvers.losses.convex import Pinball
from ..weighting.metrics import metric_named
from .layout import Layout
from .names import folded, is_bound
from .table import Member, Place, Read, are_whole

_LEAST_ROWS = 10
_COPIES_TARGETS = re.compile(r"naive|last|lag|season")  # A forecast that is whole if they are.


def is_whole_column(member: Member) -> bool:
    """Return whether the first rows of a member's column are whole numbers."""
    values = member.table.top.numbers_or_none(member.columns[0])
    return values is not None and are_whole(values)


def is_key(name: str, values: Floats, y: Floats, quantile: float | None) -> bool:
    """Judge a member that is whole, beside others that are not; by pinball loss if `quantile`."""
    forecast = _COPIES_TARGETS.search(folded(name)) or is_bound(name) or not np.ptp(values)
    if forecast or len(y) < _LEAST_ROWS or not are_whole(values):
        return False
    if quantile is None:
        return bool(np.mean((values - y) ** 2) > y.var())
    loss = Pinball(quantile, 1 - quantile)
    own, constant = (loss.value(each - y).mean() for each in (values, np.quantile(y, quantile)))
    return bool(own > constant)


def find_keys(layout: Layout, members: list[Member], read: Read) -> list[Place]:
    """Return such columns of a regression's one table with names, judged by its first block."""
    request, (table, column) = layout.request, layout.target
    if request.members or not (layout.lone and members[0].table.named):
        return []
    if len(whole := list(filter(is_whole_column, members))) in (0, len(members)):
        return []
    places = [member.places[0] for member in whole]
    rows = next(read(places, len(members)))
    y = rows[table].numbers(column).astype(np.float64)
    quantile = None if metric_named(request.metric).squared else request.quantile
    found = ((place, rows[place.table].numbers_or_none(place.column)) for place in places)
    return [p for p, values in found if values is not None and is_key(p.name, values, y, quantile)]
