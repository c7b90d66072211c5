#!/usr/bin/env bash
# Measure commits with asv, and build the dashboard in .asv/html.
#
#   ci/dashboard.sh                       the checked-out commit
#   ci/dashboard.sh main~5..main -b Resolve    arguments go to `asv run`
#
# Results gather in .asv/results, so each run adds to the history. View it with `asv preview`.
set -euo pipefail
cd "$(dirname "$0")/.."

# asv takes no argument to mean the tip of main, whatever is checked out.
if [[ $# -eq 0 || $1 == -* ]]; then set -- 'HEAD^!' "$@"; fi

asv machine --yes >/dev/null
# ASV_MACHINE files the results under a fixed name, for hosts whose own name changes.
if [[ -n ${ASV_MACHINE:-} ]]; then asv machine --yes --machine "$ASV_MACHINE"; fi
status=0
asv run --show-stderr ${ASV_MACHINE:+--machine "$ASV_MACHINE"} "$@" || status=$?
asv publish # One failed benchmark should not hide the others.
exit "$status"
