"""`Blend.fit`, against Clarabel and a cross-validation on the rows."""

import dataclasses
import json
import pickle

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from sklearn import model_selection

import fastfp
from fastfp import Blend
from fastfp.tables import table as tables
from fastfp.weighting.weigh import weigh

from ..support import blend_weights, clarabel_weights, run_python

rng = np.random.default_rng(0)
y = rng.normal(size=60)
X = y[:, None] + rng.normal(size=(60, 3)) * [0.5, 0.7, 0.9]
FRAME = pd.DataFrame(X, columns=list("abc"))
BEST = clarabel_weights(X, y, 1.0, sum_to_t1=True)


def held_out_error(splits, s):
    total = weight = 0.0
    for train, test in splits:
        w = fastfp.solve(X[train], y[train], 1, sample_weight=s[train], sum_to_t1=True).weights
        total, weight = total + s[test] @ (X[test] @ w - y[test]) ** 2, weight + s[test].sum()
    return total / weight


@pytest.mark.parametrize(
    "form",
    [
        X,
        X.tolist(),
        FRAME,
        FRAME.astype("Float64"),
        FRAME.assign(id=range(60), fold=1),
        dict(FRAME.items()),
        {name: FRAME[name].tolist() for name in "abc"},
        pl.DataFrame({name: FRAME[name].to_numpy() for name in "abc"}),
    ],
)
def test_every_form_gives_the_best_weighted_mean(form):
    blend = Blend.fit(form, y)
    assert (blend.task, blend.report["status"]) == ("regression", "optimal")
    assert_allclose(blend_weights(blend), BEST, atol=1e-5)
    assert_allclose(blend.apply(form), X @ blend_weights(blend), atol=1e-12)


@settings(max_examples=25)
@given(st.integers(0, 10**6), st.integers(2, 5), st.integers(1, 6), st.integers(1, 50))
def test_classes_and_weights_in_any_blocks(seed, classes, members, block):
    rng = np.random.default_rng(seed)
    labels, s = np.arange(40) % classes, rng.integers(0, 3, 40) + (np.arange(40) < 5)
    P = (np.eye(classes)[labels, :, None] + rng.dirichlet(np.ones(classes), (40, members)).mT) / 2
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(tables, "_BLOCK_ROWS", (block, block))
        blend = Blend.fit(P, np.array(list("abcde"))[labels], sample_weight=s)
    A, b = P.repeat(s, 0).reshape(-1, members), np.eye(classes)[labels].repeat(s, 0).ravel()
    assert_allclose(blend_weights(blend), clarabel_weights(A, b, 1.0, sum_to_t1=True), atol=1e-3)
    assert blend.classes == tuple("abcde")[:classes]


def test_columns_with_two_levels_are_members_and_classes():
    P, labels = rng.dirichlet(np.ones(3), (2, 60)), np.resize(["cat", "dog", "eel"], 60)
    own = {name: pd.DataFrame(p, columns=labels[:3]) for name, p in zip("ab", P, strict=True)}
    assert Blend.fit(pd.concat(own, axis=1), labels) == Blend.fit(own, labels)


@pytest.mark.parametrize("scale", [1e-140, 1e140])
def test_units_and_offsets_do_not_matter(scale):
    blend = Blend.fit(scale * (X + 1e6), scale * (y + 1e6))
    assert_allclose(blend_weights(blend), BEST, atol=1e-5)
    plain = Blend.fit(X, y).report["squared_error"]
    assert {k: v / scale**2 for k, v in blend.report["squared_error"].items()} == pytest.approx(
        plain
    )


@pytest.mark.parametrize(
    "cv",
    [
        3,
        np.repeat(["x", "y", "z", "x"], 15),
        model_selection.KFold(4, shuffle=True, random_state=0),
        model_selection.TimeSeriesSplit(3, gap=4),
        model_selection.LeaveOneOut(),
        model_selection.PredefinedSplit(np.arange(60) % 3 - 1),
    ],
)
@pytest.mark.parametrize("block", [7, 250])
def test_cross_validation(cv, block, monkeypatch):
    monkeypatch.setattr(tables, "_BLOCK_ROWS", (block, block))
    s = np.arange(60) % 4 + 1.0
    if hasattr(cv, "split"):
        splits = list(cv.split(X))
    else:
        labels = np.arange(60) // 20 if isinstance(cv, int) else cv
        splits = [(labels != label, labels == label) for label in set(labels)]
    blend = Blend.fit(X, y, sample_weight=s, cv=cv)
    assert blend.report["folds"] == len(splits)
    assert blend.report["squared_error"]["cross_validated"] == pytest.approx(
        held_out_error(splits, s)
    )
    assert_allclose(
        blend_weights(blend), blend_weights(Blend.fit(X, y, sample_weight=s, cv=None)), atol=1e-12
    )


def test_the_report_prints_and_is_not_saved(tmp_path):
    blend = Blend.fit(FRAME, y, cv=None)
    assert blend.report["squared_error"]["cross_validated"] is None
    assert "blend, on the fitted rows" in str(blend.report)
    assert json.loads(json.dumps(blend.report)) == pickle.loads(pickle.dumps(blend)).report
    blend.save(tmp_path / "blend.json")
    assert Blend.load(tmp_path / "blend.json") == blend
    assert Blend.load(tmp_path / "blend.json").report is None


