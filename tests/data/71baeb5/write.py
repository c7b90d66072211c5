"""Write the files in this folder, each with the answers that it must go on giving.

They were written by commit 71baeb5, and are never to be written again.
"""

import gzip
import json
import pickle
from pathlib import Path

import numpy as np
import sklearn
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.linear_model import Ridge
from sklearn.tree import DecisionTreeRegressor

import fastfp
from fastfp import SparseEnsembleClassifier, SparseEnsembleRegressor

HERE, STORED = Path(__file__).parent, {}


def fields_of(value):
    return {k: fields_of(v) if isinstance(v, fastfp.Result) else v for k, v in vars(value).items()}


def solver_answers(X, y):
    STORED["problem"] = problem = fastfp.Problem(X, y)
    found = {
        "result": fastfp.solve_incremental(X, y, 1.0, diversity=0.3),
        "grid": fastfp.solve_many(X, y, 1.0, window=100, step=10),
        "tuning": fastfp.tune(X, y, t1=[0.5, 1.0]),
        "bootstrap": fastfp.bootstrap(X, y, 1.0, n_resamples=8, random_state=0),
    }
    STORED.update(found)
    return {
        "fields": {name: fields_of(value) for name, value in found.items()},
        "printed": {name: repr(value) for name, value in found.items()},
        "interval": found["bootstrap"].interval(0.8),
        "unconstrained": problem.solve(1.0).weights,
    }


def blend_answers(X, y):
    shops, members = (
        np.resize(["north", "south", "east"], len(y)),
        dict(zip("abcd", X.T, strict=True)),
    )
    new, answers, STORED["blends"] = {name: x[:4] for name, x in members.items()}, {}, {}
    for name, options in {"groups": {"by": shops}, "negative": {"negative": True}}.items():
        STORED["blends"][name] = blend = fastfp.Blend.fit(members, y, **options)
        blend.save(HERE / f"{name}.json")
        given = {"by": ["east", "north", "west", "south"]} if "by" in options else {}
        answers[name] = {"new": new, "given": given, "blended": blend.apply(new, **given)}
        answers[name] |= {"report": blend.report, "weights": blend.weights}
    return {"blends": answers}


def estimator_answers(X, y):
    regressors, forest = [Ridge(), DecisionTreeRegressor()], RandomForestClassifier(4)
    models = {
        "shrinkage": (SparseEnsembleRegressor(RandomForestRegressor(3), shrinkage=5.0), y),
        "list": (SparseEnsembleRegressor(regressors), y),
        "budget": (SparseEnsembleClassifier(forest, costs=[1, 2, 3, 4], budget=5), y > 0),
    }
    answers, STORED["estimators"] = {}, {}
    for name, (model, target) in models.items():
        model.set_params(random_state=0).fit(X, target)
        STORED["estimators"][name] = {"fitted": model, "compact": model.compact()}
        outputs = {"predict": model.predict(X[:5] + 0.1)}
        answers[name] = {"y": target, "weights": model.result_.weights, "outputs": outputs}
    return {"scikit-learn": sklearn.__version__, "X": X, "new": X[:5] + 0.1, "estimators": answers}


if __name__ == "__main__":
    rng = np.random.default_rng(0)
    y = rng.normal(size=120)
    X = y[:, None] + rng.normal(size=(120, 1)) * [0.5, 0.5, 0.6, 1.6]
    X += 0.5 * rng.normal(size=X.shape)
    everything = solver_answers(X, y) | blend_answers(X, y) | estimator_answers(X[:40], y[:40])
    for name, value in STORED.items():
        (HERE / f"{name}.pickle.gz").write_bytes(gzip.compress(pickle.dumps(value), mtime=0))
    (HERE / "answers.json").write_text(json.dumps(everything, default=np.ndarray.tolist) + "\n")
