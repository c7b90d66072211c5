"""What is predicted: a number, or one of some classes."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..common.arrays import Floats
from .outputs import on_common_scale

TASKS = ("binary", "multiclass", "regression")


class Task(NamedTuple):
    """The classes, as text; none for regression. Of two, the second is the positive one."""

    classes: tuple[str, ...] = ()

    @property
    def name(self) -> str:
        """One of `TASKS`."""
        return {0: "regression", 2: "binary"}.get(len(self.classes), "multiclass")

    @property
    def width(self) -> int:
        """How many numbers a prediction is, on the common scale."""
        return len(self.classes) if len(self.classes) > 2 else 1

    @property
    def chance(self) -> float:
        """The probability of each class under a blind guess; 0 for regression."""
        return 1 / len(self.classes) if self.classes else 0.0

    def targets(self, values: NDArray[Any]) -> Floats:
        """Return what a perfect member would predict, given numbers or class indices."""
        output = "label" if self.classes else "value"
        return on_common_scale(values, output, len(self.classes)).astype(np.float64)
