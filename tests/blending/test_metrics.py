"""`Blend.fit` on each metric, against SciPy, scikit-learn and brute force."""

import itertools
import json
import pickle
import warnings

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import optimize, sparse, special
from sklearn import metrics
from sklearn.model_selection import TimeSeriesSplit

from fastfp import AccuracyWarning, Blend
from fastfp.solvers.losses import newton as newton_module
from fastfp.solvers.losses.convex import LogLoss, Loss, Pinball, Tangent
from fastfp.solvers.losses.newton import Newton
from fastfp.statistics import stored

from ..support import blend_weights

# Duplicates, perfect members and whole numbers are put in on purpose.
ignoring_doubts = pytest.mark.filterwarnings("ignore::UserWarning")
seeds = st.integers(0, 2**32 - 1)


def values(seed=0, rows=200, members=5):
    rng = np.random.default_rng(seed)
    truth = rng.normal(2, 0.6, rows)
    noise = rng.normal(
        rng.normal(0, 0.15, members), rng.uniform(0.3, 0.5, members), (rows, members)
    )
    return np.exp(truth[:, None] + noise), np.exp(truth + rng.normal(0, 0.2, rows))


def logits(seed=0, rows=200, members=5, classes=2):
    """Return logits of shape (rows, classes, members), and labels."""
    rng = np.random.default_rng(seed)
    y = rng.permutation(np.arange(rows) % classes)
    signal = (y[:, None] == np.arange(classes))[..., None] * rng.uniform(0.8, 1.6, members)
    return signal + rng.normal(size=(rows, classes, members)), y


def probabilities(*args, **options):
    Z, y = logits(*args, **options)
    P = special.softmax(Z, axis=1)
    return (P[:, 1] if P.shape[1] == 2 else P), y


def awkward_values(seed):
    rng = np.random.default_rng(seed)
    rows, members = rng.integers(3, 150), rng.integers(1, 14)
    X, y = values(seed, rows, members)
    if rng.random() < 0.4:  # Ties, and errors that are exactly 0.
        X, y = np.round(X / 3), np.round(y / 3)
    if rng.random() < 0.3:
        X[:, -1] = X[:, 0]
    if rng.random() < 0.2:
        X[rng.integers(rows), rng.integers(members)] *= 1e4
    s = rng.choice([None, "counts", "heavy"])
    s = s and (rng.integers(0, 4, rows) if s == "counts" else rng.lognormal(0, 2, rows))
    if s is not None:
        s[0] = 1
    return X, y, s


def pinball_by_highs(X, y, s, q):
    """Return the least mean loss, from the linear programme's primal."""
    rows, n = X.shape
    s = np.full(rows, 1 / rows) if s is None else s / s.sum()
    eye = sparse.eye_array(rows)
    A = sparse.block_array([[X - y[:, None], eye, -eye], [np.ones((1, n)), None, None]])
    cost = np.r_[np.zeros(n), q * s, (1 - q) * s] * rows
    w = optimize.linprog(cost, A_eq=A, b_eq=np.r_[np.zeros(rows), 1]).x[:n].clip(0)
    return metrics.mean_pinball_loss(y, X @ w / w.sum(), alpha=q, sample_weight=s)


def log_loss_by_slsqp(right, s=None):
    """Return the least mean loss found, given each member's probability of the true class."""
    n, s = right.shape[1], np.ones(len(right)) if s is None else s
    right, s = np.maximum(right, np.finfo(float).eps), s / s.sum()

    def loss(w):
        return -s @ np.log(z := np.maximum(right @ w, 1e-300)), -(s / z) @ right

    total = optimize.LinearConstraint(np.ones(n), 1, 1)
    options = {"bounds": [(1e-13, 1)] * n, "constraints": total, "method": "SLSQP", "tol": 1e-14}
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Values in x were outside bounds")  # From an older SciPy.
        w = optimize.minimize(loss, np.full(n, 1 / n), jac=True, **options).x
    return loss(w / w.sum())[0]


def assert_proved(blend, own, peer, scale):
    report = blend.report
    assert report["status"] == "optimal"
    assert report[report["metric"]]["fitted"] == pytest.approx(own, abs=1e-10 * scale)
    assert 0 <= report["gap"] <= 1e-8 * scale
    assert own - report["gap"] <= peer + 1e-12 * scale  # The bound is true.
    assert own == pytest.approx(peer, abs=1e-5 * scale)


