"""From tables to a `Blend` and its report. ``fastfp fit`` and `Blend.fit` both end here."""

import numpy as np

from ..common import validation
from ..common.text import listing
from ..result import Result, Status
from ..statistics import Statistics
from .blend import Blend, KeptMember
from .errors import Sums
from .metrics import require_suited
from .naming import is_numeric
from .objectives import Objective, Validation, read_source
from .report import Report
from .roles import Roles
from .table_source import TableSource
from .weighting import Settings

_SAME = 1e-13  # Of their squared errors: members that differ by less are duplicates.
# Ratios of squared errors. A forest's is about 7 times lower on its own training rows.
_IN_SAMPLE, _NO_PREDICTION = 5.0, 2.0
_LEAST_COMPARED_ROWS = 20


def fit_blend(source: TableSource, settings: Settings, *, positive_given: bool = False) -> Blend:
    """Read the source once, warn of doubtful members, and return the best weighted mean."""
    require_suited(settings.metric_name, source.task, inferred=True)
    if settings.logarithmic:
        source.take_logarithms()
    objective = read_source(source, settings)
    roles, sums = source.roles, objective.sums
    sums.require_finite()
    duplicates = _duplicates(roles, sums.total)
    _warn_of_copies(roles, sums.total, duplicates)
    _warn_of_implausible_errors(roles, sums)
    _check_positive_class(roles, sums, positive_given)
    result = objective.best(settings.max_members)
    kept = tuple(
        KeptMember(roles.members[i].name, float(result.weights[i]), roles.members[i].output, i)
        for i in result.support.tolist()
    )
    return Blend(
        task=roles.task.name,
        members=kept,
        classes=roles.task.classes,
        n_offered=len(roles.members),
        target=roles.target_name,
        id=roles.key if len(roles.key) > 1 else next(iter(roles.key), None),
        report=_report(source, objective, result, duplicates),
        seen=roles.seen,
        by_column=roles.by_column,
    )


def _duplicates(roles: Roles, errors: Statistics) -> list[list[str]]:
    """Return the groups of members that predict the same."""
    G = errors.gram[:-1, :-1]
    sizes = G.diagonal() + G.diagonal()[:, None]
    first = (sizes - 2 * G <= _SAME * sizes).argmax(axis=1)
    groups = (np.flatnonzero(first == i) for i in np.flatnonzero(np.bincount(first) > 1))
    return [[roles.members[i].name for i in group] for group in groups]


def _warn_of_copies(roles: Roles, errors: Statistics, duplicates: list[list[str]]) -> None:
    for group in duplicates:
        validation.warn(f"duplicate members, with the same predictions: {listing(group)}")
    if perfect := [m.name for i, m in enumerate(roles.members) if errors.gram[i, i] == 0]:
        validation.warn(f"{listing(perfect)} has no error at all; is it a copy of the target?")


def _warn_of_implausible_errors(roles: Roles, sums: Sums) -> None:
    """Warn of a member that is too good to be out-of-sample, and of poor ones that may be keys."""
    errors = dict(zip(roles.seen, sums.total.gram.diagonal()[:-1].tolist(), strict=True))
    best = min(errors, key=errors.__getitem__)
    if sums.rows < _LEAST_COMPARED_ROWS or not errors[best]:
        return
    keys = {
        seen.name: None
        for seen, error in errors.items()
        if seen.whole and not roles.task.classes and error > _NO_PREDICTION * errors[best]
    }
    if doubted := [name for name in keys if name not in roles.vouched]:
        validation.warn(
            f"{listing(doubted)} holds whole numbers that predict poorly; if it is a key, a "
            "counter or a date, see --id, --ignore and --members"
        )
    others = [e for seen, e in errors.items() if e > errors[best] and seen.name not in keys]
    if others and min(others) > _IN_SAMPLE * errors[best]:
        validation.warn(
            f"the error of {best.name!r} is {min(others) / errors[best]:.3g} times lower than any "
            "other member's, so it may be in-sample; if so, leave it out with --ignore"
        )


def _check_positive_class(roles: Roles, sums: Sums, positive_given: bool) -> None:
    """Warn of single columns that seem to hold the other class's probability; refuse if all do."""
    single = [i for i, m in enumerate(roles.members) if m.output != "label" and len(m.columns) == 1]
    backward = [roles.members[i].name for i in single if sums.worse_than_chance[i]]
    if roles.task.name != "binary" or not backward:
        return
    negative, positive = roles.task.classes
    message = (
        f"{listing(backward)} predicted worse than chance, read as the probability of "
        f"{positive!r}; if it is that of {negative!r}, pass --positive {negative}"
    )
    in_python = " (in Python, pass as y whether each label is that class)"
    # Words have no natural order, so nothing but the alphabet chose the positive one.
    if len(backward) == len(single) and not positive_given and not is_numeric(positive):
        raise ValueError(f"{message}, and otherwise --positive {positive}{in_python}")
    validation.warn(message + in_python)


def _report(
    source: TableSource, objective: Objective, result: Result, duplicates: list[list[str]]
) -> Report:
    roles, settings = source.roles, objective.settings
    names = [member.name for member in roles.members]
    folds, cross_validated, parts = Validation()
    if source.parts_of is not None:
        folds, cross_validated, parts = objective.cross_validate(source.splits)
        folds = max(folds, 1)
    own_scores = objective.member_scores(parts)
    scores = {
        "cross_validated": cross_validated,
        "fitted": objective.fitted(result),
        "best_member": float(own_scores.min()),
        "plain_mean": objective.score(np.full(len(names), 1 / len(names)), parts),
    }
    if settings.metric_name == "roc_auc":
        scores = {key: None if loss is None else 1 - loss for key, loss in scores.items()}
    heaviest_first = sorted(result.support, key=lambda i: -result.weights[i])
    return Report(
        task=roles.task.name,
        classes=list(roles.task.classes),
        rows=objective.sums.rows,
        target=roles.target_name,
        id=list(roles.key) if len(roles.key) > 1 else next(iter(roles.key), None),
        members=names,
        left_out=list(roles.left_out),
        n_offered=len(names),
        weights={names[i]: float(result.weights[i]) for i in heaviest_first},
        status=str(result.status),
        gap=None if result.status == Status.HEURISTIC else objective.in_units(result.gap),
        subset_gap=None if result.subset_gap is None else objective.in_units(result.subset_gap),
        folds=folds,
        best_member=names[own_scores.argmin()],
        metric=settings.metric_name,
        quantile=settings.quantile if settings.metric_name == "pinball" else None,
        **{settings.metric_name: scores},
        duplicates=duplicates,
    )
