#!/usr/bin/env bash
set -euo pipefail
usage="Save the image as an archive to upload to Grand Challenge, and check it with dragon check-image.

usage: export.sh [--no-build] [--no-run] [--output FOLDER] [--model FOLDER]

  --no-run   check the archive without a short run of the image
  --output   where to write dragon-kit.tar.gz (default: the current folder)
  --model    also pack this model folder as model.tar.gz, which the platform unpacks into /opt/ml/model"
root=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)

build=true run=true output=. model=
while [ $# -gt 0 ]; do
    case $1 in
    --no-build) build=false ;;
    --no-run) run=false ;;
    --output) output=${2:?$1 needs a folder} && shift ;;
    --model) model=${2:?$1 needs a folder} && shift ;;
    -h | --help) echo "$usage" && exit ;;
    *) echo "$usage" >&2 && exit 2 ;;
    esac
    shift
done
# shellcheck source=scripts/engine.sh
source "$root/scripts/engine.sh"
if [ -n "$model" ] && [ -z "$(find -L "$model" -maxdepth 2 -name config.json)" ]; then
    fail "$model holds no model: there is no config.json in it, or in a folder directly below it"
fi
if $build; then "$root/build.sh"; fi

mkdir -p "$output"
draft=$(mktemp -d "$(cd "$output" && pwd)/.export.XXXXXX")
trap 'rm -rf "$draft"' EXIT

save=(save)
if is_podman; then
    save+=(--format docker-archive)
fi
"$ENGINE" "${save[@]}" "$IMAGE" | gzip -1 >"$draft/dragon-kit.tar.gz"

if [ -n "$model" ]; then
    # A copy, because a folder from the Hugging Face cache holds only links, and weights are often saved
    # for their owner alone, who is not the image's user.
    cp -RL "$model/." "$draft/model"
    chmod -R u+w,a+rX "$draft/model"
    COPYFILE_DISABLE=1 tar -czf "$draft/model.tar.gz" -C "$draft/model" .
fi

check_image() {
    local dragon options=(--container-command "$ENGINE")
    if ! $run; then options=(--no-run); fi
    if [ -n "$model" ]; then options+=(--model-folder "$draft/model"); fi
    if dragon=$(PATH=$root/.venv/bin:$PATH command -v dragon); then
        "$dragon" check-image "${options[@]}" "$1"
        return
    fi
    echo "The kit is not installed here, so the image checks its own archive, without a run. 'make install' adds that."
    chmod a+r "$1"
    "$ENGINE" run --rm --pull never --platform linux/amd64 --network none --security-opt label=disable \
        --volume "$1:/mnt/image.tar.gz:ro" --entrypoint python "$IMAGE" -m dragon_baseline check-image --no-run /mnt/image.tar.gz
}
check_image "$draft/dragon-kit.tar.gz" || fail "the image did not pass, so nothing was written"

for name in dragon-kit.tar.gz ${model:+model.tar.gz}; do
    mv "$draft/$name" "$output/$name"
    echo "Wrote $output/$name"
done