@ignoring_doubts
@settings(max_examples=120)
@given(seeds, st.sampled_from([None, 0.02, 0.3, 0.9]))
def test_absolute_error_and_pinball_match_highs(seed, q):
    X, y, s = awkward_values(seed)
    options = {"metric": "absolute_error"} if q is None else {"metric": "pinball", "quantile": q}
    blend = Blend.fit(X, y, task="regression", sample_weight=s, cv=None, **options)
    factor, q = (2, 0.5) if q is None else (1, q)
    own = factor * metrics.mean_pinball_loss(y, X @ blend_weights(blend), alpha=q, sample_weight=s)
    scale = np.average(np.abs(X - y[:, None]) @ blend_weights(blend), weights=s) + 1e-3
    assert_proved(blend, own, factor * pinball_by_highs(X, y, s, q), scale)


@ignoring_doubts
@settings(max_examples=120)
@given(seeds, st.sampled_from([2, 4]), st.sampled_from(["soft", "hard", "mixed"]), st.booleans())
def test_log_loss_matches_slsqp(seed, classes, kind, weighted):
    rng = np.random.default_rng(seed)
    Z, y = logits(seed, rng.integers(8, 150), n := rng.integers(1, 12), classes)
    hard = {"soft": 0, "hard": n, "mixed": n // 2}[kind]
    P = special.softmax(Z * np.where(np.arange(n) < hard, 1e9, rng.uniform(0.5, 8, n)), axis=1)
    P[..., -1] = P[..., rng.integers(n)]
    s = rng.lognormal(size=len(y)) if weighted else None
    blend = Blend.fit(P, y, metric="log_loss", sample_weight=s, cv=None)
    own = metrics.log_loss(y, (P @ blend_weights(blend)).clip(0, 1), sample_weight=s)
    assert blend.report["status"] == "optimal"
    assert blend.report["log_loss"]["fitted"] == pytest.approx(own, rel=1e-3)  # Rounding in 1 - p.
    own, peer = blend.report["log_loss"]["fitted"], log_loss_by_slsqp(P[np.arange(len(y)), y], s)
    assert own - blend.report["gap"] <= peer + 1e-9
    assert 0 <= blend.report["gap"] <= 1e-8 * max(own, 1)


@ignoring_doubts
@given(seeds)
def test_squared_log_error_matches_nnls(seed):
    X, y, s = awkward_values(seed)
    blend = Blend.fit(X, y, task="regression", metric="squared_log_error", sample_weight=s)
    root = np.sqrt(np.ones(len(y)) if s is None else s)
    E = (np.log1p(X) - np.log1p(y)[:, None]) * (root / np.linalg.norm(root))[:, None]
    w = optimize.nnls(np.vstack([E, np.ones(X.shape[1])]), np.r_[np.zeros(len(y)), 1])[0]
    own = metrics.mean_squared_log_error(y, blend.apply(X, members="*"), sample_weight=s)
    assert_proved(blend, own, np.sum((E @ w / w.sum()) ** 2), 1.0)


@pytest.mark.parametrize(("offset", "factor"), [(1e9, 1), (0, 1e-120), (0, 1e120)])
def test_an_offset_or_a_scale_changes_no_weight(offset, factor):
    X, y = values()
    plain = Blend.fit(X, y, metric="absolute_error")
    moved = Blend.fit(X * factor + offset, y * factor + offset, metric="absolute_error")
    assert moved.report["status"] == "optimal"
    assert moved.weights == pytest.approx(plain.weights, abs=1e-5)


def cubed(y, p, sample_weight=None):
    return np.average(np.abs(y - p) ** 3, weights=sample_weight)


CASES = {
    "log_loss": (probabilities(), {}, metrics.log_loss),
    "log_loss, 3 classes": (probabilities(classes=3), {}, metrics.log_loss),
    "absolute_error": (values(), {}, metrics.mean_absolute_error),
    "pinball": (
        values(),
        {"quantile": 0.8},
        lambda *a, **k: metrics.mean_pinball_loss(*a, alpha=0.8, **k),
    ),
    "squared_log_error": (values(), {}, metrics.mean_squared_log_error),
    "roc_auc": (probabilities(), {}, metrics.roc_auc_score),
    "roc_auc, 3 classes": (
        probabilities(classes=3),
        {},
        lambda *a, **k: metrics.roc_auc_score(*a, multi_class="ovr", **k),
    ),
    "custom": (values(), {"metric": cubed}, cubed),
}


def case(name):
    (X, y), options, score = CASES[name]
    return X, y, {"metric": name.partition(",")[0], **options}, score


@pytest.mark.parametrize("name", CASES)
@pytest.mark.parametrize("cv", [np.arange(200) % 3, TimeSeriesSplit(2)], ids=["labels", "splitter"])
def test_the_reports_figures_are_in_the_metric(name, cv):
    X, y, options, score = case(name)
    s = np.random.default_rng(1).integers(0, 4, len(y))
    blend = Blend.fit(X, y, sample_weight=s, max_members=3, cv=cv, **options)
    figures = blend.report[blend.report["metric"]]
    splits = list(cv.split(y)) if hasattr(cv, "split") else [(cv != k, cv == k) for k in range(3)]
    rows = np.concatenate([np.arange(len(y))[test] for _, test in splits])  # The same for all.
    own = [score(y[rows], X[rows][..., j], sample_weight=s[rows]) for j in range(5)]
    best = int(np.argmax(own) if "auc" in name else np.argmin(own))
    mean = np.expm1(np.log1p(X).mean(-1)) if name == "squared_log_error" else X.mean(-1)
    assert len(blend.members) <= 3
    assert blend.report["best_member"] == str(best)
    found = {"best_member": [], "plain_mean": [], "cross_validated": []}
    for train, test in splits:
        own = [score(y[train], X[train][..., j], sample_weight=s[train]) for j in range(5)]
        chosen = X[test][..., np.argmax(own) if "auc" in name else np.argmin(own)]
        fold = Blend.fit(X[train], y[train], sample_weight=s[train], max_members=3, **options)
        for scores, p in zip(
            found.values(), (chosen, mean[test], fold.apply(X[test])), strict=True
        ):
            scores.append(score(y[test], p, sample_weight=s[test]))
    for key, scores in found.items():
        shares = [s[test].sum() for _, test in splits]
        assert figures[key] == pytest.approx(np.average(scores, weights=shares))
    assert figures["fitted"] == pytest.approx(score(y, blend.apply(X), sample_weight=s))
    assert json.loads(json.dumps(blend.report)) == blend.report


@pytest.mark.parametrize("name", CASES)
def test_a_blend_survives_a_save_and_a_load(name, tmp_path):
    X, y, options, _ = case(name)
    blend = Blend.fit(X, y, cv=None, **options)
    blend.save(path := tmp_path / "blend.json")
    assert json.loads(path.read_text())["version"] == (2 if name == "squared_log_error" else 1)
    for copy in (Blend.load(path), pickle.loads(pickle.dumps(blend))):
        assert np.array_equal(copy.apply(X), blend.apply(X))


@pytest.mark.parametrize("name", CASES)
def test_rows_on_disk_give_the_same_blend(name, monkeypatch):
    X, y, options, _ = case(name)
    X, y = np.concatenate([X] * 3), np.concatenate([y] * 3)
    in_memory = Blend.fit(X, y, cv=2, **options).report
    monkeypatch.setattr(stored, "_MEMORY_BYTES", 12_000)
    monkeypatch.setattr("fastfp.tables.table._BLOCK_ROWS", (250, 250))
    on_disk = Blend.fit(X, y, cv=2, **options).report
    assert on_disk["weights"] == pytest.approx(in_memory["weights"], abs=1e-4)
    assert on_disk[on_disk["metric"]] == pytest.approx(in_memory[on_disk["metric"]], rel=1e-5)


@pytest.mark.parametrize(("members", "cap"), [(6, 1), (6, 2), (9, 3)])
@pytest.mark.parametrize("seed", range(3))
def test_the_subset_gap_is_a_true_bound(seed, members, cap):
    X, y = values(seed, 60, members)
    report = Blend.fit(X, y, metric="absolute_error", max_members=cap, cv=None).report
    subsets = itertools.combinations(range(members), cap)
    best = min(2 * pinball_by_highs(X[:, list(own)], y, None, 0.5) for own in subsets)
    fitted = report["absolute_error"]["fitted"]
    assert fitted - report["subset_gap"] <= best + 1e-8
    assert fitted <= 1.03 * best
    assert ("proved the best" in str(report)) == (members == 6)


@settings(max_examples=15)
@given(seeds, st.sampled_from([None, 2]))
def test_a_local_search_is_no_worse_than_its_starts_and_claims_nothing(seed, cap):
    P, y = probabilities(seed, 120, 6)
    P = P.round(1).clip(0.1, 0.9)  # Ties.
    blend = Blend.fit(P, y, metric="roc_auc", max_members=cap, cv=None)
    rivals = [
        Blend.fit(P, y, metric=metric, max_members=cap, cv=None).apply(P)
        for metric in ("squared_error", "log_loss")
    ]
    rivals += [*P.T, *([] if cap else [P.mean(axis=1)])]
    own = metrics.roc_auc_score(y, blend.apply(P))
    assert own >= max(metrics.roc_auc_score(y, p) for p in rivals) - 1e-12
    assert own == pytest.approx(blend.report["roc_auc"]["fitted"], abs=1e-12)
    assert (blend.report["gap"], blend.report["status"]) == (None, "heuristic")
    assert "optimal" not in str(blend.report)
    assert len(blend.members) <= (cap or 6)


def test_a_local_search_comes_near_the_optimum_of_a_smooth_loss():
    X, y = values()
    found = Blend.fit(X, y, metric=cubed, cv=None).report["custom"]["fitted"]
    total = optimize.LinearConstraint(np.ones(5), 1, 1)
    peer = optimize.minimize(
        lambda w: cubed(y, X @ w), np.full(5, 0.2), bounds=[(0, 1)] * 5, constraints=total
    )
    assert found == pytest.approx(peer.fun, rel=2e-3)
    assert found < 0.995 * cubed(y, Blend.fit(X, y).apply(X))


def test_a_callable_gets_the_labels_as_given_and_may_work_in_place():
    P, y = probabilities()

    def brier(labels, p):
        p -= labels == "yes"
        return p @ p / len(p)

    blend = Blend.fit(P, np.array(["no", "yes"])[y], metric=brier)
    expected = Blend.fit(P, y).report["squared_error"]
    del expected["with_shrinkage"]
    assert blend.report["custom"] == pytest.approx(expected)


def test_a_score_that_should_be_maximised_is_refused():
    with pytest.raises(ValueError, match="if higher is better"):
        Blend.fit(*probabilities(), metric=metrics.roc_auc_score, cv=None)
    with pytest.raises(ValueError, match="if higher is better"):
        Blend.fit(*values(), metric=metrics.r2_score, cv=None)


@pytest.mark.parametrize("metric", ["squared_error", "log_loss", "roc_auc"])
@pytest.mark.parametrize("form", ["one column", "two columns", "three classes", "frame"])
def test_logits_are_blended_as_their_probabilities(form, metric, tmp_path):
    Z, y = logits(classes=3 if form in ("three classes", "frame") else 2)
    P = special.softmax(Z, axis=1)
    if form == "one column":
        Z = Z[:, 1] - Z[:, 0]
    elif form == "frame":
        Z = pd.DataFrame({f"m{j}_{k}": Z[:, k, j] + 900 for j in range(5) for k in range(3)})
    Blend.fit(Z, y, logits=True, metric=metric, cv=None).save(path := tmp_path / "blend.json")
    expected = Blend.fit(P, y, metric=metric, cv=None).apply(P)
    assert Blend.load(path).apply(Z) == pytest.approx(expected, abs=1e-6)
    assert json.loads(path.read_text())["version"] == 2


def test_infinite_logits_are_certainty():
    P, y = probabilities()
    P[:3, 0] = y[:3]
    blend = Blend.fit(Z := special.logit(P), y, logits=True)
    assert blend.apply(Z) == pytest.approx(Blend.fit(P, y).apply(P))


def test_probabilities_are_refused_as_logits():
    P, y = probabilities()
    with pytest.raises(ValueError, match="read as logits"):
        Blend.fit(P, y, logits=True)
    blend = Blend.fit(special.logit(P), y, logits=True)
    with pytest.raises(ValueError, match="read as logits"):
        blend.apply(P)
    assert_allclose(blend.apply(P, members="*"), special.expit(P) @ blend_weights(blend))


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        (values(), {"metric": "log_loss"}, "'log_loss' is for classes.*regression.*logits=True"),
        (values(), {"metric": "roc_auc"}, "'roc_auc' is for classes"),
        (probabilities(), {"metric": "pinball"}, "'pinball' is for regression.*binary.*task="),
        (probabilities(), {"metric": "squared_log_error"}, "is for regression"),
        (values(), {"metric": "mape"}, "must be one of.*absolute_error"),
        (values(), {"metric": "pinball", "quantile": 1}, "between 0 and 1"),
        (values(), {"quantile": 0.9}, "'pinball' only"),
        (values(), {"metric": "pinball", "diversity": 0.2}, "diversity holds for squared error"),
        (values(), {"logits": True, "task": "regression"}, "logits.*is for classes"),
        (values(), {"logits": True}, "logits"),
        (values(), {"metric": metrics.get_scorer("r2")}, "scikit-learn scorer"),
        (values(), {"metric": lambda y, p: np.nan}, "returned NaN"),
        (values(), {"metric": lambda y, p: np.inf}, "returned infinity"),
        (values(), {"metric": lambda y, p: 0, "sample_weight": np.ones(200)}, "must take them"),
        (
            probabilities(),
            {"metric": "roc_auc", "sample_weight": probabilities()[1]},
            "two classes",
        ),
    ],
)
def test_bad_input_is_named(data, options, message):
    with pytest.raises(ValueError, match=message):
        Blend.fit(*data, **options)


