"""Write the pickles in this folder, each with the answers that it must go on giving.

They were written by commit 80b39d9, and are never to be written again. For a later release, copy
this script to a new folder.
"""

import gzip
import json
import pickle
from pathlib import Path

import numpy as np
import sklearn
from sklearn.ensemble import BaggingClassifier, RandomForestClassifier, RandomForestRegressor
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.naive_bayes import GaussianNB
from sklearn.tree import DecisionTreeRegressor

import fastfp
from fastfp import SparseEnsembleClassifier, SparseEnsembleRegressor

HERE = Path(__file__).parent


def store(name, value):
    (HERE / f"{name}.pickle.gz").write_bytes(gzip.compress(pickle.dumps(value), mtime=0))


def solver_answers(rng):
    y = rng.normal(size=50)
    X = y[:, None] + rng.normal(size=(50, 6))
    problem = fastfp.Problem(X, y)
    t2 = float(np.mean(problem.diversity_range(1.0)))
    result = problem.solve_cyclic(1.0, t2, max_iter=5, history=True)
    store("problem", problem)
    store("huge_problem", fastfp.Problem(1e200 * X, 1e200 * y))
    store("result", result)
    store("paper_settings", fastfp.PAPER_SETTINGS)
    store("blend", fastfp.Blend.load(HERE / "blend_v1.json"))
    fields = ("weights", "raw_weights", "objective", "diversity", "gap", "violation", "multiplier")
    return {
        "t2": t2,
        "unconstrained": problem.solve(1.0).weights,
        "result": {name: getattr(result, name) for name in (*fields, "n_iter", "n_exact_steps")},
        "history": vars(result.history),
    }


def estimator_answers(rng):
    X, new = rng.normal(size=(40, 3)), rng.normal(size=(5, 3))
    value = 10 + X[:, 0] + 0.3 * rng.normal(size=40)
    two, three = np.where(value > 10, "yes", "no"), np.digitize(value, [9.6, 10.4])
    forest = FrozenEstimator(RandomForestClassifier(6, random_state=0).fit(X, three))
    linear = BaggingClassifier(LogisticRegression(), 4, max_features=2)
    models = {
        "default_svms": (SparseEnsembleClassifier(max_members=5), two),
        "forest": (SparseEnsembleClassifier(forest, cv="oob", max_members=3), three),
        "margins": (SparseEnsembleClassifier(linear, response_method="decision_function"), two),
        "paper": (
            SparseEnsembleClassifier(
                [GaussianNB(), LogisticRegression()],
                solver="cyclic",
                solver_options=fastfp.PAPER_SETTINGS,
            ),
            three,
        ),
        "regressors": (SparseEnsembleRegressor([Ridge(), DecisionTreeRegressor()]), value),
        "shrunk": (SparseEnsembleRegressor(RandomForestRegressor(4), t1=0.6), value),
    }
    answers, stored = {}, {}
    for name, (model, y) in models.items():
        model.set_params(random_state=0).fit(X, y)
        stored[name] = {"fitted": model, "compact": model.compact()}
        methods = [
            m for m in ("predict", "predict_proba", "decision_function") if hasattr(model, m)
        ]
        answers[name] = {
            "y": y,
            "weights": model.result_.weights,
            "outputs": {method: getattr(model, method)(new) for method in methods},
        }
    store("estimators", stored)
    return {"scikit-learn": sklearn.__version__, "X": X, "new": new, "estimators": answers}


if __name__ == "__main__":
    generator = np.random.default_rng(0)
    everything = solver_answers(generator) | estimator_answers(generator)
    (HERE / "answers.json").write_text(json.dumps(everything, default=np.ndarray.tolist) + "\n")
