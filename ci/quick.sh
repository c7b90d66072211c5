#!/usr/bin/env bash
# As dashboard.sh, on the benchmarks that a change to the solvers is most likely to move.
set -euo pipefail
exec "$(dirname "$0")/dashboard.sh" "$@" \
    -b '^tracked\.(many|loops|process)\.' -b 'InputForm|NarrowPool|Resolve' \
    -b "(WholeCall|Answer).*'(heart|adult)'"
