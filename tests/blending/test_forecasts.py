"""Forecasts from end to end: intervals, validation by date, gaps, labels and serving."""

import datetime as dt
import itertools

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from fastfp import Blend

from ..cli_support import write
from ..support import blend_weights
from .test_shrinkage import SEEDS, pool

MODELS = ["ets", "arima", "theta"]
ENDS = {"-lo-95": -2.0, "-lo-80": -1.3, "-hi-80": 1.3, "-hi-95": 2.0}


def windows(step=4, count=5, series=6, seed=0):
    """A table as statsforecast's cross-validation gives it, with a horizon of 4."""
    rng, day = np.random.default_rng(seed), pd.Timestamp("2024-01-01")
    keys = np.array(
        list(itertools.product(range(series), range(0, step * count, step), range(1, 5)))
    )
    table = pd.DataFrame({"unique_id": [f"s{i}" for i in keys[:, 0]]})
    table["ds"] = day + pd.to_timedelta(keys[:, 1] + keys[:, 2], "D")
    table["cutoff"] = day + pd.to_timedelta(keys[:, 1], "D")
    table["y"] = rng.normal(100, 10, (series, 99))[keys[:, 0], keys[:, 1] + keys[:, 2]]
    for size, model in enumerate(MODELS, 3):
        table[model] = table["y"] + rng.normal(0, size, len(table))
        for suffix, z in ENDS.items():
            table[model + suffix] = table[model] + z * size
    return table


def weights_of_rows(blend, table):
    return np.array(
        [[blend.group_weights[k].get(m, 0) for m in MODELS] for k in table["unique_id"]]
    )


def test_intervals_are_the_weighted_bounds_in_frames_and_files(shell):
    table = windows().set_axis(np.arange(120)[::-1])
    blend = Blend.fit(table, "y", by="unique_id")
    found, new = blend.forecast(table, alias="mix"), table.drop(columns=["y", "cutoff"])
    assert list(found) == ["unique_id", "ds", "cutoff", "y", *(f"mix{s}" for s in ("", *ENDS))]
    assert found.index.equals(table.index)
    for suffix in "", *ENDS:
        own = table[[model + suffix for model in MODELS]]
        assert_allclose(found[f"mix{suffix}"], np.sum(own * weights_of_rows(blend, table), axis=1))
    blend.save("blend.json")
    write("new.csv", new)
    in_polars, written = blend.forecast(pl.from_pandas(new)), shell.apply("new.csv --intervals")
    assert (
        in_polars.columns
        == list(written)
        == ["unique_id", "ds", *(f"Blend{s}" for s in ("", *ENDS))]
    )
    assert_allclose(in_polars[:, 2:], found.iloc[:, 4:])
    assert_allclose(written.iloc[:, 2:], found.iloc[:, 4:])


def test_a_member_without_bounds_takes_the_others_distances():
    table = windows().drop(columns="ets-hi-80")
    table.loc[0, "arima-hi-80"] = np.nan
    blend = Blend.fit(table, "y")
    found, (_, arima, theta) = blend.forecast(table), blend.weights.values()
    distances = found["Blend-hi-80"] - found["Blend"]
    assert_allclose(distances[:2], [1.3 * 5, 1.3 * (4 * arima + 5 * theta) / (arima + theta)])


@settings(max_examples=15)
@given(SEEDS)
def test_bounds_never_cross(seed):
    table, rng = windows(), np.random.default_rng(seed)
    for name in (model + suffix for model in MODELS for suffix in ENDS):
        table[name] += rng.normal(0, 20, len(table))
    found = Blend.fit(table, "y", by="unique_id", cv=None).forecast(table)
    assert np.all(
        np.diff(found[[f"Blend{s}" for s in ("-lo-95", "-lo-80", "", "-hi-80", "-hi-95")]]) >= 0
    )


