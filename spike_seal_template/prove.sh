#!/bin/sh
# The proof. It runs from the root of a clean copy, and must fail before the fix and pass after.
# The common test runners are judged test by test as they are, and `lock` says whether yours is.
# If not, write JUnit XML to "$SPIKE_SEAL_JUNIT", or into the folder "$SPIKE_SEAL_REPORTS".
set -eu
: "${SPIKE_SEAL_JUNIT:=/dev/null}" "${SPIKE_SEAL_REPORTS:=${TMPDIR:-/tmp}}" # when run by hand
# shellcheck disable=SC3040
if (set -o pipefail) 2>/dev/null; then set -o pipefail; fi

