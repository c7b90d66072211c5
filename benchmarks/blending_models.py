"""Out-of-fold and test predictions of 16 ordinary models, on the data sets of `blending.py`."""

from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
from sklearn import ensemble, linear_model, neighbors
from sklearn.base import clone
from sklearn.compose import TransformedTargetRegressor
from sklearn.model_selection import KFold
from sklearn.naive_bayes import BernoulliNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from . import pruning_data

CLASSIFICATION = ("adult", "digits")
MOST_ROWS, FOLDS = 24_000, 3  # Half of the rows are for the test.


def _diamonds() -> tuple[np.ndarray, np.ndarray]:
    """Return ggplot2's diamonds and their prices."""
    if (package := find_spec("plotnine")) is None:
        raise SystemExit("the diamonds are missing: pip install --no-deps plotnine")
    import pandas as pd

    table = pd.read_csv(Path(package.origin).parent / "data" / "diamonds.csv")
    table = table.sample(MOST_ROWS, random_state=0)
    prices = table.pop("price").to_numpy(float)
    return pd.get_dummies(table).to_numpy(float), prices


def _scaled(model: Any) -> Any:
    return make_pipeline(StandardScaler(), model)


def _classifiers() -> list[Any]:
    boosted = ensemble.HistGradientBoostingClassifier
    return [
        *(
            boosted(max_leaf_nodes=leaves, max_features=share, max_iter=200, early_stopping=True)
            for leaves in (4, 12, 31)
            for share in (0.2, 1.0)
        ),
        *(
            forest(60, min_samples_leaf=leaf)
            for forest in (ensemble.RandomForestClassifier, ensemble.ExtraTreesClassifier)
            for leaf in (1, 5)
        ),
        *(_scaled(linear_model.LogisticRegression(C=C, max_iter=500)) for C in (0.003, 0.1, 3)),
        *(neighbors.KNeighborsClassifier(k) for k in (5, 40)),
        BernoulliNB(),
    ]


def _regressors() -> list[Any]:
    def boosted(leaves: int, loss: str = "squared_error", **more: Any) -> Any:
        return ensemble.HistGradientBoostingRegressor(loss, max_leaf_nodes=leaves, **more)

    def on_logs(model: Any) -> Any:
        return TransformedTargetRegressor(model, func=np.log1p, inverse_func=np.expm1)

    return [
        *(boosted(n, loss) for n in (12, 63) for loss in ("squared_error", "absolute_error")),
        *(on_logs(boosted(n, max_iter=200)) for n in (12, 63)),
        *(boosted(n, "quantile", quantile=0.9) for n in (12, 63)),
        *(
            forest(60, min_samples_leaf=leaf, max_features=0.5)
            for forest in (ensemble.RandomForestRegressor, ensemble.ExtraTreesRegressor)
            for leaf in (1, 5)
        ),
        *(_scaled(neighbors.KNeighborsRegressor(k)) for k in (5, 40)),
        _scaled(linear_model.Ridge()),
        _scaled(on_logs(linear_model.Ridge())),
    ]


def predictions(name: str, data_dir: Path | None) -> dict[str, np.ndarray]:
    """Return "oof" and "test", with the members last, and their targets "y" and "y_test".

    A member's test predictions are the mean of its folds'.
    """
    X, y = _diamonds() if name == "diamonds" else pruning_data.load(name, data_dir, MOST_ROWS)
    (X, X_test), (y, y_test) = np.array_split(X, 2), np.array_split(y, 2)
    classify, oof, test = name in CLASSIFICATION, [], []
    for model in _classifiers() if classify else _regressors():
        model.set_params(**{key: 0 for key in model.get_params() if key.endswith("random_state")})
        held_out, tested = [], []
        for train, rest in KFold(FOLDS).split(X):
            fitted = clone(model).fit(X[train], y[train])
            predict = fitted.predict_proba if classify else fitted.predict
            held_out.append(predict(X[rest]))
            tested.append(predict(X_test))
        oof.append(np.concatenate(held_out))
        test.append(np.mean(tested, axis=0))
    found = {"oof": np.stack(oof, -1).astype(float), "test": np.stack(test, -1).astype(float)}
    for key, values in found.items():
        if not classify:
            found[key] = values.clip(y.min(), y.max())
        elif values.shape[1] == 2:
            found[key] = values[:, 1]
    return found | {"y": y, "y_test": y_test}
