"""Sparse, diverse ensemble weights, with a certificate of optimality."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from . import general
from .api import solve, solve_closed_form, solve_cyclic, solve_fixed_point, solve_incremental
from .problem import Problem
from .result import AccuracyWarning, History, InfeasibleError, Result, Status
from .solvers.iterative import PAPER_SETTINGS

if TYPE_CHECKING:
    from .ensemble.blend import Blend
    from .ensemble.display import PruningCurveDisplay
    from .ensemble.estimators import SparseEnsembleClassifier, SparseEnsembleRegressor

__version__ = "0.1.0"

__all__ = [
    "PAPER_SETTINGS",
    "AccuracyWarning",
    "Blend",
    "History",
    "InfeasibleError",
    "Problem",
    "PruningCurveDisplay",
    "Result",
    "SparseEnsembleClassifier",
    "SparseEnsembleRegressor",
    "Status",
    "general",
    "solve",
    "solve_closed_form",
    "solve_cyclic",
    "solve_fixed_point",
    "solve_incremental",
]

# Loaded on first use, since scikit-learn takes longer to import than all the rest.
_LAZY = {
    "Blend": ".ensemble.blend",
    "PruningCurveDisplay": ".ensemble.display",
    "SparseEnsembleClassifier": ".ensemble.estimators",
    "SparseEnsembleRegressor": ".ensemble.estimators",
}


def __getattr__(name: str) -> Any:
    if name not in _LAZY:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_LAZY[name], __name__), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
