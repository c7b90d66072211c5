"""What users stored with a released fastfp opens, and gives the answers that it gave then."""

import gzip
import json
import os
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import sklearn
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone

import fastfp
from fastfp.cli import main

DATA = Path(__file__).parent / "data"
RELEASES = {
    commit: json.loads((DATA / commit / "answers.json").read_text())
    for commit in ("80b39d9", "a62abb3", "71baeb5")
}
FIRST, SECOND, THIRD = RELEASES.values()


def stored(name, commit="80b39d9"):
    return pickle.loads(gzip.decompress((DATA / commit / f"{name}.pickle.gz").read_bytes()))


def test_a_problem():
    problem = stored("problem")
    assert repr(problem) == "Problem(50 rows, 6 members)"
    assert_allclose(problem.solve(1, FIRST["t2"]).weights, FIRST["result"]["weights"], 0, 1e-12)
    for each in (problem, problem + problem, stored("huge_problem")):
        assert_allclose(each.solve(1).weights, FIRST["unconstrained"], 0, 1e-12)


def test_a_result_with_its_history():
    result = stored("result")
    assert isinstance(result, fastfp.Result)
    assert result.status is fastfp.Status.OPTIMAL
    assert "status='optimal'" in repr(result)
    for name, value in FIRST["result"].items():
        assert_array_equal(getattr(result, name), value)
    for name, values in FIRST["history"].items():
        assert_array_equal(getattr(result.history, name), values)


def test_the_papers_settings():
    assert stored("paper_settings") == fastfp.PAPER_SETTINGS


def test_a_blend(tmp_path):
    blend = stored("blend")
    assert blend == fastfp.Blend.load(DATA / "80b39d9" / "blend_v1.json")
    assert blend.report is None
    new = {"forest": [0.8, 0.2], "svm": [1, -1], "rule": ["no", "yes"], "bayes": [0.4, 1.0]}
    assert_allclose(blend.apply(new), [0.725, 0.225])
    blend.save(tmp_path / "blend.json")
    assert fastfp.Blend.load(tmp_path / "blend.json") == blend


def assert_fields(value, fields):
    for name, expected in fields.items():
        if isinstance(expected, dict):
            assert_fields(getattr(value, name), expected)
        else:
            assert_array_equal(getattr(value, name), expected)


@pytest.mark.parametrize("name", ["grid", "tuning", "result"])
def test_a_grid_a_tuning_and_a_subset(name):
    value = stored(name, "a62abb3")
    assert_fields(value, SECOND["fields"][name])
    assert repr(value) == SECOND["printed"][name]


def test_a_problem_of_the_second_release():
    assert_allclose(
        stored("problem", "a62abb3").solve(1).weights, SECOND["unconstrained"], 0, 1e-12
    )


@pytest.mark.parametrize("name", SECOND["blends"])
def test_a_fitted_blend_and_its_file(name, tmp_path):
    answers, path = SECOND["blends"][name], DATA / "a62abb3" / f"{name}.json"
    pickled, loaded = stored("blends", "a62abb3")[name], fastfp.Blend.load(path)
    assert (pickled, pickled.seen) == (loaded, loaded.seen)
    assert pickled.report == answers["report"]
    assert repr(pickled.report) == answers["printed"]
    for blend in (pickled, loaded):
        assert_allclose(blend.apply(answers["new"]), answers["blended"], 1e-12)
        blend.save(tmp_path / "blend.json")
        assert json.loads((tmp_path / "blend.json").read_text()) == json.loads(path.read_text())


def test_a_blend_file_with_two_key_columns_and_chosen_members(tmp_path):
    for name, table in SECOND["keyed"]["new"].items():
        pd.DataFrame(table).to_csv(tmp_path / f"{name}.csv", index=False)
    files = [DATA / "a62abb3" / "keyed.json", tmp_path / "a.csv", tmp_path / "b.csv"]
    assert main(["apply", *map(str, files), "-o", str(tmp_path / "out.csv")]) == 0
    expected = pd.DataFrame(SECOND["keyed"]["blended"])
    pd.testing.assert_frame_equal(pd.read_csv(tmp_path / "out.csv"), expected)


@pytest.mark.parametrize("name", THIRD["fields"])
def test_the_results_of_the_third_release(name):
    value = stored(name, "71baeb5")
    assert_fields(value, THIRD["fields"][name])
    assert repr(value) == THIRD["printed"][name]


def test_a_problem_and_a_bootstrap_of_the_third_release():
    assert_allclose(stored("problem", "71baeb5").solve(1).weights, THIRD["unconstrained"], 0, 1e-12)
    assert_allclose(stored("bootstrap", "71baeb5").interval(0.8), THIRD["interval"], 0, 1e-12)


@pytest.mark.parametrize("name", THIRD["blends"])
def test_blends_with_groups_or_negative_weights(name, tmp_path):
    answers, path = THIRD["blends"][name], DATA / "71baeb5" / f"{name}.json"
    pickled, loaded = stored("blends", "71baeb5")[name], fastfp.Blend.load(path)
    assert pickled == loaded
    assert pickled.report == answers["report"]
    for blend in (pickled, loaded):
        assert blend.weights == answers["weights"]
        assert_allclose(blend.apply(answers["new"], **answers["given"]), answers["blended"], 1e-12)
        blend.save(tmp_path / "blend.json")
        assert json.loads((tmp_path / "blend.json").read_text()) == json.loads(path.read_text())


@pytest.mark.parametrize("form", ["fitted", "compact", "refitted"])
@pytest.mark.parametrize(
    ("commit", "name"), [(c, name) for c, each in RELEASES.items() for name in each["estimators"]]
)
def test_estimators(commit, name, form):
    release = RELEASES[commit]
    # scikit-learn's own pickles do not cross its versions. CI pins the one that wrote these.
    if sklearn.__version__ != release["scikit-learn"] and "FASTFP_NO_SKIP" not in os.environ:
        pytest.skip(f"written by scikit-learn {release['scikit-learn']}")
    answers, models = release["estimators"][name], stored("estimators", commit)[name]
    if form == "refitted":
        model = clone(models["fitted"]).fit(np.array(release["X"]), answers["y"])
    else:
        model = models[form]
    assert type(model).__name__ in repr(model)
    assert_allclose(model.result_.weights, answers["weights"], 0, 1e-9)
    for method, expected in answers["outputs"].items():
        found = getattr(model, method)(np.array(release["new"]))
        if found.dtype.kind == "f":
            assert_allclose(found, expected, 0, 1e-8)
        else:
            assert_array_equal(found, expected)
