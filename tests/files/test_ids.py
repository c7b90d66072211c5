"""Keys of several columns, and ids that are stored in different ways."""

import json
from decimal import Decimal
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from fastfp import Blend

from ..cli_support import best_pair, regression_table, write

TABLE = regression_table()
NUMBERS, DAYS = np.arange(99_990, 100_030), pd.date_range("2024-01-01", periods=40)
FILES = "oof/* --labels train.csv --target y"


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize(
    ("text", "stored"),
    [
        (NUMBERS, NUMBERS.astype(np.uint32)),
        (NUMBERS, NUMBERS * 1.0),
        (NUMBERS * 1.0, NUMBERS),
        (NUMBERS * 10**10, NUMBERS * 1e10),
        (NUMBERS, [Decimal(f"{n}.00") for n in NUMBERS]),
        ([str(n).replace("100000", "1e+05") for n in NUMBERS], NUMBERS),  # As R writes it.
        (NUMBERS, pd.Categorical(NUMBERS.astype(str))),
        (DAYS, DAYS),
        (DAYS, DAYS.date),
        (DAYS.strftime("%Y-%m-%dT%H:%M:%SZ"), DAYS),
        (DAYS.tz_localize("Europe/Paris"), DAYS.tz_localize("Europe/Paris").tz_convert("UTC")),
    ],
)
def test_equal_ids_align_however_they_are_stored(shell, text, stored, order):
    write("train.csv", TABLE[["y"]].assign(id=text))
    write("oof/a.csv", TABLE[["a"]].assign(id=text))
    write("oof/b.parquet", TABLE[["b"]].assign(id=stored)[::order])
    assert shell.fit(FILES)["weights"] == best_pair(TABLE)


def test_ids_that_differ_only_as_text_stay_apart(shell):
    table = TABLE.assign(id=["1.1", "1.10", *(f"{i:03}" for i in range(2, 40))])
    write("train.csv", table[["id", "y"]])
    write("oof/a.csv", table[["id", "a"]])
    write("oof/b.csv", table[["id", "b"]].iloc[[1, 0, *range(2, 40)]])
    assert shell.fit(FILES)["weights"] == best_pair(TABLE)
    write("oof/b.csv", table[["id", "b"]].replace("007", "7"))
    assert "'007' is missing" in shell.refuse(f"fit {FILES}")


def test_an_index_that_is_only_in_parquet_metadata(shell):
    table = TABLE.set_axis(pd.RangeIndex(10, 90, 2, name="id"))
    table[["y"]].to_parquet("y.parquet")
    table[["a"]].to_parquet("a.parquet")
    table[["b"]].sample(frac=1, random_state=0).to_parquet("b.parquet")
    assert shell.fit("a.parquet b.parquet --labels y.parquet")["weights"] == best_pair(TABLE)
    assert shell.apply("a.parquet b.parquet")["id"].tolist() == list(map(str, table.index))
    TABLE[["y"]].to_parquet("y.parquet")
    TABLE[["a"]].to_parquet("a.parquet")
    TABLE[["b"]].sample(frac=1, random_state=0).to_parquet("b.parquet")
    assert "pair up by position" in shell.refuse("fit a.parquet b.parquet --labels y.parquet")


def test_a_key_of_two_columns_needs_version_2(shell):
    table = TABLE.assign(shop=np.repeat(["1", "11"], 20), day=np.tile(DAYS[:20], 2))
    write("train.csv", table[["shop", "day", "y"]])
    write("oof/a.csv", table[["shop", "day", "a"]])
    write("oof/b.parquet", table[["day", "b", "shop"]][::-1])
    assert shell.fit(FILES)["weights"] == best_pair(TABLE)
    assert "once for each column" in shell.refuse(f"fit {FILES} --id shop")
    report = shell.fit(f"{FILES} --id shop --id day")
    assert (report["weights"], report["id"]) == (best_pair(TABLE), ["shop", "day"])
    assert json.loads(Path("blend.json").read_text())["version"] == 2
    out = shell.apply("oof/*")
    assert list(out) == ["shop", "day", "y"]
    assert_allclose(out["y"], Blend.load("blend.json").apply(TABLE))
    write("oof/a.csv", table[["shop", "day", "a"]][1:])
    assert "the id '1', '2024-01-01' is missing" in shell.refuse(f"fit {FILES} --id shop --id day")
    shell.fit("oof/b.parquet --labels train.csv --id shop --id day --id shop")
    write("t.csv", TABLE.assign(id=NUMBERS))
    shell.fit("t.csv --target y")
    assert json.loads(Path("blend.json").read_text())["version"] == 1
