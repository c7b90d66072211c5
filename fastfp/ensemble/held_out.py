"""A pool's out-of-sample predictions, as a source for blending."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from tqdm.auto import tqdm

from ..common import validation
from ..common.arrays import Floats, spans
from ..trees.building import FORESTS
from ..weighting.outputs import NO_LOGARITHM, on_common_scale
from ..weighting.source import Block, Doubt, Kind, Source
from . import bags, out_of_bag, traces
from .copies import find_copies
from .folds import DEFAULT_FOLDS, make_folds
from .members import Member, Response, block_size, outputs_of, take_rows
from .pools import Pool

_UNSEEN = 'give it unseen rows, pass it unfitted, or for a bagged ensemble use cv="oob"'
_PREDICT_Y = (
    "Each member must predict y by itself, and on y's scale: the stages of a boosted model, for "
    "example, do not. Check too that the rows of X and y are in one order."
)


class HeldOut(Source):
    """Fits a pool as far as its out-of-sample predictions require, and yields them.

    `data` is X, y and the sample weights, and `cv` is what `folds.resolve_cv` returned. Under
    folds, the pass fits the folds' members.
    """

    def __init__(
        self,
        pool: Pool,
        response: Response,
        data: tuple[Any, NDArray[Any], Floats | None],
        cv: Any,
        *,
        groups: Any = None,
        n_jobs: int | None = None,
        verbose: bool = False,
    ) -> None:
        self.task, self.pool, self._response = response.task, pool, response
        self._X, self._y, self._weights = data
        self._n_jobs, self._verbose = n_jobs, verbose
        self.labels, self.quiet = response.classes, not verbose
        if response.logarithmic and self._y.min() <= -1:
            row = self._y.argmin()
            raise ValueError(f"y holds {self._y[row]:g} at row {row}, but {NO_LOGARITHM}")
        self._values = np.log1p(self._y) if response.logarithmic else self._y
        self.baseline = self.task.chance or float(np.average(self._values, weights=self._weights))
        self._used = np.zeros(len(self._y), bool)
        self.n_members = 0  # Until the first fit.
        self._members: list[Member] = []  # Fitted on all rows; none under folds.
        self._folds: list[tuple[Any, Any]] = []
        self._unseen: NDArray[np.uint8] | None = None
        self._imputer: out_of_bag.Imputer | None = None
        if not isinstance(cv, str) or cv == "prefit":
            self._require_unseen()
        if isinstance(cv, str):
            self._members, parent = self._fit(None)
            if cv == "prefit" or (fault := self._use_bags(parent)) is None:
                return
            if cv == "oob":
                raise ValueError(
                    f"The out-of-bag rows do not represent the data: {fault}. Use more members, "
                    'cv="prefit" with unseen rows, folds with an unfitted ensemble, or, for a '
                    "forest, fastfp.compress_forest, which needs no bags"
                )
            cv = DEFAULT_FOLDS
        self._folds = make_folds(cv, self._X, self._y, groups, bool(self.task.classes))

    def _use_bags(self, parent: Any) -> str | None:
        """Take the out-of-bag rows, or return why they would mislead."""
        X, y, classify = self._X, self._y, bool(self.task.classes)
        unseen = bags.find_unseen(parent, self._members, X, bool(self.pool.frozen))
        if fault := out_of_bag.starved_rows(unseen, y, self._weights, classify):
            return f"{fault}, as class or sample weights can cause"
        # A forest's trees all recall copies alike, so copies favour none of them.
        if not isinstance(parent, FORESTS) and (copies := find_copies(X, y)) is not None:
            unseen, with_copies = bags.without_copies(unseen, copies), unseen
            if out_of_bag.is_starved_by_copies(with_copies, unseen, y, classify):
                return "rows repeat, and nearly every bag holds one of their copies"
        self._unseen = unseen
        return None

    def _require_unseen(self) -> None:
        for k, model in self.pool.frozen_by_place().items():
            if traces.shows_these_rows(model, self._X):
                with self.pool.blaming(k):
                    raise ValueError(f"the frozen model has seen these rows; {_UNSEEN}")

    def name(self, member: int) -> str:
        """Return what messages call a member."""
        return f"member {member}" if self.pool.bagged else self.pool.describe(member)

    def overrules(self, doubt: Doubt) -> bool:
        """Trust a member that is fitted here, or that is bagged and so is like the others."""
        if doubt.member is None:
            return doubt.kind is Kind.UNRELATED and not self.pool.all_frozen
        trusted = self.pool.bagged or doubt.member not in self.pool.frozen_by_place()
        return trusted or doubt.kind in (Kind.ZEROS, Kind.LEAK)

    def refusal(self, doubt: Doubt) -> str:
        """Return the message for a doubt, with its remedy."""
        if doubt.member is None:
            return f"Out of sample, the blend {doubt.reason}. {_PREDICT_Y}"
        remedy = (
            f"If it has seen these rows, {_UNSEEN}; if not, it needs no blend."
            if doubt.kind is Kind.COPY
            else _PREDICT_Y
        )
        return f"{self.name(doubt.member)}: the frozen model {doubt.reason}. {remedy}"

    @property
    def rows_left_out(self) -> int:
        """How many rows had no out-of-sample prediction, once they have been read."""
        return int(np.count_nonzero(~self._used))

    def members(self, positions: Sequence[int]) -> list[Member]:
        """Return these members, fitted on all rows. After folds, only they may need fitting."""
        if not self._members:
            return self._fit(None, positions)[0]
        return [self._members[k] for k in positions]

    def blocks(self) -> Iterator[Block]:
        """Yield the rows that have out-of-sample predictions."""
        everything = np.arange(len(self._y))
        total = sum(len(everything[test]) for _, test in self._folds) or len(everything)
        options = {"desc": "Member outputs", "unit": " rows", "disable": not self._verbose}
        with tqdm(total=total, **options) as progress:
            if self._unseen is not None:
                yield from self._out_of_bag(self._unseen, progress)
            elif not self._folds:
                yield from self._held_out(self._members, everything, progress)
            for train, test in self._folds:
                members = self._fit(everything[train])[0]
                yield from self._held_out(members, everything[test], progress)

    def hidden_variance(self) -> Floats | None:
        """Return the squared error that filling in the in-bag predictions has hidden."""
        return None if self._imputer is None else self._imputer.hidden_variance()

    def _fit(
        self, rows: NDArray[np.intp] | None, only: Sequence[int] | None = None
    ) -> tuple[list[Member], Any]:
        data = self._X, self._y, self._weights
        members, parent = self.pool.fit(self._response, data, rows, self._n_jobs, only)
        if only is None:
            if self._response.logits and not self.n_members and not any(m.logits for m in members):
                validation.warn(
                    "logits=True is ignored, since no member is read by its margins. For members "
                    'with both margins and probabilities, pass response_method="decision_function".'
                )
            self.n_members = len(members)
        return members, parent

    def _held_out(
        self, members: list[Member], rows: NDArray[np.intp], progress: Any
    ) -> Iterator[Block]:
        for span in spans(len(rows), block_size(members)):
            block = rows[span]
            yield self._block(self._outputs(members, block), block)
            progress.update(len(block))

    def _out_of_bag(self, bits: NDArray[np.uint8], progress: Any) -> Iterator[Block]:
        self._imputer, size = out_of_bag.Imputer(self.n_members), block_size(self._members)
        for start in range(0, len(self._y), size):
            count = min(size, len(self._y) - start)
            unseen = np.unpackbits(bits[:, start // 8 : (start + size) // 8], 1, count).view(bool)
            usable = unseen.any(axis=0)
            block, unseen = start + np.flatnonzero(usable), unseen[:, usable]
            if len(block):
                weights = np.ones(len(block)) if self._weights is None else self._weights[block]
                outputs = self._outputs(self._members, block, unseen)
                yield self._block(self._imputer.fill(outputs, unseen, weights), block)
            progress.update(count)

    def _outputs(
        self, members: list[Member], rows: NDArray[np.intp], asked: NDArray[np.bool_] | None = None
    ) -> Floats:
        """Return the members' predictions on the common scale, with the members first."""
        outputs = outputs_of(members, take_rows(self._X, rows), self._n_jobs, asked)
        if not (n_classes := len(self.task.classes)):
            return outputs
        scaled = on_common_scale(outputs.reshape(-1, n_classes), "probability", n_classes)
        return scaled.reshape(len(members), len(rows), *scaled.shape[1:])

    def _block(self, predictions: Floats, rows: NDArray[np.intp]) -> Block:
        self._used[rows] = True
        y, classes = self._values[rows], self._response.classes
        targets = self.task.targets(y if classes is None else np.searchsorted(classes, y))
        return Block(predictions, targets, None if self._weights is None else self._weights[rows])
