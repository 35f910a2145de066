"""Share this machine's GPUs and cores among the jobs that run side by side."""

import os
import re
import subprocess
from collections.abc import Sequence

from dragon_baseline.benchmark.algorithm import Seat
from dragon_baseline.errors import InputError


def make_seats(jobs: int | None, gpus: Sequence[str], cpus: int | None) -> list[Seat]:
    """No two seats share a GPU, and they share cores only if there are fewer cores than seats."""
    gpus = _all_gpus() if list(gpus) == ["all"] else gpus
    if not all(re.fullmatch(r"\d+|(GPU|MIG)-[0-9a-f-]+", gpu) for gpu in gpus) or len(set(gpus)) < len(gpus):
        raise InputError("--gpus takes 'all', or different GPUs by number or UUID, such as 0,1")
    count = jobs or len(gpus) or 1
    if gpus and count > len(gpus):
        raise InputError(f"--jobs {count} needs {count} GPUs, one for each, but --gpus names {len(gpus)}")
    return [Seat(gpus[index] if gpus else None, cores) for index, cores in enumerate(share_cores(count, cpus))]


def share_cores(seats: int, each: int | None = None) -> list[tuple[int, ...]]:
    """Jobs race a clock, so one that starts many threads must not slow the others down."""
    if not hasattr(os, "sched_getaffinity"):
        if each:
            raise InputError("--cpus works only on Linux")
        return [()] * seats
    ours = tuple(sorted(os.sched_getaffinity(0)))
    if each and each * seats > len(ours):
        raise InputError(f"--cpus {each} for each of {seats} jobs is more than the {len(ours)} cores there are")
    each = each or len(ours) // seats
    shares = [ours[index * each : (index + 1) * each] or ours for index in range(seats)]
    return [() if len(share) == os.cpu_count() else share for share in shares]


def _all_gpus() -> list[str]:
    if visible := os.environ.get("CUDA_VISIBLE_DEVICES"):
        return visible.split(",")
    try:
        # By UUID, as CUDA and nvidia-smi may number the cards differently.
        command = ["nvidia-smi", "--query-gpu=uuid", "--format=csv,noheader"]
        if found := subprocess.run(command, capture_output=True, text=True, check=True).stdout.split():
            return found
    except (OSError, subprocess.CalledProcessError):
        pass
    raise InputError("--gpus all: nvidia-smi finds no GPU")
