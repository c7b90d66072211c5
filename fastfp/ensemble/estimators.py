"""The scikit-learn estimators."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.ensemble import BaggingClassifier, RandomForestRegressor
from sklearn.utils import check_array
from sklearn.utils.metaestimators import available_if
from sklearn.utils.multiclass import check_classification_targets, unique_labels

from ..common import validation
from ..common.arrays import Floats
from ..weighting.metrics import name_of
from .base import SparseEnsemble
from .members import Response
from .pools import Pool
from .svm import BaggedSVC

_ROUNDING = 1e-13  # In a sum of weights that is meant to be 1.
_METHODS = ("auto", "predict_proba", "predict", "decision_function")


class SparseEnsembleClassifier(ClassifierMixin, SparseEnsemble):
    """Prune a bagged ensemble, or blend a list of classifiers.

    Parameters
    ----------
    estimator : ensemble or list of estimators, default 100 bagged SVMs
        A bagging ensemble, a random forest, extra trees, or a list of estimators or pipelines.
        Listed models may be (name, model) pairs, which `set_params` reaches by name, or "drop".
        Wrap what is already fitted in a `FrozenEstimator`. Nothing passed here is changed.
    max_members : int, optional
        A hard cap on the members kept.
    costs : array-like or mapping, optional
    budget : float, optional
        Each member's cost, in the pool's order or by name, and a limit on that of the kept ones.
    cv : "auto", "oob", "prefit", int or splitter
        Where out-of-sample predictions come from. "oob": the rows are the ensemble's training rows.
        "prefit": the members never saw these rows. Otherwise folds, after which the kept members
        are fitted on all rows. "auto" is "oob" for an unfitted ensemble whose out-of-bag rows
        represent the data, five folds for other unfitted models, and an error for frozen ones.
    response_method : "auto", "predict_proba", "predict" or "decision_function"
        Weight probabilities, votes or margins. "auto" takes probabilities from the members that
        have them and votes from the rest.
    logits : bool, default False
        Read margins as logits, and weight the probabilities that they give. Under "auto", that
        goes for the members that have margins but no probabilities.
    metric : str or callable, default "squared_error"
        What the weights optimise, as in `Blend.fit`. `diversity`, `t1`, `t2`, `solver` and the
        out-of-bag variance correction are for the squared errors only.
    quantile : float, default 0.5
        The quantile that a regressor's metric "pinball" aims at.
    shrinkage : float or "auto", optional
        A pull toward equal weights, as in `Blend.fit`. It keeps more members, which on few rows
        predict better. Not with `t1`, `t2` or another `solver`.
    diversity : float, default 0
        The diversity required, as a fraction of the range that the members can attain.
    t1, t2 : float, optional
        The paper's limits, on centred outputs (±1 for two classes). By default the weights sum
        to 1. With `t2`, margins or another `solver`, `t1` defaults to 1.
    solver : "exact", "fixed_point", "cyclic" or "closed_form"
        The method of `Problem` that sets the weights.
    solver_options : mapping, optional
        Keywords for that method, such as `fastfp.PAPER_SETTINGS`.
    n_jobs : int, optional
        Workers for fitting members and for their outputs.
    random_state : int or RandomState, optional
        Seeds the unfitted models that have no seed of their own.
    verbose : int, default 0
        Show a progress bar.

    Attributes
    ----------
    estimators_ : list
        The kept members.
    weights_ : ndarray
        Their weights.
    support_ : ndarray
        Their indices in the pool, where a dropped model keeps its place.
    result_ : Result
        The solver's result, with a weight for every member of the pool. Its `subset_gap` is 0 if
        the choice of members under `max_members` is proved the best.
    n_rows_left_out_ : int
        Rows that had no out-of-sample prediction, and so no part in the weights.
    classes_ : ndarray
        The labels in y, and any others that frozen members know.
    """

    logits: bool = False  # For pickles from before this parameter.

    def __init__(
        self,
        estimator: Any = None,
        *,
        max_members: int | None = None,
        costs: Any = None,
        budget: float | None = None,
        cv: Any = "auto",
        response_method: str = "auto",
        logits: bool = False,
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
        super().__init__(
            estimator,
            max_members=max_members,
            costs=costs,
            budget=budget,
            cv=cv,
            metric=metric,
            quantile=quantile,
            shrinkage=shrinkage,
            diversity=diversity,
            t1=t1,
            t2=t2,
            solver=solver,
            solver_options=solver_options,
            n_jobs=n_jobs,
            random_state=random_state,
            verbose=verbose,
        )
        self.response_method = response_method
        self.logits = logits

    def _blends_margins(self) -> bool:
        return self.response_method == "decision_function" and not self.logits

    def _default_estimator(self) -> Any:
        return BaggingClassifier(BaggedSVC(), n_estimators=100)

    def _read_targets(self, y: NDArray[Any], pool: Pool) -> tuple[NDArray[Any], Response]:
        if self.response_method not in _METHODS:
            raise ValueError(
                f"response_method must be one of {_METHODS}, not {self.response_method!r}"
            )
        logits = validation.flag(self.logits, "logits")
        if logits and self.response_method in ("predict_proba", "predict"):
            raise ValueError(
                f"logits=True is for margins, but response_method is {self.response_method!r}"
            )
        check_classification_targets(y)
        classes = np.unique(y)
        if pool.frozen:
            known = unique_labels(*pool.frozen_classes(y))
            strangers = set(classes.tolist()) - set(known.tolist())
            if strangers and pool.all_frozen:
                raise ValueError(
                    f"y holds the label {strangers.pop()!r}, but the frozen models know only "
                    f"{known.tolist()}"
                )
            classes = unique_labels(known, classes) if strangers else known
        if len(classes) < 2:
            raise ValueError("y holds one class only; at least two are needed")
        self.classes_ = classes
        return y, Response(classes, self.response_method, logits)

    def predict(self, X: Any) -> NDArray[Any]:
        """Return the class with the highest weighted score."""
        best = self._scores(X).argmax(axis=1)
        return self.classes_[best]

    def _scores(self, X: Any) -> Floats:
        """Return the weighted mean of the members' scores."""
        scores = self._weighted_sum(X) / self.weights_.sum()
        if self._members[0].method == "decision_function" and not self._members[0].logits:
            return scores
        scores = np.maximum(scores, 0.0)  # An unpolished solver may give negative weights.
        return scores / scores.sum(axis=1, keepdims=True)

    @available_if(lambda self: not self._blends_margins())
    def predict_proba(self, X: Any) -> Floats:
        """Return the weighted mean of the kept members' probabilities or votes."""
        return self._scores(X)

    @available_if(lambda self: self._blends_margins())
    def decision_function(self, X: Any) -> Floats:
        """Return the weighted mean of the kept members' margins, centred over the classes."""
        margins = 2 * (self._scores(X) - self._centre)
        return margins[:, 1] if len(self.classes_) == 2 else margins


