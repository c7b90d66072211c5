#!/usr/bin/env bash
# Run the tests on the oldest versions that pyproject.toml allows.
set -euo pipefail
cd "$(dirname "$0")/.."
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

uv venv --quiet --python "$(command -v python)" "$work/env"
uv pip install --quiet --python "$work/env" --constraint ci/lower-bounds.txt --editable ".[test,convert,boosters]"
PATH="$work/env/bin:$PATH" NUMBA_CACHE_DIR="$work/cache" "$work/env/bin/pytest" --quiet "$@"
