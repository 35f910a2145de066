#!/usr/bin/env bash
# Install llama.cpp from conda-forge into a folder, and Ollama beside it. Without them, their tests are skipped.
set -euo pipefail

install_from_conda_forge() {
    local program=$1 package=$2 folder=$3
    if command -v "$program" >/dev/null || [ -x "$folder/bin/$program" ]; then return; fi
    if ! micromamba create --yes --quiet --prefix "$folder" --override-channels --channel conda-forge "$package=*=cpu*"; then
        echo "There is no $program on the PATH, and micromamba did not install one, so its tests are skipped."
    fi
}

install_from_conda_forge llama-server llama.cpp "$1"
install_from_conda_forge ollama ollama "$(dirname "$1")/ollama"