class SparseEnsembleRegressor(RegressorMixin, SparseEnsemble):
    """Prune a bagged ensemble, or blend a list of regressors.

    The parameters and attributes are those of `SparseEnsembleClassifier`, less `response_method`,
    `logits` and `classes_`. The default `estimator` is a random forest of 100 trees. Under `t1` the
    weights may sum to other than 1, and apply to the members' departures from the mean of y.
    """

    def _default_estimator(self) -> Any:
        return RandomForestRegressor(n_estimators=100)

    def _read_targets(self, y: NDArray[Any], pool: Pool) -> tuple[NDArray[Any], Response]:
        y = check_array(y, ensure_2d=False, dtype=np.float64, input_name="y")
        return y, Response(None, "predict", logarithmic=name_of(self.metric) == "squared_log_error")

    def predict(self, X: Any) -> Floats:
        """Return the weighted mean of the kept members' predictions, or of their ``log1p``."""
        mean = self._weighted_sum(X) + self._offset()
        return np.expm1(mean) if self._members[0].logarithmic else mean

    def _offset(self) -> float:
        # Weight that the members leave unused goes to the mean of y. Rounding error does not.
        remainder = 1.0 - float(self.weights_.sum())
        return remainder * self._centre if abs(remainder) > _ROUNDING else 0.0
