#!/usr/bin/env bash
# What the extra `mesh` adds to .venv, kept apart so that `make test` still runs without it.
set -euo pipefail
cd "$(dirname "$0")/../.."

home=build/interop/mesh
wanted=$(.venv/bin/python -c "
import tomllib
with open('pyproject.toml', 'rb') as file:
    print(*tomllib.load(file)['project']['optional-dependencies']['mesh'], sep='\n')")

if [ "$(cat "$home/installed.txt" 2>/dev/null)" != "$wanted" ]; then
  mkdir -p "$home"
  echo "$wanted" >"$home/wanted.txt"
  .venv/bin/python -m pip install --quiet --disable-pip-version-check --no-warn-script-location \
    --prefix "$home" -r "$home/wanted.txt"
  mv "$home/wanted.txt" "$home/installed.txt"
fi
