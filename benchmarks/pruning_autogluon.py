"""AutoGluon's EnsembleSelection as a worker for `pruning.py`, run in an environment of its own.

Each line of input names an .npz file. Each line of output is JSON: the weights, and the seconds
that choosing them took.
"""

import json
import sys
import time

import numpy as np


def main() -> None:
    from autogluon.core.metrics import get_metric
    from autogluon.core.models.greedy_ensemble.ensemble_selection import EnsembleSelection

    for line in sys.stdin:
        with np.load(line.strip()) as job:
            kind, labels = "regression", job["labels"]
            predictions = list(np.ascontiguousarray(np.moveaxis(job["outputs"], -1, 0)))
            metric = get_metric(str(job["metric"]), kind)
            selection = EnsembleSelection(int(job["steps"]), kind, metric)
        start = time.perf_counter()
        selection.fit(predictions, labels)
        seconds = time.perf_counter() - start
        print(json.dumps([selection.weights_.tolist(), seconds]), flush=True)


if __name__ == "__main__":
    main()
