#!/usr/bin/env bash
# Everything that a commit must pass, from an empty environment. Nothing here gates on a timing.
set -euo pipefail
cd "$(dirname "$0")/.."
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

python3 -m venv "$work/tools"
"$work/tools/bin/pip" install --quiet --constraint ci/constraints.txt uv
export PATH="$work/env/bin:$work/tools/bin:$PATH"
export VIRTUAL_ENV="$work/env" UV_PROJECT_ENVIRONMENT="$work/env"
uv venv --quiet --python "$work/tools/bin/python" "$work/env"
uv pip install --quiet --constraint ci/constraints.txt --editable ".[test,bench]" ruff mypy import-linter

ruff check .
ruff format --check .
mypy
lint-imports
bash ci/smoke-benchmarks.sh
bash ci/installs.sh
bash ci/released.sh
bash ci/lower-bounds.sh
UV_NO_SYNC=1 uv run --extra test pytest # The README's command, on the pinned versions.
