# shellcheck shell=sh disable=SC2154
# A proof that sets PYTHONPATH itself has dropped our folder from it.
case :${PYTHONPATH-}: in
  *:"$helpers":*) ;;
  *) export PYTHONPATH="$helpers${PYTHONPATH:+:$PYTHONPATH}" ;;
esac
exec "$program" "$@"
