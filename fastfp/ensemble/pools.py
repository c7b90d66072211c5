"""The two kinds of pool, a bagged ensemble and a list of models, behind one interface."""

from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn import ensemble as sklearn_ensemble
from sklearn.base import clone, is_classifier, is_regressor
from sklearn.exceptions import NotFittedError
from sklearn.frozen import FrozenEstimator
from sklearn.utils import check_random_state, get_tags
from sklearn.utils.parallel import Parallel, delayed
from sklearn.utils.validation import check_is_fitted, has_fit_parameter

from ..common.arrays import Floats
from ..result import Result
from ..solvers.subset.cap import are_named, checked_costs, costs_by_name
from ..solvers.subset.selection import expand
from ..trees.building import FORESTS, thaw
from .fitting import declines_weights, fit_classifier, weight_keywords
from .members import Member, Response, take_columns, take_rows
from .naming import blaming, describe, is_dropped, name_and_model
from .svm import BaggedSVC

_BAGS = (sklearn_ensemble.BaggingClassifier, sklearn_ensemble.BaggingRegressor)


def _fit_listed(
    model: Any,
    position: int,
    name: str | None,
    response: Response,
    data: tuple[Any, NDArray[Any], Floats | None],
    rows: NDArray[np.intp] | None,
) -> Member:
    """Fit a copy of `model`, unless it is frozen."""
    X, y, weights = data
    fitted, own, labels, features = thaw(model), None, None, None
    frozen = isinstance(model, FrozenEstimator)
    with blaming(describe(position, name, fitted)):
        if rows is not None and not frozen and get_tags(model).input_tags.pairwise:
            X, features = take_columns(X, rows), rows  # A kernel has a column for each row.
        if frozen:
            labels = None if response.classes is None else np.asarray(fitted.classes_)
        elif response.classes is None:
            fitted = clone(model).fit(X, y, **weight_keywords(model, weights))
        else:
            keywords = weight_keywords(model, weights)
            fitted, own, labels = fit_classifier(model, X, y, response.classes, keywords)
    member = response.member(
        fitted, position, labels, features=features, name=name, own_classes=own
    )
    return replace(member, fitted_on_table=not frozen and hasattr(X, "columns"))


def _fit_bagged(model: Any, X: Any, y: NDArray[Any], weights: Floats | None) -> Any:
    """Fit a copy of the ensemble, unless it is frozen."""
    if isinstance(model, FrozenEstimator):
        check_is_fitted(thaw(model), msg="a frozen %(name)s must be fitted")
        return thaw(model)
    if weights is None or declines_weights(model):
        return clone(model).fit(X, y)
    if not has_fit_parameter(model, "sample_weight"):
        raise ValueError(f"{type(model).__name__} cannot be fitted with sample_weight")
    if isinstance(model.estimator, BaggedSVC):
        # Before scikit-learn 1.8, the weights' scale multiplies C or the size of the bags.
        weights = weights / weights.mean()
    return clone(model).fit(X, y, sample_weight=weights)


