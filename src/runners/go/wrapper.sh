# shellcheck shell=sh disable=SC2154
# Makes `go test` name each test, and go on after a crash.

# Go is silent about tests that a filter left out, so note whether the proof asked for one.
case " $* ${GOFLAGS-}" in
  *[-.]run[\ =]* | *[-.]skip[\ =]* | *[-.]list[\ =]*) asked=some ;;
  *) asked=all ;;
esac
# Tests that are built for another system have a launcher already.
launcher="-exec='$helpers/go-resume'"
case "${GOOS-}${GOARCH-}:${GOFLAGS-}" in [!:]* | *-exec=*) launcher= ;; esac

# Our flags follow `test`, and `-C FOLDER`, which must come first.
place=start
for word; do
  shift
  case $place:$word in
    start:-C) place=folder ;;
    start:-C=*) ;;
    start:test) place=flags ;;
    start:*) place=other ;;
    folder:*) place=start ;;
    flags:-C) place=test_folder ;;
    flags:-C=*) ;;
    test_folder:*) place=flags ;;
    flags:*)
      set -- "$@" -v ${launcher:+"$launcher"}
      place=rest
      ;;
  esac
  case $place:$word in rest:-v=false | rest:-failfast | rest:--failfast) ;; *) set -- "$@" "$word" ;; esac
done
[ "$place" != flags ] || set -- "$@" -v ${launcher:+"$launcher"}
case $place in flags | rest) [ -z "${SPIKE_SEAL_GO-}" ] || : >"$SPIKE_SEAL_GO.$asked" ;; esac
exec go "$@"
