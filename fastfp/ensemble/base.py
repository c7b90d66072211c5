"""What the classifier and the regressor share: fitting, and the weighted sum of kept members."""

import copy
from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, MetaEstimatorMixin, is_classifier
from sklearn.utils import check_array, check_consistent_length, column_or_1d, indexable
from sklearn.utils.validation import check_is_fitted, validate_data

from .. import validation
from ..kernels.policy import Floats
from ..result import Result
from .evidence import Evidence, resolve_cv
from .members import Member, Task, block_size, count_rows, outputs_of, take_rows
from .pools import Pool
from .rules import Rule, apply_rule, check_rule

_DROPPED = "dropped"  # Stands for the pool in a compact copy.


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

    def _read_targets(self, y: NDArray[Any], pool: Pool) -> tuple[NDArray[Any], Task]:
        raise NotImplementedError

    def fit(
        self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None, *, groups: Any = None
    ) -> Self:
        """Fit what is unfitted, weight the members on honest outputs, and keep those with weight.

        `sample_weight` applies to both steps. `groups` goes to the splitter.
        """
        fitted = copy.copy(self)  # A fit that fails leaves the last one whole.
        evidence, rule = fitted._gather(X, y, sample_weight, groups)
        fitted.result_ = result = self._weigh(evidence, rule)
        fitted.n_rows_left_out_ = evidence.rows_left_out
        members = evidence.members(result.support.tolist())
        fitted._keep(members, result.weights[result.support], evidence)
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

    def _gather(
        self, X: Any, y: Any, sample_weight: ArrayLike | None, groups: Any
    ) -> tuple[Evidence, Rule]:
        margins = getattr(self, "response_method", None) == "decision_function"
        rule, pool = check_rule(self, margins=margins), self._pool()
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
        y, task = self._read_targets(y, pool)
        weights = None
        if sample_weight is not None:
            weights = validation.sample_weights(sample_weight, len(y)).astype(np.float64)

        evidence = Evidence(
            pool,
            task,
            (X, y, weights),
            centred=rule.t1 is not None,
            n_jobs=self.n_jobs,
            verbose=bool(self.verbose),
        )
        evidence.gather(cv, groups)
        return evidence, rule

    def _read_features(self, X: Any, *, reset: bool) -> Any:
        if self._array_checks is not None:
            return validate_data(self, X, reset=reset, **self._array_checks)
        (X,) = indexable(X)
        if not hasattr(X, "shape") and hasattr(X, "__array__"):
            X = np.asarray(X)
        if getattr(X, "ndim", 2) == 1 and not reset:  # Text, or a mistake that the members name.
            return X
        return validate_data(self, X, reset=reset, skip_check_array=True)

    @staticmethod
    def _weigh(evidence: Evidence, rule: Rule) -> Result:
        result = apply_rule(rule, evidence.problem)
        if evidence.agreement.max() < 0 or not result.weights.sum() > 0:
            validation.warn(
                "No member does better than chance on these rows; check X, y and cv. "
                "Falling back to the weighted mean with the least squared error."
            )
            result = evidence.problem.select(rule.max_members, sum_to_t1=True)
        return result

    def _keep(self, members: Sequence[Member], weights: Floats, evidence: Evidence) -> None:
        self._members, self._centre = list(members), evidence.centre
        self.estimators_ = [member.estimator for member in members]
        self.support_ = np.array([member.position for member in members])
        self.weights_ = weights

    def _weighted_sum(self, X: Any) -> Floats:
        """Return ``Σ w_j (output_j - centre)`` over the kept members."""
        check_is_fitted(self)
        X, size = self._read_features(X, reset=False), block_size(self._members)
        rows = count_rows(X)
        blocks = (take_rows(X, slice(k, min(k + size, rows))) for k in range(0, rows, size))
        return np.concatenate(
            [
                (outputs_of(self._members, block, self.n_jobs) - self._centre) @ self.weights_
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
