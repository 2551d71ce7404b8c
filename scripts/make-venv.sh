#!/bin/sh
# Leaves a virtual environment with pip and a supported Python in the folder $1, or says in one
# line what to install. A sound one is not touched, unless $PYTHON asks for another version.
set -eu
venv=$1

refuse() {
    echo "flapx: $*" >&2
    exit 1
}

supported_version() {
    "$1" -c 'import sys; print("%d.%d" % sys.version_info[:2])' 2>/dev/null | grep -x '3\.1[123]'
}

wanted=
if [ -n "${PYTHON:-}" ]; then
    wanted=$(supported_version "$PYTHON") || refuse "PYTHON=$PYTHON is not Python 3.11 to 3.13"
    set -- "$PYTHON"
else
    set -- python3 python3.13 python3.12 python3.11 python
fi

if present=$(supported_version "$venv/bin/python") && [ "$present" = "${wanted:-$present}" ] &&
    "$venv/bin/python" -c 'import pip' 2>/dev/null; then
    exit 0
fi

lack="install Python 3.11, 3.12 or 3.13, or name yours: make PYTHON=/path/to/python3.13"
for python in "$@"; do
    version=$(supported_version "$python") || continue
    if ! "$python" -c 'import ensurepip, venv' 2>/dev/null; then
        lack="Python $version cannot make environments; on Debian or Ubuntu, run:"
        lack="$lack sudo apt install python$version-venv"
    elif [ "$("$python" -c 'import os; print(*os.uname()[::4])')" = "Darwin x86_64" ]; then
        lack="Ray and torch have no build for Intel Macs; on Apple silicon, install an arm64 Python"
    else
        echo "Making $venv with Python $version"
        exec "$python" -m venv --clear "$venv"
    fi
done
refuse "$lack"
