"""What the classifier and the regressor share: fitting, and the weighted sum of kept members."""

import copy
from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, MetaEstimatorMixin, is_classifier
from sklearn.utils import check_array, check_consistent_length, column_or_1d, indexable
from sklearn.utils.validation import check_is_fitted, validate_data

from ..blending.errors import Sums, reduce_source
from ..blending.outputs import weighted_sum
from ..blending.weighting import Settings, choose_weights
from ..common import validation
from ..common.arrays import Floats
from ..result import Result
from .held_out import HeldOut, resolve_cv
from .members import Member, Response, block_size, count_rows, outputs_of, take_rows
from .pools import Pool

_DROPPED = "dropped"  # Stands for the pool in a compact copy.


def weights_or_fallback(sums: Sums, settings: Settings) -> Result:
    """Return the weights that `settings` give, unless the members are too poor for them."""
    result = choose_weights(sums.total, settings)
    if sums.worse_than_chance.all() or not result.weights.sum() > 0:
        validation.warn(
            "No member does better than chance on these rows; check X, y and cv. "
            "Falling back to the weighted mean with the least squared error."
        )
        return choose_weights(sums.total, Settings(settings.max_members))
    return result


class SparseEnsemble(MetaEstimatorMixin, BaseEstimator):
    """Base class. The parameters are described in `SparseEnsembleClassifier`."""

    result_: Result
    n_rows_left_out_: int

    def __init__(
        self,
        estimator: Any = None,
        *,
        max_members: int | None = None,
        cv: Any = "auto",
        diversity: float = 0.0,
        t1: float | None = None,
        t2: float | None = None,
        solver: str = "exact",
        solver_options: Mapping[str, Any] | None = None,
        n_jobs: int | None = None,
        random_state: Any = None,
        verbose: int = 0,
    ) -> None:
        self.estimator = estimator
        self.max_members = max_members
        self.cv = cv
        self.diversity = diversity
        self.t1 = t1
        self.t2 = t2
        self.solver = solver
        self.solver_options = solver_options
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose

    def _default_estimator(self) -> Any:
        raise NotImplementedError

    def _read_targets(self, y: NDArray[Any], pool: Pool) -> tuple[NDArray[Any], Response]:
        raise NotImplementedError

    def fit(
        self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None, *, groups: Any = None
    ) -> Self:
        """Fit what is unfitted, weight the members out of sample, and keep those with weight.

        `sample_weight` applies to both steps. `groups` goes to the splitter.
        """
        fitted = copy.copy(self)  # A fit that fails leaves the last one whole.
        settings = self._settings()
        source = fitted._held_out(X, y, sample_weight, groups)
        sums = reduce_source(source, centred=settings.centred)
        fitted.result_ = result = weights_or_fallback(sums, settings)
        fitted.n_rows_left_out_ = source.rows_left_out
        members = source.members(result.support.tolist())
        fitted._keep(members, result.weights[result.support], source.baseline)
        self.__dict__ = fitted.__dict__
        return self

    def compact(self) -> Self:
        """Return a copy for prediction only, whose pickle holds the kept members and no others.

        The estimator itself must go on holding its `estimator` parameter, frozen pool and all.
        """
        check_is_fitted(self)
        small = copy.copy(self)
        small.estimator, small.cv = _DROPPED, "prefit"
        return small

    def _pool(self) -> Pool:
        if isinstance(self.estimator, str) and self.estimator == _DROPPED:
            raise ValueError("a compact copy has no pool to fit; refit the original estimator")
        return Pool(self._default_estimator() if self.estimator is None else self.estimator)

    def _settings(self) -> Settings:
        # Margins have a scale of their own, which a sum fixed at 1 could not undo.
        margins = getattr(self, "response_method", None) == "decision_function"
        t1 = 1.0 if margins and self.t1 is None else self.t1
        options = self.solver_options or {}
        return Settings(
            self.max_members, self.diversity, t1, self.t2, self.solver, options
        ).checked()

    def _held_out(self, X: Any, y: Any, sample_weight: ArrayLike | None, groups: Any) -> HeldOut:
        """Check the data, record its features and classes, and return the pool's predictions."""
        pool = self._pool()
        pool.require_kind(is_classifier(self))
        cv = resolve_cv(pool, self.cv)
        if isinstance(cv, str) and cv == "prefit":
            pool.freeze()
        pool.configure(self.random_state, self.n_jobs)

        if y is None:
            raise ValueError("fit requires y to be passed, but the target y is None")
        y = check_array(column_or_1d(y, warn=True), ensure_2d=False, dtype=None, input_name="y")
        # Listed models get X as it is, since a pipeline may want column names or text.
        self._array_checks = None
        if pool.bagged:
            finite = "allow-nan" if pool.accepts("allow_nan") else True
            self._array_checks = {
                "accept_sparse": "csr",
                "dtype": pool.dtype,
                "ensure_all_finite": finite,
            }
            for ensemble in pool.frozen:  # Its members know no column names, but it does.
                validate_data(ensemble, X, reset=False, skip_check_array=True)
        X = self._read_features(X, reset=True)
        check_consistent_length(X, y)
        y, response = self._read_targets(y, pool)
        weights = None
        if sample_weight is not None:
            weights = validation.sample_weights(sample_weight, len(y)).astype(np.float64)

        options = {"groups": groups, "n_jobs": self.n_jobs, "verbose": bool(self.verbose)}
        return HeldOut(pool, response, (X, y, weights), cv, **options)

    def _read_features(self, X: Any, *, reset: bool) -> Any:
        if self._array_checks is not None:
            return validate_data(self, X, reset=reset, **self._array_checks)
        (X,) = indexable(X)
        if not hasattr(X, "shape") and hasattr(X, "__array__"):
            X = np.asarray(X)
        if getattr(X, "ndim", 2) == 1 and not reset:  # Text, or a mistake that the members name.
            return X
        return validate_data(self, X, reset=reset, skip_check_array=True)

    def _keep(self, members: Sequence[Member], weights: Floats, centre: float) -> None:
        self._members, self._centre = list(members), centre
        self.estimators_ = [member.estimator for member in members]
        self.support_ = np.array([member.position for member in members])
        self.weights_ = weights

    def _weighted_sum(self, X: Any) -> Floats:
        """Return ``Σ w_j output_j`` over the kept members."""
        check_is_fitted(self)
        X, size = self._read_features(X, reset=False), block_size(self._members)
        rows = count_rows(X)
        blocks = (take_rows(X, slice(k, min(k + size, rows))) for k in range(0, rows, size))
        return np.concatenate(
            [
                weighted_sum(outputs_of(self._members, block, self.n_jobs), self.weights_)
                for block in ([X] if rows <= size else blocks)
            ]
        )

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "weights_")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        try:
            pool = self._pool()
        except (TypeError, ValueError):  # That is for fit to report.
            return tags
        tags.input_tags.sparse = pool.accepts("sparse")
        tags.input_tags.allow_nan = pool.accepts("allow_nan")
        return tags
