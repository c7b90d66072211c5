#!/usr/bin/env bash
# Open the stored pickles of estimators under the scikit-learn that wrote them.
set -euo pipefail
cd "$(dirname "$0")/.."
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

version=$(python -c 'import json, sys; print(json.load(sys.stdin)["scikit-learn"])' \
    <tests/data/a62abb3/answers.json)
grep -v '^scikit-learn==' ci/constraints.txt >"$work/constraints.txt"
uv venv --quiet --python "$(command -v python)" "$work/env"
uv pip install --quiet --python "$work/env" --constraint "$work/constraints.txt" --editable . \
    "scikit-learn==$version" hypothesis pytest pytest-benchmark
FASTFP_NO_SKIP=1 "$work/env/bin/pytest" --quiet tests/test_released.py
