#!/usr/bin/env bash
set -euo pipefail
usage="Save the image as an archive to upload to Grand Challenge.

usage: export.sh [--no-build] [--output FOLDER] [--model FOLDER]

  --output   where to write dragon-kit.tar.gz (default: the current folder)
  --model    also pack this model folder as model.tar.gz, which the platform unpacks into /opt/ml/model"
root=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
most_bytes=$((10 * 1024 ** 3))

build=true output=. model=
while [ $# -gt 0 ]; do
    case $1 in
    --no-build) build=false ;;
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
draft=$output/.export.$$.tmp
trap 'rm -rf "$draft" "$draft.model"' EXIT

save=(save)
if is_podman; then
    save+=(--format docker-archive)
fi
"$ENGINE" "${save[@]}" "$IMAGE" | gzip -1 >"$draft"
[ "$(wc -c <"$draft")" -le "$most_bytes" ] || fail "the archive is over the platform's 10 GiB; move a model into a model archive"
mv "$draft" "$output/dragon-kit.tar.gz"
echo "Wrote $output/dragon-kit.tar.gz"
if [ "$("$ENGINE" image inspect --format '{{.Size}}' "$IMAGE")" -gt "$most_bytes" ]; then
    echo "Warning: unpacked, the image is over 10 GiB. If the platform refuses it, move a model into a model archive."
fi

if [ -n "$model" ]; then
    # A copy, because a folder from the Hugging Face cache holds only links, and weights are often saved
    # for their owner alone, who is not the image's user.
    cp -RL "$model/." "$draft.model"
    chmod -R u+w,a+rX "$draft.model"
    COPYFILE_DISABLE=1 tar -czf "$draft" -C "$draft.model" .
    mv "$draft" "$output/model.tar.gz"
    echo "Wrote $output/model.tar.gz"
fi
