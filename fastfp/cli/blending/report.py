"""What ``fit`` says about a blend: its figures, its warnings, and their text."""

from typing import Any

import numpy as np

from ... import validation
from ...ensemble.naming import is_numeric, listing
from ...result import Result
from . import folds
from .plan import Plan


def check_members(plan: Plan, found: folds.Folds, positive_given: bool) -> None:
    """Warn of members that are duplicates, copies of the target, or of the wrong class."""
    names, errors = np.array([member.name for member in plan.members]), found.grams.sum(axis=0)
    for group in folds.duplicates(errors):
        validation.warn(f"duplicate members, with the same predictions: {listing(names[group])}")
    if len(perfect := names[errors.diagonal() == 0]):
        validation.warn(f"{listing(perfect)} has no error at all; is it a copy of the target?")
    if plan.task != "binary":
        return
    unnamed = np.array([m.output != "label" and len(m.columns) == 1 for m in plan.members])
    backward = unnamed & (found.distance > 0)
    if backward.any():
        negative, positive = plan.classes
        message = (
            f"{listing(names[backward])} predicted worse than chance, read as the probability of "
            f"{positive!r}; if the files hold that of {negative!r}, pass --positive {negative}"
        )
        # Words have no natural order, so nothing but the alphabet chose the positive one.
        if backward[unnamed].all() and not positive_given and not is_numeric(positive):
            raise ValueError(f"{message}, and otherwise --positive {positive}")
        validation.warn(message)


def figures(
    plan: Plan, found: folds.Folds, result: Result, held_out: float | None
) -> dict[str, Any]:
    """Return what --json prints."""
    names = [member.name for member in plan.members]
    errors, weight = found.grams.sum(axis=0), float(found.weights.sum())
    alone, mean = errors.diagonal(), np.full(len(names), 1 / len(names))
    kept = sorted(result.support, key=lambda i: -result.weights[i])
    return {
        "task": plan.task,
        "classes": list(plan.classes),
        "rows": found.rows,
        "id": plan.id_name,
        "n_offered": len(names),
        "weights": {names[i]: float(result.weights[i]) for i in kept},
        "status": str(result.status),
        "gap": 2 * result.gap / weight,  # The objective is half a sum.
        "folds": int(np.count_nonzero(found.weights)),
        "best_member": names[alone.argmin()],
        "squared_error": {
            "cross_validated": held_out,
            "fitted": folds.squared_error(errors, result.weights) / weight,
            "best_member": float(alone.min()) / weight,
            "plain_mean": folds.squared_error(errors, mean) / weight,
        },
        "duplicates": [[names[i] for i in group] for group in folds.duplicates(errors)],
    }


def as_text(report: dict[str, Any]) -> str:
    """Return `figures` for people."""
    classes, errors, weights = report["classes"], report["squared_error"], report["weights"]
    detail = f" (classes {listing(classes)})" if classes else ""
    if len(classes) == 2:
        detail = f" (probability of {classes[1]!r}, against {classes[0]!r})"
    pairing = "by position" if report["id"] is None else f"by {report['id']!r}"
    scores = {
        f"blend, {report['folds']}-fold cross-validated": errors["cross_validated"],
        f"best member ({report['best_member']})": errors["best_member"],
        "plain mean": errors["plain_mean"],
    }
    width = max(map(len, [*weights, *scores]))
    return "\n".join(
        [
            f"Task: {report['task']}{detail}",
            f"Rows: {report['rows']:,}, aligned {pairing}",
            f"\nKept {len(weights)} of {report['n_offered']} members:",
            *(f"  {name:{width}}  {weight:.6f}" for name, weight in weights.items()),
            f"Gap to the best weights for these members: {report['gap']:.1e} ({report['status']})",
            "\nMean squared error:",
            *(
                f"  {name:{width}}  {'too few rows' if score is None else f'{score:.6g}'}"
                for name, score in scores.items()
            ),
        ]
    )
