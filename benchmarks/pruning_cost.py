"""What `compress_forest` costs beside the forest's own fit, and how fast its result predicts.

python -m benchmarks.pruning_cost [--data-dir DIR]
"""

import argparse
import time
import timeit
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from sklearn import ensemble
from threadpoolctl import threadpool_limits

import fastfp
from fastfp.common.text import markdown_table

from . import measure
from . import pruning_data as data

CASES = (
    ("adult", ensemble.RandomForestClassifier, (2000, 20_000)),
    ("casp", ensemble.RandomForestRegressor, (2000, 20_000)),
    ("casp", ensemble.ExtraTreesRegressor, (2000, 20_000)),
    ("segment", ensemble.RandomForestClassifier, (2000,)),
    ("segment", ensemble.ExtraTreesClassifier, (2000,)),
)


def timed(call: Callable[[], Any]) -> tuple[Any, float]:
    start = time.process_time()
    return call(), time.process_time() - start


def print_latency(forest: Any, small: Any, row: np.ndarray) -> None:
    import onnxruntime
    import skl2onnx

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    graph = skl2onnx.to_onnx(small, row, options={"zipmap": False}).SerializeToString()
    session = onnxruntime.InferenceSession(graph, options)
    for name, call in [
        ("256 trees in scikit-learn", partial(forest.predict_proba, row)),
        ("16 in scikit-learn", partial(small.predict_proba, row)),
        ("16 in ONNX Runtime", partial(session.run, None, {"X": row})),
    ]:
        seconds = min(timeit.repeat(call, timer=time.process_time, number=10)) / 10
        print(f"One row of Adult, {name}: {1e3 * seconds:.3f} ms")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--data-dir", type=Path, help="local copies of the paper's data sets")
    data_dir, table = parser.parse_args().data_dir, []
    for name, kind, sizes in CASES:
        for rows in sizes:
            X, y = data.load(name, data_dir, rows)
            fastfp.compress_forest(kind(2).fit(X[:50], y[:50]), X[:50], 1)  # Loads the kernels.
            forest, fit = timed(partial(kind(256, random_state=0).fit, X, y))
            compress = partial(fastfp.compress_forest, forest, X, random_state=0)
            small, seconds = timed(compress)
            peak = measure.peak_bytes(compress)
            figures = f"{fit:.1f}", f"{seconds / fit:.2f}", f"{peak / 1e6:.0f}"
            table.append([f"{name}, {kind.__name__}", f"{len(y):,}", *figures])
            if (name, rows) == ("adult", 2000):
                print_latency(forest, small, X[:1])
    print(markdown_table(["Forest", "Rows", "Fit, s", "Compress over fit", "Peak, MB"], table))


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
