"""The experiment's parts, each against something independent."""

import clarabel
import numpy as np
import pytest
import scipy.sparse
from hypothesis import given
from hypothesis import strategies as st
from sklearn.datasets import make_classification
from sklearn.preprocessing import MinMaxScaler
from sklearn.svm import SVC

import fastfp
from fastfp.experiments import bagging, convergence, methods, pools, relaxation, storage, summary
from fastfp.experiments.paper import TABLE_2

from ..support import diversity, objective, votes


def data(rows=90):
    X, labels = make_classification(rows, 6, flip_y=0.1, scale=None, random_state=0)
    X[:, 0] = 7.0
    return X, 2.0 * labels - 1


@pytest.mark.parametrize("most_precomputed", [4000, 0])
@pytest.mark.parametrize("svm", pools.SVMS, ids=str)
def test_votes_are_those_of_scikit_learn(svm, most_precomputed, monkeypatch):
    monkeypatch.setattr(bagging, "_MOST_PRECOMPUTED", most_precomputed)
    X, y = data(700)
    bags = np.random.default_rng(0).integers(200, size=(3, 150))
    found = bagging.votes(X[:200], y[:200], bags, svm, X, lambda: None)
    Z = MinMaxScaler().fit(X[:200]).transform(X)
    gamma = (svm.gamma or 1) / (6 * Z[:200].var())
    for bag, ayes in zip(bags, found.T, strict=True):
        model = SVC(C=svm.C, kernel="rbf" if svm.gamma else "linear", gamma=gamma)
        margins = model.fit(Z[bag], y[bag]).decision_function(Z)
        clear = np.abs(margins) > 0.01  # libsvm solves to 1e-3, so a closer call can go either way.
        assert clear.mean() > 0.95
        np.testing.assert_array_equal(ayes[clear], model.predict(Z)[clear] > 0)


def test_a_bag_of_one_class_votes_for_it():
    X, y = data()
    bags = np.array([np.flatnonzero(y == label)[:3] for label in (1, -1)])
    found = bagging.votes(X, y, bags, pools.SVMS[0], X, lambda: None)
    assert found.tolist() == [[True, False]] * len(X)


@given(
    seed=st.integers(0, 1000),
    members=st.integers(1, 25),
    alpha=st.sampled_from(methods.L1_PENALTIES_PER_ROW),
    beta=st.sampled_from(methods.DIVERSITY_PENALTIES),
    scale=st.sampled_from([1.0, 0.01]),  # Small outputs need a sum beyond the first limit.
)
def test_relaxation_matches_clarabel(seed, members, alpha, beta, scale):
    X, y = votes(60, members, seed)
    X, alpha = scale * np.hstack([X, X[:, :1]]), alpha * 60 * scale
    stats = fastfp.Problem(X, y)._stats
    w = relaxation.solve(stats, alpha, beta)

    settings = clarabel.DefaultSettings()
    settings.verbose = False
    P = scipy.sparse.csc_matrix(np.triu((1 + 2 * beta) * X.T @ X))
    q, n = alpha - X.T @ y - beta * np.sum(X**2, axis=0), len(w)
    A, cones = -scipy.sparse.identity(n, format="csc"), [clarabel.NonnegativeConeT(n)]
    reference = np.maximum(
        clarabel.DefaultSolver(P, q, A, np.zeros(n), cones, settings).solve().x, 0
    )

    def penalised(w):
        return objective(X, y, w) + alpha * w.sum() - beta * diversity(X, w)

    assert w.min() >= 0
    assert penalised(w) == pytest.approx(penalised(reference), abs=1e-5)
    assert abs(relaxation.gap(stats, w, alpha, beta)) < 1e-9
    worse = 0.6 * w + 0.01
    assert relaxation.gap(stats, worse, alpha, beta) >= penalised(worse) - penalised(w) - 1e-9


def test_relaxation_is_unbounded_when_members_cancel():
    X, y = votes(30, 1)
    with pytest.raises(relaxation.UnboundedError):
        relaxation.solve(fastfp.Problem(np.hstack([X, -X]), y)._stats, 0.0, 1.0)


def test_the_papers_t_test_is_the_paired_one():
    column = {name: [row[0] for row in rows.values()] for name, rows in TABLE_2.items()}
    for name, published in ("fixed_point", 0.154975719), ("cyclic", 0.190029206):
        p = summary.paired_p(column[name], column["closed_form"])
        assert p == pytest.approx(published, abs=1e-9)
    assert np.mean(list(column.values()), axis=1).round(2).tolist() == [58.51, 74.47, 73.15]
    assert summary.paired_p([1.0], [2.0]) is None
    assert summary.paired_p([1.0, 2.0], [1.0, 2.0]) is None


def pool(seed):
    X, y = votes(150, 10, seed)
    return pools.Votes(X[:100], y[:100], X[100:], y[100:])


def test_tuning_takes_the_inner_folds_best_and_never_sees_test_rows(tmp_path):
    inner, test = pool(0), pool(1)
    scores = methods.compare(pools.Fold(pools.SVMS[0], [inner], test), tmp_path / "first")
    flipped = test._replace(y_unseen=-test.y_unseen)
    again = methods.compare(pools.Fold(pools.SVMS[0], [inner], flipped), tmp_path / "second")
    for name, score in again.items():
        assert score.parameters == scores[name].parameters
        assert score.accuracy == pytest.approx(100 - scores[name].accuracy)

    problem = fastfp.Problem(inner.X, inner.y)
    assert {len(method.grid(inner, problem)) for method in methods.METHODS.values()} == {25}
    grid, G = methods.METHODS["closed_form"].grid(inner, problem), inner.X.T @ inner.X

    def correct(point):
        shift = 100 * point["diversity_penalty"] - point["l1_penalty"]
        w = np.linalg.solve(G, inner.X.T @ inner.y + shift)
        return np.sum(np.sign(inner.X_unseen @ w) == inner.y_unseen)

    assert scores["closed_form"].parameters == max(grid, key=correct)


