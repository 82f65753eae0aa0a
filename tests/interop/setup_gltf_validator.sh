#!/usr/bin/env bash
# Khronos's own validator of glTF files.
set -euo pipefail
cd "$(dirname "$0")/../.."

home=build/interop/gltf-validator

if [ ! -d "$home/node_modules/gltf-validator" ]; then
  mkdir -p "$home"
  npm install --silent --no-audit --no-fund --prefix "$home" gltf-validator@2.0.0-dev.3.10
fi
