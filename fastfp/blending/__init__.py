"""The one way from members' predictions to weights, a `Blend` and its report.

A `source.Source` yields the predictions, `residuals` reduces them, and `weighting` solves for the
weights. This package imports neither scikit-learn nor pyarrow, and `blend` does not import Numba.
"""
