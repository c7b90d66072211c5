#!/usr/bin/env bash
# Run the demo outside the checkout: from the built wheel, and from a git URL of the last commit.
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"

uv build --quiet --wheel --out-dir dist "$root"
wheel=$(echo dist/*-py3-none-any.whl) # The name says that it is pure Python.
python -m zipfile --list "$wheel" | grep fastfp/py.typed >/dev/null

for source in "$wheel" "git+file://$root"; do
  rm -rf env
  uv venv --quiet --python "$(command -v python)" env
  uv pip install --quiet --python env --constraint "$root/ci/constraints.txt" "$source"
  env/bin/fastfp demo
done
