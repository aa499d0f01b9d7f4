# shellcheck shell=sh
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
