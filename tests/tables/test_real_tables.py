"""Tables as real tools write them are read rightly, or refused for their true cause."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import special
from sklearn.metrics import log_loss
from sklearn.model_selection import StratifiedKFold

from fastfp import Blend

from ..cli_support import write

ROWS = 240
rng = np.random.default_rng(3)
IDS, ORDER = np.arange(ROWS), rng.permutation(ROWS)
PRICE = rng.lognormal(11, 0.5, ROWS)
A, B = 0.95 * PRICE * rng.lognormal(0, 0.15, (2, ROWS))
PRICES = pd.DataFrame({"y": PRICE, "a": A, "b": B})
SALES = rng.poisson(rng.gamma(4, 3, ROWS))
COUNTS = pd.DataFrame({"y": SALES} | {m: 0.6 * SALES + rng.uniform(1, 6, ROWS) for m in "ab"})
KIND, NAMES = rng.integers(0, 3, ROWS), np.array(["ash", "elm", "oak"])
P = {m: special.softmax(2 * np.eye(3)[KIND] + rng.normal(size=(ROWS, 3)), axis=1) for m in "ab"}
RARE = (IDS % 16 == 0) * 1
Q = {m: special.expit(2 * RARE - 4 + rng.normal(0, 0.9, ROWS)) for m in "ab"}


def best(y, a, b):
    y, a, b = (np.ravel(each) for each in (y, a, b))
    share = (a - b) @ (y - b) / ((a - b) @ (a - b))
    assert 0.05 < share < 0.95
    return pytest.approx([share, 1 - share], abs=1e-6)


def weights(report):
    return [report["weights"][name] for name in sorted(report["weights"])]


def by_class(pattern, labels=NAMES):
    columns = {pattern.format(m=m, c=labels[c]): P[m][:, c] for m in P for c in range(3)}
    return pd.DataFrame({"y": np.asarray(labels)[KIND], **columns})


MONTHS = pd.period_range("2000-01", periods=ROWS, freq="M")
READ = {
    "fable's months": PRICES.assign(when=MONTHS.strftime("%Y %b")),
    "months in full": PRICES.assign(when=MONTHS.strftime("%Y %B")),
    "M5's series called id": PRICES.assign(id=IDS // 24, date=MONTHS.to_timestamp()[IDS % 24]),
    "neuralforecast's quantiles": PRICES.assign(**{"a_ql0.1": 0.8 * A, "a-ql0.9": 1.2 * A}),
    "Rossmann's store and promo": COUNTS.assign(Store=IDS // 6 + 1, Promo=IDS % 3 == 0),
    "a horizon": COUNTS.assign(h=IDS % 28 + 1),
    "a flag beside prices": PRICES.assign(is_outlier=IDS % 50 == 0),
    "a fill value": PRICES.assign(
        c=np.where(IDS == 5, 9.97e36, PRICE + 9e3 * rng.normal(size=ROWS))
    ),
    "TimeSeriesSplit's first rows": pd.concat([PRICES[["y"]][:60], PRICES], ignore_index=True),
    "test rows below the training rows": pd.concat([COUNTS, COUNTS[["a", "b"]][:99]]),
}


@pytest.mark.parametrize("suffix", [".csv", ".parquet"])
@pytest.mark.parametrize("name", READ)
def test_other_columns_and_blank_rows_are_left_out(shell, name, suffix):
    table = READ[name].reset_index(drop=True)
    write(f"oof{suffix}", table)
    expected = best(*table[["y", "a", "b"]].dropna().to_numpy().T)
    assert weights(shell.fit(f"oof{suffix} --target y")) == expected
    assert weights(Blend.fit(table, "y").report) == expected


CLASSES = {
    "pandas' merge": by_class("p{c}_{m}", [0, 1, 2]),
    "tidymodels' stacks": by_class(".pred_{c}_{m}"),
    "a word after the class": by_class("{m}_{c}_prob"),
    "mlr3": by_class("{m}.prob.{c}"),
    "a class called NA": by_class("{m}_{c}", ["AS", "EU", "NA"]),
}


@pytest.mark.parametrize("name", CLASSES)
def test_a_class_may_stand_anywhere_in_a_name(shell, name):
    write("oof.csv", table := CLASSES[name])
    assert weights(shell.fit("oof.csv --target y")) == best(np.eye(3)[KIND], *P.values())
    assert_allclose(shell.apply("oof.csv").iloc[:, -3:], Blend.fit(table, "y").apply(table))


@pytest.mark.parametrize("names", [("predict", "p0", "p1"), ("label", "0_prob", "1_prob")])
def test_a_label_beside_two_probabilities_of_a_rare_class(shell, names):
    write("train.csv", {"y": RARE})
    for member, p in Q.items():
        write(f"{member}.csv", dict(zip(names, (0 * RARE, 1 - p, p), strict=True)))
    report = shell.fit("a.csv b.csv --labels train.csv")
    assert (report["classes"], weights(report)) == (["0", "1"], best(RARE, *Q.values()))


LONG = PRICES.assign(id=IDS).melt(["id", "y"], var_name="model", value_name="yhat")
REFUSED = {
    "an absolute error": (PRICES.assign(abs_err=PRICE * rng.uniform(1, 1.2, ROWS)), "'abs_err'"),
    "DeepAR's quantiles": (PRICES.assign(p10=0.8 * A, p90=1.2 * A), "'p90'.*not named"),
    "SAS's limits": (PRICES.assign(LCL=0.8 * A, UCL=1.2 * A), "'UCL'.*not named"),
    "forecast's Hi": (PRICES.assign(forecast_high=1.2 * A), "'forecast_high'"),
    "logarithms": (PRICES.assign(a=1.2 * A, c=np.log(B), b=1.2 * B), "'c'.*scale"),
    "cents": (PRICES.assign(c=100 * B), "'c'.*scale"),
    "rows in the folds' order": (PRICES.assign(y=PRICE[ORDER]), "unrelated.*order"),
    "long format": (LONG, "'model'.*long format"),
    "long format by a number": (LONG.assign(model=np.repeat([1, 2], ROWS), id=None), "long format"),
    "long format with a gap": (LONG[5:].assign(y=LONG["y"].where(LONG.index != 9)), "long format"),
    "probabilities beside a key": (by_class("{m}_{c}").assign(y=KIND, store=IDS // 7), "class"),
    "classes from 1, columns from 0": (by_class("{m}_{c}", [0, 1, 2]).assign(y=KIND + 1), "class"),
    "one member for the other class": (pd.DataFrame(Q).assign(c=1 - Q["a"], y=RARE), "'c'.*chance"),
}


@pytest.mark.parametrize("name", REFUSED)
def test_a_table_that_would_mislead_is_refused(shell, name):
    table, cause = REFUSED[name]
    write("oof.csv", table)
    with pytest.raises(ValueError, match=cause):
        Blend.fit(table, "y")
    shell.refuse("fit oof.csv --target y")


@pytest.mark.parametrize("name", ["logarithms", "cents", "rows in the folds' order"])
def test_arrays_and_mappings_are_judged_as_tables_are(name):
    table = REFUSED[name][0]
    members, y = table.drop(columns="y"), table["y"].to_numpy()
    for form in members.to_numpy(), dict(members.items()):
        with pytest.raises(ValueError, match=r"scale|unrelated"):
            Blend.fit(form, y)
        assert Blend.fit(form, y, members="*").report["status"] == "optimal"


def test_probabilities_side_by_side_are_no_regression_but_forecasts_of_rare_events_are():
    with pytest.raises(ValueError, match="probability of a class"):
        Blend.fit(np.hstack(list(P.values())), KIND)
    rate = rng.uniform(0.05, 0.6, ROWS)
    forecasts = rate[:, None] * rng.uniform(0.7, 1.3, (ROWS, 3))
    assert Blend.fit(forecasts, rng.poisson(rate)).task == "regression"


def test_honest_members_that_a_constant_beats_are_members():
    y = rng.poisson(0.25, ROWS) * rng.integers(1, 9, ROWS)
    table = pd.DataFrame({"Naive": np.roll(y, 1), "Croston": 2.2 * y.mean() + rng.random(ROWS) / 9})
    table["p9"], table["p10"] = rng.random((2, ROWS)) / 9
    report = Blend.fit(table, y).report
    assert (report["left_out"], len(report["weights"]) > 1) == ([], True)
    balanced = {m: special.expit(special.logit(p) + 3.5) for m, p in Q.items()}
    assert Blend.fit(balanced, RARE).report["status"] == "optimal"


def test_keys_that_are_numbers_reach_the_output(shell):
    write("oof.csv", table := READ["Rossmann's store and promo"])
    shell.fit("oof.csv --target y")
    write("new.csv", table.drop(columns="y"))
    assert list(shell.apply("new.csv")) == ["Store", "Promo", "y"]


def test_oof_columns_at_fit_and_test_columns_at_apply(shell):
    blend = Blend.fit(PRICES.rename(columns={"a": "oof_a", "b": "oof_b"}), "y")
    blend.save("blend.json")
    write("new.csv", new := {"test_b": B, "test_a": A})
    for found in shell.apply("new.csv")["y"], blend.apply(new), blend.apply(pd.DataFrame(new)):
        assert_allclose(found, np.c_[A, B] @ list(blend.weights.values()))


@pytest.mark.parametrize("rows", [30, ROWS])
def test_labels_without_ids_beside_members_that_are_shuffled(shell, rows):
    np.save("y.npy", PRICE[:rows])
    for member in "ab":
        write(
            f"{member}.csv",
            pd.DataFrame({"id": IDS, "p": PRICES[member]}).iloc[ORDER[rows > ORDER]],
        )
    assert "'id'" in shell.refuse("fit a.csv b.csv --labels y.npy")


def test_thousands_are_not_read_as_decimals_at_apply(shell):
    Blend.fit(PRICES, "y").save("blend.json")
    Path("new.csv").write_text("a;b\n51,200;49,870\n70,010;68,555\n")
    assert "--decimal" in shell.refuse("apply blend.json new.csv -o out.csv")


def test_every_argument_is_used_or_refused(shell):
    write("train.csv", {"y": PRICE})
    for member, values in {"a": A, "b": B, "worse": A * 1.3 + B, "other": A}.items():
        write(f"{member}.csv", {"p": values})
    with pytest.raises(SystemExit):
        shell.run("fit a.csv --labels train.csv --target y --target z")
    assert "--target: given twice" in shell.capsys.readouterr().err
    shell.fit("a.csv b.csv worse.csv --labels train.csv --max-members 1")
    shell.apply("a.csv b.csv worse.csv")
    assert "other.csv" in shell.refuse("apply blend.json a.csv b.csv other.csv -o out.csv")
    blend = Blend.fit(PRICES, "y")
    for option in {"members": "a"}, {"ignore": "b"}:
        with pytest.raises(ValueError, match="needs 'b'"):
            blend.apply(PRICES, **option)


@pytest.mark.parametrize(
    "text", ["member,cost\nb,1\na,5\n", "a;5,0\nb;1,0\n", "cost,name\n5,a\n1,b\n"]
)
def test_costs_and_a_budget_from_a_file(shell, text):
    write("oof.csv", PRICES)
    Path("costs.csv").write_text(text)
    assert shell.fit("oof.csv --target y --costs costs.csv --budget 4.5")["weights"] == {"b": 1}
    assert len(shell.fit("oof.csv --target y --costs costs.csv --budget 6")["weights"]) == 2
    assert "go together" in shell.refuse("fit oof.csv --target y --budget 6")


@pytest.mark.parametrize(
    ("short", "name"),
    [("RMSE", "squared_error"), ("mae", "absolute_error"), ("rmsle", "squared_log_error")],
)
def test_the_usual_spellings_of_metrics(shell, short, name):
    write("oof.csv", PRICES)
    expected = Blend.fit(PRICES, "y", metric=name).weights
    assert shell.fit(f"oof.csv --target y --metric {short}")["weights"] == pytest.approx(expected)


def test_whole_forecasts_are_judged_by_the_fits_metric():
    y = rng.poisson(0.4, ROWS)
    table = pd.DataFrame({"a": 0.4 + rng.random(ROWS) / 9, "q": 1 + (IDS % 20 == 0), "Zero": 0})
    assert Blend.fit(table, y, metric="mae").weights == {"Zero": 1}
    table["q"] += y > 1
    assert Blend.fit(table, y, metric="pinball", quantile=0.9).weights["q"] > 0.9


def test_a_key_needs_no_cost_and_no_prediction():
    table = READ["a horizon"].copy()
    table.loc[:9, ["a", "b"]] = np.nan
    report = Blend.fit(table, "y", costs={"a": 1, "b": 2}, budget=3).report
    assert (report["members"], report["rows_left_out"]) == (["a", "b"], 10)


def test_counters_that_have_no_name_or_pass_for_scores_are_refused():
    with pytest.raises(ValueError, match="whole numbers"):
        Blend.fit(np.c_[A / 1e4, B / 1e4, IDS % 14 + 3], PRICE / 8e3)
    order = RARE.argsort()
    with pytest.raises(ValueError, match=r"'n'.*counts the rows"):
        Blend.fit(pd.DataFrame(Q).iloc[order].assign(n=IDS), RARE[order], metric="auc")


def test_a_misread_thousands_mark_is_refused_where_values_may_be_negative():
    table = PRICES - PRICE.mean()
    with pytest.raises(ValueError, match="another scale"):
        Blend.fit(table, "y").apply(table.assign(b=1000 * table["b"]))


@pytest.mark.parametrize("option", ["id", "ignore", "members"])
def test_apply_refuses_a_name_that_no_column_has(option):
    with pytest.raises(ValueError, match="no column 'nope'"):
        Blend.fit(PRICES, "y").apply(PRICES, **{option: "nope"})


def test_a_missing_class_is_left_out_under_a_splitter_and_a_callable():
    y = np.where(IDS == 3, None, np.where(RARE, "yes", "no"))
    options = {"cv": StratifiedKFold(3), "metric": log_loss}
    assert Blend.fit(Q, y, **options).report["rows"] == ROWS - 1
