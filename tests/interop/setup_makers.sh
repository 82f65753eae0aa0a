#!/usr/bin/env bash
# MMPose and transformers, beside .venv and not in it.
set -euo pipefail
cd "$(dirname "$0")/../.."

.venv/bin/python -m benchmarks.peers.reference_models
