"""`Source`: the rows to weight members on. Tables and the estimators each supply one."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..common.arrays import Floats
from ..statistics.by_folds import Columns
from ..statistics.folds import Split
from .outputs import LIMITS_AS_STORED, first_out_of_range
from .task import Task


class Unchecked:
    """Members that are stored on the common scale, for a reader that checks them as it goes.

    Iterating checks them instead. `unread` yields each member's values, or is a matrix with the
    members first. `refuse` is given a faulty member's index, and names the fault.
    """

    def __init__(
        self, unread: Iterable[NDArray[Any]], output: str, refuse: Callable[[int], object]
    ) -> None:
        self._unread, self._output, self._refuse = unread, output, refuse
        self.limits = LIMITS_AS_STORED[output]

    def columns(self) -> Columns:
        """Return each member's values, which are valid if finite and within `limits`."""
        if not isinstance(self._unread, np.ndarray | list):
            self._unread = list(self._unread)
        return self._unread

    def checked(self) -> Iterable[NDArray[Any]]:
        """Return a valid matrix as it is, or else an iterator that checks each member."""
        whole = self.columns()
        valid = isinstance(whole, np.ndarray) and first_out_of_range(whole, self._output) is None
        return whole if valid else iter(self)

    def __iter__(self) -> Iterator[NDArray[Any]]:
        for index, values in enumerate(self.columns()):
            if first_out_of_range(values, self._output) is not None:
                self._refuse(index)
            yield values


class Block(NamedTuple):
    """Some samples, on the common scale of `outputs`.

    Attributes
    ----------
    predictions
        One array for each member, shaped like `targets`. It is iterated once, by the thread that
        reduces the block, so a generator can put off the work of parsing until then. An array
        with the members on its first axis is read in its own layout, and `Unchecked` members
        are checked in the same read that reduces them.
    targets
        Of shape (samples,) or, for more than two classes, (samples, classes).
    weights
        Sample weights; None for equal ones.
    parts
        Each sample's fold, or its part if the source has `splits`. None puts all in part 0.
    groups
        Each sample's place among the source's `groups`. With those, a prediction may be NaN.
    """

    predictions: Iterable[NDArray[Any]]
    targets: Floats
    weights: Floats | None = None
    parts: NDArray[np.intp] | None = None
    groups: NDArray[np.intp] | None = None


@dataclass(frozen=True, eq=False)
class Sample:
    """Some of the samples that have weight, spread evenly and in their order. See `Block`."""

    predictions: Floats
    targets: Floats
    groups: NDArray[np.intp]

    @cached_property
    def constant_error(self) -> float:
        """The mean squared error of the best constant."""
        return float(np.sum(self.targets.var(axis=0)))


class Kind(Enum):
    """The kinds of doubt. `BACKWARD` and `ZEROS` count even if the member gets no weight."""

    NAME = auto()
    COPY = auto()  # It surely gives the target away.
    LEAK = auto()  # It may.
    SCALE = auto()
    ZEROS = auto()
    BACKWARD = auto()  # It surely scores the wrong classes.
    WEAK = auto()  # It may.
    UNRELATED = auto()


class Doubt(NamedTuple):
    """What speaks against a member, or against the blend if `member` is None."""

    member: Any
    reason: str
    kind: Kind


class Source(ABC):
    """Out-of-sample predictions of a pool's members, in blocks of rows.

    Attributes
    ----------
    task, n_members
        What is predicted, and by how many members.
    baseline
        A constant prediction that any useful member beats.
    splits
        How cross-validation combines the parts; None holds out each in turn.
    groups, n_parts
        The labels of any groups with weights of their own, and how many parts each has.
    unscaled
        Whether some members give scores, which only rank the rows.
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
    groups: Sequence[Any] = ()
    n_parts = 1
    unscaled = False
    threads: int = 1
    labels: NDArray[Any] | None = None
    quiet: bool | None = True

    @abstractmethod
    def blocks(self) -> Iterator[Block]:
        """Yield every sample once."""

    @abstractmethod
    def name(self, member: int) -> str:
        """Return what messages call a member."""

    @abstractmethod
    def overrules(self, doubt: Doubt) -> bool:
        """Return whether the user has settled a doubt, or it cannot arise here."""

    @abstractmethod
    def refusal(self, doubt: Doubt) -> str:
        """Return the message for a doubt, with its remedy."""

    def doubts(self, sample: Sample) -> list[Doubt]:
        """Return the doubts that only the source can have, as of a member's name."""
        return []

    def hidden_variance(self) -> Floats | None:
        """Return, after a pass, each member's squared error that its predictions do not show."""
        return None
