"""Section 4 of the paper, end to end."""

from collections.abc import Mapping
from importlib.metadata import version
from pathlib import Path

from threadpoolctl import threadpool_limits
from tqdm import tqdm

from .. import __version__
from ..common.arrays import Floats
from ..common.resources import thread_limit
from . import convergence, methods, pools, summary
from .convergence import Curve
from .summary import Record


def run(
    data: Mapping[str, tuple[Floats, Floats]], seed: int, bag_rows: int, cache: Path, trace: bool
) -> tuple[Record, dict[str, list[Curve]]]:
    """Return the report and, if `trace`, the convergence on each data set's first fold."""
    datasets, curves, threads = {}, {}, thread_limit()
    for name, (X, y) in data.items():
        svms, scores, training_rows = [], [], 0
        total = pools.count_svms(y, seed)
        with tqdm(desc=name.title(), total=total, unit="SVM", disable=None) as bar:
            for fold in pools.folds(X, y, seed, bag_rows, cache, bar.update):
                bar.set_postfix_str("weighting")
                svms.append(str(fold.svm))
                training_rows = max(training_rows, len(fold.test.y))
                # At this size BLAS threads only disturb the timings, the closed form's most.
                with threadpool_limits(1, "blas"):
                    scores.append(methods.compare(fold, cache, threads))
                    if trace and name not in curves:
                        bar.set_postfix_str("tracing")
                        curves[name] = convergence.trace(fold.test)
                bar.set_postfix_str("")
        datasets[name] = {
            "rows": len(y),
            "features": X.shape[1],
            "bag_rows": min(bag_rows, training_rows),
            "bags_capped": bag_rows < training_rows,
            "svms": svms,
            "methods": {
                method: summary.over_folds(name, method, [fold[method] for fold in scores])
                for method in methods.TITLES
            },
        }
    libraries = {library: version(library) for library in ("numpy", "numba", "scikit-learn")}
    report = {
        "versions": {"fastfp": __version__, **libraries},
        "seed": seed,
        "members": pools.MEMBERS,
        "folds": pools.FOLDS,
        "datasets": datasets,
        "overall": summary.over_datasets(datasets),
    }
    return report, curves