def test_intervals_are_refused_where_they_would_be_wrong(shell):
    table = windows().assign(theta=lambda t: 2 * t["ets"] - t["y"] + np.arange(120) % 2 / 9)
    with pytest.raises(ValueError, match="negative weights"):
        Blend.fit(table, "y", negative=True).forecast(table)
    with pytest.raises(ValueError, match="is a quantile"):
        Blend.fit(table, "y", metric="pinball", quantile=0.9).forecast(table)
    Blend.fit(table, "y").save("blend.json")
    write("new.csv", table[MODELS])
    assert "has none" in shell.refuse("apply blend.json new.csv --intervals -o out.csv")
    write("new.csv", table)
    assert "--intervals" in shell.refuse("apply blend.json new.csv --members '*-hi-80' -o out.csv")


def test_a_quantile_is_fitted_on_the_bounds_and_reports_its_coverage():
    table = windows(series=30)
    blend = Blend.fit(table, "y", metric="pinball", quantile=0.9, cv=None)
    covered = np.mean(blend.apply(table) >= table["y"])
    assert covered == pytest.approx(0.9, abs=0.02)
    assert blend.report["coverage"] == pytest.approx(covered, abs=0.015)
    assert set(Blend.fit(table, "y", members="*-hi-80").report["members"]) == {
        f"{m}-hi-80" for m in MODELS
    }


def own_scale_error(table, later, blend):
    scales = (
        table[MODELS].sub(table["y"], axis=0).pow(2).mean(axis=1).groupby(table["unique_id"]).mean()
    )
    errors = (blend.apply(later) - later["y"]) ** 2
    return (errors.groupby(later["unique_id"]).mean() / scales).mean()


SPELLINGS = {
    "dates": lambda days: days,
    "text": lambda days: days.dt.strftime("%Y-%m-%d"),
    "numbers": lambda days: (days - pd.Timestamp("2024-01-01")).dt.days,
    "zones": lambda days: days.dt.tz_localize("Europe/Oslo"),
}


@pytest.mark.parametrize("spell", SPELLINGS.values(), ids=SPELLINGS)
def test_overlapping_windows_are_held_out_by_cutoff_in_any_order_of_rows(spell):
    table = windows(step=1, count=10).sample(frac=1, random_state=0, ignore_index=True)
    earlier, later = table["ds"] <= "2024-01-08", table["cutoff"] >= "2024-01-09"
    expected = own_scale_error(table, table[later], Blend.fit(table[earlier], "y", by="unique_id"))
    table = table.assign(ds=spell(table["ds"]), cutoff=spell(table["cutoff"]))
    scores = Blend.fit(table, "y", by="unique_id").report["squared_error"]
    assert scores["cross_validated"] == pytest.approx(expected)


@pytest.mark.parametrize("spelling", ["%Y-%m-%d", "%d/%m/%Y"])
def test_without_cutoffs_the_last_dates_are_held_out(spelling):
    table = windows(step=2, count=9).drop(columns="cutoff")
    later = table["ds"] > "2024-01-17"
    expected = own_scale_error(table, table[later], Blend.fit(table[~later], "y", by="unique_id"))
    table["ds"] = table["ds"].dt.strftime(spelling)
    scores = Blend.fit(table, "y", by="unique_id").report["squared_error"]
    assert scores["cross_validated"] == pytest.approx(expected)


def test_without_groups_the_folds_are_runs_of_dates():
    table = windows(step=2, count=9)
    folds = (table["ds"] - table["ds"].min()).dt.days.to_numpy() // 4
    found, expected = (Blend.fit(table, "y", cv=cv).report for cv in ("auto", folds))
    assert found["squared_error"] == pytest.approx(expected["squared_error"])


@pytest.mark.parametrize(("members", "pull"), [(4, 60), (40, 80)])
def test_the_default_pull_is_60_rows_or_twice_the_members(members, pull):
    X, y = pool(rows=300, members=members)
    labels = np.arange(300) % 3
    blend, errors = Blend.fit(X, y, by=labels, negative=True, cv=None), (X - y[:, None])[::3]
    penalty = pull * np.mean(errors**2, axis=0).min()
    A = np.linalg.inv(errors.T @ errors + penalty * np.eye(members))
    free = A @ (penalty * blend_weights(blend))
    expected = free + A.sum(axis=1) * (1 - free.sum()) / A.sum()
    assert_allclose(blend.group_weights.matrix[0], expected, atol=1e-9)


