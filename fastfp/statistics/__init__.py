"""The pass over the rows, from arrays, chunks or Dask, and the statistics that it yields."""

from .core import Statistics

__all__ = ["Statistics"]
