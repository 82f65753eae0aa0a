#!/bin/sh
# OpenSim, as its makers publish it on PyPI, and the `c3d` library, in an environment of their own.
set -eu
cd "$(dirname "$0")/../.."
home=build/interop/opensim
packages="opensim==4.6 c3d==0.6.0"

[ "$(cat "$home/installed" 2>/dev/null)" = "$packages" ] && exit 0
.venv/bin/python -m venv "$home"
# shellcheck disable=SC2086
"$home/bin/python" -m pip install --quiet --only-binary :all: $packages
echo "$packages" > "$home/installed"
