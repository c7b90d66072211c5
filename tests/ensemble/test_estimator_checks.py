"""scikit-learn's own checks."""

import pytest
from sklearn.ensemble import BaggingClassifier, RandomForestClassifier, RandomForestRegressor
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor
from sklearn.utils.estimator_checks import parametrize_with_checks

from fastfp import SparseEnsembleClassifier, SparseEnsembleRegressor
from fastfp.ensemble.svm import BaggedSVC

RESAMPLED = (
    "Repeating a row changes the bags, as it does for scikit-learn's own forests. "
    "test_estimators.py tests the equivalence with fixed members."
)


def expected_failures(estimator):
    if isinstance(estimator.estimator, list):
        return {}
    return {f"check_sample_weight_equivalence_on_{x}_data": RESAMPLED for x in ("dense", "sparse")}


# Several checks fit on random labels, where the warning is right.
@pytest.mark.filterwarnings("ignore:No member does better than chance")
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@parametrize_with_checks(
    [
        SparseEnsembleClassifier(BaggingClassifier(BaggedSVC(), n_estimators=8)),
        SparseEnsembleClassifier(RandomForestClassifier(8), max_members=4),
        SparseEnsembleClassifier([LogisticRegression(), DecisionTreeClassifier()], cv=2),
        SparseEnsembleRegressor(RandomForestRegressor(8), max_members=4),
        SparseEnsembleRegressor([Ridge(), DecisionTreeRegressor()], cv=2),
    ],
    expected_failed_checks=expected_failures,
)
def test_scikit_learn_check(estimator, check):
    check(estimator)
