"""`by`: weights for each group, against plain NumPy and Clarabel."""

import json
import pickle
import tracemalloc
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from fastfp import Blend
from fastfp.weighting.weigh import auto_strength

from ..cli_support import write
from ..support import blend_weights, clarabel_weights
from .test_shrinkage import SEEDS, STRENGTHS, augmented, pool, signed

MEMBERS = ["ets", "arima", "theta"]


def series(seed=0, lengths=(30, 12, 1, 45), members=4):
    parts = [pool(seed + k, rows, members) for k, rows in enumerate(lengths)]
    X, y = (np.concatenate(each) for each in zip(*parts, strict=True))
    return X, y, np.repeat(np.arange(len(lengths)) * 10, lengths)


def own_weights(blend, label):
    return [blend.group_weights[label].get(str(j), 0.0) for j in range(blend.n_offered)]


def forecasts():
    """A table as statsforecast's cross-validation gives it."""
    X, y, _ = series(lengths=[20] * 3, members=3)
    table = pd.DataFrame(50 + X, columns=MEMBERS).assign(y=50 + y, **{"ets-lo-90": 40 + X[:, 0]})
    days = np.tile(pd.date_range("2024-01-01", periods=20), 3)
    keys = pd.DataFrame({"unique_id": np.repeat(["NA", "H2", "007"], 20), "ds": days})
    return keys.assign(cutoff=days[0]).join(table)


@given(SEEDS, STRENGTHS, st.booleans())
def test_each_group_is_pulled_toward_weights_in_which_all_count_alike(seed, strength, negative):
    X, y, labels = series(seed)
    order = np.random.default_rng(seed).permutation(len(y))
    blend = Blend.fit(X[order], y[order], by=labels[order], shrinkage=strength, negative=negative)
    errors = {label: (X - y[:, None])[labels == label] for label in np.unique(labels)}
    solve = signed if negative else lambda A, b: clarabel_weights(A, b, 1, sum_to_t1=True)
    alike = np.vstack([E / np.sqrt(np.mean((E**2).sum(axis=0))) for E in errors.values()])
    shared, tolerance = blend_weights(blend), 1e-7 if negative else 2e-3
    pairs = [(shared, solve(*augmented(alike, auto_strength(alike.T @ alike, negative))))]
    pairs += [
        (own_weights(blend, k), solve(*augmented(E, strength, shared))) for k, E in errors.items()
    ]
    for found, expected in pairs:
        assert expected is None or np.abs(found - expected).max() < tolerance
    rows = np.array([own_weights(blend, label) for label in labels])
    assert_allclose(blend.apply(X, by=labels), np.sum(rows * X, axis=1))
    assert_allclose(blend.apply(X, by=labels + 1), X @ shared)


@settings(max_examples=25)
@given(SEEDS, st.sampled_from([1e-9, 1e9]), st.sampled_from([None, 2]))
def test_rescaling_one_group_changes_no_weights_and_no_score(seed, unit, cap):
    X, y, labels = series(seed)
    factor = np.where(labels == 10, unit, 1.0)
    before = Blend.fit(X, y, by=labels, max_members=cap)
    after = Blend.fit(X * factor[:, None], y * factor, by=labels, max_members=cap)
    assert len(after.members) <= (cap or 4)
    assert after.weights == pytest.approx(before.weights, abs=1e-9)
    assert_allclose(after.group_weights.matrix, before.group_weights.matrix, atol=1e-9)
    assert after.report["squared_error"] == pytest.approx(before.report["squared_error"])


def test_each_groups_later_rows_are_held_out():
    X, y, labels = series(lengths=[30, 10, 45])
    later = np.concatenate([np.arange(n) >= 0.8 * n for n in (30, 10, 45)])
    found = Blend.fit(X[~later], y[~later], by=labels[~later]).apply(X, by=labels)
    errors = pd.DataFrame((np.c_[found, X.mean(axis=1), X] - y[:, None]) ** 2)
    scale = errors.groupby(labels).mean().iloc[:, 2:].mean(axis=1)
    expected = errors[later].groupby(labels[later]).mean().div(scale, axis=0).mean()
    scores = Blend.fit(X, y, by=labels).report["squared_error"]
    assert_allclose([scores["cross_validated"], scores["plain_mean"]], expected[:2])


