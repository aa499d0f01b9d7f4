#!/bin/sh
# Runs one package's tests for `go test -exec`. A panic ends the program, and would hide every test
# after it, so the program is started again on the tests that have not ended.
[ -n "${SPIKE_SEAL_GO-}" ] || exec "$@"
wanted=.
for word; do
  case $word in -test.run=*) wanted=${word#*=} ;; esac
done
# A filter on subtests cannot be combined with a list of tests.
case $wanted in */*) exec "$@" ;; esac
work=$(mktemp -d "$SPIKE_SEAL_GO.XXXXXX") || exec "$@"

attempt() {
  { "$@" 2>&1; echo $? >"$work/status"; } | tee "$work/log"
}

attempt "$@"
status=$(cat "$work/status")
while [ "$(cat "$work/status")" != 0 ] && ! grep -aq '^panic: test timed out' "$work/log"; do
  # Each test that ended, or was running at the crash. Nothing if the program reached its end.
  tr -d '\000\026' <"$work/log" | LC_ALL=C awk '
    /^(PASS|FAIL)$/ { is_whole = 1 }
    /^=== (RUN|CONT) / { is_whole = 0; last = $3; sub("/.*", "", last) }
    /^(panic|fatal error): / { is_whole = 0 }
    match($0, /--- (PASS|FAIL|SKIP): [^ \/]+ /) { ended[substr($0, RSTART + 10, RLENGTH - 11)] }
    END { if (!is_whole && last != "") { print last; for (name in ended) print name } }
  ' >"$work/new"
  touch "$work/over"
  grep -qvxFf "$work/over" "$work/new" || break
  cat "$work/new" >>"$work/over"
  "$1" -test.list="${wanted:-.}" >"$work/all" 2>/dev/null || break
  rest=$(grep -aE '^(Test|Example|Fuzz)[^ ]*$' "$work/all" | grep -vxFf "$work/over" | paste -sd '|' -)
  echo
  echo 'spike-seal: going on with the tests after this crash'
  [ -n "$rest" ] || { echo FAIL; break; }
  attempt "$@" "-test.run=^($rest)\$"
done
rm -rf "$work"
exit "${status:-1}"
