"""What users stored with a released fastfp opens, and gives the answers that it gave then."""

import gzip
import json
import os
import pickle
from pathlib import Path

import numpy as np
import pytest
import sklearn
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone

import fastfp

FOLDER = Path(__file__).parent / "data" / "released"
ANSWERS = json.loads((FOLDER / "answers.json").read_text())


def stored(name):
    return pickle.loads(gzip.decompress((FOLDER / f"{name}.pickle.gz").read_bytes()))


def test_a_problem():
    problem = stored("problem")
    assert repr(problem) == "Problem(50 rows, 6 members)"
    assert_allclose(problem.solve(1, ANSWERS["t2"]).weights, ANSWERS["result"]["weights"], 0, 1e-12)
    for each in (problem, problem + problem, stored("huge_problem")):
        assert_allclose(each.solve(1).weights, ANSWERS["unconstrained"], 0, 1e-12)


def test_a_result_with_its_history():
    result = stored("result")
    assert isinstance(result, fastfp.Result)
    assert result.status is fastfp.Status.OPTIMAL
    assert "status='optimal'" in repr(result)
    for name, value in ANSWERS["result"].items():
        assert_array_equal(getattr(result, name), value)
    for name, values in ANSWERS["history"].items():
        assert_array_equal(getattr(result.history, name), values)


def test_the_papers_settings():
    assert stored("paper_settings") == fastfp.PAPER_SETTINGS


def test_a_blend(tmp_path):
    blend = stored("blend")
    assert blend == fastfp.Blend.load(FOLDER.parent / "blend_v1.json")
    assert blend.report is None
    new = {"forest": [0.8, 0.2], "svm": [1, -1], "rule": ["no", "yes"], "bayes": [0.4, 1.0]}
    assert_allclose(blend.apply(new), [0.725, 0.225])
    blend.save(tmp_path / "blend.json")
    assert fastfp.Blend.load(tmp_path / "blend.json") == blend


# scikit-learn's own pickles do not cross its versions. ci/released.sh installs the right one.
@pytest.mark.skipif(
    sklearn.__version__ != ANSWERS["scikit-learn"] and "FASTFP_NO_SKIP" not in os.environ,
    reason=f"written by scikit-learn {ANSWERS['scikit-learn']}",
)
@pytest.mark.parametrize("form", ["fitted", "compact", "refitted"])
@pytest.mark.parametrize("name", ANSWERS["estimators"])
def test_estimators(name, form):
    answers, models = ANSWERS["estimators"][name], stored("estimators")[name]
    if form == "refitted":
        model = clone(models["fitted"]).fit(np.array(ANSWERS["X"]), answers["y"])
    else:
        model = models[form]
    assert type(model).__name__ in repr(model)
    assert_allclose(model.result_.weights, answers["weights"], 0, 1e-9)
    for method, expected in answers["outputs"].items():
        found = getattr(model, method)(np.array(ANSWERS["new"]))
        if found.dtype.kind == "f":
            assert_allclose(found, expected, 0, 1e-8)
        else:
            assert_array_equal(found, expected)
