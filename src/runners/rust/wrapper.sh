# shellcheck shell=sh disable=SC2154
# Makes `cargo test` and `cargo nextest run` name each test, and go on after one has failed.

# Find the subcommand, and how many words lead up to it.
runner='' leading=0 is_value=''
for word; do
  leading=$((leading + 1))
  case $is_value:$runner:$word in
    yes:*) is_value= ;;
    *:--color | *:--config | *:--config-file | *:--manifest-path | *:--profile | *:-[CPZ]) is_value=yes ;;
    *:-* | *:+*) ;;
    ::test | ::t) runner=libtest; break ;;
    ::nextest) runner=undecided ;;
    :undecided:run | :undecided:r) runner=nextest; break ;;
    *) break ;;
  esac
done
[ "$runner" = libtest ] || [ "$runner" = nextest ] || exec "$program" "$@"

# Nextest lists a test that a filter left out just as it lists an ignored one, so it is asked for
# skips only if every word is known to be no filter.
level=skip value='' last=''
for word; do
  shift
  leading=$((leading - 1))
  if [ "$value" = drop ]; then value=''; continue; fi
  case $runner:$word in
    libtest:-q | libtest:--quiet | libtest:--format=terse | *:--no-fail-fast) continue ;;
    libtest:terse) [ "$last" != --format ] || word=pretty ;;
    nextest:--fail-fast | nextest:--ff | nextest:--nff | nextest:--cargo-quiet) continue ;;
    nextest:--max-fail=* | nextest:--status-level=* | nextest:--success-output=*) continue ;;
    nextest:--max-fail | nextest:--status-level | nextest:--success-output) value=drop; continue ;;
  esac
  case $value:$word in
    keep:*) value= ;;
    :-[FPjp] | :--package | :--exclude | :--features | :--profile | :--retries | :--test | :--bin) value=keep ;;
    :--color | :--config-file | :--manifest-path | :--target | :--test-threads | :--cargo-profile) value=keep ;;
    :-- | :-E* | :--filter* | :--partition* | :--run-ignored* | :-R* | :--rerun*) level=pass ;;
    :-*) ;;
    *) [ "$leading" -ge 0 ] || level=pass ;;
  esac
  set -- "$@" "$word"
  [ "$leading" != 0 ] || set -- "$@" --no-fail-fast
  last=$word
done

export CARGO_TERM_QUIET=false
if [ "$runner" = nextest ]; then
  # A test that exits 0 part way is a pass to nextest. Only its own output tells the two apart.
  export NEXTEST_STATUS_LEVEL=$level NEXTEST_SUCCESS_OUTPUT=immediate
  [ -z "${SPIKE_SEAL_NEXTEST-}" ] || : >"$SPIKE_SEAL_NEXTEST"
  # Nextest refuses the two flags together.
  case " $* " in *" --no-run "*)
    for word; do
      shift
      [ "$word" = --no-fail-fast ] || set -- "$@" "$word"
    done
  esac
fi
exec "$program" "$@"
