"""`Source`: where blending gets its rows. Arrays, files and the estimators each supply one."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..common.arrays import Floats
from ..statistics.folds import Split
from .task import Task


@dataclass(frozen=True)
class Unchecked:
    """Members that are stored on the common scale, for a reader that checks them as it goes.

    `columns` are valid if they are finite and within `limits`. Iterating gives the same columns
    `checked`, and names any fault.
    """

    columns: Iterable[NDArray[Any]]
    limits: tuple[float, float]
    checked: Iterable[NDArray[Any]]

    def __iter__(self) -> Iterator[NDArray[Any]]:
        return iter(self.checked)


class Block(NamedTuple):
    """Some samples, on the common scale of `outputs`.

    Attributes
    ----------
    predictions
        One array for each member, shaped like `targets`. It is iterated once, by the thread that
        reduces the block, so a generator can put off the work of parsing until then. An array
        with the members on its first axis is read in its own layout.
    targets
        Of shape (samples,) or, for more than two classes, (samples, classes).
    weights
        Sample weights; None for equal ones.
    parts
        Each sample's fold, or its part if the source has `splits`. None puts all in part 0.
    """

    predictions: Iterable[NDArray[Any]]
    targets: Floats
    weights: Floats | None = None
    parts: NDArray[np.intp] | None = None


class Source(ABC):
    """Out-of-sample predictions of a pool's members, in blocks that can be read again.

    Attributes
    ----------
    task, n_members
        What is predicted, and by how many members.
    baseline
        A constant prediction that any useful member beats.
    splits
        How cross-validation combines the parts; None holds out each in turn.
    threads
        How many threads should reduce blocks while the next is being read.
    labels
        The classes as the user's y holds them, for a metric that the user wrote.
    quiet
        Whether to hide the progress of further passes; None shows it on a terminal.
    """

    task: Task
    n_members: int
    baseline: float
    splits: Sequence[Split] | None = None
    threads: int = 1
    labels: NDArray[Any] | None = None
    quiet: bool | None = True

    @abstractmethod
    def blocks(self) -> Iterator[Block]:
        """Yield every sample once, from the start."""

    def hidden_variance(self) -> Floats | None:
        """Return, after a pass, each member's squared error that its predictions do not show."""
        return None