def test_a_search_is_repeated_only_for_other_votes_or_other_code(tmp_path, monkeypatch):
    searches, tune = [], methods._tune
    monkeypatch.setattr(methods, "METHODS", {"exact": methods.METHODS["exact"]})
    monkeypatch.setattr(methods, "_tune", lambda *args: searches.append(args) or tune(*args))

    def count_after(inner):
        methods.compare(pools.Fold(pools.SVMS[0], [inner], pool(1)), tmp_path)
        return len(searches)

    assert [count_after(pool(seed)) for seed in (0, 0, 2)] == [1, 1, 2]
    monkeypatch.setattr(methods, "code_fingerprint", lambda: "edited")
    assert count_after(pool(0)) == 3


def test_curves_follow_the_solvers(monkeypatch):
    monkeypatch.setattr("fastfp.solvers.on_gram._UNPOLISHED_WORK", 4_000_000)
    monkeypatch.setattr("fastfp.solvers.incremental._UNPOLISHED_VISITS", 100_000)
    X, y, *_ = source = pool(0)
    low, high = fastfp.Problem(X, y).diversity_range(1.0)
    limits = 1.0, (low + high) / 2
    best = objective(X, y, fastfp.solve(X, y, *limits).weights)
    curves = convergence.trace(source)
    assert len(curves) == 6
    for paper, ours in zip(curves[::2], curves[1::2], strict=True):
        stopped = getattr(fastfp, f"solve_{paper.algorithm}")(
            X, y, *limits, **fastfp.PAPER_SETTINGS
        )
        assert (paper.stop, ours.stop) == (stopped.n_iter, None)
        error = abs(objective(X, y, stopped.weights) - best) / 50
        assert paper.error[paper.stop - 1] == pytest.approx(error)
        assert ours.error[-1] < error / 10


@pytest.fixture
def trainings(monkeypatch):
    """Shrink the ensembles, and record each one that is trained."""
    calls, train = [], bagging.votes
    monkeypatch.setattr(pools, "MEMBERS", 3)
    monkeypatch.setattr(pools, "_TRIAL_MEMBERS", 1)
    monkeypatch.setattr(pools, "SVMS", pools.SVMS[:2])
    monkeypatch.setattr(bagging, "votes", lambda *args: calls.append(args) or train(*args))
    return calls


def all_votes(X, y, cache, seed=0, bag_rows=2000, tick=lambda _: None):
    folds = pools.folds(X, y, seed, bag_rows, cache, tick)
    return np.concatenate([a.ravel() for f in folds for p in (*f.inner, f.test) for a in p])


def test_a_test_fold_changes_nothing_that_is_trained_or_chosen(trainings, tmp_path):
    X, y = data()
    (_, unseen), _ = pools._plan(y, 0)[0]
    other = X.copy()
    other[unseen] *= -100
    first, second = (next(pools.folds(Z, y, 0, 2000, tmp_path, int)) for Z in (X, other))
    assert first.svm == second.svm
    np.testing.assert_equal((first.inner, first.test.X), (second.inner, second.test.X))
    assert not np.array_equal(first.test.X_unseen, second.test.X_unseen)


def test_an_interrupted_run_resumes(trainings, tmp_path):
    X, y = data()
    ticks = []
    expected, whole = all_votes(X, y, tmp_path / "whole", tick=ticks.append), len(trainings)
    assert sum(ticks) == pools.count_svms(y, 0)
    trainings.clear()

    def interrupt(_):
        if len(trainings) == 10:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        all_votes(X, y, tmp_path / "parts", tick=interrupt)
    for _ in range(2):
        np.testing.assert_array_equal(all_votes(X, y, tmp_path / "parts"), expected)
        assert len(trainings) == whole + 1


@pytest.mark.parametrize("change", ["seed", "bag_rows", "X", "y", "svm", "scikit-learn"])
def test_the_cache_is_keyed_on_what_affects_votes(trainings, tmp_path, monkeypatch, change):
    X, y = data()
    all_votes(X, y, tmp_path)
    whole = len(trainings)
    if change == "svm":
        monkeypatch.setattr(pools, "SVMS", [svm._replace(C=2.0) for svm in pools.SVMS])
    if change == "scikit-learn":
        monkeypatch.setattr("sklearn.__version__", "99")
    changed = {"seed": 1, "bag_rows": 20, "X": X**2, "y": -y}
    arguments = {"X": X, "y": y} | {k: v for k, v in changed.items() if k == change}
    all_votes(cache=tmp_path, **arguments)
    assert len(trainings) == 2 * whole


@pytest.mark.parametrize(
    "damage", [lambda b: b"", lambda b: b[:-1], lambda b: b[:-1] + b"?", lambda b: b + b"\0"]
)
def test_a_damaged_entry_is_computed_again(tmp_path, damage):
    storage.cached(tmp_path, "key", lambda: b"old\nvotes")
    assert storage.cached(tmp_path, "key", lambda: b"unused") == b"old\nvotes"
    (entry,) = tmp_path.iterdir()
    entry.write_bytes(damage(entry.read_bytes()))
    assert storage.cached(tmp_path, "key", lambda: b"new") == b"new"
    assert storage.cached(tmp_path, "key", lambda: b"unused") == b"new"


def test_an_unusable_cache_only_warns(tmp_path):
    (tmp_path / "file").touch()
    with pytest.warns(UserWarning, match="--cache-dir"):
        assert storage.cached(tmp_path / "file" / "votes", "key", lambda: b"votes") == b"votes"