def test_rows_without_a_target_or_any_prediction_are_left_out_unless_most_are():
    table = windows()
    table.loc[:7, MODELS], table.loc[[50, 119], "y"] = np.nan, np.nan
    for by in None, "unique_id":
        found, expected = (Blend.fit(t, "y", by=by) for t in (table, table.dropna()))
        assert found.weights == pytest.approx(expected.weights)
        assert "Rows left out: 10 " in str(found.report)
    table.loc[:70, "y"] = np.nan
    with pytest.raises(ValueError, match="72 of the 120 rows"):
        Blend.fit(table, "y")


def test_labels_with_blank_rows_are_still_classes():
    rng, y = np.random.default_rng(0), np.arange(300) % 4
    votes = np.where(rng.random((300, 3)) < 0.7, y[:, None], rng.integers(0, 4, (300, 3))) * 1.0
    votes[:50] = np.nan
    assert Blend.fit(votes, y).weights == pytest.approx(Blend.fit(votes[50:], y[50:]).weights)


def test_a_gap_at_apply_changes_that_row_alone():
    table = windows()
    blend = Blend.fit(table, "y", by="unique_id")
    expected, w = blend.apply(table), weights_of_rows(blend, table)[3, 1:]
    expected[3] = table.loc[3, MODELS[1:]].to_numpy(float) @ w / w.sum()
    table.loc[3, "ets"] = np.nan
    assert_allclose(found := blend.apply(table), expected)
    assert_array_equal([blend.apply(table[k : k + 1])[0] for k in range(6)], found[:6])


@settings(max_examples=40)
@given(SEEDS, st.integers(1, 3))
def test_a_cap_covers_every_group_if_any_members_do(seed, most):
    (X, y), rng = pool(seed, 120, 6), np.random.default_rng(seed)
    present, labels = rng.random((8, 6)) < 0.45, np.arange(120) % 8
    present[range(8), rng.integers(0, 6, 8)] = True
    X[~present[labels]] = np.nan
    subsets = itertools.combinations(range(6), most)
    if any(present[:, own].any(axis=1).all() for own in subsets):
        blend = Blend.fit(X, y, by=labels, max_members=most, members="*", cv=None)
        assert len(blend.members) <= most
        assert np.isfinite(blend.apply(X, labels)).all()
    else:
        with pytest.raises(ValueError, match="for every group"):
            Blend.fit(X, y, by=labels, max_members=most, members="*", cv=None)


@pytest.mark.parametrize("negative", [False, True])
def test_a_member_that_diverges_on_one_series_gets_exactly_0_there(negative):
    table = windows()
    table.loc[:19, "ets"] += 1.6 ** np.arange(20)
    weights = Blend.fit(table, "y", by="unique_id", negative=negative).group_weights
    assert weights["s0"]["ets"] == 0 < weights["s1"]["ets"]


LABELS = {
    "fractions": [1 / 3, 0.1 + 0.2, 2.5],
    "times of day": [dt.time(0, 0), dt.time(0, 30), dt.time(13, 5, 7)],
    "periods": pd.period_range("2024Q1", periods=3, freq="Q"),
    "zones": pd.date_range("2024-03-30", periods=3, tz="Europe/Oslo"),
    "dates": [dt.date(2024, 1, day) for day in (1, 2, 3)],
    "words": ["None", "NA", "null"],
}


