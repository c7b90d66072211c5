#!/usr/bin/env bash
# Measure two commits with asv, and fail if the second is worse by over 25% in any benchmark.
#
#   ci/compare.sh main HEAD
#   ci/compare.sh main HEAD -b Resolve --factor 1.1    further arguments go to `asv continuous`
set -euo pipefail
cd "$(dirname "$0")/.."

if [[ $# -lt 2 || $1 == -* || $2 == -* ]]; then
    echo "usage: ci/compare.sh BASE HEAD [options of asv continuous]" >&2
    exit 2
fi
base=$(git rev-parse --verify "$1^{commit}")
head=$(git rev-parse --verify "$2^{commit}")
shift 2

asv machine --yes >/dev/null
# The commits take turns, so that a drift in the machine's speed does not pass for a change.
asv continuous --interleave-rounds --factor 1.25 --split --show-stderr "$@" "$base" "$head"
