#!/bin/sh
# Written by `spike-seal packs install-hook`: starts .githooks/pre-push, on a branch that has it.
if [ -x .githooks/pre-push ]; then
    exec .githooks/pre-push "$@"
fi
