#!/usr/bin/env bash
# Run every benchmark once, on small sizes, in the current environment. Only an error fails it.
set -euo pipefail
cd "$(dirname "$0")/.."

export FASTFP_BENCH_SMALL=1
unset FASTFP_POOL PYTHONDONTWRITEBYTECODE # Cached bytecode saves each process seconds.

asv machine --yes >/dev/null
asv run --python=same --quick --dry-run --show-stderr
python -m benchmarks.table
python -m benchmarks.shrinkage
python -m benchmarks.boosting
python -m benchmarks.starts --pool 1200x300 --kind real --members 300
python -m benchmarks.targets --only speed forms wide loops calls narrow many metrics iterations worst scaling memory
python -m pytest -q tests/kernels/test_kernels.py --benchmark-enable \
    --benchmark-max-time=0.01 --benchmark-columns=min,median,rounds
