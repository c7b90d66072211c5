"""Scoring the blend and its rivals on rows that none of them was chosen on."""

from collections import Counter
from typing import NamedTuple

import numpy as np

from ..common import validation
from ..common.arrays import Floats
from ..statistics.folds import train_and_test
from .metrics import metric_named
from .objectives import LocalSearch, Objective, Parts, Train, Weights

_MOST_SHRUNK = 300  # Members. With more, a dense blend that nobody asked for would take long.


class Figures(NamedTuple):
    """The folds, each blend's score, the objective's `remarks` on ours, and the best member."""

    folds: int
    scores: dict[str, float | None]
    remarks: dict[str, float]
    best_member: int


def _best_member(objective: Objective, parts: Parts) -> int:
    """Return the best member that is in no doubt, and that the budget pays for."""
    cap, sound = objective.settings.cap(len(objective.sound)), objective.sound
    allowed = sound if cap is None else sound & cap.may_join([])
    return int(np.where(allowed, objective.member_scores(parts), np.inf).argmin())


def _rivals(objective: Objective, ours: Weights, best: int) -> dict[str, Floats]:
    """Return the baselines. A member in doubt would spoil them, and so flatter the blend."""
    sound = objective.sound
    rivals = {"best_member": np.eye(1, len(sound), best)[0], "plain_mean": sound / sound.sum()}
    return rivals if ours.by_group is None else rivals | {"shared": ours.result.weights}


def _on_split(objective: Objective, train: Train, test: Parts) -> tuple[dict[str, float], ...]:
    """Return the scores and the remarks."""
    settings = objective.settings
    ours = objective.weigh(settings, train)
    blends = {"cross_validated": ours.own} | _rivals(
        objective, ours, _best_member(objective, train.parts)
    )
    if settings.shrinkage:
        blends["without_shrinkage"] = objective.weigh(settings._replace(shrinkage=0.0), train).own
    elif metric_named(settings.metric_name).squared and len(objective.sound) <= _MOST_SHRUNK:
        blends["with_shrinkage"] = objective.weigh(settings._replace(shrinkage="auto"), train).own
    scores = {name: objective.score(w, test) for name, w in blends.items()}
    return scores, objective.remarks(ours.own, test)


def cross_validate(objective: Objective, fitted: Weights, *, has_folds: bool) -> Figures:
    """Average the scores over the folds, or else take them on the fitted rows.

    A ranking cannot be pooled, since each fold's blend has a scale of its own. A fold on which the
    metric is undefined, as when it lacks a class, does not count.
    """
    sums, tested, folds, fault = objective.sums, list[int](), 0, None
    totals, remarked = Counter[str](), Counter[str]()
    undefined = ValueError if isinstance(objective, LocalSearch) else ()
    for errors, _, split in (
        train_and_test(sums.parts, objective.source.splits) if has_folds else ()
    ):
        try:
            found = _on_split(objective, Train(errors, split.train), split.test)
        except undefined as error:
            fault = error
            continue
        share = sums.weight_of(split.test) / sums.weight_of(None)
        for total, own in zip((totals, remarked), found, strict=True):
            total.update({name: share * value for name, value in own.items()})
        tested, folds = [*tested, *split.test], folds + 1

    scores: dict[str, float | None] = {"cross_validated": None}
    scores["fitted"] = objective.score(fitted.own, None)
    if not folds:
        if fault is not None:
            validation.warn(f"there is no cross-validated score, since on each fold: {fault}")
        rivals = _rivals(objective, fitted, best := _best_member(objective, None))
        scores |= {name: objective.score(w, None) for name, w in rivals.items()}
        return Figures(int(has_folds), scores, objective.remarks(fitted.own, None), best)
    share = sums.weight_of(tested) / sums.weight_of(None)
    scores |= {name: total / share for name, total in totals.items()}
    remarks = {name: total / share for name, total in remarked.items()}
    return Figures(folds, scores, remarks, _best_member(objective, tested))
