"""The report as text. Its tables are Markdown, and its characters ASCII, to suit any terminal."""

from typing import Any

from ..common.text import markdown_table
from .methods import PASSES, TITLES
from .summary import Record

_LEGEND = f"""\
Accuracy is in percent, with its standard deviation over the folds. "paper" is Table 2.
Times run from the votes to the weights, on one thread, tuning apart. Gap (a share of f(0)) and
violation are the worst fold's; the rest are means. Eqs. (3.2) and (3.3) take the paper's steps,
and per-sample makes {PASSES} passes with fastfp's. None of the three is polished."""
_TESTS = """\
p is from two-sided paired t-tests: over data sets, which is the paper's test / over folds."""


def _cell(value: float | None, style: str, scale: float = 1.0) -> str:
    if value is None:
        return "-"
    return "0" if value == 0 else format(value * scale, style)


def _dataset(name: str, dataset: Record) -> str:
    heading = f"{name.title()}: {dataset['rows']} rows, {dataset['features']} features."
    if dataset["bags_capped"]:
        heading += f" Bags are capped at {dataset['bag_rows']} rows (--bag-rows)."
    header = ["method", "accuracy", "paper", "members", "solve ms", "cert. ms", "paper ms"]
    rows = [
        [
            TITLES[method],
            f"{found['accuracy']:.2f} +- {found['accuracy_sd']:.2f}",
            _cell(found["paper_accuracy"], ".2f"),
            _cell(found["members"], ".0f"),
            _cell(found["seconds"], ".2f", 1e3),
            _cell(found["certificate_seconds"], ".3f", 1e3),
            _cell(found["paper_seconds"], ".0f", 1e3),
            _cell(found["iterations"], ".0f"),
            _cell(found["gap"], ".0e"),
            _cell(found["violation"], ".0e"),
        ]
        for method, found in dataset["methods"].items()
    ]
    table = markdown_table([*header, "iter.", "gap", "violation"], rows)
    return f"{heading}\nSVM by fold: {'; '.join(dataset['svms'])}.\n\n{table}"


def _overall(report: Record) -> str:
    def pair(p: dict[str, Any]) -> str:
        return " / ".join(_cell(p[kind], "#.2g") for kind in ("by_dataset", "by_fold"))

    header = ["method", "accuracy", "paper", "members", "p vs eq. (4.1)", "paper p", "p vs vote"]
    rows = [
        [
            TITLES[method],
            _cell(found["accuracy"], ".2f"),
            _cell(found["paper_accuracy"], ".2f"),
            _cell(found["members"], ".0f"),
            pair(found["p_against_closed_form"]),
            _cell(found["paper_p"], "#.2g"),
            pair(found["p_against_vote"]),
        ]
        for method, found in report["overall"].items()
    ]
    names = ", ".join(map(str.title, report["datasets"]))
    return f"Mean over {names}.\n{_TESTS}\n\n{markdown_table(header, rows)}"


def render(report: Record) -> str:
    """Return a table for each data set, and one for all of them."""
    heading = "{members} bagged SVMs, {folds}-fold cross-validation, seed {seed}.".format(**report)
    tables = [_dataset(name, dataset) for name, dataset in report["datasets"].items()]
    return "\n\n".join([f"{heading}\n{_LEGEND}", *tables, _overall(report)])
