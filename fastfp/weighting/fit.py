"""The two steps of every fit: read the source, and weight its members unless they are in doubt."""

from ..common import validation
from . import safeguards
from .by_group import ByGroup
from .metrics import metric_named, require_suited
from .objectives import ConvexLoss, LocalSearch, Objective, SquaredError, Weights
from .settings import Settings
from .source import Kind, Source


def read_source(source: Source, settings: Settings) -> Objective:
    """Read `source` once, and keep what the metric of the checked `settings` needs."""
    require_suited(settings.metric_name, source.task)
    if settings.negative and source.task.classes:
        raise ValueError("negative is for regression, since it could give negative probabilities")
    metric = metric_named(settings.metric_name)
    if metric.squared:
        return (ByGroup if source.groups else SquaredError)(source, settings)
    if metric.loss is not None:
        return ConvexLoss(source, settings, metric.loss(settings.quantile))
    return LocalSearch(source, settings)


def fit_weights(objective: Objective, settings: Settings) -> Weights:
    """Return the best weights on all rows. `settings` may have another cap than the objective's."""
    weights, source = objective.weigh(settings), objective.source
    for doubt in objective.doubts:
        if weights.used[doubt.member] or doubt.kind in (Kind.BACKWARD, Kind.ZEROS):
            raise ValueError(source.refusal(doubt))
    sample = objective.sums.sample
    for doubt in safeguards.of_blend(source, sample, weights.of_rows(sample.groups), settings):
        if not source.overrules(doubt):
            raise ValueError(source.refusal(doubt))
    if weights.warning:
        validation.warn(weights.warning)
    return weights
