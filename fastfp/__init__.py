"""Sparse, diverse ensemble weights, with a certificate of optimality."""

from . import general
from .api import solve, solve_closed_form, solve_cyclic, solve_fixed_point, solve_incremental
from .problem import Problem
from .result import AccuracyWarning, History, InfeasibleError, Result, Status
from .solvers.iterative import PAPER_SETTINGS

__version__ = "0.1.0"

__all__ = [
    "PAPER_SETTINGS",
    "AccuracyWarning",
    "History",
    "InfeasibleError",
    "Problem",
    "Result",
    "Status",
    "general",
    "solve",
    "solve_closed_form",
    "solve_cyclic",
    "solve_fixed_point",
    "solve_incremental",
]