def test_counts_as_weights_equal_repeated_rows():
    X, y, labels = series()
    counts = np.arange(len(y)) % 3 + 1
    found = Blend.fit(X, y, by=labels, sample_weight=counts).group_weights
    expected = Blend.fit(X.repeat(counts, 0), y.repeat(counts), by=labels.repeat(counts))
    assert_allclose(found.matrix, expected.group_weights.matrix, atol=1e-9)


def test_a_series_that_every_member_gets_right_has_the_shared_weights():
    X, y, labels = series()
    X[labels == 10], y[labels == 10] = 0.0, 0.0
    blend = Blend.fit(X, y, by=labels)
    assert blend.group_weights[10] == pytest.approx(blend.weights)


def test_classes_have_groups_too():
    generator, y, shop = np.random.default_rng(0), np.arange(600) % 3, np.arange(600) // 300
    right = (np.eye(3)[y] + generator.dirichlet(np.ones(3), 600)) / 2
    noise = generator.dirichlet(np.ones(3), 600)
    members = {str(k): np.where(shop[:, None] == k, right, noise) for k in range(2)}
    blend = Blend.fit(members, y, by=shop, shrinkage=0)
    assert_allclose(blend.group_weights.matrix, np.eye(2), atol=1e-9)
    assert_allclose(blend.apply(members, by=shop), right)


@pytest.mark.parametrize("name", ["cv.csv", "cv.parquet"])
def test_a_table_of_forecasts_with_a_member_that_one_series_lacks(shell, name):
    table = forecasts()
    table.loc[:19, "theta"] = np.nan
    write(name, table)
    blend = Blend.fit(table, table["y"], by="unique_id")
    assert blend.group_weights["NA"].get("theta", 0) == 0
    report = shell.fit(f"{name} --target y --by unique_id")
    assert report["weights"] == pytest.approx(blend.report["weights"])
    assert "Groups: 3 by 'unique_id', of which 1 lack a member" in str(blend.report)
    assert json.loads(Path("blend.json").read_text())["version"] == 3

    new = table.drop(columns=["y", "cutoff"])[::-1].replace({"unique_id": {"H2": "new"}})
    write(f"new{name}", new)
    out, expected = shell.apply(f"new{name}"), blend.apply(new)
    assert (list(out), out["unique_id"].tolist()) == (["unique_id", "ds", "y"], [*new["unique_id"]])
    assert_allclose(out["y"], expected)
    assert_allclose(expected[20:40], new[list(blend.weights)][20:40] @ list(blend.weights.values()))
    assert_allclose(Blend.load("blend.json").apply(pl.from_pandas(new)), expected)

    table.loc[33, "ets"] = np.nan
    write(name, table)
    blend = Blend.fit(table, "y", by="unique_id")
    assert blend.group_weights["H2"]["ets"] == 0 < blend.group_weights["NA"]["ets"]
    assert shell.fit(f"{name} --target y --by unique_id")["groups"]["lacking_a_member"] == 2
    table.loc[33, MEMBERS] = np.nan
    with pytest.raises(ValueError, match=r"'ets', holds nan at row 33.*every other member"):
        blend.apply(table)


def test_a_new_group_that_lacks_a_member_gets_the_others_shared_weights():
    X, y, labels = series()
    blend, new = Blend.fit(X, y, by=labels), X[:5].copy()
    w = blend_weights(blend)
    new[:, w.argmax()], w[w.argmax()] = np.nan, 0
    assert_allclose(blend.apply(new, by=["new"] * 5), X[:5] @ w / w.sum())


@pytest.mark.parametrize("by", ["unique_id", "half", "ds", ["unique_id", "half"]])
def test_labels_of_any_kind_survive_a_file_and_a_pickle(shell, by):
    table = forecasts().assign(half=np.arange(60) % 2)
    blend = Blend.fit(table, table["y"], by=by, members=MEMBERS)
    blend.save("blend.json")
    assert Blend.load("blend.json") == pickle.loads(pickle.dumps(blend)) == blend
    expected = blend.apply(table)
    assert not np.allclose(expected, table[list(blend.weights)] @ list(blend.weights.values()))
    assert_allclose(blend.apply(table[MEMBERS], by=table[by]), expected)
    assert_allclose(Blend.fit(table[MEMBERS], table["y"], by=table[by]).apply(table), expected)
    write("new.csv", table)
    assert_allclose(shell.apply("new.csv")["y"], expected)


