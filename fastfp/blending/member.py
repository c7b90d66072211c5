"""Where a member's predictions are, what they looked like at the fit, and reading them."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..common import validation
from .outputs import NO_LOGARITHM, first_out_of_range, on_common_scale
from .tables import Cells

_WHOLE_BELOW = 2.0**64  # Any larger float is whole, and is no key.
_SIZE_SAMPLE = 300
_LEAST_LOGITS = 20  # Fewer may lie from 0 to 1 by chance.
_FAULTS = {
    "value": "{} is not a finite number",
    "vote": "{} is not a vote, from -1 to 1",
    "probability": "{} is not a probability; for margins or logits, use --logits (logits=True)",
    "log1p": f"{{}} is too low: {NO_LOGARITHM}",
}


def typical_size(values: NDArray[Any]) -> float:
    """Return a median of the absolute values, from an even sample of them."""
    sizes = np.abs(values[:: len(values) // _SIZE_SAMPLE | 1])
    sizes.sort()
    return float(sizes[len(sizes) // 2])


def are_whole(values: NDArray[Any]) -> bool:
    """Return whether finite numbers are all whole."""
    return float(values[0]).is_integer() and bool(np.all(values == np.rint(values)))


class Seen(NamedTuple):
    """What the first rows of a member were like. New predictions are compared with it.

    Attributes
    ----------
    name, columns
        The member's name, and those of its columns if its table had names.
    size
        The median absolute value of a single column of numbers.
    whole
        Whether such a column held whole numbers only.
    """

    name: str
    columns: tuple[str, ...]
    size: float | None = None
    whole: bool | None = None


class MemberColumns(NamedTuple):
    """A member, its table's place among those that are read, its columns, and what they hold."""

    name: str
    table: int
    columns: list[int]
    output: str

    def seen_in(self, top: Cells) -> Seen:
        """Describe the member's first rows."""
        table = top.header
        names = tuple(table.names[i] for i in self.columns) if table.named else ()
        single = len(self.columns) == 1 and self.output != "label"
        if not single or (values := top.numbers_or_none(self.columns[0])) is None:
            return Seen(self.name, names)
        size = typical_size(values)
        whole = size < _WHOLE_BELOW and are_whole(values)
        return Seen(self.name, names, float(f"{min(size, 1e308):.2g}"), whole)

    def warn_unless_logits(self, top: Cells) -> None:
        """Warn if what should be logits looks like probabilities."""
        if self.output != "logit" or len(top) < _LEAST_LOGITS:
            return
        columns = map(top.numbers_or_none, self.columns)
        if all(c is not None and first_out_of_range(c, "probability") is None for c in columns):
            validation.warn(
                f"the member {self.name!r} is read as logits, but lies from 0 to 1 as "
                "probabilities do"
            )

    def read(self, cells: Cells, classes: Sequence[str]) -> NDArray[Any]:
        """Return the member's checked predictions, on the common scale."""
        if self.output == "label":
            return on_common_scale(cells.codes(self.columns[0], classes), "label", len(classes))
        vectors = [cells.numbers(column, check=False) for column in self.columns]
        for column, vector in zip(self.columns, vectors, strict=True):
            if (index := first_out_of_range(vector, self.output)) is not None:
                kind = self.output if np.isfinite(vector[index]) else "value"
                cells.fail(index, column, _FAULTS.get(kind, _FAULTS["probability"]))
        values = vectors[0] if len(vectors) == 1 else np.array(vectors).T
        return on_common_scale(values, self.output, len(classes))
