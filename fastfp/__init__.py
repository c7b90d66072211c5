"""Sparse, diverse ensemble weights, with a certificate of optimality."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from . import general
    from .api import solve, solve_closed_form, solve_cyclic, solve_fixed_point, solve_incremental
    from .blending.blend import Blend
    from .ensemble.display import PruningCurveDisplay
    from .ensemble.estimators import SparseEnsembleClassifier, SparseEnsembleRegressor
    from .many import Bootstrap, bootstrap, solve_many
    from .problem import Problem
    from .result import AccuracyWarning, Grid, History, InfeasibleError, Result, Status
    from .solvers.iterative import PAPER_SETTINGS
    from .trees.compress import compress_forest
    from .tuning import Tuning, tune

__version__ = "0.3.0"

__all__ = [
    "PAPER_SETTINGS",
    "AccuracyWarning",
    "Blend",
    "Bootstrap",
    "Grid",
    "History",
    "InfeasibleError",
    "Problem",
    "PruningCurveDisplay",
    "Result",
    "SparseEnsembleClassifier",
    "SparseEnsembleRegressor",
    "Status",
    "Tuning",
    "bootstrap",
    "compress_forest",
    "general",
    "solve",
    "solve_closed_form",
    "solve_cyclic",
    "solve_fixed_point",
    "solve_incremental",
    "solve_many",
    "tune",
]

# Each name is loaded on first use. Numba and scikit-learn are slow to import, and `fastfp --help`
# and applying a blend need neither.
_MODULES = {
    "api": ("solve", "solve_closed_form", "solve_cyclic", "solve_fixed_point", "solve_incremental"),
    "blending.blend": ("Blend",),
    "ensemble.display": ("PruningCurveDisplay",),
    "ensemble.estimators": ("SparseEnsembleClassifier", "SparseEnsembleRegressor"),
    "many": ("Bootstrap", "bootstrap", "solve_many"),
    "problem": ("Problem",),
    "result": ("AccuracyWarning", "Grid", "History", "InfeasibleError", "Result", "Status"),
    "solvers.iterative": ("PAPER_SETTINGS",),
    "tuning": ("Tuning", "tune"),
    "trees.compress": ("compress_forest",),
}


def __getattr__(name: str) -> Any:
    if name == "general":
        return import_module(".general", __name__)
    for module, names in _MODULES.items():
        if name in names:
            globals()[name] = value = getattr(import_module(f".{module}", __name__), name)
            return value
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
