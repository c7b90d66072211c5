#!/usr/bin/env bash
# Run the README's two commands as a new user would: on the newest Python, with nothing pinned.
set -euo pipefail
cd "$(dirname "$0")/.."
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

if command -v micromamba >/dev/null; then # uv's own builds of Python cannot be reached everywhere.
    micromamba create --quiet --yes --prefix "$work/python" --channel conda-forge python
    export UV_PYTHON="$work/python/bin/python"
else
    export UV_PYTHON_INSTALL_DIR="$work/python" UV_MANAGED_PYTHON=1
fi
mkdir "$work/clone"
git ls-files -z --cached --others --exclude-standard | tar --null -cT - | tar -xC "$work/clone"
cd "$work/clone"
unset VIRTUAL_ENV UV_PROJECT_ENVIRONMENT
uv run --quiet fastfp demo
uv run --quiet python -c 'import sys, sklearn; print(sys.version, sklearn.__version__)'
uv sync --quiet --extra test --extra boosters # So that the tests of boosted models do not skip.
uv run --quiet python -c 'import lightgbm, xgboost; print(lightgbm.__version__, xgboost.__version__)'
uv run --quiet --extra test pytest --quiet "$@"
