#!/usr/bin/env bash
set -euo pipefail
usage="Check the image with dragon doctor, then run and score synthetic jobs of every label type under the platform's limits.

usage: test.sh [--no-build] [--like-dragon] [--tasks NAMES] [--cases N] [--time-limit SECONDS|image] [--model FOLDER]

  --like-dragon   imitations of all 28 tasks
  --time-limit    for each job (default 120); 'image' keeps the limit that is submitted
  --model         a folder to mount as the platform mounts a model archive"
root=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)

build=true time_limit=120 cases=200
synth=(--language nl)
limits=(--rm --pull never --platform linux/amd64 --network none --memory 15g --memory-swap 15g --shm-size 64m --pids-limit 256
    --cap-drop ALL --security-opt no-new-privileges --security-opt label=disable --read-only --tmpfs "/tmp:rw,exec,mode=1777")
job_options=(--ulimit nofile=4096:4096 --ulimit nproc=4096:4096 --ulimit "data=$((15 * 1024 ** 3)):$((15 * 1024 ** 3))")
while [ $# -gt 0 ]; do
    case $1 in
    --no-build) build=false ;;
    --like-dragon) synth+=("$1") ;;
    --tasks) synth+=("$1" "${2:?$1 needs a value}") && shift ;;
    --cases) cases=${2:?$1 needs a value} && shift ;;
    --time-limit) time_limit=${2:?$1 needs a value} && shift ;;
    --model) job_options+=(--volume "$(cd "${2:?$1 needs a folder}" && pwd):/opt/ml/model:ro") && shift ;;
    -h | --help) echo "$usage" && exit ;;
    *) echo "$usage" >&2 && exit 2 ;;
    esac
    shift
done
# shellcheck source=scripts/engine.sh
source "$root/scripts/engine.sh"
if $build; then "$root/build.sh"; fi

[ "$time_limit" = image ] || job_options+=(--env "DRAGON_TIME_LIMIT=$time_limit")
if ! nvidia-smi -L >/dev/null 2>&1; then
    echo "No GPU was found, so the jobs are told to use the CPU and the GPU path stays untested."
    job_options+=(--env DRAGON_DEVICE=cpu)
elif is_podman; then
    job_options+=(--device nvidia.com/gpu=all)
else
    job_options+=(--gpus all)
fi

# A submitted job survives a broken encoder or GPU, and then scores low with no sign of why. Here that is an error.
job_options+=(--env DRAGON_STRICT=true)
"$ENGINE" run "${limits[@]}" "${job_options[@]}" --entrypoint python "$IMAGE" -m dragon_baseline doctor ||
    fail "dragon doctor found a fault in the image"

scratch=$(mktemp -d)
work=$scratch/work
mkdir -m 777 "$work" "$work/output"
in_image() {
    "$ENGINE" run "${limits[@]}" --volume "$work:/work" --entrypoint "$1" "$IMAGE" "${@:2}"
}
# What the image's user wrote, only that user can remove.
trap 'in_image rm -rf /work/suite || true; rm -rf "$scratch"' EXIT

in_image python -m dragon_baseline synth /work/suite --cases "$cases" "${synth[@]}"
failures=0
for input in "$work"/suite/input/*; do
    job=$(basename "$input")
    output=$work/output/$job
    mkdir -m 777 "$output"
    SECONDS=0 status=0
    "$ENGINE" run "${limits[@]}" "${job_options[@]}" --volume "$input:/input:ro" --volume "$output:/output" "$IMAGE" \
        >"$scratch/stdout" 2>"$scratch/stderr" || status=$?
    if [ "$status" -ne 0 ]; then
        problem="exit code $status"
    elif [ -s "$scratch/stderr" ]; then
        problem="it wrote to stderr"
    else
        echo "$job: passed in $SECONDS s"
        continue
    fi
    echo "$job: FAILED: $problem"
    cat "$scratch/stdout" "$scratch/stderr"
    failures=$((failures + 1))
done

[ "$failures" -eq 0 ] || fail "$failures jobs failed"
in_image python -m dragon_baseline score /work/suite /work/output
