"""Comparisons that run by hand, as ``python -m benchmarks.NAME``. asv's are in `tracked`."""