def test_pandas_objects_are_paired_by_index_or_refused():
    ids = pd.Index(np.arange(60) + 100, name="key")
    frame, target = FRAME.set_index(ids), pd.Series(y, ids)
    s = pd.Series(np.arange(60) % 3, ids)
    expected = Blend.fit(X, y, sample_weight=s.to_numpy(), cv=s.to_numpy()).report["squared_error"]
    for form in (frame, {"a": frame["a"], "b": frame["b"][::-1], "c": X[:, 2]}):
        blend = Blend.fit(form, target[::-1], sample_weight=s.sample(frac=1), cv=s[::-1])
        assert blend.report["squared_error"] == expected
    by_column = Blend.fit(FRAME.assign(id=ids), target.rename_axis("id")[::-1])
    assert_allclose(blend_weights(by_column), BEST, atol=1e-5)
    # With a default index on one side, the rows may be in either order.
    for pair in [(FRAME, pd.Series(y)[::-1]), (frame, pd.Series(y)), (frame, target[1:])]:
        with pytest.raises(ValueError, match=r"indexes of y and predictions differ|missing from y"):
            Blend.fit(*pair)


def spoiled(values, at, value):
    values = np.array(values, dtype=float if isinstance(value, float) else object)
    values[at] = value
    return values


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"predictions": spoiled(X, (7, 1), np.nan)}, "column '1', holds nan at row 7"),
        ({"predictions": FRAME.astype("Float64").shift(40)}, "column 'a', holds .* at row 0"),
        ({"predictions": X.T}, "y has 60 rows, but predictions has 3.*transpose"),
        ({"predictions": y}, r"shape \(60,\)"),
        ({"predictions": {}}, "at least one member"),
        ({"predictions": X[:0], "y": []}, "no rows"),
        ({"predictions": FRAME.set_axis(list("aab"), axis=1)}, "2 columns are named 'a'"),
        ({"predictions": {"a": X}}, "member 'a' has the columns"),
        ({"predictions": pl.LazyFrame({"a": y})}, "collect"),
        ({"predictions": 1e200 * X, "y": 1e200 * y}, "too large"),
        ({"y": spoiled(y, 3, np.inf)}, "y holds inf at row 3"),
        ({"y": X}, "y must be a vector"),
        ({"y": y > 0, "task": "binary"}, "not a probability"),
        ({"task": "ranking"}, "task must be"),
        ({"max_members": 0}, "max_members"),
        ({"diversity": 2}, "diversity"),
        ({"sample_weight": -np.ones(60)}, "negative weight"),
        ({"sample_weight": np.zeros(60)}, "all zero"),
        ({"cv": 1}, "at least 2"),
        ({"cv": "fold"}, "cv must be"),
        ({"cv": [0, 1]}, "for 60 rows"),
        ({"cv": np.ones(60)}, "one fold label"),
        ({"cv": spoiled(np.arange(60) % 2, 0, np.nan)}, "missing label"),
        ({"cv": model_selection.RepeatedKFold()}, "overlap"),
        ({"cv": model_selection.GroupKFold()}, "fold label"),
    ],
)
def test_bad_input_is_named(change, message):
    with pytest.raises((ValueError, TypeError), match=message):
        Blend.fit(**{"predictions": X, "y": y, **change})


def test_the_other_class_and_a_misnamed_member_are_noticed():
    fraud = y > 0
    P = (0.6 * fraud[:, None] + 0.4 * rng.random((60, 2))).round(3)
    with pytest.raises(ValueError, match=r"worse than chance.*positive='fraud'"):
        Blend.fit(P, np.where(fraud, "fraud", "legit"))
    assert Blend.fit(P, fraud).classes == ("False", "True")
    with pytest.raises(ValueError, match="does not match the target 'a'"):
        Blend.fit(FRAME, pd.Series(y, name="a"))


def test_fitting_needs_no_extra():
    code = """
        import sys, fastfp
        fastfp.Blend.fit({"a": [1.0, 2.5, 3], "b": [2.0, 1.5, 4]}, [1.5, 2.0, 3.5])
        print({"sklearn", "pandas", "polars", "pyarrow"} & set(sys.modules))
    """
    assert run_python(code) == "set()"


def test_sample_weights_and_diversity_hold_in_each_fold():
    s, folds, total = np.arange(60) % 4 + 0.5, np.arange(60) // 20, 0.0
    options = {"diversity": 0.6, "sum_to_t1": True}
    for k in range(3):
        train, test = folds != k, folds == k
        w = fastfp.solve(X[train], y[train], 1, sample_weight=s[train], **options).weights
        total += s[test] @ (X[test] @ w - y[test]) ** 2
    report = Blend.fit(X, y, sample_weight=s, diversity=0.6, cv=folds).report
    assert report["squared_error"]["cross_validated"] == pytest.approx(total / s.sum())


