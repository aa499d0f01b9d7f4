# shellcheck shell=sh
# Runs Node with our hooks, even for a script that has set NODE_OPTIONS itself.
preload=@PRELOAD@
options=${NODE_OPTIONS-}
case " $* $options " in
  *" --permission "* | *" --experimental-permission "*)
    # Node would refuse to read the hooks, and stop.
    case $options in
      *"$preload"*) NODE_OPTIONS=${options%%"$preload"*}${options#*"$preload"} ;;
    esac
    ;;
  *"$preload"*) ;;
  *) [ -z "${SPIKE_SEAL_EVENTS-}" ] || export NODE_OPTIONS="$preload${options:+ $options}" ;;
esac
node=${SPIKE_SEAL_NODE:-node}
unset SPIKE_SEAL_NODE
exec "$node" "$@"