def test_one_file_for_each_member(shell):
    table = forecasts()
    for name in "y", *MEMBERS:
        write(f"{name}.csv", table[["unique_id", "ds", name]].sort_values(["ds", name]))
    shell.fit("ets.csv arima.csv theta.csv --labels y.csv --by unique_id")
    expected = Blend.fit(table, table["y"], by="unique_id").group_weights
    assert Blend.load("blend.json").group_weights["007"] == pytest.approx(expected["007"])
    assert list(shell.apply("ets.csv arima.csv theta.csv")) == ["unique_id", "ds", "y"]


def test_faults_are_named():
    X, y, labels = series()
    for options, message in [
        ({"by": labels[1:]}, "by has 87 rows"),
        ({"by": np.where(labels, labels, np.nan)}, "no label"),
        ({"by": "shop"}, "no column 'shop'"),
        ({"by": labels, "metric": "absolute_error"}, "by holds for squared error only"),
    ]:
        with pytest.raises(ValueError, match=message):
            Blend.fit(X, y, **options)
    with pytest.raises(ValueError, match="give the rows' labels in by="):
        Blend.fit(X, y, by=labels).apply(X)
    with pytest.raises(ValueError, match="has no groups"):
        Blend.fit(X, y).apply(X, by=labels)


@pytest.mark.parametrize(
    "groups", [[], [[1, [0.5]]], [[1, None]], [[[[1]], [1, 0]]], [[1, [2, 0]]], 3]
)
def test_damaged_groups_are_refused(tmp_path, groups):
    X, y, labels = series(members=2)
    Blend.fit(X, y, by=labels).save(path := tmp_path / "blend.json")
    path.write_text(json.dumps(json.loads(path.read_text()) | {"groups": groups}))
    with pytest.raises(ValueError, match="is damaged"):
        Blend.load(path)


def test_memory_does_not_grow_with_the_rows():
    X, y = pool(rows=1_600_000, members=4)
    labels, peaks = np.arange(len(y)) % 50, []
    for rows in 1000, 200_000, 1_600_000:
        tracemalloc.start()
        Blend.fit(X[:rows], y[:rows], by=labels[:rows])
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] < 1.2 * peaks[1]


def test_a_series_without_sales_neither_rules_the_others_nor_escapes_shrinkage():
    X, y, labels = series(lengths=[30] * 40, members=3)
    before = Blend.fit(X, y, by=labels).weights
    X[:30], y[:30] = [0.0, 1e-3, 0.5], 0.0
    blend = Blend.fit(X, y, by=labels, shrinkage=1e15)
    assert blend.weights == pytest.approx(before, abs=0.15)
    assert blend.group_weights[0] == pytest.approx(blend.weights, abs=1e-5)


def test_labels_derived_from_a_column_are_not_that_column():
    table = forecasts()
    blend = Blend.fit(table, table["y"], by=table["ets"] > 50)
    assert (blend.by, blend.report["members"]) == ((), MEMBERS)
    with pytest.raises(ValueError, match="duration"):
        Blend.fit(table, table["y"], by=table["ds"] - table["cutoff"])


def test_labels_are_found_in_another_order_of_columns_and_without_their_zeros():
    table = forecasts().assign(shop=np.arange(60) // 20, item=np.arange(60) % 2)
    blend = Blend.fit(table, table["y"], by=["shop", "item"])
    assert_allclose(blend.apply(table, by=["item", "shop"]), blend.apply(table))
    weights = Blend.fit(table, table["y"], by="unique_id", members=MEMBERS).group_weights
    assert weights[7] == weights["007"]


def test_a_forecast_that_explodes_on_one_series_is_still_a_member():
    table = forecasts()
    table.loc[:19, "arima"] *= 1e6
    weights = Blend.fit(table, table["y"], by="unique_id").group_weights
    assert weights["NA"]["arima"] == 0 < 0.05 < max(weights[k]["arima"] for k in ("H2", "007"))
