#!/bin/sh
# Written by `spike-seal packs install-hook`: hands each hook on to the one that you already had.
name=${0##*/}
folder=$(git config spike-seal.earlierHooks)
hook=${folder:-$(git rev-parse --git-common-dir)/hooks}/$name

if [ "$name" = pre-push ]; then
    # Both hooks need the list of refs, and standard input can be read only once.
    refs=$(cat)
    feed() { [ -z "$refs" ] || printf '%s\n' "$refs"; }
    feed | "${0%/*}/packs-pre-push" "$@" || exit
    [ -x "$hook" ] || exit 0
    feed | "$hook" "$@"
elif [ -x "$hook" ]; then
    exec "$hook" "$@"
fi