def test_a_value_with_no_logarithm_is_named():
    X, y = values()
    blend = Blend.fit(X, y, metric="squared_log_error")
    low = X.copy()
    low[7] = -1
    for call in (
        lambda: Blend.fit(low, y, metric="squared_log_error"),
        lambda: Blend.fit(X, low[:, 0], metric="squared_log_error"),
        lambda: blend.apply(low),
    ):
        with pytest.raises(ValueError, match=r"row 7.*above -1"):
            call()


@ignoring_doubts
@settings(max_examples=12)
@given(seeds, st.sampled_from([0.05, 0.5, 0.8]))
def test_merging_rows_far_from_the_kink_keeps_the_optimum(seed, q):
    rng = np.random.default_rng(seed)
    X, y = values(seed, 3200, rng.integers(2, 9))
    X, y = (X.round(), y.round()) if seed % 3 == 0 else (X, y)
    s = rng.lognormal(size=len(y)) * (rng.random(len(y)) > 0.02)
    blend = Blend.fit(X, y, metric="pinball", quantile=q, sample_weight=s, cv=None)
    own = metrics.mean_pinball_loss(y, blend.apply(X), alpha=q, sample_weight=s)
    assert_proved(blend, own, pinball_by_highs(X, y, s, q), 3.0)


@ignoring_doubts
@pytest.mark.parametrize("q", [0.01, 0.5])
@pytest.mark.parametrize("seed", range(4))
def test_heavy_tails_are_proved_optimal(seed, q):
    rng = np.random.default_rng(seed)
    y = rng.normal(size=500)
    X = y[:, None] + rng.standard_cauchy((500, 60)) * rng.lognormal(0, 2.5, (500, 1))
    blend = Blend.fit(X, y, metric="pinball", quantile=q, cv=None)
    own = metrics.mean_pinball_loss(y, blend.apply(X), alpha=q)
    assert_proved(blend, own, pinball_by_highs(X, y, None, q), 100 * own)