def test_fold_labels_are_paired_by_index():
    frame, folds = FRAME.set_axis(range(100, 160)), np.arange(60) // 20
    shuffled = pd.Series(folds, frame.index).sample(frac=1, random_state=0)
    assert Blend.fit(frame, y, cv=shuffled).report == Blend.fit(frame, y, cv=folds).report


def test_the_reports_gaps_are_the_solvers_in_mean_squared_error(monkeypatch):
    def loose(*arguments):
        return dataclasses.replace(weigh(*arguments), gap=3.0, subset_gap=6.0)

    assert "proved the best" in str(Blend.fit(X, y, max_members=2).report)
    assert "Choice" not in str(Blend.fit(X, y).report)
    monkeypatch.setattr("fastfp.weighting.objectives.weigh", loose)
    report = Blend.fit(X, y, max_members=2).report
    assert (report["gap"], report["subset_gap"]) == pytest.approx((0.1, 0.2))
    assert "not proved; another could gain up to 0.2" in str(report)


def test_a_blended_probability_is_never_above_one():
    P = np.where(y[:, None] > 0, 1 + 5e-6, np.abs(X) / 10)
    assert Blend.fit(P, y > 0).apply(P).max() == 1


def test_members_whose_ids_differ_are_refused():
    frames = {name: pd.DataFrame({"id": range(60), "p": FRAME[name]}) for name in "abc"}
    assert_allclose(blend_weights(Blend.fit(frames, y)), BEST, atol=1e-5)
    frames["b"] = frames["b"][::-1].reset_index(drop=True)
    with pytest.raises(ValueError, match=r"member 'b', column 'id'.*not what member 'a' has"):
        Blend.fit(frames, y)


def test_classes_that_sort_in_two_ways_need_named_columns():
    classes = np.array(["1", "10", "2"])  # As scikit-learn sorts them.
    codes = np.arange(60) % 3
    P = 0.4 * np.eye(3)[codes][..., None] + 0.6 * rng.dirichlet([1] * 3, (60, 2)).swapaxes(1, 2)
    with pytest.raises(ValueError, match="numbers as text"):
        Blend.fit(P, classes[codes])
    named = {j: pd.DataFrame(P[..., j], columns=classes) for j in range(2)}
    assert Blend.fit(named, classes[codes]).weights == pytest.approx(Blend.fit(P, codes).weights)


def test_a_member_that_shares_its_name_with_the_weights_is_refused():
    with pytest.raises(ValueError, match="sample_weight has the name of the column 'a'"):
        Blend.fit(FRAME, y, sample_weight=FRAME["a"].abs())


def test_apply_takes_the_frames_that_fit_takes():
    p = (0.5 + X / 8).clip(0, 1)
    labels = np.where(y > 0, "yes", "no")
    members = {j: pd.DataFrame({"no": 1 - p[:, j], "yes": p[:, j]}) for j in range(3)}
    blend = Blend.fit(two_levels := pd.concat(members, axis=1), labels)
    assert_allclose(blend.apply(two_levels), p @ blend_weights(blend))
    assert_allclose(Blend.fit(members[0], labels).apply(members[0]), p[:, 0])


@pytest.mark.parametrize(
    "wrap",
    [lambda v: pa.table({"p": v}), lambda v: dd.from_pandas(pd.Series(v), 2), np.ma.masked_array],
)
def test_apply_takes_a_member_in_other_containers(wrap):
    blend = Blend.fit(FRAME, y)
    assert_allclose(blend.apply({k: wrap(FRAME[k].to_numpy()) for k in "abc"}), blend.apply(FRAME))


def test_apply_takes_masked_labels_unless_one_is_masked():
    votes, labels = np.where(X > 0, "yes", "no"), np.where(y > 0, "yes", "no")
    blend, masked = Blend.fit(votes, labels), np.ma.masked_array(votes)
    assert_allclose(blend.apply(masked), (X > 0) @ blend_weights(blend))
    masked[4] = np.ma.masked
    with pytest.raises(ValueError, match="row 4"):
        blend.apply(masked)


@pytest.mark.parametrize("dtype", [np.float64, np.float32, np.float16])
@pytest.mark.parametrize("metric", ["squared_error", "absolute_error"])
def test_a_matrix_gives_what_its_columns_give(dtype, metric):
    matrix = X[:59].astype(dtype)
    expected = Blend.fit(dict(enumerate(matrix.T)), y[:59], metric=metric).report[metric]
    for layout in (matrix, np.asfortranarray(matrix)):
        assert Blend.fit(layout, y[:59], metric=metric).report[metric] == pytest.approx(expected)


@pytest.mark.parametrize("cv", [5, 21])
def test_errors_of_one_either_way_are_not_taken_for_votes(cv):
    target, error = np.tile([0, 1], 42), np.tile([1, 1, -1, -1], 21)
    members = {"a": target + error, "b": target - error}
    blend = Blend.fit(members, target, task="regression", cv=cv)
    assert blend.weights == pytest.approx({"a": 0.5, "b": 0.5})


def test_more_folds_than_rows_leave_one_row_out():
    assert Blend.fit(X, y, cv=10**12).report == Blend.fit(X, y, cv=len(y)).report
