"""The ways in which a forest is shipped, each checked against the forest's own predictions."""

import importlib
import os
import pickle
import subprocess
import sys
import warnings

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

WITHOUT_FASTFP = """
import pickle, sys
sys.modules["fastfp"] = sys.modules["numba"] = None  # Importing either now fails.
pairs = pickle.load(sys.stdin.buffer)
outputs = [getattr(forest, "predict_proba", forest.predict)(X) for forest, X in pairs]
pickle.dump(outputs, sys.stdout.buffer)
"""


def converter(name):
    """Import a package of the `convert` or `boosters` extra, or skip the test."""
    with warnings.catch_warnings(action="ignore"):  # Theirs, about the packages that they import.
        if "FASTFP_NO_SKIP" in os.environ:
            return importlib.import_module(name)
        return pytest.importorskip(name, exc_type=ImportError)


def outputs(model, X):
    return getattr(model, "predict_proba", model.predict)(X)


def count_nodes(forest):
    return sum(tree.tree_.node_count for tree in forest)


def outputs_without_fastfp(pairs):
    command = [sys.executable, "-W", "error", "-c", WITHOUT_FASTFP]
    done = subprocess.run(command, input=pickle.dumps(pairs), stdout=subprocess.PIPE, check=True)
    return pickle.loads(done.stdout)


def assert_onnx_gives(expected, forest, X):
    skl2onnx, onnxruntime = converter("skl2onnx"), converter("onnxruntime")
    classifier = hasattr(forest, "classes_")
    graph = skl2onnx.to_onnx(forest, X[:1], options={"zipmap": False} if classifier else None)
    found = onnxruntime.InferenceSession(graph.SerializeToString()).run(None, {"X": X})
    assert_allclose(found[-1].reshape(expected.shape), expected, atol=1e-5 * abs(expected).max())
    if classifier:
        ordered = np.sort(expected, axis=1)
        clear = ordered[:, -1] - ordered[:, -2] > 1e-4
        assert_array_equal(found[0][clear], forest.classes_[expected.argmax(axis=1)][clear])


def assert_shap_gives(expected, forest, X):
    explainer = converter("shap").TreeExplainer(forest)
    total = explainer.shap_values(X).sum(axis=1) + explainer.expected_value
    assert_allclose(total, expected, atol=1e-8)
