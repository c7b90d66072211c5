"""Rows pair up by a key, or by position unless a column shows another order."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from fastfp import Blend

from ..cli_support import best_pair, binary_table, regression_table, write

TABLE = regression_table()
BEST = best_pair(TABLE)


ORDER = np.random.default_rng(0).permutation(40)


def test_a_shared_column_of_distinct_values_is_the_key(shell):
    table = TABLE.assign(Photo=np.arange(40) + 1)
    write("train.csv", table[["Photo", "y"]])
    write("a.csv", table[["Photo", "a"]].rename(columns={"a": "y"}))
    write("b.csv", table[["Photo", "b"]].rename(columns={"b": "y"}).iloc[ORDER])
    report = shell.fit("a.csv b.csv --labels train.csv --target y")
    assert (report["weights"], report["id"]) == (BEST, "Photo")
    out = shell.apply("a.csv b.csv")
    assert out["Photo"].tolist() == table["Photo"].tolist()
    assert_allclose(out["y"], Blend.load("blend.json").apply(TABLE))


def test_indexes_that_disagree_are_refused_until_one_is_named(shell):
    for name in "yab":
        TABLE[name].to_csv(f"{name}.csv")
    shell.fit("a.csv b.csv --labels y.csv")
    expected = shell.apply("a.csv b.csv")["y"]
    TABLE["b"][::-1].to_csv("b.csv")
    assert "--id ''" in shell.refuse("apply blend.json a.csv b.csv -o out.csv")
    assert_allclose(shell.apply("a.csv b.csv --id ''")["y"], expected)
    assert "--id ''" in shell.refuse("fit a.csv b.csv --labels y.csv")
    assert shell.fit("a.csv b.csv --labels y.csv --id ''")["weights"] == BEST


def test_a_key_that_y_lacks_is_refused_only_beside_useless_predictions():
    table, y = TABLE[["a", "b"]].assign(id=ORDER), TABLE["y"].to_numpy()
    report = Blend.fit(table, y).report
    assert (report["weights"], report["id"]) == (BEST, None)
    with pytest.raises(ValueError, match=r"'id', looks like a key.*constant"):
        Blend.fit(table.iloc[ORDER], y)


@pytest.mark.parametrize("table", [TABLE, binary_table().rename(columns={"label": "y"})])
def test_a_copy_of_the_target_in_another_order_is_refused(table):
    shuffled = table[["y", "a", "b"]].iloc[ORDER].reset_index(drop=True)
    with pytest.raises(ValueError, match="does not match the target 'y'"):
        Blend.fit(shuffled, table["y"])


def test_frames_pair_up_by_the_key_that_is_named():
    table = TABLE.assign(shop=np.repeat(["x", "z"], 20), week=np.tile(np.arange(20), 2))
    members = {"a": table[["shop", "week", "a"]], "b": table[["week", "shop", "b"]].iloc[ORDER]}
    blend = Blend.fit(members, table[["shop", "week", "y"]][::-1], id=["shop", "week"])
    assert blend.weights == BEST
    assert_allclose(blend.apply(members), blend.apply(TABLE))


@pytest.mark.parametrize("ids", [np.arange(40) + 5, pd.date_range("2024-01-01", periods=40)])
def test_a_key_that_is_both_index_and_column_must_have_one_order(ids):
    table = TABLE[["a", "b", "y"]].assign(id=ids).set_index("id", drop=False)
    y = table.pop("y")
    for same in (table, table.assign(id=ids.astype(str))):
        assert Blend.fit(same, y.iloc[ORDER]).report["weights"] == BEST
    with pytest.raises(ValueError, match="an index and a column named 'id', in different orders"):
        Blend.fit(table.assign(id=ids[[1, 0, *range(2, 40)]]), y)


def test_the_key_has_all_shared_ids_and_dates(shell):
    table = TABLE.assign(unique_id=[f"s{i}" for i in range(40)], ds="2024-01-01")
    for name in "yab":
        write(f"{name}.csv", table[["unique_id", "ds", name]])
    assert shell.fit("a.csv b.csv --labels y.csv")["id"] == ["unique_id", "ds"]
    write("b.csv", table[["unique_id", "ds", "b"]].assign(ds="2024-01-02"))
    assert "is missing from" in shell.refuse("apply blend.json a.csv b.csv -o out.csv")


def test_a_models_name_says_nothing_of_the_order_but_an_id_under_another_name_does(shell):
    write("y.csv", TABLE[["y"]])
    write("a.csv", {"model": "a", "id": range(40), "p": TABLE["a"]})
    write("b.csv", {"model": "b", "row_id": range(40), "p": TABLE["b"]})
    assert shell.fit("a.csv b.csv --labels y.csv")["weights"] == BEST
    write("b.csv", pd.read_csv("b.csv").iloc[ORDER])
    assert "pair up by position" in shell.refuse("apply blend.json a.csv b.csv -o out.csv")


def test_weights_that_could_be_in_either_order_are_refused():
    table = TABLE.assign(id=range(40), w=np.arange(40) % 3)
    shuffled, y = table[["id", "a", "b"]].iloc[ORDER].reset_index(drop=True), table[["id", "y"]]
    with pytest.raises(ValueError, match="sample_weight could be in either"):
        Blend.fit(shuffled, y, sample_weight=table["w"])
    found = Blend.fit(shuffled, y, sample_weight=table.set_index("id")["w"]).weights
    assert found == pytest.approx(Blend.fit(TABLE, TABLE["y"], sample_weight=table["w"]).weights)


@pytest.mark.parametrize(
    "spell", [lambda d: d.date, lambda d: d.astype(str), lambda d: d.tz_localize("UTC")]
)
def test_frames_pair_dates_however_they_are_stored(spell):
    days = pd.date_range("2024-01-01", periods=40)
    y = TABLE[["y"]].assign(ds=spell(days)).iloc[ORDER]
    assert Blend.fit(TABLE[["a", "b"]].assign(ds=days), y).weights == BEST
