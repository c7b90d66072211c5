"""What the classifier and the regressor share: fitting, and the weighted sum of kept members."""

import copy
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, MetaEstimatorMixin, is_classifier
from sklearn.utils import check_array, check_consistent_length, column_or_1d, indexable
from sklearn.utils.validation import check_is_fitted, validate_data

from ..common import validation
from ..common.arrays import Floats
from ..common.pairing import by_index
from ..result import Result
from ..trees.building import require_numerical, thaw
from ..weighting.fit import fit_weights, read_source
from ..weighting.metrics import name_of, require_suited
from ..weighting.objectives import Objective
from ..weighting.outputs import weighted_sum
from ..weighting.settings import Settings
from .export import as_forest
from .folds import resolve_cv
from .held_out import HeldOut
from .members import Member, Response, block_size, count_rows, outputs_of, take_rows
from .naming import addressable, name_and_model
from .paper import Paper, PaperObjective
from .pools import Pool

_DROPPED = "dropped"  # Stands for the pool in a compact copy.


class SparseEnsemble(MetaEstimatorMixin, BaseEstimator):
    """Base class. The parameters are described in `SparseEnsembleClassifier`."""

    result_: Result
    n_rows_left_out_: int
    # For pickles from before these parameters.
    metric: str | Callable[..., float] = "squared_error"
    quantile: float = 0.5
    shrinkage: float | str | None = None
    costs: Any = None
    budget: float | None = None

    def __init__(
        self,
        estimator: Any = None,
        *,
        max_members: int | None = None,
        costs: Any = None,
        budget: float | None = None,
        cv: Any = "auto",
        metric: str | Callable[..., float] = "squared_error",
        quantile: float = 0.5,
        shrinkage: float | str | None = None,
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
        self.costs = costs
        self.budget = budget
        self.cv = cv
        self.metric = metric
        self.quantile = quantile
        self.shrinkage = shrinkage
        self.diversity = diversity
        self.t1 = t1
        self.t2 = t2
        self.solver = solver
        self.solver_options = solver_options
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Return the parameters; if `deep`, also each named model and its own parameters."""
        params: dict[str, Any] = super().get_params(deep)
        for name, position in self._named().items() if deep else ():
            params[name] = model = name_and_model(self.estimator[position])[1]
            if hasattr(model, "get_params") and not isinstance(model, type):
                params |= {f"{name}__{key}": value for key, value in model.get_params().items()}
        return params

    def set_params(self, **params: Any) -> Self:
        """Set parameters. A listed model's name replaces it with another model, or with "drop"."""
        self.estimator = params.pop("estimator", self.estimator)
        for name, position in self._named().items():
            if name in params:
                self.estimator = list(self.estimator)  # The caller's list stays as it was.
                self.estimator[position] = (name, params.pop(name))
        return super().set_params(**params)

    def _named(self) -> dict[str, int]:
        return addressable(self.estimator, reserved=super().get_params(deep=False))

    def _default_estimator(self) -> Any:
        raise NotImplementedError

    def _read_targets(self, y: NDArray[Any], pool: Pool) -> tuple[NDArray[Any], Response]:
        raise NotImplementedError

    def fit(
        self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None, *, groups: Any = None
    ) -> Self:
        """Fit what is unfitted, weight the members out of sample, and keep those with weight.

        `sample_weight` applies to both steps. The folds keep each of the `groups` together.
        """
        fitted = copy.copy(self)  # A fit that fails leaves the last one whole.
        source, objective = fitted._read(X, y, sample_weight, groups)
        result = fit_weights(objective, objective.settings).result
        fitted.result_ = source.pool.with_dropped(result)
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
        if callable(small.metric):  # It may not pickle, and prediction does not need it.
            small.metric = _DROPPED
        return small

    def to_forest(self) -> Any:
        """Return a plain scikit-learn forest with the same predictions, if the members are trees.

        The weights are folded into copies of the trees, so the forest needs no fastfp, and
        skl2onnx and SHAP can read it. A single one of its trees is no longer a model of y.
        """
        check_is_fitted(self)
        return as_forest(self, self._members, self.weights_, self._offset())

    def _offset(self) -> float:
        """Return what prediction adds to the weighted sum of the members."""
        return 0.0

    def _blends_margins(self) -> bool:
        """Return whether the members' margins are blended as they are."""
        return False

    def _pool(self) -> Pool:
        if isinstance(self.estimator, str) and self.estimator == _DROPPED:
            raise ValueError("a compact copy has no pool to fit; refit the original estimator")
        return Pool(self._default_estimator() if self.estimator is None else self.estimator)

    def _settings(self) -> tuple[Settings, Paper | None]:
        pool = self._pool()  # Refuses a compact copy, whose metric may have been dropped too.
        # Margins have a scale of their own, which a sum fixed at 1 could not undo.
        margins = self._blends_margins()
        t1 = 1.0 if margins and self.t1 is None else self.t1
        if margins and (name_of(self.metric) != "squared_error" or self.shrinkage):
            raise ValueError(
                "margins can be blended as they are by squared error only; for another metric, "
                "or for shrinkage, pass logits=True"
            )
        settings = Settings(
            metric=self.metric,
            quantile=self.quantile,
            shrinkage=self.shrinkage,
            diversity=self.diversity,
            max_members=self.max_members,
            costs=pool.costs_of_members(self.costs, self._named()),
            budget=self.budget,
        ).checked()
        # Check costs and budget before any model is fitted. Without costs, any count will do.
        settings.cap(1 if settings.costs is None else np.size(settings.costs))
        return settings, Paper(t1, self.t2, self.solver, self.solver_options or {}).checked(
            settings
        )

    def _read(self, *data: Any) -> tuple[HeldOut, Objective]:
        """Read the members' out-of-sample predictions, given the arguments of `fit`."""
        (settings, paper), source = self._settings(), self._held_out(*data)
        if paper is not None:
            return source, PaperObjective(source, settings, paper)
        return source, read_source(source, settings)

    def _held_out(self, X: Any, y: Any, sample_weight: ArrayLike | None, groups: Any) -> HeldOut:
        """Check the data, record its features and classes, and return the pool's predictions."""
        pool = self._pool()
        pool.require_kind(is_classifier(self))
        cv = resolve_cv(pool, self.cv, groups is not None)
        if isinstance(cv, str) and cv == "prefit":
            pool.freeze()
        pool.configure(self.random_state, self.n_jobs)

        if y is None:
            raise ValueError("fit requires y to be passed, but the target y is None")
        given = {"X": X, "y": y, "sample_weight": sample_weight, "groups": groups}
        X, y, sample_weight, groups = by_index(given)
        y = check_array(column_or_1d(y, warn=True), ensure_2d=False, dtype=None, input_name="y")
        # Listed models get X as it is, since a pipeline may want column names or text.
        self._array_checks = None
        if pool.bagged:
            require_numerical(thaw(pool.models[0]), None if pool.frozen else X)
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
        require_suited(name_of(self.metric), response.task)  # Before any model is fitted.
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
        if not reset and (isinstance(X, list | tuple) or getattr(X, "ndim", 2) == 1):
            return X  # Text, lists of tokens, or a mistake that the members name.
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
        tags.input_tags.pairwise = pool.accepts("pairwise")
        return tags
