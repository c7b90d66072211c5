"""The ways in which a forest is shipped, each checked against the forest's own predictions."""

import pickle
import subprocess
import sys
import warnings

import numpy as np
from numpy.testing import assert_allclose, assert_array_equal

with warnings.catch_warnings():  # Theirs, about the packages that they import.
    warnings.simplefilter("ignore")
    import onnxruntime
    import shap
    import skl2onnx

WITHOUT_FASTFP = """
import pickle, sys
sys.modules["fastfp"] = sys.modules["numba"] = None  # Importing either now fails.
pairs = pickle.load(sys.stdin.buffer)
outputs = [getattr(forest, "predict_proba", forest.predict)(X) for forest, X in pairs]
pickle.dump(outputs, sys.stdout.buffer)
"""


def outputs(model, X):
    return getattr(model, "predict_proba", model.predict)(X)


def count_nodes(forest):
    return sum(tree.tree_.node_count for tree in forest)


def outputs_without_fastfp(pairs):
    command = [sys.executable, "-W", "error", "-c", WITHOUT_FASTFP]
    done = subprocess.run(command, input=pickle.dumps(pairs), stdout=subprocess.PIPE, check=True)
    return pickle.loads(done.stdout)


def assert_onnx_gives(expected, forest, X):
    classifier = hasattr(forest, "classes_")
    graph = skl2onnx.to_onnx(forest, X[:1], options={"zipmap": False} if classifier else None)
    found = onnxruntime.InferenceSession(graph.SerializeToString()).run(None, {"X": X})
    assert_allclose(found[-1].reshape(expected.shape), expected, atol=1e-5 * abs(expected).max())
    if classifier:
        ordered = np.sort(expected, axis=1)
        clear = ordered[:, -1] - ordered[:, -2] > 1e-4
        assert_array_equal(found[0][clear], forest.classes_[expected.argmax(axis=1)][clear])


def assert_shap_gives(expected, forest, X):
    explainer = shap.TreeExplainer(forest)
    total = explainer.shap_values(X).sum(axis=1) + explainer.expected_value
    assert_allclose(total, expected, atol=1e-8)
