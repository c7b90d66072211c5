"""From each fold's scores to the report: means, the paper's figures, and t-tests."""

from collections.abc import Mapping, Sequence
from statistics import fmean, stdev
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.stats import ttest_1samp

from .methods import TITLES, Score
from .paper import TABLE_2

Record = dict[str, Any]
_SAME = 1e-9  # Percentage points.


def paired_p(first: ArrayLike, second: ArrayLike) -> float | None:
    """Return the p of a two-sided paired t-test, or None if the differences have no spread."""
    differences = np.ravel(first) - np.ravel(second)
    return float(ttest_1samp(differences, 0.0).pvalue) if np.ptp(differences) > _SAME else None


def over_folds(dataset: str, method: str, scores: Sequence[Score]) -> Record:
    """Sum up one method on one data set: by the mean, but the worst gap and violation."""

    def reduce(field: str, how: Any = fmean) -> Any:
        values = [getattr(score, field) for score in scores]
        return None if None in values else how(values)

    paper_accuracy, paper_seconds = TABLE_2.get(method, {}).get(dataset, (None, None))
    means = "accuracy", "members", "seconds", "certificate_seconds", "iterations"
    return {
        **{field: reduce(field) for field in means},
        "accuracy_sd": reduce("accuracy", stdev),
        "gap": reduce("gap", lambda gaps: max(gaps, key=abs)),
        "violation": reduce("violation", max),
        "paper_accuracy": paper_accuracy,
        "paper_seconds": paper_seconds,
        "folds": [score._asdict() for score in scores],
    }


def over_datasets(datasets: Mapping[str, Record]) -> Record:
    """Sum up each method, and test it against eq. (4.1) and against the plain vote.

    The paper's test pairs the data sets' mean accuracies: that gives its p-values to every digit.
    """

    def column(method: str, field: str) -> list[Any]:
        return [dataset["methods"][method][field] for dataset in datasets.values()]

    def p_values(method: str, other: str) -> Record:
        by_fold = [
            [fold["accuracy"] for folds in column(name, "folds") for fold in folds]
            for name in (method, other)
        ]
        return {
            "by_dataset": paired_p(column(method, "accuracy"), column(other, "accuracy")),
            "by_fold": paired_p(*by_fold),
        }

    def overall(method: str) -> Record:
        paper = column(method, "paper_accuracy") if method in TABLE_2 else None
        return {
            "accuracy": fmean(column(method, "accuracy")),
            "members": fmean(column(method, "members")),
            "p_against_closed_form": p_values(method, "closed_form"),
            "p_against_vote": p_values(method, "vote"),
            "paper_accuracy": paper and fmean(paper),
            "paper_p": paper and paired_p(paper, column("closed_form", "paper_accuracy")),
        }

    return {method: overall(method) for method in TITLES}
