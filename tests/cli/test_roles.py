"""Which columns become members, what the report says of the rest, and changes at `apply`."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from fastfp import Blend

from ..cli_support import (
    best_pair,
    binary_table,
    regression_table,
    write,
    write_members,
)

TABLE = regression_table()
BEST = best_pair(TABLE)
FILES = "oof/* --labels train.csv --target label"
rng = np.random.default_rng(1)


@pytest.mark.parametrize("name", ["t.csv", "t.parquet"])
def test_a_forecasters_table_from_a_file_and_a_frame(shell, name):
    days = pd.date_range("2024-01-01", periods=20).repeat(2)
    bounds = {"a-lo-90": TABLE["a"] - 1, "a-hi-90": TABLE["a"] + 1}
    table = TABLE.assign(
        unique_id=[1, 2] * 20, ds=days, cutoff=days[0], note="ok", fold=1, **bounds
    )
    write(name, table)
    report = shell.fit(f"{name} --target y", warns=True)
    assert (report["weights"], report["target"], report["members"]) == (BEST, "y", ["a", "b"])
    assert {entry["column"]: entry["reason"] for entry in report["left_out"]} == {
        "unique_id": "named like a key",
        **dict.fromkeys(["ds", "cutoff"], "dates or times"),
        "note": "no numbers and no classes",
        "fold": "fold labels",
        **dict.fromkeys(bounds, "a bound of an interval"),
    }
    with pytest.warns(UserWarning, match="left out 'unique_id'"):
        blend = Blend.fit(table, table["y"])
    assert blend.report == report
    assert "Left out: 'ds', 'cutoff' (dates or times)" in str(blend.report)
    assert shell.fit(f"{name} --target y --id unique_id --id ds --members [ab]")["weights"] == BEST


@pytest.mark.parametrize(
    "values", [np.arange(40), rng.permutation(40), np.resize([2023, 2024], 40), np.arange(40) % 7]
)
def test_a_key_or_a_counter_is_not_a_member_without_a_word(shell, values):
    write("t.csv", TABLE.assign(c=values * 1.0))
    shell.fit("t.csv --target y", warns=True)
    assert "'c'" in shell.err
    assert shell.fit("t.csv --target y --ignore c")["weights"] == BEST
    assert shell.fit("t.csv --target y --members a --members c")["members"] == ["a", "c"]


@pytest.mark.parametrize("name", ["time", "Date", "Period", "Lo 80", "Hi.95", "lwr", ".pred_upper"])
def test_a_time_or_a_bound_is_not_a_member_without_a_word(shell, name):
    write("t.csv", TABLE.assign(**{name: 2000 + np.arange(40) / 12}))
    shell.fit("t.csv --target y", warns=True)
    assert repr(name) in shell.err
    assert shell.fit(f"t.csv --target y --ignore '{name}'")["weights"] == BEST


def test_unsorted_fractions_under_the_name_of_a_time(shell):
    write("t.csv", TABLE.assign(time=np.resize([0.25, 0.5, 0.75], 40)))
    shell.fit("t.csv --target y", warns=True)
    assert "'time' looks like a key or a time" in shell.err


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
    shell.fit("oof/* --labels train.csv --target y", warns=True)
    assert "'days' is read as a prediction of 'y'" in shell.err
    assert shell.fit("oof/* --labels train.csv --target y --members days")["weights"] == BEST


def test_members_by_name_or_pattern(shell):
    table = TABLE.rename(columns={"a": "oof_a", "b": "index"}).assign(age=0.5)
    write("t.csv", table)
    report = shell.fit("t.csv --target y --members 'OOF_*' --members index")
    assert report["weights"] == best_pair(TABLE, ["oof_a", "index"])
    assert report["left_out"] == [
        {"member": None, "column": "age", "reason": "not selected by --members"}
    ]
    assert shell.fit("t.csv --target y --members '*' --ignore age")["members"] == ["oof_a"]
    assert "--members svm: no file" in shell.refuse("fit t.csv --target y --members svm")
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


@pytest.mark.parametrize("labels", [[0, 1], [1, 2, 3], [-1, 1]])
def test_classes_are_not_regressed_on_without_a_word(shell, labels):
    y = np.resize(labels, 40)
    table = pd.DataFrame({"y": y, "a": 3 * y + rng.normal(size=40), "b": 3 * y - 0.5})
    write("t.csv", table)
    assert shell.fit("t.csv --target y", warns=True)["task"] == "regression"
    assert "--task regression" in shell.err
    shell.fit("t.csv --target y --task regression")
    with pytest.warns(UserWarning, match="may be classes"):
        Blend.fit(table, table["y"])


def test_a_class_that_no_row_has_is_named_like_the_others(shell):
    write("y.csv", {"y": np.arange(30.0) % 3})
    for name in "ab":
        write(f"{name}.csv", pd.DataFrame(rng.dirichlet(np.ones(4), 30)).add_prefix("p_"))
    assert shell.fit("a.csv b.csv --labels y.csv")["classes"] == ["0.0", "1.0", "2.0", "3"]


def test_a_member_that_may_be_in_sample(shell):
    write("t.csv", TABLE.assign(forest=TABLE["y"] + rng.normal(0, 0.05, 40)))
    shell.fit("t.csv --target y", warns=True)
    assert "'forest'" in shell.err
    assert "in-sample" in shell.err


@pytest.mark.parametrize("name", ["t.csv", "t.parquet"])
def test_rows_of_totals_are_not_samples(shell, name):
    table = TABLE.set_axis([f"r{i}" for i in range(40)])
    table.loc["Total"], table.loc["Average"] = TABLE.sum(), TABLE.mean()
    table.to_csv(name) if name == "t.csv" else table.to_parquet(name)
    report = shell.fit(f"{name} --target y", warns=True)
    assert (report["weights"], report["rows"], shell.err.count("'Total'")) == (BEST, 40, 1)
    assert len(shell.apply(name)) == 40
    with pytest.warns(UserWarning, match="left out the row"):
        assert Blend.fit(table, table["y"]).weights == BEST
    write(name, table[:-1])
    shell.fit(f"{name} --target y", warns=True)
    assert "sum of the others" in shell.err


@pytest.mark.parametrize(("row", "label"), [(0, "Total"), (20, "East Total")])
def test_a_row_of_totals_among_the_samples(shell, row, label):
    table = TABLE.set_axis([label if i == row else f"r{i}" for i in range(40)])
    table.to_csv("t.csv")
    shell.fit("t.csv --target y", warns=True)
    assert f"{label!r} was read as a sample" in shell.err
    TABLE.set_axis(["total", "east"] * 20).to_csv("t.csv")  # A series in a hierarchy.
    assert shell.fit("t.csv --target y")["weights"] == BEST


def test_a_class_called_average_is_a_sample(shell):
    y = np.resize(["good", "poor", "average"], 30)
    write("t.csv", {"y": y, "a": [*y[1:11], *y[10:]], "b": [*y[:20], *y[:10]]})
    assert shell.fit("t.csv --target y")["rows"] == 30


@pytest.mark.parametrize("at_fit", ["p", "prob_no", "prob_yes"])
@pytest.mark.parametrize("at_apply", ["prob_no", "prob_yes", "P(no)"])
def test_the_class_in_a_columns_name_is_followed(shell, at_fit, at_apply):
    table = binary_table()
    write("train.csv", table.assign(label=np.where(table["label"], "yes", "no")))
    for name in "abc":
        write(f"oof/{name}.csv", {at_fit: abs(("no" in at_fit) - table[name])})
        write(f"test/{name}.csv", {at_apply: abs(("no" in at_apply) - np.array([0.9, 0.2]))})
    shell.fit(FILES)
    assert_allclose(shell.apply("test/*")["label"], [0.9, 0.2])
    frames = {name: pd.read_csv(f"test/{name}.csv") for name in "abc"}
    assert_allclose(Blend.load("blend.json").apply(frames), [0.9, 0.2])


def test_a_column_that_holds_something_else_at_apply(shell):
    table = binary_table()
    write_members(table)
    write("oof/a.csv", {"id": table["id"], "prob_1": table["a"]})
    write("oof/b.csv", {"id": table["id"], "label": table["b"]})
    write("oof/c.csv", {"id": table["id"], "p": 2 * table["c"].round() - 1})
    assert set(shell.fit(FILES)["weights"]) == set("abc")
    for name, columns, status, message in [
        ("a", {"prob_0": 1 - table["a"]}, 1, "was 'prob_1' at the fit"),
        ("a", {"prob_1": table["a"].round()}, 0, "now holds hard labels"),
        ("b", {"churn": table["b"]}, 0, "was 'label' at the fit"),
        ("b", {"label": table["b"], "churn": table["a"]}, 1, "--members"),
        ("c", {"p": table["c"]}, 1, "held votes"),
    ]:
        write(f"test/{name}.csv", {"id": table["id"], **columns})
        files = " ".join(f"{'test' if n == name else 'oof'}/{n}.csv" for n in "abc")
        shell.run(f"apply blend.json {files} -o out.csv", status)
        assert message in shell.err


@pytest.mark.parametrize(("before", "now", "status"), [("True", "False", 1), ("1", "0", 0)])
def test_a_column_named_only_after_the_other_class(shell, before, now, status):
    table = binary_table()
    write_members(table)
    write("oof/a.csv", {"id": table["id"], before: table["a"]})
    shell.fit(FILES)
    write("oof/a.csv", {"id": table["id"], now: 1 - table["a"]})
    shell.run("apply blend.json oof/* -o out.csv", status)
    assert f"seems to be for the class '0', but was '{before}'" in shell.err


@pytest.mark.parametrize("form", ["{}_prob", "prob{}", "pred_{}_test"])
@pytest.mark.parametrize("classes", [["No", "Yes"], [0, 1]])
def test_the_other_class_anywhere_in_a_name_at_apply(form, classes):
    table = binary_table()
    no, yes = ({k: pd.DataFrame({form.format(c): table[k]}) for k in "ab"} for c in classes)
    blend = Blend.fit(yes, np.take(classes, table["label"]))
    blend.apply(yes)
    with pytest.warns(UserWarning, match="was '.*' at the fit"):
        blend.apply(no)


def test_indexes_in_another_order_at_apply(shell):
    for name in "yab":
        TABLE[name].to_csv(f"{name}.csv")
    shell.fit("a.csv b.csv --labels y.csv")
    expected = shell.apply("a.csv b.csv")["y"]
    assert "warning" not in shell.err
    TABLE["b"][::-1].to_csv("b.csv")
    shell.apply("a.csv b.csv")
    assert "pass --id ''" in shell.err
    assert_allclose(shell.apply("a.csv b.csv --id ''")["y"], expected)


def test_values_on_another_scale_at_apply():
    blend = Blend.fit(1e4 * TABLE[["a", "b"]] + 0.5, 1e4 * TABLE["y"])
    with pytest.warns(UserWarning, match="'b'.*another scale"):
        blend.apply({"a": 1e4 * TABLE["a"], "b": np.log(1e4 * TABLE["b"])})
