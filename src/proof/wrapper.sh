#!/bin/sh
# Stands in for cargo, go, python and pytest on a proof's PATH, then runs the real one.
dir=@DIR@
program=${0##*/}
rest=$PATH:
folders=
while [ -n "$rest" ]; do
  [ "${rest%%:*}" = "$dir/bin" ] || folders=${folders:+$folders:}${rest%%:*}
  rest=${rest#*:}
done
PATH=$folders

if [ "$program" = go ]; then
  # Go is silent about tests that a filter left out, so note whether the proof asked for one.
  case " $* ${GOFLAGS-}" in
    *[-.]run[\ =]* | *[-.]skip[\ =]* | *[-.]list[\ =]*) asked=some ;;
    *) asked=all ;;
  esac
  case " $* " in
    *" test "*) [ -z "${SPIKE_SEAL_GO-}" ] || : >"$SPIKE_SEAL_GO.$asked" ;;
  esac
  exec go "$@"
fi

if [ "$program" != cargo ]; then
  # A proof that sets PYTHONPATH itself has dropped our folder from it.
  case :${PYTHONPATH-}: in
    *:"$dir":*) ;;
    *) export PYTHONPATH="$dir${PYTHONPATH:+:$PYTHONPATH}" ;;
  esac
  exec "$program" "$@"
fi

for word; do
  case $word in
    -* | +*) ;;
    test | t) testing=before; break ;;
    *) break ;;
  esac
done
[ -n "${testing-}" ] || exec cargo "$@"

# `cargo test` must name each test, and go on after a failing binary.
for word; do
  shift
  case $testing:$word in
    *:-q | *:--quiet | *:--no-fail-fast) ;;
    before:test | before:t) testing=after; set -- "$@" "$word" --no-fail-fast ;;
    *) set -- "$@" "$word" ;;
  esac
done
exec cargo "$@"
