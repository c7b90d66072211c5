"""Write the files in this folder, each with the answers that it must go on giving.

They were written by commit a62abb3, and are never to be written again. For a later release, copy
this script to a new folder.
"""

import gzip
import json
import pickle
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import sklearn
from sklearn.ensemble import BaggingClassifier, RandomForestClassifier, RandomForestRegressor
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression, Ridge, RidgeClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.tree import DecisionTreeRegressor

import fastfp
from fastfp import SparseEnsembleClassifier, SparseEnsembleRegressor
from fastfp.cli import main

HERE = Path(__file__).parent


def store(name, value):
    (HERE / f"{name}.pickle.gz").write_bytes(gzip.compress(pickle.dumps(value), mtime=0))


def solver_answers(rng):
    y = rng.normal(size=50)
    X = y[:, None] + rng.normal(size=(50, 6))
    problem = fastfp.Problem(X, y)
    found = {
        "grid": problem.solve_grid([[0.5], [1.0]], [0.0, 45.0, 1e6]),
        "tuning": fastfp.tune(X, y, t1=[0.5, 1.0], diversity=[0, 0.5]),
        "result": problem.select(2),
    }
    store("problem", problem)
    for name, value in found.items():
        store(name, value)
    fields = {name: vars(value) for name, value in found.items()}
    fields["tuning"] = fields["tuning"] | {"result": vars(found["tuning"].result)}
    printed = {name: repr(value) for name, value in found.items()}
    return {"fields": fields, "printed": printed, "unconstrained": problem.solve(1.0).weights}


def blend_answers(rng):
    label, price = rng.choice(["no", "yes"], 60), rng.lognormal(size=60)
    kind = rng.integers(3, size=60)
    scores = np.where(label == "yes", 1, -1) + rng.normal(size=(3, 60))
    odds = np.exp(2 * np.eye(3)[kind] + rng.normal(size=(2, 60, 3)))
    chances = odds / odds.sum(axis=2, keepdims=True)
    cases = {
        "logits": (dict(zip("abc", scores, strict=True)), label, "log_loss", True),
        "log1p": (
            {m: price * rng.lognormal(0, 0.3, 60) for m in "abc"},
            price,
            "squared_log_error",
            False,
        ),
        "classes": (dict(zip("ab", chances, strict=True)), kind, "squared_error", False),
    }
    answers, stored = {}, {}
    for name, (members, y, metric, logits) in cases.items():
        stored[name] = blend = fastfp.Blend.fit(members, y, metric=metric, logits=logits)
        blend.save(HERE / f"{name}.json")
        new = {member: values[:4] for member, values in members.items()}
        answers[name] = {"new": new, "blended": blend.apply(new), "report": blend.report}
        answers[name]["printed"] = repr(blend.report)
    store("blends", stored)
    return {"blends": answers}


def file_answers(rng):
    """A blend with a key of two columns, whose members' files hold other predictions too."""
    keys, y = {"shop": np.repeat(["n", "s"], 20), "day": np.tile(range(20), 2)}, rng.normal(size=40)
    tables = {
        name: pd.DataFrame(keys | {"raw": y + 9, "tuned": y + rng.normal(size=40)}) for name in "ab"
    }
    with tempfile.TemporaryDirectory() as folder:
        for name, table in (tables | {"train": pd.DataFrame(keys | {"y": y})}).items():
            table.to_csv(f"{folder}/{name}.csv", index=False)
        files, blend = f"{folder}/a.csv {folder}/b.csv", HERE / "keyed.json"
        flags = f"--labels {folder}/train.csv --target y --id shop --id day --members tuned"
        assert not main(f"fit {files} {flags} -o {blend}".split())
        assert not main(f"apply {blend} {files} -o {folder}/out.csv".split())
        out = pd.read_csv(f"{folder}/out.csv")
    new = {name: table[:4].to_dict("list") for name, table in tables.items()}
    return {"keyed": {"new": new, "blended": out[:4].to_dict("list")}}


def estimator_answers(rng):
    X, new = rng.normal(size=(40, 3)), rng.normal(size=(5, 3))
    value = 10 + X[:, 0] + 0.3 * rng.normal(size=40)
    two, three = np.where(value > 10, "yes", "no"), np.digitize(value, [9.6, 10.4])
    forest = FrozenEstimator(RandomForestClassifier(6, random_state=0).fit(X, three))
    linear = BaggingClassifier(LogisticRegression(), 4, max_features=2)
    named = [("bayes", GaussianNB()), ("off", "drop"), ("ridge", RidgeClassifier())]
    regressors = [Ridge(), DecisionTreeRegressor()]
    models = {
        "default_svms": (SparseEnsembleClassifier(max_members=5), two),
        "forest": (SparseEnsembleClassifier(forest, cv="oob", max_members=3), three),
        "margins": (SparseEnsembleClassifier(linear, response_method="decision_function"), two),
        "logits": (SparseEnsembleClassifier(named, logits=True, metric="log_loss"), three),
        "log1p": (SparseEnsembleRegressor(regressors, metric="squared_log_error"), value),
        "pinball": (SparseEnsembleRegressor(regressors, metric="pinball", quantile=0.8), value),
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
    generator, everything = np.random.default_rng(0), {}
    for write in (solver_answers, blend_answers, file_answers, estimator_answers):
        everything |= write(generator)
    (HERE / "answers.json").write_text(json.dumps(everything, default=np.ndarray.tolist) + "\n")
