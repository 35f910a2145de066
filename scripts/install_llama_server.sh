#!/usr/bin/env bash
# Install llama.cpp from conda-forge into a folder, for the tests against a real server. Without it, they are skipped.
set -euo pipefail

if command -v llama-server >/dev/null || [ -x "$1/bin/llama-server" ]; then exit; fi
if ! micromamba create --yes --quiet --prefix "$1" --override-channels --channel conda-forge 'llama.cpp=*=cpu*'; then
    echo "There is no llama-server on the PATH, and micromamba did not install one, so its tests are skipped."
fi
