"""From tables to a `Blend` and its report. ``fastfp fit`` and `Blend.fit` both end here."""

from functools import partial
from typing import Any

import numpy as np

from ..common import validation
from ..common.arrays import Flags, Floats
from ..common.text import listing
from ..result import Result, Status
from ..solvers.subset.cap import costs_by_name
from ..statistics import Statistics
from ..statistics.folds import partition
from ..statistics.guards import first_copies
from ..tables.columns import Why
from . import by_group, doubts
from .arguments import Arguments, require_one_class_order
from .blend import Blend, KeptMember
from .group_sums import ALL
from .groups import GroupWeights
from .member import describe, warn_unless_logits
from .metrics import require_suited
from .objectives import Choose, Objective, SquaredError, Validation, read_source
from .report import Report
from .residuals import Sums
from .table_source import TableSource
from .weighting import Settings

_MOST_SHRUNK = 300  # Members. With more, a dense blend that nobody asked for would take long.


def fit_arguments(given: Arguments, settings: Settings) -> Blend:
    """Fit the arguments of `Blend.fit`."""
    layout, read, weight, cv, y, by = given
    auto = isinstance(cv, str) and cv == "auto"
    if not (by or auto or cv is None or isinstance(cv, int | np.integer)):
        cv = partition(cv, y)
    own = y if callable(settings.metric) else None
    source = TableSource(layout, read, weight, cv, by, logarithmic=settings.logarithmic, y=own)
    require_one_class_order(source.members, layout.target, source.task.classes)
    return fit_blend(source, settings)


def fit_blend(source: TableSource, settings: Settings) -> Blend:
    """Read the source once, and return the best weighted mean unless it is in doubt."""
    require_suited(settings.metric_name, source.task, inferred=True)
    costs = costs_by_name(settings.costs, [member.name for member in source.members])
    (settings := settings._replace(costs=costs)).cap(source.n_members)  # Refused before the pass.
    objective = read_source(source, settings)
    layout, members, sums = source.layout, source.members, objective.sums
    sums.require_finite()
    doubts.refuse_unmatched_key(layout, members, sums, source.moments)
    pooled = source.groups and by_group.shared_errors(source.groups, ALL)
    # A forecast that explodes on one series is still a member.
    suspects = by_group.mostly_worst(pooled) if pooled else np.ones(len(members), bool)
    values = not source.task.classes
    doubted = doubts.find_doubts(layout, members, sums, source.moments, values, suspects)
    groups = source.groups and pooled and by_group.fit_groups(source.groups, ALL, pooled, settings)
    result = groups.shared if groups else objective.best()
    # A member is kept if any group weights it.
    used = np.abs(np.vstack([result.weights, groups.own])).max(axis=0) if groups else result.weights
    doubts.refuse_weighted(doubted, members, used)
    _check_direction(source, sums, used)
    if isinstance(objective, SquaredError) and not layout.request.members and not groups:
        error = objective.fitted(result) * objective.weight
        doubts.refuse_off_scale(error, sums.rows, source.moments)
    warn_unless_logits(members)
    duplicates = [[members[i].name for i in group] for group in _duplicates(sums.total)]
    for group in duplicates:
        validation.warn(f"duplicate members, with the same predictions: {listing(group)}")

    key = _key(source)
    kept = tuple(
        KeptMember(members[i].name, float(result.weights[i]), members[i].output, i)
        for i in np.flatnonzero(used).tolist()
    )
    own = None
    if groups and source.groups:
        names = [member.name for member in kept]
        own = GroupWeights(source.groups.labels, names, groups.own[:, used != 0])
    return Blend(
        task=source.task.name,
        members=kept,
        classes=source.task.classes,
        n_offered=len(members),
        target=layout.request.target,
        id=tuple(key) if isinstance(key, list) else key,
        report=_report(source, objective, groups or result, doubted, duplicates),
        seen=tuple(map(describe, members, (used != 0).tolist())),
        by_column=not layout.lone and bool(layout.places(Why.UNSELECTED)),
        by=tuple(layout.request.by),
        group_weights=own,
    )


def _key(source: TableSource) -> str | list[str] | None:
    """Return the key's name, as the first table that has it spells it; a list for several."""
    key = source.layout.request.id
    holder = next((table for table in source.layout.left_out if table.has(key)), None)
    names = [holder.names[holder.require(name)] for name in key] if holder else []
    return names if len(names) > 1 else next(iter(names), None)


def _duplicates(errors: Statistics) -> list[Any]:
    """Return the groups of members that predict the same."""
    first = first_copies(errors.gram[:-1, :-1])
    return [np.flatnonzero(first == i) for i in np.flatnonzero(np.bincount(first) > 1)]


