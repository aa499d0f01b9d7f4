#!/bin/sh
# Runs when a call goes over a bound. Undo here whatever else the call may have changed.
set -eu

if [ -f "${SPIKE_SEAL_OUTPUT:-}" ]; then
    mv -f -- "$SPIKE_SEAL_OUTPUT" "$SPIKE_SEAL_OUTPUT.rejected"
fi