def test_a_line_search_does_not_climb_the_gentle_side_of_a_kink():
    (A := stored.StoredMatrix(1)).append(z := np.array([[-0.001]]))
    newton = Newton(loss := Pinball(0.99, 0.01), A, np.ones(1))
    z, move, width = z[0], np.ones(1), 1e-6
    length = newton._line_search(z, loss.tangent(z, width).slope, move, width, gain=0.99)
    assert newton.mean_loss(z + length * move) < newton.mean_loss(z)


@ignoring_doubts
@pytest.mark.parametrize("cap", [None, 5])
def test_an_unproved_start_draws_no_warning(cap):
    for seed in range(10):
        Z, y = logits(seed, 10, 100)
        P = special.softmax(40 * Z, axis=1)[:, 1]
        with warnings.catch_warnings(action="error", category=AccuracyWarning):
            blend = Blend.fit(P, y, metric="log_loss", max_members=cap, cv=None)
        assert blend.report["status"] == "optimal"


@ignoring_doubts
@pytest.mark.parametrize("seed", range(6))
def test_rounding_breaks_no_tie_between_hard_votes(seed):
    P, y = probabilities(seed, 203, 10)
    blend = Blend.fit(P := P.round(), y, metric="roc_auc", cv=None)
    figures = blend.report["roc_auc"]
    assert figures["plain_mean"] == pytest.approx(metrics.roc_auc_score(y, P.sum(1)), abs=1e-12)
    assert figures["fitted"] == pytest.approx(metrics.roc_auc_score(y, blend.apply(P)), abs=1e-12)


