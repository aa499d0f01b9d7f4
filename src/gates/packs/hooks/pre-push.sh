#!/bin/sh
# Written by `spike-seal packs install-hook`: refuses a push with a path that no pack owns.
program=$(command -v spike-seal || git config spike-seal.program) || {
    echo "pre-push: spike-seal is not on PATH, so this push cannot be checked" >&2
    exit 2
}
exec "$program" packs pre-push -- "$@"
