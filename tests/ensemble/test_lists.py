"""A list of models takes what scikit-learn's voting and stacking ensembles take."""

import numpy as np
import pandas as pd
import pytest
import sklearn
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.compose import TransformedTargetRegressor
from sklearn.ensemble import VotingClassifier, VotingRegressor
from sklearn.exceptions import UnsetMetadataPassedError
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.frozen import FrozenEstimator
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import Lasso, LogisticRegression, Ridge
from sklearn.model_selection import GridSearchCV, KFold, cross_val_predict
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from sklearn.utils.fixes import parse_version

from fastfp import SparseEnsembleClassifier, SparseEnsembleRegressor

rng = np.random.default_rng(0)
X = rng.normal(size=(120, 3))
y = X[:, 0] + 0.5 * rng.normal(size=120)
WORDS, WEIGHTS = np.where(y > 0, "yes", "no"), rng.uniform(0.1, 3, 120)


def test_named_members_can_be_set_replaced_and_dropped():
    models = [("lasso", Lasso()), ["ridge", Ridge()], KNeighborsRegressor()]
    blend = SparseEnsembleRegressor(models).set_params(lasso="drop", ridge__alpha=2)
    assert isinstance(models[0][1], Lasso)
    assert (blend.get_params()["lasso"], blend.get_params()["ridge__alpha"]) == ("drop", 2)
    without = SparseEnsembleRegressor([Ridge(2), KNeighborsRegressor()]).fit(X, y)
    blend = clone(blend).fit(X, y)
    assert_array_equal(blend.result_.weights, [0, *without.result_.weights])
    assert_array_equal(blend.support_, without.support_ + 1)
    assert_array_equal(blend.predict(X), without.predict(X))
    grid = {"lasso": ["drop", Lasso(0.01)], "ridge__alpha": [1e6]}
    assert GridSearchCV(blend, grid, cv=2).fit(X, y).best_params_["lasso"] != "drop"
    blend.set_params(estimator=[("new", Ridge())], new__alpha=3)
    assert blend.estimator[0][1].alpha == 3
    with pytest.raises(ValueError, match="every model in estimator is dropped"):
        blend.set_params(new="drop").fit(X, y)


def test_names_that_set_params_cannot_use_still_fit():
    models = [("cv", Ridge()), ("a__b", Ridge(9)), ("twin", Lasso()), ("twin", Lasso(0.1))]
    blend = SparseEnsembleRegressor(models).set_params(cv=2)
    assert blend.get_params() == blend.get_params(deep=False)
    assert len(blend.fit(X, y).result_.weights) == 4


class Numbered(GaussianNB):
    """Like XGBoost, it needs the labels 0, 1, 2, ... without a gap."""

    def fit(self, X, y):
        if not np.array_equal(np.unique(y), np.arange(len(set(y)))):
            raise ValueError("invalid classes")
        return super().fit(X, y)


@pytest.mark.parametrize("method", ["predict_proba", "predict"])
@pytest.mark.parametrize("names", [["a", "b", "c"], [1, 2, 3], [0, 1, 2]])
def test_a_member_that_needs_numbered_labels_equals_one_that_does_not(names, method):
    labels = np.array(names)[np.r_[0, 0, 1 + (y[2:] > 0)]]  # One fold lacks the first class.
    blends = [
        SparseEnsembleClassifier([model, LogisticRegression()], cv=KFold(3), response_method=method)
        for model in (Numbered(), GaussianNB())
    ]
    assert_allclose(*(blend.fit(X, labels).predict_proba(X) for blend in blends), atol=1e-12)
    assert 0 in blends[0].support_


@pytest.mark.parametrize("by", [{"yes": 3}, {0: 1, 1: 3}])
def test_class_weights_may_name_labels_or_their_numbers(by):
    blend = SparseEnsembleClassifier([LogisticRegression(class_weight=by)]).fit(X, WORDS)
    voting = VotingClassifier([("m", LogisticRegression(class_weight={1: 3}))], voting="soft")
    assert_allclose(blend.predict_proba(X), voting.fit(X, WORDS).predict_proba(X))


class Reshaped(ClassifierMixin, BaseEstimator):
    """Logistic regression with its outputs changed, and without `classes_`."""

    def __init__(self, change):
        self.change = change

    def fit(self, X, y):
        self.model_ = LogisticRegression().fit(X, y)
        return self

    def predict(self, X):
        return self.change(self.model_.predict(X))

    def predict_proba(self, X):
        return self.change(self.model_.predict_proba(X))

    def decision_function(self, X):
        return self.change(self.model_.decision_function(X))


@pytest.mark.parametrize(
    ("method", "change"),
    [
        ("predict_proba", np.squeeze),
        ("predict_proba", lambda p: p[:, 1]),
        ("predict_proba", lambda p: p[:, 1:].tolist()),
        ("predict_proba", lambda p: p[:, None]),
        ("predict", np.squeeze),
        ("predict", lambda p: p[:, None]),
        ("decision_function", np.squeeze),
        ("decision_function", lambda p: p[:, None]),
    ],
)
def test_outputs_of_an_odd_shape(method, change):
    blends = [
        SparseEnsembleClassifier([model], response_method=method).fit(X, WORDS)
        for model in (Reshaped(change), LogisticRegression())
    ]
    read = method if method == "decision_function" else "predict_proba"
    for rows in 1, 2, 50:
        assert_allclose(*(getattr(blend, read)(X[:rows]) for blend in blends), atol=1e-12)


def fail(_):
    raise KeyError("deep inside")


