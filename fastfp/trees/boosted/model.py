"""What compression needs of a boosted model, whichever library it is from."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...common.arrays import Floats
from .. import sklearn_private
from .losses import Curvature


class Kept(NamedTuple):
    """A tree of the new model: an old one, with each value times `factor`, plus `shift`.

    With a factor of 0 it must become a single leaf, or its splits would count as important.
    """

    tree: int
    factor: float
    shift: float

    def applied_to(self, values: Any) -> Floats:
        """Return the new values."""
        return self.factor * np.asarray(values, np.float64) + self.shift


Rounds = Sequence[Sequence[Kept]]  # Each has a tree for each score.


class Boosted(ABC):
    """A model whose raw scores, one for each class or a single one, are a constant plus trees.

    Attributes
    ----------
    scores
        For each tree up to the best round, the score that it adds to.
    curvature
        That of the model's loss.
    """

    scores: NDArray[np.intp]
    curvature: Curvature

    def __init__(self, model: Any) -> None:
        self.model = model

    @abstractmethod
    def raw(self, X: Any) -> NDArray[Any]:
        """Return the library's own raw scores."""

    @abstractmethod
    def outputs(self, X: Any) -> Floats:
        """Return what each tree adds for each row, as (trees, rows), by the library's routing."""

    @abstractmethod
    def rebuilt(self, rounds: Rounds) -> Any:
        """Return a new model of the same type, with these trees."""

    @cached_property
    def trees_by_score(self) -> list[NDArray[np.intp]]:
        """The trees that add to each score."""
        return [np.flatnonzero(self.scores == k) for k in range(self.scores.max() + 1)]

    def sums(self, outputs: Floats) -> Floats:
        """Add up the trees' `outputs` for each score."""
        return np.array([outputs[own].sum(axis=0) for own in self.trees_by_score])

    def count(self, X: Any) -> int:
        """Return the number of rows."""
        return int(X.shape[0]) if hasattr(X, "shape") else len(X)

    def take(self, X: Any, rows: NDArray[np.intp]) -> Any:
        """Return some rows."""
        return sklearn_private.take_rows(X, rows)
