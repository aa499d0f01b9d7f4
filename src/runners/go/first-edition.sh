# shellcheck shell=sh
# Go is silent about tests that a filter left out, so note whether the proof asked for one.
case " $* ${GOFLAGS-}" in
  *[-.]run[\ =]* | *[-.]skip[\ =]* | *[-.]list[\ =]*) asked=some ;;
  *) asked=all ;;
esac
case " $* " in
  *" test "*) [ -z "${SPIKE_SEAL_GO-}" ] || : >"$SPIKE_SEAL_GO.$asked" ;;
esac
exec go "$@"
