#!/bin/sh
# movement, sleap-io and supervision, with this checkout, in an environment of their own. uv makes it in under a minute.
set -eu
cd "$(dirname "$0")/../.."
home=build/interop/neighbours

[ "$home/installed" -nt pyproject.toml ] && exit 0
.venv/bin/uv venv --quiet --allow-existing --python .venv/bin/python "$home"
.venv/bin/uv pip install --quiet --python "$home/bin/python" --editable ".[notebook,hdf5,sleap,supervision]" movement pytest
touch "$home/installed"