@pytest.mark.parametrize("labels", LABELS.values(), ids=LABELS)
def test_a_group_is_the_same_in_every_format(shell, caplog, labels):
    table = windows(series=3)[["y", *MODELS]].assign(g=[labels[i // 20] for i in range(60)])
    blend = Blend.fit(table, "y", by="g", shrinkage=0)
    expected = blend.apply(table)
    for name in "t.csv", "t.parquet":
        write(name, table)
    for fitted in None, "t.csv", "t.parquet":
        shell.fit(f"{fitted} --target y --by g --shrinkage 0") if fitted else blend.save(
            "blend.json"
        )
        assert_allclose(Blend.load("blend.json").apply(table), expected)
        for name in "t.csv", "t.parquet":
            assert_allclose(shell.apply(name)["y"], expected)
    assert not caplog.text


def test_other_spellings_match_or_are_refused_and_new_groups_are_counted(caplog):
    table = windows().replace({"unique_id": {"s4": "Top", "s5": "TOP"}})
    blend, some = Blend.fit(table, "y", by="unique_id"), table[:80]
    assert_array_equal(blend.apply(some, " " + some["unique_id"].str.upper()), blend.apply(some))
    with pytest.raises(ValueError, match="'top' could be any of 'TOP', 'Top'"):
        blend.apply(some.assign(unique_id="top"))
    assert not caplog.text
    blend.apply(table.replace({"unique_id": {"s0": "new"}}))
    assert "20 of 120 rows are in new groups" in caplog.text


@pytest.mark.parametrize("members", [3, 24])
def test_one_row_gives_the_bits_of_a_batch(members):
    X, y = pool(members=members)
    frame = pd.DataFrame(X + 50).add_prefix("m")
    blend = Blend.fit(frame, y + 50, negative=True)
    expected = blend.apply(frame)
    assert_array_equal(blend.apply(frame.to_numpy()), expected)
    for k, row in itertools.islice(frame.iterrows(), 9):
        for form in row, row[::-1], row.to_dict(), row.to_numpy(), row.tolist():
            assert blend.apply(form) == expected[k]
    with pytest.raises(ValueError, match=r"'m1'.*nan"):
        blend.apply(frame.iloc[0].to_dict() | {"m1": np.nan})


def test_one_row_of_a_group():
    table = windows()
    blend, row = Blend.fit(table, "y", by="unique_id"), table.iloc[30]
    expected = blend.apply(table)[30]
    assert blend.apply(row) == blend.apply(row.to_dict()) == expected
    assert blend.apply(row[MODELS].to_numpy(float), ["s1"]) == expected
    assert blend.apply(row[MODELS].to_dict(), "s1") == expected
    two = Blend.fit(table.assign(k=0), "y", by=["unique_id", "k"])
    assert two.apply(row[MODELS], ("s1", 0)) == blend.apply(row, by="unique_id") == expected


def test_bounds_come_from_members_without_weight_if_no_others_have_any():
    table = windows()[["y", "ets", "theta", "theta-hi-80"]]
    found = Blend.fit(table, "y", max_members=1).forecast(table)
    assert_allclose(found["Blend-hi-80"], table["ets"] + 1.3 * 5)


def test_a_series_of_zeros_on_which_one_member_diverges_and_one_has_a_gap():
    table = windows()
    table.loc[:19, ["y", *MODELS]] = 0.0, 0.0, 0.5, 1e7
    table.loc[20:23, "ets"], table.loc[20:39, "theta"] = np.nan, 1e7
    weights = Blend.fit(table, "y", by="unique_id").group_weights
    assert weights["s0"]["theta"] == weights["s1"]["theta"] == 0


@pytest.mark.parametrize("typed", ["su\u0308d", "S\u00dcD ", "\uff53\u00fcd"])
def test_a_label_matches_in_any_unicode_form(typed):
    y = np.arange(1.0, 41.0)
    labels = np.repeat(["nord", "s\u00fcd"], 20)
    members = {"a": y + (labels == "nord"), "b": y + (labels != "nord")}
    blend = Blend.fit(members, y, by=labels, shrinkage=0)
    assert blend.apply({"a": [1.0], "b": [2.0]}, by=[typed]) == pytest.approx([1.0])


def test_the_disagreement_of_each_row_is_among_its_own_series_members():
    table = windows()
    first = table["unique_id"] == "s0"  # Twice another's errors earn a member no weight.
    table["theta"] = table["theta"].mask(first, 2 * table["arima"] - table["y"])
    table["ets"] = table["ets"].where(first, 2 * table["arima"] - table["y"])
    blend = Blend.fit(table, "y", by="unique_id", shrinkage=0)
    values = table[MODELS].where(weights_of_rows(blend, table) > 0)
    assert values.isna().any(axis=None)
    assert_allclose(blend.disagreement, (0, (values.max(axis=1) / values.min(axis=1) - 1).max()))