@pytest.mark.parametrize(
    ("model", "method", "error", "message"),
    [
        (Reshaped(np.transpose), "auto", ValueError, "one column for each class"),
        (Reshaped(lambda p: p[1:]), "predict", ValueError, "one value is needed"),
        (Reshaped(lambda p: np.char.upper(p)), "predict", ValueError, "which is not in"),
        (Reshaped(fail), "auto", KeyError, "Raised by"),
        (LogisticRegression(C=-1), "auto", ValueError, "'C' parameter"),
    ],
)
def test_an_error_names_its_member(model, method, error, message):
    blend = SparseEnsembleClassifier(["drop", GaussianNB(), ("odd", model)], response_method=method)
    with pytest.raises(error, match=message) as caught:
        blend.fit(X, WORDS)
    caught.match(r"member 2 \('odd', ")


@pytest.mark.parametrize(
    ("model", "cv", "message"),
    [
        (None, 2, "no scikit-learn estimator"),
        (Ridge(), 2, "must hold classifiers"),
        (FrozenEstimator(GaussianNB()), 2, "must be fitted"),
        (GaussianNB(), "prefit", "needs a fitted GaussianNB"),
        (FrozenEstimator(GaussianNB().fit(X, y.astype(int) % 2)), 2, r"knows only \[0, 1\]"),
    ],
)
def test_a_member_that_is_refused_is_named(model, cv, message):
    blend = SparseEnsembleClassifier([GaussianNB().fit(X, WORDS), "drop", ("odd", model)], cv=cv)
    with pytest.raises((TypeError, ValueError), match=rf"member 2 \('odd', .*{message}"):
        blend.fit(X, WORDS)


def test_a_refusal_of_the_labels_does_not_hide_another_error():
    with pytest.raises(ValueError, match="invalid classes") as caught:
        SparseEnsembleClassifier([Numbered(priors=[0.9, 0.9])]).fit(X, WORDS)
    caught.match("numbered from 0, it raised ValueError: The sum of the priors")


def test_a_table_with_numbered_columns_stays_a_table():
    table = pd.DataFrame(X, columns=[2, 0, 1])
    model = make_pipeline(FunctionTransformer(lambda frame: frame[[2]]), Ridge())
    blend = SparseEnsembleRegressor([model]).fit(table, y)
    assert_allclose(blend.predict(table), model.fit(table, y).predict(table))


def test_lists_of_tokens_may_differ_in_length():
    tokens = [[word] * (1 + row % 3) for row, word in enumerate(WORDS)]
    model = make_pipeline(CountVectorizer(analyzer=list), LogisticRegression())
    blend = SparseEnsembleClassifier([model]).fit(tokens, WORDS)
    assert_array_equal(blend.predict(tokens[1:]), WORDS[1:])


@pytest.mark.parametrize("form", [np.asarray, pd.DataFrame])
def test_a_precomputed_kernel_gives_what_the_features_do(form):
    given, linear = (
        SparseEnsembleRegressor([KernelRidge(alpha, kernel=kernel) for alpha in (1e-3, 30)])
        for kernel in ("precomputed", "linear")
    )
    gram = form(X @ X.T)
    assert_allclose(given.fit(gram, y).result_.objective, linear.fit(X, y).result_.objective)
    assert_allclose(given.predict(gram[:5]), linear.predict(X[:5]))
    assert_allclose(
        cross_val_predict(given, X @ X.T, y, cv=2), cross_val_predict(linear, X, y, cv=2)
    )


def assert_weighted_as_in_voting(model):
    voting = VotingRegressor([("m", model), ("other", asking(Ridge()))])
    expected = voting.fit(X, y, sample_weight=WEIGHTS).estimators_[0].predict(X)
    assert_allclose(SparseEnsembleRegressor([model]).fit(X, y, WEIGHTS).predict(X), expected)


def asking(model, answer=True):
    routing = sklearn.get_config()["enable_metadata_routing"]
    return model.set_fit_request(sample_weight=answer) if routing else model


def test_sample_weights_without_metadata_routing():
    assert_weighted_as_in_voting(Ridge(30))
    assert_weighted_as_in_voting(TransformedTargetRegressor(Ridge(30)))
    with pytest.raises(ValueError, match=r"member 0 .* cannot be fitted with sample_weight"):
        SparseEnsembleRegressor([KNeighborsRegressor()]).fit(X, y, WEIGHTS)


def test_sample_weights_with_metadata_routing():
    with sklearn.config_context(enable_metadata_routing=True):
        for answer in True, False:
            assert_weighted_as_in_voting(asking(Ridge(30), answer))
            scaler = asking(StandardScaler(), answer)
            assert_weighted_as_in_voting(make_pipeline(scaler, asking(Ridge(30))))
            assert_weighted_as_in_voting(make_pipeline(scaler, asking(Ridge(30), False)))
        assert_weighted_as_in_voting(KNeighborsRegressor())
        unasked = SparseEnsembleRegressor([Ridge(30)]).fit(X, y, WEIGHTS)
        assert_allclose(unasked.predict(X), Ridge(30).fit(X, y, WEIGHTS).predict(X))
        unset = make_pipeline(asking(StandardScaler(), None), asking(Ridge(), None))
        if parse_version(sklearn.__version__).release >= (1, 10):  # It requests them by itself.
            assert_weighted_as_in_voting(make_pipeline(StandardScaler(), Ridge(30)))
            return
        with pytest.raises(UnsetMetadataPassedError, match="member 0"):
            SparseEnsembleRegressor([unset]).fit(X, y, WEIGHTS)
