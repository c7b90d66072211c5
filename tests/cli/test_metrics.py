"""`fastfp fit --metric` and `--logits` give what `Blend.fit` gives."""

import json
from pathlib import Path

import numpy as np
import pytest
from scipy import special

from fastfp import Blend

from ..cli_support import binary_table, regression_table, write


@pytest.mark.parametrize(
    ("flags", "options"),
    [
        ("--metric absolute_error", {"metric": "absolute_error"}),
        ("--metric pinball --quantile 0.8", {"metric": "pinball", "quantile": 0.8}),
        ("--metric squared_log_error", {"metric": "squared_log_error"}),
    ],
)
def test_regression(shell, flags, options):
    write("oof.csv", table := regression_table())
    report, blend = (
        shell.fit(f"oof.csv --target y {flags}"),
        Blend.fit(table, table["y"], **options),
    )
    assert report[options["metric"]] == pytest.approx(blend.report[options["metric"]])
    assert report["weights"] == pytest.approx(blend.weights)
    assert shell.apply("oof.csv")["y"].to_numpy() == pytest.approx(blend.apply(table))


@pytest.mark.parametrize("metric", ["squared_error", "log_loss", "roc_auc"])
def test_logits_come_back_as_probabilities(shell, metric):
    table = binary_table(80)
    table[list("abc")] = P = 0.1 + 0.8 * table[list("abc")]
    expected = Blend.fit(P, table["label"], metric=metric)
    table[list("abc")] = special.logit(P)
    write("oof.csv", table)
    report = shell.fit(f"oof.csv --target label --logits --metric {metric}")
    assert report[metric] == pytest.approx(expected.report[metric])
    assert shell.apply("oof.csv")["label"].to_numpy() == pytest.approx(expected.apply(P))
    assert json.loads(Path("blend.json").read_text())["version"] == 2


def test_logits_in_a_file_for_each_member(shell):
    rng = np.random.default_rng(0)
    y = np.arange(60) % 3
    Z = np.eye(3)[y][..., None] + rng.normal(size=(60, 3, 2))
    write("train.csv", {"id": range(60), "label": np.array(list("xyz"))[y]})
    for j in range(2):
        write(f"oof/m{j}.csv", {"id": range(60), "z": Z[:, 2, j], "x": Z[:, 0, j], "y": Z[:, 1, j]})
    shell.fit("oof/*.csv --labels train.csv --logits --metric log_loss")
    P = special.softmax(Z, axis=1)
    expected = Blend.fit(P, y, metric="log_loss").apply(P)
    assert shell.apply("oof/*.csv")[list("xyz")].to_numpy() == pytest.approx(expected)


def test_refusals(shell):
    write("oof.csv", table := regression_table())
    assert "is for classes" in shell.refuse("fit oof.csv --target y --metric log_loss")
    assert "'pinball' only" in shell.refuse("fit oof.csv --target y --quantile 0.2")
    assert "squared error only" in shell.refuse(
        "fit oof.csv --target y --metric pinball --diversity 1"
    )
    table.loc[3, "b"] = -2
    write("oof.csv", table)
    message = shell.refuse("fit oof.csv --target y --metric squared_log_error")
    assert all(part in message for part in ("row 5", "'b'", "above -1"))
