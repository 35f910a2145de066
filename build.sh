#!/usr/bin/env bash
# Build the submission image. Arguments go to the engine's build command, such as
#   --build-arg BASE_IMAGE=NAME   or   --build-arg SETTINGS=FILE (a path inside this repository)
set -euo pipefail
root=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
# shellcheck source=scripts/engine.sh
source "$root/scripts/engine.sh"

options=(--tag "$IMAGE")
if is_podman; then
    options+=(--format docker --layers)
fi
# An attestation would be a second image in the archive, which the platform refuses.
BUILDX_NO_DEFAULT_ATTESTATIONS=1 "$ENGINE" build "${options[@]}" "$@" "$root"
