"""`apply` checks names and cells against the fit, and blends each row by itself."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from fastfp import Blend

from ..cli_support import best_pair, binary_table, regression_table, write, write_members

TABLE = regression_table()
BEST = best_pair(TABLE)
FILES = "oof/* --labels train.csv --target label"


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


@pytest.mark.parametrize("change", [np.log, lambda x: x / 1000, lambda x: x * 1000])
@pytest.mark.parametrize("rows", [1, 40])
def test_values_on_another_scale_at_apply(shell, change, rows):
    table = 1e4 * (TABLE[["a", "b", "y"]] - TABLE["y"].min() + 20)
    Blend.fit(table, "y").save("blend.json")
    blend, new = Blend.load("blend.json"), table.assign(b=change(table["b"]))[:rows]
    for form in new, new[["a", "b"]].to_numpy(), dict(new[["a", "b"]].items()):
        with pytest.raises(ValueError, match=r"'b'.*another scale"):
            blend.apply(form)
    assert_allclose(blend.apply(new, members="*"), new[["a", "b"]] @ list(blend.weights.values()))
    assert_allclose(blend.apply(1000 * table), 1000 * blend.apply(table))


@pytest.mark.parametrize("form", ["{}_prob", "prob{}", "pred_{}_test", "{}"])
def test_the_other_class_is_followed_if_it_is_a_word_and_refused_if_a_number(form):
    table = binary_table()

    def fit_and_flip(classes):
        no, yes = (
            {k: pd.DataFrame({form.format(c): abs(1 - i - table[k])}) for k in "ab"}
            for i, c in enumerate(classes)
        )
        blend = Blend.fit(yes, np.take(classes, table["label"]))
        return blend.apply(no), blend.apply(yes)

    assert_allclose(*fit_and_flip(["No", "Yes"]), atol=1e-12)
    with pytest.raises(ValueError, match="another class or target"):
        fit_and_flip([0, 1])


def test_a_column_that_holds_something_else_is_refused(shell):
    table = binary_table()
    write_members(table)
    write("oof/b.csv", {"id": table["id"], "label": table["b"]})
    write("oof/c.csv", {"id": table["id"], "p": 2 * table["c"].round() - 1})
    assert set(shell.fit(FILES)["weights"]) == set("abc")
    for name, columns, message in [
        ("b", {"churn": table["b"]}, "was 'label' at the fit"),
        ("b", {"label": table["b"], "churn": table["a"]}, "--members"),
        ("c", {"p": table["c"]}, "held votes"),
    ]:
        write(f"test/{name}.csv", {"id": table["id"], **columns})
        files = " ".join(f"{'test' if n == name else 'oof'}/{n}.csv" for n in "abc")
        assert message in shell.refuse(f"apply blend.json {files} -o out.csv")


def test_a_forecast_keeps_its_series_and_date(shell):
    table = TABLE.assign(unique_id=["x", "z"] * 20, ds=pd.date_range("2024", periods=20).repeat(2))
    write("cv.csv", table)
    write("new.csv", table.drop(columns="y"))
    shell.fit("cv.csv --target y")
    out = shell.apply("new.csv")
    assert out[["unique_id", "ds"]].equals(pd.read_csv("new.csv")[["unique_id", "ds"]])
    assert_allclose(out["y"], Blend.load("blend.json").apply(TABLE))


def test_an_empty_row_that_would_move_others_up_is_refused(shell):
    Blend.fit(TABLE, TABLE["y"]).save("blend.json")
    Path("new.csv").write_text("a,b\n1,2\n,\n3,4\n")
    assert "row 3: every cell is empty" in shell.refuse("apply blend.json new.csv -o out.csv")


def test_a_period_is_not_written_as_its_storage(shell):
    TABLE.assign(id=pd.period_range("2020-01", periods=40, freq="M")).to_parquet("t.parquet")
    assert shell.fit("t.parquet --target y")["weights"] == BEST
    assert shell.apply("t.parquet")["id"][:2].tolist() == ["2020-01", "2020-02"]
    TABLE.assign(id=pd.to_timedelta(range(40), "D")).to_parquet("t.parquet")
    assert "a period or a duration" in shell.refuse("apply blend.json t.parquet -o out.csv")


def test_members_settles_a_renamed_column_in_python():
    blend = Blend.fit({name: TABLE[[name]].set_axis(["oof"], axis=1) for name in "ab"}, TABLE["y"])
    new = {name: TABLE[[name]].set_axis(["lgbm"], axis=1) for name in "ab"}
    with pytest.raises(ValueError, match="members="):
        blend.apply(new)
    assert_allclose(blend.apply(new, members="lgbm"), blend.apply(TABLE))


@pytest.mark.parametrize("library", ["pandas", "polars"])
def test_the_class_in_the_name_of_a_series_is_followed(library):
    table, series = binary_table(), pytest.importorskip(library).Series
    words = np.where(table["label"], "yes", "no")

    def named(name):
        values = {key: abs(("no" in name) - table[key].to_numpy()) for key in "abc"}
        return {key: series(each).rename(name) for key, each in values.items()}

    expected = Blend.fit(table, table["label"]).apply(table)
    for at_fit in "p", "prob_no", "prob_yes":
        for at_apply in "prob_no", "yes_prob":
            assert_allclose(Blend.fit(named(at_fit), words).apply(named(at_apply)), expected)
    blend = Blend.fit(named("prob_1"), table["label"].to_numpy())
    assert_allclose(blend.apply(named("anything")), expected)
    with pytest.raises(ValueError, match="was 'prob_1' at the fit"):
        blend.apply(named("prob_0"))


def test_a_series_that_was_for_the_other_class_must_say_which_it_is_for():
    table = binary_table()
    words = np.where(table["label"], "yes", "no")
    blend = Blend.fit({key: (1 - table[key]).rename("prob_no") for key in "abc"}, words)
    with pytest.raises(ValueError, match="was 'prob_no' at the fit"):
        blend.apply({key: table[key].rename("prob") for key in "abc"})


@pytest.mark.parametrize(
    ("classes", "names"),
    [
        (["B", "M"], ["model_a", "model_b", "model_c"]),
        (["churn", "stay"], ["churn"] * 3),
        ([0, 1], ["oof_0", "oof_1", "lgb_v1"]),
    ],
)
def test_any_other_name_of_a_series_says_nothing(classes, names):
    table = binary_table()
    y, named = np.take(classes, table["label"]), dict(zip("abc", names, strict=True))
    series = {key: table[key].rename(name) for key, name in named.items()}
    expected = Blend.fit({key: table[key].to_numpy() for key in "abc"}, y)
    assert Blend.fit(series, y).weights == expected.weights
    assert_allclose(expected.apply(series), expected.apply(table))


def test_series_that_are_named_as_their_members_are_selected_by_name():
    table = binary_table()
    series = {f"p_{i}": table[key].rename(f"p_{i}") for i, key in enumerate("abc")}
    assert set(Blend.fit(series, table["label"], members=["p_1", "p_2"]).weights) == {"p_1", "p_2"}
