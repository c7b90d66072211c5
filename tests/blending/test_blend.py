"""`Blend`: its file, and its use from Python."""

import json
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from fastfp.blending.blend import Blend
from fastfp.blending.blend import KeptMember as Member

from ..support import run_python

VERSION_1 = Path(__file__).parents[1] / "data" / "80b39d9" / "blend_v1.json"
NEW = {"forest": [0.8, 0.2], "svm": [1, -1], "rule": ["no", "yes"], "bayes": [0.4, 1.0]}
EXPECTED = [0.4 + 0.25 + 0.075, 0.1 + 0.125]
ANIMALS = Blend(
    "multiclass",
    (Member("a", 0.75, "probability", 0), Member("b", 0.25, "probability", 2)),
    ("cat", "dog", "eel"),
    3,
)


def test_a_version_1_file_opens_and_applies():
    blend = Blend.load(VERSION_1)
    assert blend.weights == {"forest": 0.5, "svm": 0.25, "rule": 0.125, "bayes": 0.125}
    assert_allclose(blend.apply(NEW), EXPECTED)


def test_saving_and_pickling_lose_nothing(tmp_path):
    for blend in (Blend.load(VERSION_1), ANIMALS):
        blend.save(tmp_path / "blend.json")
        assert Blend.load(tmp_path / "blend.json") == blend == pickle.loads(pickle.dumps(blend))


def test_a_dataframe_is_read_by_name_and_pruned_members_are_not_touched():
    frame = pd.DataFrame({"pruned": np.nan, **NEW}).iloc[:, ::-1].rename(columns={"svm": " SVM"})
    assert_allclose(Blend.load(VERSION_1).apply(frame), EXPECTED)


def test_two_columns_stand_in_for_one():
    both = pd.DataFrame({"yes": [0.6, 0.0], "no": [0.4, 1.0]})
    assert_allclose(Blend.load(VERSION_1).apply({**NEW, "bayes": both}), EXPECTED)


def test_every_form_of_multiclass_predictions():
    a, b = np.random.default_rng(0).dirichlet([1, 1, 1], (2, 6))
    frames = [pd.DataFrame(p, columns=ANIMALS.classes).iloc[:, ::-1] for p in (a, b)]
    for form in [
        {"a": a, "b": b.tolist()},
        {"a": frames[0], "b": frames[1].add_prefix("p_")},
        pd.concat([frames[0].add_prefix("a_"), frames[1].add_prefix("b_")], axis=1),
        np.stack([a, b], axis=-1),
        np.stack([a, np.full_like(a, np.nan), b], axis=-1),
    ]:
        assert_allclose(ANIMALS.apply(form), 0.75 * a + 0.25 * b)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"forest": [0.5, np.nan]}, "'forest' holds nan at row 1"),
        ({"forest": [50, 20]}, "not a probability"),
        ({"forest": [0.5]}, "has 2 rows, but member 'forest' has 1"),
        ({"forest": np.zeros((2, 3))}, "a member needs one column"),
        ({"forest": pd.DataFrame({"x": [1, 0], "y": [0, 1]})}, "a column for each of 'no', 'yes'"),
        ({"rule": ["no", "maybe"]}, "maybe at row 1"),
        ({"svm": pd.Series([1, 1], [1, 0]), "bayes": pd.Series([0, 0])}, "indexes.*differ"),
    ],
)
def test_bad_predictions_are_named(change, message):
    with pytest.raises(ValueError, match=message):
        Blend.load(VERSION_1).apply({**NEW, **change})


def test_missing_members_are_named():
    with pytest.raises(ValueError, match="lack the member 'b'"):
        ANIMALS.apply({"a": np.eye(3)})
    with pytest.raises(ValueError, match="2 kept members or all 3"):
        ANIMALS.apply(np.zeros((5, 3, 4)))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"version": 99}, "version 99.*upgrade"),
        ({"format": "other"}, "not a blend file"),
        ({"members": []}, "sum to 1"),
        ({"members": [{"name": "a"}]}, "lacks 'weight'"),
        ({"members": [Member("a", np.nan, "vote", 0)._asdict()]}, "finite"),
        ({"members": [Member("a", "1", "vote", 0)._asdict()]}, "real number"),
        ({"members": [Member("a", 1, "rank", 0)._asdict()]}, "output 'rank'"),
        ({"members": [Member("a", 0.5, "vote", 0)._asdict()] * 2}, "same name"),
        ({"classes": ["no"]}, "classes"),
        ({"n_offered": 2}, "position"),
        ({"task": "ranking"}, "task"),
    ],
)
def test_a_damaged_file_is_refused(tmp_path, change, message):
    path = tmp_path / "blend.json"
    path.write_text(json.dumps(json.loads(VERSION_1.read_text()) | change))
    with pytest.raises(ValueError, match=message):
        Blend.load(path)


def test_a_blend_needs_no_heavy_library():
    code = f"""
        import sys
        from fastfp import Blend
        Blend.load({str(VERSION_1)!r}).apply({NEW!r})
        print(sorted({{"numba", "sklearn", "pandas", "pyarrow", "dask"}} & set(sys.modules)))
    """
    assert run_python(code) == "[]"
