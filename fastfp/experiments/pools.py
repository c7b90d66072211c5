"""The folds of a data set, and the votes of the 100 members on each."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import sklearn
from sklearn.model_selection import StratifiedKFold

from .. import __version__
from ..common.arrays import Floats
from . import bagging
from .bagging import RowIndices, Svm
from .datasets import fingerprint
from .storage import cached

FOLDS = 3
MEMBERS = 100
SVMS = (
    *(Svm(C, gamma) for C in (1.0, 10.0) for gamma in (1.0, 0.25, 4.0)),
    *(Svm(C) for C in (0.1, 1.0)),
)
_TRIAL_MEMBERS = 5  # The size of the ensembles that candidate kernels are judged by.
_ENOUGH_HELD_OUT = 2000  # Rows. Once this many are held out, more inner folds add little.
_CACHE_FORMAT = 1  # Raise it with any change to `bagging.votes` that can change a vote.


class Votes(NamedTuple):
    """The members' ±1 votes on the rows that they were bagged from, and on unseen rows."""

    X: Floats
    y: Floats
    X_unseen: Floats
    y_unseen: Floats

    def accuracy(self, weights: Floats) -> float:
        """Return the weighted vote's percentage on unseen rows. Ties go to the larger class."""
        scores = self.X_unseen @ weights
        predicted = np.where(scores == 0, 1.0 if self.y.sum() > 0 else -1.0, np.sign(scores))
        return 100.0 * float(np.mean(predicted == self.y_unseen))


class Fold(NamedTuple):
    """One fold: `test` is scored, and every choice is made on `inner`, which lacks its rows."""

    svm: Svm
    inner: list[Votes]
    test: Votes


Split = tuple[RowIndices, RowIndices]


def _split(y: Floats, rows: RowIndices, seed: int) -> list[Split]:
    folds = StratifiedKFold(FOLDS, shuffle=True, random_state=seed).split(rows, y[rows])
    return [(rows[seen], rows[unseen]) for seen, unseen in folds]


def _plan(y: Floats, seed: int) -> list[tuple[Split, list[Split]]]:
    plan = []
    for outer in _split(y, np.arange(len(y)), seed):
        inner = _split(y, outer[0], seed)
        plan.append((outer, inner[: -(-_ENOUGH_HELD_OUT // len(inner[0][1]))]))
    return plan


def count_svms(y: Floats, seed: int) -> int:
    """Return how many SVMs `folds` trains or finds in the cache."""
    per_inner = MEMBERS + len(SVMS) * _TRIAL_MEMBERS
    return sum(MEMBERS + per_inner * len(inner) for _, inner in _plan(y, seed))


def folds(
    X: Floats, y: Floats, seed: int, bag_rows: int, cache: Path, tick: Callable[[int], object]
) -> Iterator[Fold]:
    """Yield each fold, with the kernel that its inner folds prefer. `tick` counts SVMs."""
    data = fingerprint(X, y)

    def pool(split: Split, svm: Svm, members: int, *, trial: bool = False) -> Votes:
        seen, unseen = split
        rng = np.random.default_rng([seed, int(seen.sum())])
        bags = rng.integers(len(seen), size=(members, min(bag_rows, len(seen))))
        queries = unseen if trial else np.concatenate(split)  # A trial fits no weights.
        rows = fingerprint(*(part.astype(np.float64) for part in (seen, bags, queries)))
        key = f"{_CACHE_FORMAT} {__version__} {sklearn.__version__} {data} {rows} {svm!r}"
        trained = False

        def train() -> bytes:
            nonlocal trained
            trained = True
            ayes = bagging.votes(X[seen], y[seen], bags, svm, X[queries], lambda: tick(1))
            return np.packbits(ayes).tobytes()

        bits = np.frombuffer(cached(cache, key, train), np.uint8)
        if not trained:
            tick(members)
        votes = 2.0 * np.unpackbits(bits, count=len(queries) * members).reshape(-1, members) - 1
        return Votes(votes[: -len(unseen)], y[seen], votes[-len(unseen) :], y[unseen])

    def merit(svm: Svm, inner: list[Split]) -> float:
        trials = (pool(split, svm, _TRIAL_MEMBERS, trial=True) for split in inner)
        return round(sum(trial.accuracy(np.ones(_TRIAL_MEMBERS)) for trial in trials), 9)

    for outer, inner in _plan(y, seed):
        svm = SVMS[np.argmax([merit(candidate, inner) for candidate in SVMS])]
        yield Fold(svm, [pool(split, svm, MEMBERS) for split in inner], pool(outer, svm, MEMBERS))