def _check_direction(source: TableSource, sums: Sums, weights: Floats) -> None:
    """Refuse members that are worse than chance, if they have weight. They may be read wrongly."""
    request, classes = source.layout.request, source.task.classes
    backward = doubts.clearly_worse_than_chance(sums)
    if not classes or not backward.any():
        return
    names = listing(member.name for member, b in zip(source.members, backward, strict=True) if b)
    message = f"{names} predicted worse than chance"
    if len(classes) == 2:
        message += f", read as the probability of {classes[1]!r}"
    if not weights[backward].any():
        validation.warn(f"{message}, and got no weight")
    elif len(classes) == 2 and request.positive is None:
        raise ValueError(
            f"{message}. If it is that of {classes[0]!r}, pass positive={classes[0]!r}, and "
            f"otherwise positive={classes[1]!r}"
        )
    elif len(classes) > 2 and not request.members:
        raise ValueError(
            f"{message}. Are the columns in the order {listing(classes)}? If so, select the "
            "members with members="
        )


def _left_out(source: TableSource) -> list[dict[str, str | None]]:
    """List the unused columns of the predictions' tables, and the rows of totals."""
    layout, used = source.layout, {place for member in source.members for place in member.places}
    found: list[dict[str, str | None]] = []
    for name, table, _, _ in layout.offered:
        for i, column in enumerate(table.names):
            why = layout.left_out[table].get(i, Why.NO_CLASS)
            unused = (table, i) not in used and i not in table.index_columns
            if unused and why not in (Why.KEY, Why.TARGET, Why.GROUPS):
                member = None if layout.lone else name
                found.append({"member": member, "column": column, "reason": why.value})
    rows = dict.fromkeys(layout.footers)
    return found + [{"member": None, "column": row, "reason": "a row of totals"} for row in rows]


def _figures(
    source: TableSource, objective: Objective, result: Result, sound: Flags
) -> dict[str, Any]:
    """Score the blend and the baselines on the same rows, each chosen without those rows."""
    settings, splits, (folds, score, parts) = objective.settings, source.splits, Validation()
    if source.folds is not None:
        folds, score, parts = objective.validate(splits, objective.blend_on)
        folds = max(folds, 1)
    cap = settings.cap(len(sound))
    alone = sound if cap is None else sound & cap.may_join([])  # The rival has the same budget.
    own_scores = np.where(alone, objective.member_scores(parts), np.inf)
    scores = {
        "cross_validated": score,
        "fitted": objective.fitted(result),
        "best_member": float(own_scores.min()),
        "plain_mean": objective.score(sound / sound.sum(), parts),
    }
    others: dict[str, Choose] = {"best_member": partial(objective.best_member_on, alone)}
    if isinstance(objective, SquaredError) and not settings.diversity:
        if settings.shrinkage:
            others["without_shrinkage"] = partial(objective.blend_on, shrinkage=0.0)
        elif len(sound) <= _MOST_SHRUNK:
            others["with_shrinkage"] = partial(objective.blend_on, shrinkage="auto")
    for name, choose in others.items() if score is not None else ():
        scores[name] = objective.validate(splits, choose).score
    return {"scores": scores, "best_member": own_scores.argmin(), "folds": folds}


def _report(
    source: TableSource,
    objective: Objective,
    result: Result | by_group.Fitted,
    doubted: dict[int, str],
    duplicates: list[list[str]],
) -> Report:
    settings, names = objective.settings, [member.name for member in source.members]
    # A column in doubt would spoil the baselines, and so flatter the blend.
    sound = ~np.isin(np.arange(len(names)), list(doubted))
    if isinstance(result, Result):
        found, in_units = _figures(source, objective, result, sound), objective.in_units
        gap = None if result.status == Status.HEURISTIC else in_units(result.gap)
    else:
        assert source.groups is not None
        found, count = by_group.figures(source.groups, result, settings, sound), len(result.own)
        result, gap, in_units = result.shared, result.gap, lambda gap: 2 * gap / count
    scores = found["scores"]
    if settings.metric_name == "roc_auc":
        scores = {key: None if loss is None else 1 - loss for key, loss in scores.items()}
    heaviest_first = sorted(result.support, key=lambda i: -result.weights[i])
    return Report(
        task=source.task.name,
        classes=list(source.task.classes),
        rows=objective.sums.rows,
        target=source.layout.request.target,
        id=_key(source) if source.layout.keyed else None,
        members=names,
        left_out=_left_out(source),
        n_offered=len(names),
        weights={names[i]: float(result.weights[i]) for i in heaviest_first},
        status=str(result.status),
        gap=gap,
        subset_gap=None if result.subset_gap is None else in_units(result.subset_gap),
        folds=found["folds"],
        best_member=names[found["best_member"]],
        metric=settings.metric_name,
        quantile=settings.quantile if settings.metric_name == "pinball" else None,
        **{settings.metric_name: scores},
        duplicates=duplicates,
        shrinkage=settings.shrinkage,
        by=list(source.layout.request.by),
        groups=found.get("groups"),
    )
