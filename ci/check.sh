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
uv pip install --quiet --constraint ci/constraints.txt --editable ".[test,bench,convert,boosters]" ruff mypy import-linter

ruff check .
ruff format --check .
mypy
lint-imports

# The oldest and the newest versions take turns on one core, while the pinned ones have the other.
{ bash ci/lower-bounds.sh && bash ci/newest.sh; } >"$work/others.log" 2>&1 </dev/null &
others=$!
status=0
bash ci/smoke-benchmarks.sh || status=$?
bash ci/installs.sh || status=$?
# The README's command. Here nothing may skip for want of a converter or the right scikit-learn.
FASTFP_NO_SKIP=1 UV_NO_SYNC=1 uv run --extra test pytest || status=$?
tail -n +1 -f --pid "$others" "$work/others.log"
wait "$others" || status=$?
exit "$status"
