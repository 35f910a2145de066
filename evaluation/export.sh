#!/usr/bin/env bash
set -euo pipefail
usage="Build the evaluation container, and pack it and a suite's ground truth for Grand Challenge.

usage: export.sh SUITE [--output FOLDER] [-- OPTIONS OF THE BUILD]

Writes dragon-evaluation.tar.gz and ground-truth.tar.gz. The image holds no ground truth.
For a phase with only some tasks or folds, add: -- --build-arg TASKS=NAME,NAME --build-arg FOLDS=0,1"
root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)

suite='' output=.
while [ $# -gt 0 ]; do
    case $1 in
    --output) output=${2:?$1 needs a folder} && shift ;;
    --) shift && break ;;
    -h | --help) echo "$usage" && exit ;;
    -*) echo "$usage" >&2 && exit 2 ;;
    *) suite=$1 ;;
    esac
    shift
done
[ -n "$suite" ] || { echo "$usage" >&2 && exit 2; }
export IMAGE=${IMAGE:-dragon-evaluation}
# shellcheck source=scripts/engine.sh
source "$root/scripts/engine.sh"
[ -d "$suite/ground-truth" ] || fail "$suite is not a suite, as it has no folder ground-truth"
ENGINE=$ENGINE "$root/build.sh" --file "$root/evaluation/Dockerfile" "$@"

mkdir -p "$output"
draft=$(mktemp -d "$output/.export.XXXXXX")
trap 'rm -rf "$draft"' EXIT
save=(save)
if is_podman; then
    save+=(--format docker-archive)
fi
"$ENGINE" "${save[@]}" "$IMAGE" | gzip >"$draft/dragon-evaluation.tar.gz"

# A copy, because the container's user has to be able to read it.
mkdir "$draft/truth"
cp -L "$suite"/ground-truth/*.json "$draft/truth"
if [ -f "$suite/scoring.json" ]; then cp -L "$suite/scoring.json" "$draft/truth"; fi
chmod -R u+w,a+rX "$draft/truth"
(umask 077 && COPYFILE_DISABLE=1 tar -czf "$draft/ground-truth.tar.gz" -C "$draft/truth" .)

for name in dragon-evaluation.tar.gz ground-truth.tar.gz; do
    mv "$draft/$name" "$output/$name"
    echo "Wrote $output/$name"
done
