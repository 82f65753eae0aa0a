#!/usr/bin/env bash
# Two more readers of FBX: ufbx, and Facebook's FBX2glTF, which is built on Autodesk's own FBX SDK.
set -euo pipefail
cd "$(dirname "$0")/../.."

home=build/interop/fbx

if [ ! -d "$home/node_modules/fbx2gltf" ]; then
  .venv/bin/python -m pip install --quiet --disable-pip-version-check --target "$home/python" ufbx==0.0.5
  npm install --silent --no-audit --no-fund --prefix "$home" fbx2gltf@0.9.7
  chmod +x "$home"/node_modules/fbx2gltf/bin/*/FBX2glTF*
fi
