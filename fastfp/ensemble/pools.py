"""The two kinds of pool, a bagged ensemble and a list of models, behind one interface."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn import ensemble as sklearn_ensemble
from sklearn.base import clone, is_classifier, is_regressor
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils import check_random_state, get_tags
from sklearn.utils.parallel import Parallel, delayed
from sklearn.utils.validation import check_is_fitted, has_fit_parameter

from ..common.arrays import Floats
from .members import Member, Response

_FORESTS = (
    sklearn_ensemble.RandomForestClassifier,
    sklearn_ensemble.RandomForestRegressor,
    sklearn_ensemble.ExtraTreesClassifier,
    sklearn_ensemble.ExtraTreesRegressor,
)
_BAGS = (sklearn_ensemble.BaggingClassifier, sklearn_ensemble.BaggingRegressor)


def _thaw(model: Any) -> Any:
    return _thaw(model.estimator) if isinstance(model, FrozenEstimator) else model


def _fit(model: Any, X: Any, y: NDArray[Any], weights: Floats | None) -> Any:
    """Fit a copy of `model`, unless it is frozen."""
    if isinstance(model, FrozenEstimator):
        return _thaw(model)
    if weights is None:
        return clone(model).fit(X, y)
    prefix, last = "", model
    while isinstance(last, Pipeline):
        prefix, last = f"{prefix}{last.steps[-1][0]}__", last.steps[-1][1]
    if not has_fit_parameter(last, "sample_weight"):
        raise ValueError(f"{type(last).__name__} cannot be fitted with sample_weight")
    return clone(model).fit(X, y, **{f"{prefix}sample_weight": weights})


class Pool:
    """The caller's models, which are never changed.

    Attributes
    ----------
    models
        The one ensemble, or the listed models.
    bagged
        Whether the members are those of one ensemble.
    """

    def __init__(self, estimator: Any) -> None:
        self.bagged = not isinstance(estimator, list | tuple)
        if self.bagged and not isinstance(_thaw(estimator), _FORESTS + _BAGS):
            raise TypeError(
                "estimator must be a bagging ensemble, a random forest, extra trees or a list of "
                f"models, not {type(_thaw(estimator)).__name__}"
            )
        listed = [estimator] if self.bagged else estimator
        # (name, model) pairs are how scikit-learn's own meta-estimators take a list.
        self.models = [m[1] if isinstance(m, tuple) and len(m) == 2 else m for m in listed]
        if not self.models:
            raise ValueError("estimator is an empty list")
        for model in self.models:
            if not hasattr(model, "__sklearn_tags__"):
                raise TypeError(f"estimator holds {model!r}, which is no scikit-learn estimator")

    def require_kind(self, classifiers: bool) -> None:
        """Refuse regressors in a classifier, and the reverse."""
        for model in map(_thaw, self.models):
            if not (is_classifier if classifiers else is_regressor)(model):
                kind = "classifier" if classifiers else "regressor"
                raise ValueError(f"estimator must hold {kind}s, but holds {type(model).__name__}")

    def accepts(self, tag: str) -> bool:
        """Return whether every model has this input tag."""
        return all(getattr(get_tags(_thaw(model)).input_tags, tag) for model in self.models)

    @property
    def frozen(self) -> list[Any]:
        """The fitted models that will not be refitted."""
        return [_thaw(model) for model in self.models if isinstance(model, FrozenEstimator)]

    @property
    def dtype(self) -> type | None:
        """The dtype that every member would otherwise convert X to by itself, if there is one."""
        return np.float32 if isinstance(_thaw(self.models[0]), _FORESTS) else None

    @property
    def has_bags(self) -> bool:
        """Whether members leave rows out."""
        if not self.bagged:
            return False
        model = _thaw(self.models[0])
        subsamples = isinstance(model, _BAGS) and model.max_samples is not None
        whole = subsamples and isinstance(model.max_samples, float) and model.max_samples == 1.0
        return bool(model.bootstrap or (subsamples and not whole))

    def freeze(self) -> None:
        """Take every model as it is, fitted."""
        for model in map(_thaw, self.models):
            check_is_fitted(model, msg='cv="prefit" needs a fitted %(name)s in a FrozenEstimator')
        self.models = [FrozenEstimator(_thaw(model)) for model in self.models]

    def configure(self, random_state: Any, n_jobs: int | None) -> None:
        """Seed copies of the unseeded models, so that each is the same model in every fold."""
        generator = check_random_state(random_state)
        for k, model in enumerate(self.models):
            if isinstance(model, FrozenEstimator):
                continue
            settings = {
                name: generator.randint(np.iinfo(np.int32).max)
                for name, value in sorted(model.get_params().items())
                if name.rpartition("__")[2] == "random_state" and value is None
            }
            if self.bagged and n_jobs is not None:
                settings["n_jobs"] = n_jobs
            self.models[k] = clone(model).set_params(**settings)

    def fit(
        self,
        response: Response,
        X: Any,
        y: NDArray[Any],
        weights: Floats | None,
        n_jobs: int | None,
        only: Sequence[int] | None = None,
    ) -> tuple[list[Member], Any]:
        """Fit copies. Return the members, or `only` some, and the ensemble if there is one."""
        if not self.bagged:
            positions = range(len(self.models)) if only is None else only
            jobs = (delayed(_fit)(self.models[k], X, y, weights) for k in positions)
            fitted = Parallel(1 if len(self.frozen) == len(self.models) else n_jobs)(jobs)
            return [response.member(m, k) for m, k in zip(fitted, positions, strict=True)], None
        parent = _fit(self.models[0], X, y, weights)
        if getattr(parent, "n_outputs_", 1) != 1:
            raise ValueError("the ensemble predicts several targets; one is needed")
        features = getattr(parent, "estimators_features_", [None] * len(parent.estimators_))
        positions = range(len(parent.estimators_)) if only is None else only
        return [
            response.member(parent.estimators_[k], k, features[k], parent) for k in positions
        ], parent
