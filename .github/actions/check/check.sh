#!/usr/bin/env bash
# The action's check step. Its arguments are the command that starts cudadiag.
set -uo pipefail

options=()
eval "options=($CHECK_OPTIONS)" || exit 2

# The whole command line runs under cudadiag, so no part of `a && b` goes unchecked.
"$@" run --format github \
  --report "sarif=$CHECK_REPORTS/report.sarif" --report "junit=$CHECK_REPORTS/report.xml" \
  --report "html=$CHECK_REPORTS/report.html" --report "json=$CHECK_REPORTS/report.json" \
  ${options[@]+"${options[@]}"} -- bash -eo pipefail -c "$CHECK_COMMAND"
code=$?
echo "exit-code=$code" >>"$GITHUB_OUTPUT"
exit "$code"