@pytest.mark.parametrize(("metric", "classes"), [(metrics.log_loss, 3), ("roc_auc", 2)])
def test_a_metric_that_is_undefined_on_a_fold_costs_only_the_cross_validation(metric, classes):
    P, y = probabilities(rows=60, classes=classes)
    with pytest.warns(UserWarning, match="no cross-validated score"):
        blend = Blend.fit(P, y, metric=metric, cv=y)
    assert blend.report[blend.report["metric"]]["cross_validated"] is None
    assert blend.weights == pytest.approx(Blend.fit(P, y, metric=metric, cv=None).weights)


@pytest.mark.filterwarnings("ignore:overflow")
def test_sample_weights_that_overflow_are_refused():
    P, y = probabilities(rows=20)
    with pytest.raises(ValueError, match="sum of the sample weights"):
        Blend.fit(P, y, metric="log_loss", sample_weight=np.full(20, 1e307), cv=None)


@ignoring_doubts
@pytest.mark.parametrize("cap", [1, 2])
@pytest.mark.parametrize("seed", range(3))
def test_a_capped_blend_is_no_worse_than_the_best_member(seed, cap):
    rng = np.random.default_rng(seed)
    y = rng.normal(size=100)
    X = y[:, None] + rng.normal(size=(100, 30))
    X[:, 0] = y + 2.5 * (np.arange(100) < 15)  # Poor by squared error, but mostly exact.
    blend = Blend.fit(X, y, metric="absolute_error", max_members=cap, cv=None)
    best = np.abs(X - y[:, None]).mean(axis=0).min()
    assert blend.report["absolute_error"]["fitted"] <= best + 1e-9


