# shellcheck shell=bash
# Installs the outside programs that the checks need, on Debian 12. Sourced by tests/heavy/run and
# .ci/run. What apt does not have goes in $HEAVY_TOOLS, which any user can read.

export HEAVY_TOOLS=${HEAVY_TOOLS:-/var/tmp/spike-seal-tools-$(id -u)}

as_root() {
    if [ "$(id -u)" = 0 ]; then "$@"; else sudo "$@"; fi
}

die() {
    echo "error: $*" >&2
    exit 2
}

make_tools_folder() {
    (umask 022 && mkdir -p "$HEAVY_TOOLS")
    [ -O "$HEAVY_TOOLS" ] || die "$HEAVY_TOOLS is not yours; set HEAVY_TOOLS to another folder"
}

# Holds a lock on the tools folder until `unlock_tools`, so that checkouts can share it.
lock_tools() {
    make_tools_folder
    exec 9>"$HEAVY_TOOLS/lock"
    flock 9
}

unlock_tools() {
    exec 9>&-
}

# debian PACKAGE...: installs those that are missing, and neither starts nor enables their daemons.
debian() (
    missing=()
    for package; do
        status=$(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) || status=absent
        [ "$status" = installed ] || missing+=("$package")
    done
    [ "${#missing[@]}" != 0 ] || return 0
    if [ ! -e /usr/sbin/policy-rc.d ]; then
        trap 'as_root rm -f /usr/sbin/policy-rc.d' EXIT
        printf '#!/bin/sh\nexit 101\n' | as_root install -m 755 /dev/stdin /usr/sbin/policy-rc.d
    fi
    as_root apt-get -q update
    as_root env DEBIAN_FRONTEND=noninteractive \
        apt-get -qy -o DPkg::Lock::Timeout=300 install --no-install-recommends "${missing[@]}"
    [ -d /run/systemd/system ] || return 0
    for package in "${missing[@]}"; do
        case $package in
        openssh-server) as_root systemctl disable ssh ;;
        munge | slurmctld | slurmd) as_root systemctl disable "$package" ;;
        esac
    done
)

# tool NAME INSTALLER ARG...: runs `INSTALLER DIR ARG...` unless it has already finished with these
# arguments.
tool() (
    dir=$HEAVY_TOOLS/$1 installer=$2
    shift 2
    [ "$(cat "$dir/.installed" 2>/dev/null)" != "$*" ] || return 0
    echo "installing $* in $dir" >&2
    umask 022
    rm -rf "$dir"
    "$installer" "$dir" "$@"
    echo "$*" >"$dir/.installed"
)

# On Debian's Python, since one under a home folder is out of other users' reach.
from_pypi() {
    /usr/bin/python3 -m venv "$1"
    "$1/bin/pip" install --quiet "${@:2}"
}

from_npm() {
    npm install --global --prefix "$1" --no-audit --no-fund --loglevel error "${@:2}"
}

from_conda_forge() {
    command -v micromamba >/dev/null || die "cannot install $2: put it, or micromamba, on PATH"
    micromamba create --quiet --yes --prefix "$1" --override-channels --channel conda-forge "${@:2}"
}

# A copy of this user's Rust, for the tests that root runs as an ordinary user.
from_rust_sysroot() {
    local sysroot
    sysroot=$(rustc --print sysroot)
    mkdir "$1"
    if [ "$sysroot" != /usr ]; then
        cp -R --link "$sysroot/bin" "$sysroot/lib" "$1" 2>/dev/null ||
            cp -R --remove-destination "$sysroot/bin" "$sysroot/lib" "$1"
    fi
}
