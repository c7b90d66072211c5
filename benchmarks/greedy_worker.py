"""AutoGluon's EnsembleSelection as a worker for `greedy.py`.

Each line of input names an .npz file. Each line of output is JSON: the weights, and the seconds
that choosing them took.
"""

import json
import sys
import time
from functools import partial

import numpy as np


def pinball(y: np.ndarray, prediction: np.ndarray, quantile: float) -> float:
    return np.maximum(quantile * (y - prediction), (1 - quantile) * (prediction - y)).mean()


def main() -> None:
    from autogluon.core.metrics import get_metric, make_scorer
    from autogluon.core.models.greedy_ensemble.ensemble_selection import EnsembleSelection

    for line in sys.stdin:
        with np.load(line.strip()) as job:
            name, labels, kind = str(job["metric"]), job["labels"], "regression"
            if name in ("log_loss", "roc_auc"):
                kind = "binary" if job["outputs"].ndim == 2 else "multiclass"
            predictions = list(np.ascontiguousarray(np.moveaxis(job["outputs"], -1, 0)))
            if name == "pinball":
                loss = partial(pinball, quantile=float(job["quantile"]))
                metric = make_scorer(name, loss, optimum=0, greater_is_better=False)
            else:
                metric = get_metric(name, kind)
            selection = EnsembleSelection(int(job["steps"]), kind, metric)
        start = time.perf_counter()
        selection.fit(predictions, labels)
        seconds = time.perf_counter() - start
        print(json.dumps([selection.weights_.tolist(), seconds]), flush=True)


if __name__ == "__main__":
    main()
