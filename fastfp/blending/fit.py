"""From tables to the fields of a `Blend`. ``fastfp fit`` and `Blend.fit` both end here."""

from typing import Any

import numpy as np

from ..common import validation
from ..common.arrays import Flags
from ..common.text import listing
from ..result import Status
from ..solvers.subset.cap import costs_by_name
from ..statistics.folds import partition
from ..statistics.guards import first_copies
from ..tables.columns import Why
from ..weighting.by_group import ByGroup
from ..weighting.fit import fit_weights, read_source
from ..weighting.metrics import require_suited
from ..weighting.objectives import Objective, Weights
from ..weighting.settings import Settings
from ..weighting.validation import cross_validate
from . import doubts
from .apply import disagreement_of
from .arguments import Arguments, require_one_class_order
from .groups import GroupWeights
from .member import describe
from .report import Report
from .table_source import TableSource


def source_of(given: Arguments, settings: Settings) -> TableSource:
    """Return the arguments of `Blend.fit` as a source."""
    layout, read, weight, cv, y, by = given
    (table, column) = layout.target
    if (missing := next(table.scan([column], len(y))).missing(column)).any():
        y = np.where(missing, y[missing.argmin()], y)  # Those rows will be left out.
    if not (
        cv is None or isinstance(cv, int | np.integer) or (isinstance(cv, str) and cv == "auto")
    ):
        cv = partition(cv, y)
    source = TableSource(layout, read, weight, cv, by, y=y if callable(settings.metric) else None)
    require_one_class_order(source.members, layout.target, source.task.classes)
    return source


def fit_fields(source: TableSource, settings: Settings) -> dict[str, Any]:
    """Read the source once, and return the best weighted mean unless it is in doubt."""
    require_suited(settings.metric_name, source.task, inferred=True)
    layout, members = source.layout, source.members
    costs = costs_by_name(settings.costs, [member.name for member in members])
    (settings := settings._replace(costs=costs)).cap(source.n_members)  # Refused before the pass.
    objective = read_source(source, settings)
    objective.sums.require_finite()
    doubts.refuse_unmatched_key(layout, members, objective.sums)
    weights = fit_weights(objective, settings)

    key, used, shared = _key(source), np.flatnonzero(weights.used), weights.result.weights
    own, sample = None, objective.sums.sample
    if weights.by_group is not None:
        own = GroupWeights(
            source.groups, [members[j].name for j in used], weights.by_group[:, used]
        )
    disagreement, sizes = None, {}
    if not source.task.classes:
        values = sample.predictions[used]
        values = np.expm1(values) if members[0].output == "log1p" else values
        disagreement = disagreement_of(values, weights.of_rows(sample.groups)[:, used].T)
        sizes = dict(zip(used, np.median(np.abs(values[:, :99]), axis=1).tolist(), strict=True))
    return {
        "task": source.task.name,
        "members": [
            (members[j].name, float(shared[j]), members[j].output, j) for j in used.tolist()
        ],
        "classes": source.task.classes,
        "n_offered": len(members),
        "target": layout.request.target,
        "id": tuple(key) if isinstance(key, list) else key,
        "report": _report(source, objective, weights),
        "seen": tuple(describe(member, sizes.get(j)) for j, member in enumerate(members)),
        "by_column": not layout.lone and bool(layout.places(Why.UNSELECTED)),
        "by": tuple(layout.request.by),
        "group_weights": own,
        "disagreement": disagreement,
    }


def _key(source: TableSource) -> str | list[str] | None:
    """Return the key's name, as the first table that has it spells it; a list for several."""
    key = source.layout.request.id
    holder = next((table for table in source.layout.left_out if table.has(key)), None)
    names = [holder.names[holder.require(name)] for name in key] if holder else []
    return names if len(names) > 1 else next(iter(names), None)


def _duplicates(objective: Objective, names: list[str]) -> list[list[str]]:
    """Return the groups of members that predict the same, and warn of each."""
    first = first_copies(objective.sums.total.gram[:-1, :-1])
    shared = np.flatnonzero(np.bincount(first) > 1)
    found = [[names[j] for j in np.flatnonzero(first == i)] for i in shared]
    for group in found:
        validation.warn(f"duplicate members, with the same predictions: {listing(group)}")
    return found


def _left_out(source: TableSource, barred: Flags) -> list[dict[str, str | None]]:
    """List the unused columns of the predictions' tables, and the rows of totals."""
    layout, used = source.layout, {place for member in source.members for place in member.places}
    found: list[tuple[str | None, str, str]] = []
    for name, table, _, _ in layout.offered:
        for i, column in enumerate(table.names):
            why = layout.left_out[table].get(i, Why.NO_CLASS)
            unused = (table, i) not in used and i not in table.index_columns
            if unused and why not in (Why.KEY, Why.TARGET, Why.GROUPS):
                found.append((None if layout.lone else name, column, why.value))
    for j in np.flatnonzero(barred):
        found.append((None, source.members[j].name, Why.WILD.value))
    found += [(None, row, "a row of totals") for row in dict.fromkeys(layout.footers)]
    return [dict(zip(("member", "column", "reason"), each, strict=True)) for each in found]


def _report(source: TableSource, objective: Objective, weights: Weights) -> Report:
    settings, names, result = objective.settings, [m.name for m in source.members], weights.result
    folds, scores, remarks, best = cross_validate(objective, weights, has_folds=bool(source.folds))
    if settings.metric_name == "roc_auc":
        scores = {key: None if loss is None else 1 - loss for key, loss in scores.items()}
    groups = None
    if isinstance(objective, ByGroup):
        groups = {"count": len(source.groups), "lacking_a_member": objective.lacking, **remarks}
    heaviest_first = sorted(result.support, key=lambda i: -result.weights[i])
    return Report(
        task=source.task.name,
        classes=list(source.task.classes),
        rows=objective.sums.rows,
        rows_left_out=source.blanks.count,
        target=source.layout.request.target,
        id=_key(source) if source.layout.keyed else None,
        members=names,
        left_out=_left_out(source, objective.barred),
        n_offered=len(names),
        weights={names[i]: float(result.weights[i]) for i in heaviest_first},
        status=str(result.status),
        gap=None if result.status == Status.HEURISTIC else objective.in_units(result.gap),
        subset_gap=None if result.subset_gap is None else objective.in_units(result.subset_gap),
        folds=folds,
        best_member=names[best],
        metric=settings.metric_name,
        quantile=settings.quantile if settings.metric_name == "pinball" else None,
        coverage=remarks.get("coverage"),
        **{settings.metric_name: scores},
        duplicates=_duplicates(objective, names),
        shrinkage=settings.shrinkage,
        by=list(source.layout.request.by),
        groups=groups,
    )
