"""A row of totals is known by its numbers."""

import numpy as np
import pandas as pd
import pytest

from fastfp import Blend

from ..cli_support import best_pair, regression_table, write

TABLE = regression_table()
BEST = best_pair(TABLE)


def test_a_class_called_average_is_a_sample(shell):
    y = np.resize(["good", "poor", "average"], 30)
    write("t.csv", {"y": y, "a": [*y[1:11], *y[10:]], "b": [*y[:20], *y[:10]]})
    assert shell.fit("t.csv --target y")["rows"] == 30


@pytest.mark.parametrize("name", ["t.csv", "t.parquet"])
def test_a_footer_is_left_out_and_listed(shell, name):
    table = TABLE.set_axis([f"r{i}" for i in range(40)])
    table.loc["Total"], table.loc["Average"] = TABLE.sum(), TABLE.mean()
    table.to_csv(name) if name == "t.csv" else table.to_parquet(name)
    report = shell.fit(f"{name} --target y")
    assert (report["weights"], report["rows"]) == (BEST, 40)
    assert [entry["column"] for entry in report["left_out"]][-2:] == ["Total", "Average"]
    assert Blend.fit(table, table["y"]).weights == BEST


@pytest.mark.parametrize(("row", "summed"), [(0, 40), (25, 25), (40, 40)])
def test_any_other_row_that_sums_others_is_refused(shell, row, summed):
    write("t.csv", pd.concat([TABLE[:row], TABLE[:summed].sum().to_frame().T, TABLE[row:]]))
    message = shell.refuse("fit t.csv --target y")
    assert f"row {row + 2}" in message
    assert "is the total of rows" in message


@pytest.mark.parametrize("row", [0, 20, 39])
def test_a_label_alone_makes_no_total(shell, row):
    TABLE.set_axis(["Total" if i == row else f"r{i}" for i in range(40)]).to_csv("t.csv")
    assert shell.fit("t.csv --target y")["weights"] == BEST
    assert len(shell.apply("t.csv")) == 40


def test_a_total_is_found_far_down_a_long_table():
    table = regression_table(200_000).abs()
    table.loc[150_000] = table[:150_000].sum()
    with pytest.raises(ValueError, match="row 150000: that is the total of rows above"):
        Blend.fit(table[["a", "b"]], table["y"])