class Pool:
    """The caller's models, which are never changed.

    Attributes
    ----------
    models
        The one ensemble, or the listed models that are not dropped.
    names, positions
        Each one's name, if it has one, and its index in the caller's list.
    bagged
        Whether the members are those of one ensemble.
    """

    def __init__(self, estimator: Any) -> None:
        self.bagged = not isinstance(estimator, list | tuple)
        if self.bagged and not isinstance(thaw(estimator), FORESTS + _BAGS):
            raise TypeError(
                "estimator must be a bagging ensemble, a random forest, extra trees or a list of "
                f"models, not {type(thaw(estimator)).__name__}. A boosted model cannot be pruned, "
                "as its stages correct each other. Use fastfp.compress_forest, or put it in a list"
            )
        entries = [name_and_model(entry) for entry in ([estimator] if self.bagged else estimator)]
        if not entries:
            raise ValueError("estimator is an empty list")
        self.positions = [k for k, (_, model) in enumerate(entries) if not is_dropped(model)]
        if not self.positions:
            raise ValueError("every model in estimator is dropped; at least one is needed")
        self.names = [entries[k][0] for k in self.positions]
        self.models = [entries[k][1] for k in self.positions]
        self._n_entries = len(entries)
        for k, model in enumerate(self.models):
            if isinstance(model, type):
                raise TypeError(f"estimator holds a class; pass an instance, {model.__name__}()")
            if not hasattr(model, "__sklearn_tags__"):
                with self.blaming(k):
                    raise TypeError(
                        f"estimator holds {model!r}, which is no scikit-learn estimator"
                    )

    def blaming(self, k: int) -> AbstractContextManager[None]:
        """Return a context whose errors name ``models[k]``, if it is a member of a list."""
        return nullcontext() if self.bagged else blaming(self.describe(k))

    def describe(self, k: int) -> str:
        """Return how messages refer to ``models[k]``."""
        return describe(self.positions[k], self.names[k], thaw(self.models[k]))

    def require_kind(self, classifiers: bool) -> None:
        """Refuse regressors in a classifier, and the reverse."""
        kind = "classifiers" if classifiers else "regressors"
        for k, model in enumerate(map(thaw, self.models)):
            with self.blaming(k):
                if not (is_classifier if classifiers else is_regressor)(model):
                    raise ValueError(
                        f"estimator must hold {kind}, but holds {type(model).__name__}"
                    )

    def frozen_classes(self, y: NDArray[Any]) -> list[NDArray[Any]]:
        """Return the classes of each frozen model, which must be fitted on labels of y's type."""
        found, in_text = [], isinstance(y[0], str)
        for k, model in enumerate(self.models):
            if not isinstance(model, FrozenEstimator):
                continue
            with self.blaming(k):
                if not hasattr(model, "classes_"):
                    raise NotFittedError("a frozen classifier must be fitted, and have classes_")
                if getattr(model, "n_outputs_", 1) != 1 and isinstance(model.classes_, list):
                    raise ValueError("the model predicts several targets; one is needed")
                found.append(classes := np.asarray(model.classes_))
                if isinstance(classes[0], str) != in_text:
                    raise ValueError(
                        f"y holds the label {y[:1].tolist()[0]!r}, but the frozen model knows "
                        f"only {classes.tolist()}; encode y as it was for that model"
                    )
        return found

    def with_dropped(self, result: Result) -> Result:
        """Restate a result on the members as one on the caller's list, "drop" and all."""
        if len(self.positions) == self._n_entries:
            return result
        return expand(result, np.array(self.positions), self._n_entries)

    def costs_of_members(self, costs: Any, named: Mapping[str, int]) -> Any:
        """Return the costs of the members, given those of the caller's list, or by its names."""
        if costs is not None and self.bagged:
            return checked_costs(costs, np.size(costs))
        if are_named(costs):
            names = {position: name for name, position in named.items()}
            return costs_by_name(costs, [names.get(k, str(k)) for k in self.positions])
        return None if costs is None else checked_costs(costs, self._n_entries)[self.positions]

    def accepts(self, tag: str) -> bool:
        """Return whether every model has this input tag."""
        return all(getattr(get_tags(thaw(model)).input_tags, tag) for model in self.models)

    @property
    def frozen(self) -> list[Any]:
        """The fitted models that will not be refitted."""
        return list(self.frozen_by_place().values())

    def frozen_by_place(self) -> dict[int, Any]:
        """Return the frozen models, by their places in `models`."""
        return {k: thaw(m) for k, m in enumerate(self.models) if isinstance(m, FrozenEstimator)}

    @property
    def all_frozen(self) -> bool:
        """Whether no model will be fitted."""
        return len(self.frozen) == len(self.models)

    @property
    def dtype(self) -> type | None:
        """The dtype that every member would otherwise convert X to by itself, if there is one."""
        return np.float32 if isinstance(thaw(self.models[0]), FORESTS) else None

    @property
    def has_bags(self) -> bool:
        """Whether members leave rows out."""
        if not self.bagged:
            return False
        model = thaw(self.models[0])
        subsamples = isinstance(model, _BAGS) and model.max_samples is not None
        whole = subsamples and isinstance(model.max_samples, float) and model.max_samples == 1.0
        return bool(model.bootstrap or (subsamples and not whole))

    def freeze(self) -> None:
        """Take every model as it is, fitted."""
        message = 'cv="prefit" needs a fitted %(name)s in a FrozenEstimator'
        for k, model in enumerate(map(thaw, self.models)):
            with self.blaming(k):
                check_is_fitted(model, msg=message)
        self.models = [FrozenEstimator(thaw(model)) for model in self.models]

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
        data: tuple[Any, NDArray[Any], Floats | None],
        rows: NDArray[np.intp] | None,
        n_jobs: int | None,
        only: Sequence[int] | None = None,
    ) -> tuple[list[Member], Any]:
        """Fit copies on these rows of X, y and the weights, or on all rows.

        Returns the members, or `only` some, and the ensemble if there is one.
        """
        X, y, weights = data
        if rows is not None:
            X, y, weights = take_rows(X, rows), y[rows], None if weights is None else weights[rows]
        if not self.bagged:
            jobs = (
                delayed(_fit_listed)(
                    self.models[k],
                    self.positions[k],
                    self.names[k],
                    response,
                    (X, y, weights),
                    rows,
                )
                for k in (range(len(self.models)) if only is None else only)
            )
            return Parallel(1 if self.all_frozen else n_jobs)(jobs), None
        parent = _fit_bagged(self.models[0], X, y, weights)
        if getattr(parent, "n_outputs_", 1) != 1:
            raise ValueError("the ensemble predicts several targets; one is needed")
        features = getattr(parent, "estimators_features_", [None] * len(parent.estimators_))
        members = []
        for k in range(len(parent.estimators_)) if only is None else only:
            model, labels = parent.estimators_[k], None
            if response.classes is not None:  # The members predict the parent's class indices.
                labels = parent.classes_[np.asarray(model.classes_).astype(np.intp)]
            members.append(response.member(model, k, labels, features=features[k]))
        return members, parent
