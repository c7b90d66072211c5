"""The metrics that a blend can be fitted on, and the tasks that each suits."""

from collections.abc import Callable
from typing import Any, NamedTuple

from ..common import validation
from ..common.text import listing
from ..solvers.losses.convex import LogLoss, Loss, Pinball
from .task import TASKS, Task

_CLASSES, _VALUES = ("binary", "multiclass"), ("regression",)


class Metric(NamedTuple):
    """How predictions are scored.

    Attributes
    ----------
    title
        What the report calls it.
    tasks
        The tasks that it suits.
    squared
        Whether it is a squared error, for which one pass over the rows is enough.
    loss
        Makes the convex loss, from the quantile. A metric that is neither needs a local search.
    """

    title: str
    tasks: tuple[str, ...] = TASKS
    squared: bool = False
    loss: Callable[[float], Loss] | None = None


METRICS = {
    "squared_error": Metric("Mean squared error", squared=True),
    "squared_log_error": Metric("Mean squared log error", _VALUES, squared=True),
    "log_loss": Metric("Log loss", _CLASSES, loss=lambda _: LogLoss()),
    "absolute_error": Metric("Mean absolute error", _VALUES, loss=lambda _: Pinball(1.0, 1.0)),
    "pinball": Metric("Mean pinball loss", _VALUES, loss=lambda q: Pinball(q, 1 - q)),
    "roc_auc": Metric("Area under the ROC curve (higher is better)", _CLASSES),
}
_SPELLINGS = {
    **dict.fromkeys(["mse", "rmse"], "squared_error"),
    **dict.fromkeys(["msle", "rmsle"], "squared_log_error"),
    **{"logloss": "log_loss", "mae": "absolute_error", "auc": "roc_auc"},
}
CALLABLE = "custom"  # What the report calls a metric that the user wrote.


def metric_named(name: str) -> Metric:
    """Return one of `METRICS`, or the description of a callable."""
    return Metric("Loss by the given metric") if name == CALLABLE else METRICS[name]


def name_of(metric: Any) -> str:
    """Return the name of the `metric` argument, which may be a callable."""
    if callable(metric):
        return CALLABLE
    name = metric.lower() if isinstance(metric, str) else ""
    if (name := _SPELLINGS.get(name, name)) not in METRICS:
        raise ValueError(
            f"metric must be one of {listing(METRICS)} or a callable (y, prediction) -> loss, "
            f"not {metric!r}"
        )
    return name


def checked_quantile(quantile: Any, name: str) -> float:
    """Return the quantile, which only the metric named "pinball" takes."""
    value = validation.number(quantile, "quantile")
    if not 0 < value < 1:
        raise ValueError(f"quantile must lie between 0 and 1, not {value:g}")
    if value != 0.5 and name != "pinball":
        raise ValueError(f"quantile is for the metric 'pinball' only, but the metric is {name!r}")
    return value


def require_squared(options: dict[str, Any], name: str) -> None:
    """Refuse any of these options that is set, unless the metric is a squared error."""
    for option in () if metric_named(name).squared else filter(options.get, options):
        raise ValueError(f"{option} holds for squared error only, but the metric is {name!r}")


def require_suited(name: str, task: Task, *, inferred: bool = False) -> None:
    """Refuse a metric that is for another task. An `inferred` task may be the mistake."""
    if task.name in metric_named(name).tasks:
        return
    suited = listing(other for other, metric in METRICS.items() if task.name in metric.tasks)
    advice = (
        "To fit the target as a number, pass task='regression'"
        if task.classes
        else "If the members give margins or logits, pass logits=True"
    )
    raise ValueError(
        f"the metric {name!r} is for {'regression' if task.classes else 'classes'}, but the task "
        f"is {task.name}, whose metrics are {suited}{f'. {advice}' if inferred else ''}"
    )