@pytest.mark.parametrize("rows", [7, 1029, 5003])
@pytest.mark.parametrize("kept", [1, 4, 17, 70])
def test_a_stored_matrix_agrees_with_numpy(rows, kept):
    rng = np.random.default_rng(rows + kept)
    A, matrix = rng.normal(size=(75, 2 * rows)), stored.StoredMatrix(75)
    matrix.append(A[:, :rows].copy())
    matrix.append(A[:, rows:].copy())
    members, s, w = np.sort(rng.permutation(75)[:kept]), rng.random(2 * rows), np.zeros(75)
    w[members] = rng.random(kept)
    assert matrix.blend(w) == pytest.approx(w @ A, abs=1e-12)
    expected = (A[members] * s) @ A[members].T
    assert matrix.gram(members, s)[:-1, :-1] == pytest.approx(expected, abs=1e-9)


@ignoring_doubts
@pytest.mark.parametrize("seed", range(12))
def test_a_fold_whose_rows_all_lie_near_the_kink(seed):
    rng = np.random.default_rng(seed)
    y = rng.normal(size=4000)
    X = y[:, None] + rng.normal(size=(4000, 8))
    blend = Blend.fit(X, y, metric="absolute_error", max_members=2, cv=(np.arange(4000) < 2) * 1)
    scores = blend.report["absolute_error"]
    assert scores["fitted"] <= scores["cross_validated"] < 1.2 * scores["best_member"]


@pytest.mark.parametrize("unit", [1e-10, 1.0, 1e8])
def test_a_new_loss_needs_three_methods_and_holds_in_any_unit(unit):
    class Expectile(Loss):
        def coefficients(self, targets):
            return np.ones(len(targets)), -targets

        def value(self, z):
            return np.where(z > 0, 9, 1) * z**2

        def tangent(self, z, width):
            return Tangent(np.where(z > 0, 18, 2) * z, np.where(z > 0, 18.0, 2.0))

    errors = np.random.default_rng(0).normal([[-1], [1]], 1, (2, 300))
    A = stored.StoredMatrix(2)
    A.append(unit * errors)
    found = Newton(Expectile(), A, np.full(300, 1 / 300)).solve(np.array([0.0, 1.0]), np.arange(2))
    best = optimize.minimize_scalar(lambda t: Expectile().value([t, 1 - t] @ errors).mean())
    assert found.optimal
    assert found.loss / unit**2 == pytest.approx(best.fun, rel=1e-8)


