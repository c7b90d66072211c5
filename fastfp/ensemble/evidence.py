"""Honest outputs of a pool, reduced block by block to a `Problem`."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.model_selection import check_cv
from tqdm.auto import tqdm

from ..kernels.policy import Floats
from ..problem import Problem
from . import out_of_bag, weighting
from .members import Member, Task, block_size, outputs_of, take_rows
from .pools import Pool


def resolve_cv(pool: Pool, cv: Any) -> Any:
    """Return "oob", "prefit" or what describes the folds; refuse what cannot be honest."""
    if not isinstance(cv, str):
        if len(pool.frozen) == len(pool.models):
            raise ValueError('frozen models cannot be refitted in folds; use cv="oob" or "prefit"')
        return cv
    if cv == "auto":
        if pool.frozen:
            mixed = len(pool.frozen) < len(pool.models)
            raise ValueError(
                'cv="auto" cannot know whether frozen models have seen these rows. Use cv="oob" '
                'for a bagged ensemble\'s own training rows, or cv="prefit" for unseen rows'
                + (", or a number of folds to fit the unfrozen models too" if mixed else "")
            )
        return "oob" if pool.has_bags else 5
    if cv not in ("oob", "prefit"):
        raise ValueError(f'cv must be "auto", "oob", "prefit", a number or a splitter, not {cv!r}')
    if cv == "oob" and not pool.bagged:
        raise ValueError('a list of models has no out-of-bag rows; use folds or cv="prefit"')
    return cv


class Evidence:
    """Fits a pool as far as its honest outputs require, and reduces them.

    Attributes
    ----------
    problem
        On the members' errors; or, if `centred`, on outputs and targets less `centre`, with two
        classes as ±1.
    agreement
        Each member's inner product with the centred target: not positive if worse than chance.
    rows_left_out
        How many rows had no honest output.
    """

    def __init__(
        self,
        pool: Pool,
        task: Task,
        data: tuple[Any, NDArray[Any], Floats | None],
        *,
        centred: bool,
        n_jobs: int | None,
        verbose: bool,
    ) -> None:
        self.pool, self.task, self.centred = pool, task, centred
        self._X, self._y, self._weights = data
        self._n_jobs, self._verbose = n_jobs, verbose
        self._members: list[Member] | None = None
        self._used = np.zeros(len(self._y), bool)
        self.agreement: Any = 0.0
        if task.classes is None:
            self.centre = float(np.average(self._y, weights=self._weights))
        else:
            self.centre = 1 / len(task.classes)

    def gather(self, cv: Any, groups: Any) -> None:
        """Build `problem`, from a `cv` that `resolve_cv` has returned."""
        with tqdm(desc="Member outputs", unit=" rows", disable=not self._verbose) as self._progress:
            if not isinstance(cv, str):
                chunks = self._from_folds(cv, groups)
            else:
                self._progress.reset(len(self._y))
                self._members, parent = self._fit(None)
                if cv == "oob":
                    chunks = self._out_of_bag(self._members, parent)
                else:
                    chunks = self._held_out(self._members, np.arange(len(self._y)))
            self.problem = Problem.from_chunks(chunks)
        self.rows_left_out = int(np.count_nonzero(~self._used))

    def members(self, positions: Sequence[int]) -> list[Member]:
        """Return these members, fitted on all rows. After folds, only they are fitted."""
        if self._members is None:
            return self._fit(None, positions)[0]
        return [self._members[k] for k in positions]

    def _fit(
        self, rows: NDArray[np.intp] | None, only: Sequence[int] | None = None
    ) -> tuple[list[Member], Any]:
        X, y, weights = self._X, self._y, self._weights
        if rows is not None:
            X, y, weights = take_rows(X, rows), y[rows], None if weights is None else weights[rows]
        return self.pool.fit(self.task, X, y, weights, self._n_jobs, only)

    def _from_folds(self, cv: Any, groups: Any) -> Iterator[weighting.Chunk]:
        splitter = check_cv(cv, self._y, classifier=self.task.classes is not None)
        folds = list(splitter.split(self._X, self._y, groups))
        self._progress.reset(sum(len(test) for _, test in folds))
        for train, test in folds:
            train, test = (np.arange(len(self._y))[rows] for rows in (train, test))
            yield from self._held_out(self._fit(train)[0], test)

    def _held_out(self, members: list[Member], rows: NDArray[np.intp]) -> Iterator[weighting.Chunk]:
        size = block_size(members)
        for start in range(0, len(rows), size):
            block = rows[start : start + size]
            yield self._chunk(self._outputs(members, block), block)
            self._progress.update(len(block))

    def _out_of_bag(self, members: list[Member], parent: Any) -> Iterator[weighting.Chunk]:
        bits = out_of_bag.find_unseen(parent, members, self._X, bool(self.pool.frozen))
        imputer, size = out_of_bag.Imputer(len(members)), block_size(members)
        for start in range(0, len(self._y), size):
            count = min(size, len(self._y) - start)
            unseen = np.unpackbits(bits[:, start // 8 : (start + size) // 8], 1, count).view(bool)
            judged = unseen.any(axis=0)
            block, unseen = start + np.flatnonzero(judged), unseen[:, judged]
            if len(block):
                weights = np.ones(len(block)) if self._weights is None else self._weights[block]
                outputs = imputer.fill(self._outputs(members, block, unseen), unseen.T, weights)
                yield self._chunk(outputs, block)
            self._progress.update(count)
        # One more row for each member adds to the diagonal of G, and to nothing else.
        yield self._unit * np.diag(np.sqrt(imputer.hidden_variance())), np.zeros(len(members)), None

    @property
    def _binary(self) -> bool:
        return self.task.classes is not None and len(self.task.classes) == 2

    @property
    def _unit(self) -> float:
        return 2.0 if self.centred and self._binary else 1.0

    def _outputs(
        self, members: list[Member], rows: NDArray[np.intp], asked: NDArray[np.bool_] | None = None
    ) -> Floats:
        outputs = outputs_of(members, take_rows(self._X, rows), self._n_jobs, asked)
        return outputs[:, 1] if self._binary else outputs

    def _chunk(self, outputs: Floats, rows: NDArray[np.intp]) -> weighting.Chunk:
        self._used[rows] = True
        targets, classes = self._y[rows], self.task.classes
        if classes is not None:
            targets = weighting.one_hot(np.searchsorted(classes, targets), len(classes))
            targets = targets[:, 1] if self._binary else targets
        weights = None if self._weights is None else self._weights[rows]
        X, y, s = weighting.stack(outputs - self.centre, targets - self.centre, weights)
        self.agreement = self.agreement + (y if s is None else s * y) @ X
        if self.centred:
            return self._unit * X, self._unit * y, s
        return weighting.error_chunk(outputs, targets, weights)
