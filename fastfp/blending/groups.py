"""Groups of rows with weights of their own: their labels, and the members that a group lacks."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..common.arrays import Flags, Floats, read_only
from ..common.spelling import MISSING, plain_id
from ..tables.table import Cells, Member, Place, Rows
from .member import read

MOST_WEIGHTS = 10_000_000  # Of all groups together.
_NO_LABEL = {"", "nan", "NaT", "None"}

Label = Any  # A number or a text; for several columns, a tuple of them.
Codes = NDArray[np.intp]


def _by_value(label: Label) -> Label:
    """Return one spelling of a label, however a frame or a file stores it."""
    if isinstance(label, tuple):
        return tuple(map(_by_value, label))
    fraction = isinstance(label, float) and label % 1  # It may have been a float32.
    text = plain_id(f"{label:.7g}" if fraction else str(label).strip())
    return text.lstrip("0") if text.isdecimal() else text  # pandas reads 007 as 7.


def _labels_in(cells: Cells, column: int) -> tuple[Sequence[Label], Codes]:
    if column in cells.table.opaque_columns:
        cells.fail(0, column, "{} is a duration or a period; label the groups by numbers or text")
    distinct, which = cells.labels(column)
    for i, label in enumerate(distinct):
        if label != label or label in _NO_LABEL:
            cells.fail(int(np.argmax(which == i)), column, "{} is no label of a group")
    return distinct, which


def labels_of(rows: Rows, places: Sequence[Place]) -> tuple[Sequence[Label], Codes]:
    """Return the distinct labels of some rows, and which of them each row has."""
    found = [_labels_in(rows[place.table], place.column) for place in places]
    if len(found) == 1:
        return found[0]
    joint = np.zeros(len(found[0][1]), np.intp)
    for distinct, which in found:
        _, first, joint = np.unique(joint * len(distinct) + which, True, True)
    columns = ([distinct[i] for i in which[first].tolist()] for distinct, which in found)
    return list(zip(*columns, strict=True)), joint


class GroupWeights(Mapping[Label, dict[str, float]]):
    """Each group's weights, by its label and then by member. Users' pickles name this class.

    Attributes
    ----------
    labels, names, matrix
        The groups, the blend's members, and a row of weights for each group.
    """

    def __init__(self, labels: Sequence[Label], names: Sequence[str], matrix: Floats) -> None:
        self.labels, self.names, self.matrix = list(labels), tuple(names), read_only(matrix)

    @cached_property
    def _places(self) -> dict[Label, int]:
        return {label: i for i, label in enumerate(self.labels)}

    @cached_property
    def _places_by_value(self) -> dict[Label, int]:
        return {_by_value(label): i for i, label in enumerate(self.labels)}

    def place(self, label: Label) -> int | None:
        """Return a group's row: by its label as it is or, failing that, by the label's value."""
        found = self._places.get(label)
        return self._places_by_value.get(_by_value(label)) if found is None else found

    def require_sound(self, signed: bool) -> None:
        """Refuse what `Blend.fit` could not have found."""
        if self.matrix.shape != (len(self._places), len(self.names)) or not self.labels:
            raise ValueError("each group needs a label of its own, and a weight for each member")
        if not np.all(np.abs(self.matrix.sum(axis=1) - 1) <= 1e-6):
            raise ValueError("each group's weights must sum to 1")
        if not signed and self.matrix.min() < 0:
            raise ValueError("the weights of classifiers must not be negative")

    def __getitem__(self, label: Label) -> dict[str, float]:
        if (place := self.place(label)) is None:
            raise KeyError(label)
        return dict(zip(self.names, self.matrix[place].tolist(), strict=True))

    def __iter__(self) -> Iterator[Label]:
        return iter(self.labels)

    def __len__(self) -> int:
        return len(self.labels)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.labels, self.names, self.matrix)

    def __repr__(self) -> str:
        return f"GroupWeights({len(self):,} groups, {len(self.names)} members)"


def _missing(cells: Cells, column: int) -> Flags:
    if (words := cells.words(column)) is None:
        return np.isnan(cells.numbers(column, check=False))
    return np.array([word.lower() in MISSING for word in words])


class Gaps:
    """Reads members that may lack all of a group's rows, and refuses one that lacks only some.

    Attributes
    ----------
    lacking
        For each group and member, whether the member has no predictions there.
    """

    def __init__(self, members: Sequence[Member], classes: Sequence[str], groups: int) -> None:
        self._members, self._classes = members, classes
        self.lacking, self._seen = np.zeros((groups, len(members)), bool), np.zeros(groups, bool)

    def _read(self, member: Member, cells: Cells) -> NDArray[Any]:
        try:
            return read(member, cells, self._classes)
        except ValueError:
            present = np.flatnonzero(~_missing(cells, member.columns[0]))
        width = (len(self._classes),) * (len(self._classes) > 2)
        values = np.full((len(cells), *width), np.nan)
        if len(present):  # Any other fault is met again here.
            values[present] = read(member, cells.take(present), self._classes)
        return values

    def read(self, rows: Rows, codes: Codes) -> tuple[Floats, Flags]:
        """Return the predictions, members first and 0 where there is none, and mark those gaps."""
        if (more := codes.max() + 1 - len(self._seen)) > 0:
            self.lacking = np.pad(self.lacking, [(0, more), (0, 0)])
            self._seen = np.pad(self._seen, (0, more))
        values = np.array([self._read(m, rows[m.table]) for m in self._members], np.float64)
        gaps = np.isnan(values if values.ndim == 2 else values[..., 0])
        if gaps.any() or self.lacking.any():
            values[gaps] = 0.0
            self._require_whole_groups(rows, codes, gaps)
        self._seen[codes] = True
        return values, gaps

    def _require_whole_groups(self, rows: Rows, codes: Codes, gaps: Flags) -> None:
        new = np.flatnonzero(~self._seen[codes])[::-1]
        self.lacking[codes[new]] = gaps.T[new]  # As in each group's first row.
        for j, row in np.argwhere(gaps != self.lacking[codes].T)[:1].tolist():
            fault = "{} is missing, but earlier rows of its group are not"
            fault = fault if gaps[j, row] else "{} is given, but its group's first row is missing"
            fault += "; a member may lack all of a group's rows, or none"
            rows[self._members[j].table].fail(row, self._members[j].columns[0], fault)
        if (empty := gaps.all(axis=0)).any():
            first = self._members[0]
            fault = "{} is missing, and so is every other member's prediction"
            rows[first.table].fail(empty.argmax(), first.columns[0], fault)


def among(weights: Floats, present: Flags) -> Floats:
    """Return the weights of the members that are present, scaled to sum to 1 along the last axis.

    They are equal if no weight is left, or if the weights had both signs and offset each other.
    """
    rest = np.where(present, weights, 0.0)
    total, signed = rest.sum(axis=-1, keepdims=True), (weights < 0).any(axis=-1, keepdims=True)
    sound = (rest == weights).all(axis=-1, keepdims=True) | ((total > 0) & ~signed)
    equal = present / np.maximum(present.sum(axis=-1, keepdims=True), 1)
    return np.where(sound, rest / np.where(sound, total, 1.0), equal)


class ByGroup:
    """Blends new rows, each with its group's weights. A new group gets the `shared` ones."""

    def __init__(
        self,
        groups: GroupWeights,
        shared: Sequence[float],
        places: Sequence[Place],
        members: Sequence[Member],
        classes: Sequence[str],
    ) -> None:
        columns = len(first) if isinstance(first := groups.labels[0], tuple) else 1
        if len(places) != columns:
            raise ValueError(
                f"this blend has weights for each group; give the rows' labels in by=, as "
                f"{columns} column{'s' * (columns > 1)}"
            )
        self._groups, self._places = groups, places
        self._weights = np.vstack([groups.matrix, shared])
        self._gaps = Gaps(members, classes, len(groups))
        self._new: dict[Label, int] = {}

    def _code(self, label: Label) -> int:
        if (place := self._groups.place(label)) is None:
            return self._new.setdefault(label, len(self._groups) + len(self._new))
        return place

    def __call__(self, rows: Rows) -> Floats:
        """Return the blend of some rows, on the common scale."""
        distinct, which = labels_of(rows, self._places)
        codes = np.array(list(map(self._code, distinct)))[which]
        weights = self._weights.take(codes, 0, mode="clip")  # New groups take the shared ones.
        values, gaps = self._gaps.read(rows, codes)
        if gaps.any():
            weights = among(weights, ~gaps.T)
        return np.einsum("mj,jm...->m...", weights, values)
