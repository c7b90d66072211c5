"""Pruned and compressed forests predict the same without fastfp, in ONNX Runtime and in SHAP."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn import ensemble
from sklearn.base import is_classifier
from sklearn.datasets import make_classification
from sklearn.frozen import FrozenEstimator

from fastfp import SparseEnsembleClassifier, SparseEnsembleRegressor, compress_forest

from . import support

X, y = make_classification(400, 6, n_informative=4, n_classes=3, random_state=0)
X = X.astype(np.float32)
CASES = {
    "two classes": (ensemble.RandomForestClassifier, np.where(y == 1, "yes", "no")),
    "three classes": (ensemble.ExtraTreesClassifier, 10 * y + 5),
    "regression": (ensemble.RandomForestRegressor, 50 + X[:, 0] * X[:, 1] + y),
}


@pytest.fixture(scope="module")
def shipped():
    """For each way and case, the plain forest and what it should predict."""
    found = {}
    for case, (kind, target) in CASES.items():
        forest = kind(20, min_samples_leaf=2, random_state=0).fit(X[:250], target[:250])
        prune = SparseEnsembleClassifier if is_classifier(forest) else SparseEnsembleRegressor
        pruned = prune(FrozenEstimator(forest), max_members=5, cv="prefit", t1=0.8)
        pruned.fit(X[250:], target[250:])
        assert np.ptp(pruned.weights_) > 0.02
        found["pruned", case] = pruned.to_forest(), support.outputs(pruned, X)
        for way, nodes in ("compressed", None), ("cut", 120):
            small = compress_forest(forest, X[:250], 5, max_nodes=nodes, random_state=0)
            found[way, case] = small, support.outputs(small, X)
    return found


def test_pickles_load_in_a_process_without_fastfp(shipped):
    found = support.outputs_without_fastfp([(forest, X) for forest, _ in shipped.values()])
    for outputs, (_, expected) in zip(found, shipped.values(), strict=True):
        assert_allclose(outputs, expected, atol=1e-12)


@pytest.mark.parametrize("check", [support.assert_onnx_gives, support.assert_shap_gives])
@pytest.mark.parametrize("case", CASES)
@pytest.mark.parametrize("way", ["pruned", "compressed", "cut"])
def test_onnx_runtime_and_shap_give_the_same_predictions(shipped, way, case, check):
    forest, expected = shipped[way, case]
    check(expected, forest, X)


def test_no_freed_memory_is_shipped_between_the_fields_of_a_node(shipped):
    for forest, _ in shipped.values():
        for tree in forest:
            nodes = tree.tree_.__getstate__()["nodes"]
            used = max(kind.itemsize + offset for kind, offset in nodes.dtype.fields.values())
            assert not nodes.view(np.uint8).reshape(len(nodes), -1)[:, used:].any()
