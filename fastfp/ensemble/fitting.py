"""Fitting a copy of one model: how it gets its sample weights, and which labels it needs."""

import inspect
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn import get_config
from sklearn.base import clone
from sklearn.pipeline import Pipeline
from sklearn.utils.metadata_routing import MetadataRequest, get_routing_for_object
from sklearn.utils.validation import has_fit_parameter

from ..common.arrays import Floats


def _takes_any_keyword(model: Any) -> bool:
    parameters = inspect.signature(model.fit).parameters.values()
    return any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters)


def _requests_weights(model: Any) -> bool:
    """Under metadata routing, return whether `model`, or a model inside it, is to get weights."""
    routing = get_routing_for_object(model)
    if isinstance(routing, MetadataRequest):
        request = routing.fit.requests.get("sample_weight", False)
        return request is not False
    if has_fit_parameter(model, "sample_weight"):
        return True
    try:
        routing.validate_metadata(method="fit", params={"sample_weight": None})
    except TypeError:
        return False
    return True


def declines_weights(model: Any) -> bool:
    """Return whether metadata routing is on, and says that `model` is to get no sample weights."""
    return get_config()["enable_metadata_routing"] and not _requests_weights(model)


def weight_keywords(model: Any, weights: Floats | None) -> dict[str, Floats]:
    """Return the keywords with which a listed model's `fit` takes `weights`."""
    if weights is None or declines_weights(model):
        return {}
    if get_config()["enable_metadata_routing"]:
        return {"sample_weight": weights}
    prefix = ""
    while isinstance(model, Pipeline):
        prefix, model = f"{prefix}{model.steps[-1][0]}__", model.steps[-1][1]
    if not (has_fit_parameter(model, "sample_weight") or _takes_any_keyword(model)):
        raise ValueError(
            f"{type(model).__name__} cannot be fitted with sample_weight. To fit it without "
            "them, call sklearn.set_config(enable_metadata_routing=True)"
        )
    return {f"{prefix}sample_weight": weights}


def _encodings(y: NDArray[Any], classes: NDArray[Any]) -> Iterator[NDArray[Any]]:
    """Yield the lists of labels that y may be numbered by, unless that would change nothing."""
    if y.dtype.kind not in "iu" or not np.array_equal(classes, np.arange(len(classes))):
        yield classes
    if len(present := np.unique(y)) < len(classes):  # XGBoost allows no gap in the numbers.
        yield present


def _own_classes(model: Any, y: NDArray[Any]) -> NDArray[Any]:
    """Return the classes of a model that was fitted on y, which it need not record."""
    present = np.unique(y)
    own = np.asarray(getattr(model, "classes_", present))
    if not set(own.tolist()) <= set(present.tolist()):
        raise ValueError(f"it was fitted on the labels {present}, but its classes_ are {own}")
    return own


def fit_classifier(
    model: Any, X: Any, y: NDArray[Any], classes: NDArray[Any], keywords: dict[str, Floats]
) -> tuple[Any, NDArray[Any], NDArray[Any]]:
    """Return a fitted copy, its own classes, and the labels that those stand for.

    The labels come first as they are, since a parameter such as `class_weight` may name them.
    A model that refuses them gets them numbered from 0, as `VotingClassifier` would give them.
    """
    try:
        fitted = clone(model).fit(X, y, **keywords)
        own = _own_classes(fitted, classes if hasattr(fitted, "classes_") else y)
    except Exception as error:
        second = None
        for labels in _encodings(y, classes):
            try:
                codes = np.searchsorted(labels, y)
                fitted = clone(model).fit(X, codes, **keywords)
                own = _own_classes(fitted, codes)
                return fitted, own, labels[own.astype(np.intp)]
            except Exception as again:
                second = again
        # Either error may be the cause: the first may only be a refusal of the labels.
        if second is not None and str(second) != str(error):
            error.add_note(
                f"With the labels numbered from 0, it raised {type(second).__name__}: {second}"
            )
        raise
    return fitted, own, own