@pytest.mark.parametrize("loss", [LogLoss(), Pinball(1.0, 1.0)], ids=["smooth", "kinked"])
@pytest.mark.parametrize("steps", [2, 3])
def test_newton_stopped_early_claims_no_more_than_it_has_proved(loss, steps, monkeypatch):
    P, y = probabilities(members=30)
    A = stored.StoredMatrix(30)
    A.append(
        np.ascontiguousarray((P - y[:, None] if loss.kinked else np.abs(P - 1 + y[:, None])).T)
    )
    newton, start = Newton(loss, A, np.full(200, 1 / 200)), np.eye(30)[0]
    best = newton.solve(start, np.arange(30))
    monkeypatch.setattr(newton_module, "_MAX_STEPS", steps)
    early = newton.solve(start, np.arange(30))
    assert best.optimal
    assert not early.optimal
    assert early.bound <= best.loss < early.loss


def test_weights_that_may_be_far_from_the_least_loss_are_refused(monkeypatch):
    monkeypatch.setattr(newton_module, "_MAX_STEPS", 2)
    with pytest.raises(ValueError, match="far from the optimum"):
        Blend.fit(*values(), metric="pinball", quantile=0.9, cv=None)


def test_the_levelled_bound_holds_for_members_outside_the_support():
    errors = np.random.default_rng(0).normal(size=(3, 200)) * [[1], [1], [0.01]]
    A = stored.StoredMatrix(3)
    A.append(errors)
    newton, w = Newton(Pinball(1.0, 1.0), A, np.full(200, 1 / 200)), np.array([0.5, 0.5, 0.0])
    slope, curvature = newton.loss.tangent(z := w @ errors, 0.5)
    at = newton_module._Point(w, z, np.abs(z).mean(), slope, curvature, errors @ slope / 200)
    assert newton._levelled_bound(at, 0.5, np.arange(3)) <= np.abs(errors[2]).mean()


def test_a_loss_on_coverage_is_not_taken_for_a_score():
    rng = np.random.default_rng(0)
    y = rng.normal(size=500)
    P = 0.05 * y[:, None] + rng.normal([0.0, 1.0, 2.5], 0.3, (500, 3))
    blend = Blend.fit(P, y, metric=lambda y, p: abs(np.mean(y < p) - 0.9), cv=None)
    assert np.mean(y < blend.apply(P)) == pytest.approx(0.9, abs=0.01)


@settings(max_examples=40, deadline=None, derandomize=True)
@given(seeds, st.integers(1, 3000), st.floats(0, 1))
def test_log_loss_by_products_is_the_mean_of_the_logarithms(seed, rows, share_certain):
    rng, tiny = np.random.default_rng(seed), np.finfo(float).eps
    block = np.array([rng.random(rows), np.full(rows, tiny), np.full(rows, 1.0)]).clip(tiny)
    block[::2, rng.random(rows) < share_certain] = tiny
    found = LogLoss().totals(block, np.full(rows, 1 / rows))
    np.testing.assert_allclose(found, -np.log(block).mean(axis=1), rtol=1e-12)


@pytest.mark.parametrize("metric", ["squared_error", "log_loss", "roc_auc"])
@pytest.mark.parametrize("members", [4, 400])
@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("fault", [np.nan, np.inf, 1.5, -0.5])
def test_a_fault_deep_in_a_matrix_is_named_even_without_weight(metric, members, order, fault):
    P, y = probabilities(rows=2500, members=members)
    P, weights = np.array(P, order=order), np.ones(2500)
    fault = np.inf * fault if metric == "roc_auc" else fault  # Any finite score will do for it.
    P[2400, 3], weights[2400] = fault, 0.0
    for given_weights in None, weights:
        with pytest.raises(ValueError, match=rf"3.* holds {fault} at row 2400"):
            Blend.fit(P, y, metric=metric, sample_weight=given_weights)


def test_a_perfect_log_loss_has_no_sign():
    y = np.arange(100) % 2
    report = Blend.fit(np.c_[y, 0.2 + 0.6 * y], y, metric="log_loss").report
    assert "-0" not in str(report)


def test_a_signalling_nan_is_refused_without_a_warning():
    P, y = probabilities(rows=2500)
    P = P.astype(np.float32)
    P.view(np.uint32)[2400, 1] = 0x7FA00000
    with pytest.raises(ValueError, match="holds nan at row 2400"):
        Blend.fit(P, y, metric="log_loss")
