"""A column is a member unless it cannot be one, and doubt matters only where it gets weight."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from fastfp import Blend

from ..cli_support import best_pair, binary_table, regression_table, write

TABLE = regression_table()
BEST = best_pair(TABLE)
rng = np.random.default_rng(1)


def test_predictions_of_a_target_that_is_named_like_a_key(shell):
    y = np.resize([1, 2, 3], 30)
    a, b = [*y[:20], *y[:10]], [*y[1:11], *y[10:]]
    write("t.csv", {"class_id": y, "svm_class_id": a, "pred_id": b})
    weights = shell.fit("t.csv --target class_id")["weights"]
    assert weights == pytest.approx({"svm_class_id": 0.5, "pred_id": 0.5})


def test_files_that_predict_another_column_of_the_labels(shell):
    write("train.csv", {"y": TABLE["y"], "days": 3 * TABLE["y"]})
    for name in "ab":
        write(f"oof/{name}.csv", {"days": TABLE[name]})
    assert "'days', is named after" in shell.refuse("fit oof/* --labels train.csv --target y")
    assert shell.fit("oof/* --labels train.csv --target y --members days")["weights"] == BEST


def test_members_by_name_or_pattern(shell):
    table = TABLE.rename(columns={"a": "oof_a", "b": "index"}).assign(age=0.5)
    write("t.csv", table)
    report = shell.fit("t.csv --target y --members 'OOF_*' --members index")
    assert report["weights"] == best_pair(TABLE, ["oof_a", "index"])
    assert report["left_out"] == [{"member": None, "column": "age", "reason": "not selected"}]
    assert shell.fit("t.csv --target y --members '*' --ignore age")["members"] == ["oof_a", "index"]
    assert "--members svm: there is no such" in shell.refuse("fit t.csv --target y --members svm")
    assert "no predictions" in shell.refuse("fit t.csv --target y --members y")


def test_files_that_predict_two_targets(shell):
    days = rng.normal(100, 1, (3, 40))
    for name, column, other in zip(["train", "oof/a", "oof/b"], "yab", days, strict=True):
        write(f"{name}.csv", {"id": range(40), "y": TABLE[column], "days": other})
    flags = "oof/* --labels train.csv --target y"
    assert shell.fit(flags)["weights"] == BEST
    assert json.loads(Path("blend.json").read_text())["version"] == 2
    assert_allclose(shell.apply("oof/*")["y"], Blend.load("blend.json").apply(TABLE))
    write("test/b.csv", {"id": range(40), "days": days[0]})
    assert "no column 'y'" in shell.refuse("apply blend.json oof/a.csv test/b.csv -o out.csv")
    write("train.csv", {"id": range(40), "y": TABLE["y"]})
    assert "select it with --members" in shell.refuse(f"fit {flags}")
    assert shell.fit(f"{flags} --members y")["weights"] == BEST


def test_a_true_copy_of_the_target_is_left_out(shell):
    table = TABLE.assign(id=range(40))
    write("train.csv", table)
    for name in "ab":
        write(f"oof/{name}.csv", table[["id", "y", name]][::-1])
    assert shell.fit("oof/* --labels train.csv --target y")["weights"] == BEST


@pytest.mark.parametrize("name", ["t.csv", "t.parquet"])
def test_bookkeeping_is_listed_without_a_warning(shell, name):
    days = pd.date_range("2024-01-01", periods=20).repeat(2)
    bounds = {"a-lo-90": TABLE["a"] - 1, "Hi.95": TABLE["a"] + 1, ".pred_upper": TABLE["y"]}
    others = {"note": ["3 tries", *["ok"] * 39], "inner_fold": 1, "blank": np.nan}
    table = TABLE.assign(unique_id=[1, 2] * 20, ds=days, cutoff=days[0], **others, **bounds)
    write(name, table)
    report = shell.fit(f"{name} --target y")
    assert (report["weights"], report["members"]) == (BEST, ["a", "b"])
    assert {entry["column"]: entry["reason"] for entry in report["left_out"]} == {
        "unique_id": "an id or a counter",
        **dict.fromkeys(["ds", "cutoff"], "dates or times"),
        "note": "no numbers and no classes",
        "inner_fold": "fold labels",
        "blank": "empty",
        **dict.fromkeys(bounds, "a bound of an interval"),
    }
    assert Blend.fit(table, table["y"]).report == report


@pytest.mark.parametrize("names", [["level_0", "level_1"], ["index", "fold"], ["year", "weight"]])
def test_good_predictions_are_members_whatever_their_names(names):
    table = TABLE[["a", "b"]].set_axis(names, axis=1)
    assert Blend.fit(table, TABLE["y"]).weights == best_pair(TABLE, names)


BIASED = TABLE - [5, 5.4, 5.4]  # Both members are too low, so any large column would get weight.


@pytest.mark.parametrize(
    ("name", "values", "reason"),
    [
        ("resid", BIASED["y"] - BIASED["a"], "not named like a prediction"),
        ("gap", BIASED["y"] - BIASED["a"], "exactly, together with 'a'"),
        ("b_upper", BIASED["b"] + 1, "not named like a prediction"),
        ("answer", BIASED["y"], "copy of the target"),
        ("mass", 70 + np.arange(40) / 7, "times the error of a constant"),
    ],
)
def test_a_doubtful_column_is_refused_weight_until_the_user_settles_it(name, values, reason):
    table, y = BIASED[["a", "b"]].assign(**{name: values}), BIASED["y"]
    with pytest.raises(ValueError, match=f"'{name}'.*{reason}.*ignore='{name}'.*members="):
        Blend.fit(table, y)
    assert Blend.fit(table, y, ignore=name).weights == best_pair(BIASED)
    assert name in Blend.fit(table, y, members="*").weights


def test_a_doubtful_column_without_weight_spoils_no_baseline():
    table = BIASED[["a", "b"]].assign(debt=-900 - np.arange(40) / 7)
    report = Blend.fit(table, BIASED["y"]).report
    assert report["weights"] == best_pair(BIASED)
    mean = np.mean((BIASED[["a", "b"]].mean(axis=1) - BIASED["y"]) ** 2)
    assert report["squared_error"]["plain_mean"] == pytest.approx(mean)


def test_rows_that_were_left_at_zero_are_refused_but_zero_counts_are_not():
    table = regression_table(200)
    left = table[["a", "b"]].mask(pd.Series(table.index < 50), 0.0, axis=0)
    with pytest.raises(ValueError, match="exactly zero in 25% of the rows"):
        Blend.fit(left, table["y"])
    clipped = (table - 5).clip(lower=0)
    assert Blend.fit(clipped, clipped["y"]).weights == best_pair(clipped)


def test_a_column_of_folds_gives_the_folds():
    folds = np.arange(40) % 3
    found = Blend.fit(TABLE.assign(kfold=folds), TABLE["y"]).report
    assert found["folds"] == 3
    assert found["squared_error"] == Blend.fit(TABLE, TABLE["y"], cv=folds).report["squared_error"]


def test_a_header_that_ends_in_no_name_is_refused(shell):
    Path("t.csv").write_text("y,a,b,\n" + TABLE.to_csv(header=False))
    assert "has no name" in shell.refuse("fit t.csv --target y")


def test_a_counter_is_left_out_and_a_near_copy_of_the_target_is_refused_weight():
    report = Blend.fit(BIASED[["a", "b"]].assign(h=np.arange(40) % 4), BIASED["y"]).report
    assert report["weights"] == best_pair(BIASED)
    assert "Left out: 'h' (whole numbers" in str(report)
    with pytest.raises(ValueError, match="ignore='guess'"):
        Blend.fit(BIASED[["a", "b"]].assign(guess=BIASED["y"].round(2)), BIASED["y"])


def test_a_naive_forecast_of_intermittent_demand_is_a_member():
    y = np.where(rng.random(400) < 0.15, 0, rng.uniform(20, 30, 400))
    table = pd.DataFrame({"y": y, "a": np.roll(y, 1), "b": y + rng.normal(0, 9, 400)})
    assert Blend.fit(table, table["y"]).weights == best_pair(table)


def test_logarithms_are_not_blended_for_the_amounts():
    price = np.exp(12 + 0.2 * TABLE["y"])
    with pytest.raises(ValueError, match="on the target's scale"):
        Blend.fit(12 + 0.2 * TABLE[["a", "b"]], price)


def test_scattered_probabilities_of_zero_are_predictions():
    table = binary_table(400).assign(y=lambda t: t["label"])
    table.loc[::5, "a"] = 0.0
    assert Blend.fit(table[["a", "b"]], table["y"]).weights == best_pair(table)
    table.loc[:79, "a"] = 0.0
    with pytest.raises(ValueError, match="exactly zero"):
        Blend.fit(table[["a", "b"]].mask(table["a"] == 0, 0.0, axis=0), table["y"])


def test_ranks_are_text():
    table = TABLE.assign(place=np.resize(["1st", "2nd", "3rd", "11th"], len(TABLE)))
    assert Blend.fit(table, table["y"]).weights == BEST


@pytest.mark.parametrize("form", ["{:.0f} kg", "${:.2f}"])
def test_amounts_with_units_are_refused_with_the_way_out(shell, form):
    table = TABLE.assign(size=(10 + TABLE["a"]).map(form.format))
    write("t.csv", table)
    assert "--ignore" in shell.refuse("fit t.csv --target y")
    assert shell.fit("t.csv --target y --ignore size")["weights"] == BEST
    with pytest.raises(ValueError, match="ignore='size'"):
        Blend.fit(table, table["y"])
