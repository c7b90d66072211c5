"""Tables as common tools write them need only the target, and draw no warning."""

from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose

from fastfp import Blend

from ..cli_support import best_pair, binary_table, regression_table, write

TABLE = regression_table()
BEST = best_pair(TABLE)


DAYS = pd.date_range("2024-01-01", periods=40)
WRITERS = {
    "pandas": lambda t: t.to_csv(),
    "pandas, read and saved twice": lambda t: t.rename_axis("Unnamed: 0").reset_index().to_csv(),
    "pandas after reset_index": lambda t: t[::-1].reset_index().reset_index().to_csv(index=False),
    "Polars": lambda t: pl.DataFrame(t.to_dict("list")).with_row_index().write_csv(),
    "R's write.csv": lambda t: t.rename(lambda i: str(i + 1)).to_csv(quoting=2),
    "R's write.csv2": lambda t: t.rename(lambda i: str(i + 1)).to_csv(sep=";", decimal=","),
    "Excel": lambda t: "\ufeffForecasts,,\r\n,,\r\n" + t.to_csv(index=False) + ",,\r\n",
    "Kaggle": lambda t: t.assign(PassengerId=t.index + 892, kfold=t.index % 5).to_csv(index=False),
    "statsforecast": lambda t: t.assign(
        unique_id="H1", ds=DAYS, cutoff=DAYS[0], **{"a-lo-80": t["a"] - 1, "a-hi-80": t["a"] + 1}
    ).to_csv(index=False),
}


@pytest.mark.parametrize("tool", WRITERS)
def test_one_table(shell, tool):
    Path("t.csv").write_text(WRITERS[tool](TABLE), encoding="utf-8", newline="")
    assert shell.fit("t.csv --target y")["weights"] == BEST
    expected = Blend.load("blend.json").apply(TABLE)
    assert_allclose(np.sort(shell.apply("t.csv")["y"]), np.sort(expected))


def test_the_files_of_mljar(shell):
    for name in "ab":
        columns = {"prediction": TABLE[name], "target": TABLE["y"], "sample_weight": 1.0}
        write(f"{name}/predictions_out_of_folds.csv", columns)
    files = "a/predictions_out_of_folds.csv b/predictions_out_of_folds.csv"
    weights = shell.fit(f"{files} --target target")["weights"]
    assert {name[0]: weight for name, weight in weights.items()} == BEST


def test_probabilities_from_scikit_learn():
    table = binary_table().assign(y=lambda t: t["label"])
    members = {name: np.c_[1 - table[name], table[name]] for name in "ab"}
    assert Blend.fit(members, table["y"].to_numpy()).weights == best_pair(table)
