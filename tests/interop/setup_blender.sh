#!/usr/bin/env bash
# Blender as a Python module, from its makers. It pins its own numpy, so it gets an environment of its own.
set -euo pipefail
cd "$(dirname "$0")/../.."

version=4.5.18
home=build/interop/blender

if [ ! -e "$home/bpy-$version" ]; then
  # Each release of bpy is built for one version of Python.
  "$(command -v python3.11 || echo .venv/bin/python)" -m venv "$home"
  "$home/bin/python" -m pip install --quiet --disable-pip-version-check "bpy==$version"
  touch "$home/bpy-$version"
fi

# Even with no window, it links to these.
if ! "$home/bin/python" -c "import bpy" 2>/dev/null && [ "$(id -u)" = 0 ] && command -v apt-get >/dev/null; then
  apt-get update -qq
  apt-get install -y -qq libx11-6 libxrender1 libxxf86vm1 libxfixes3 libxi6 libxkbcommon0 libsm6 libgl1
  "$home/bin/python" -c "import bpy"
fi
