"""From tables of predictions to a `Blend` and its report, and from a blend to new predictions.

This package imports neither scikit-learn nor pyarrow, and `blend` does not import Numba.
"""
