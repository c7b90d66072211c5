"""The asv suite (``bench_*.py``), and commands that run as ``python -m benchmarks.NAME``."""
