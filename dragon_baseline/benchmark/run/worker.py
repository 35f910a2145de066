"""A worker runs one job at a time, on its own share of the GPUs and cores, and leaves no process behind."""

import contextlib
import os
import re
import signal
import subprocess
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from dragon_baseline.benchmark.run.cleanup import Cleanup
from dragon_baseline.errors import InputError


class Stopped(Exception):
    """The benchmark is ending, so this job is neither finished nor failed."""


class OverLimit(Exception):
    """A job has to be ended. The message says why, and can be published."""


@dataclass(frozen=True)
class WorkerSlot:
    """The hardware of one of the jobs that run side by side."""

    gpu: str | None = None  # as CUDA names it in this process
    cores: tuple[int, ...] = ()  # none means any
    host_gpu: str | None = None  # as the machine names it: Slurm may show a job the third GPU as number 0


@dataclass(frozen=True)
class BenchmarkWorker:
    slot: WorkerSlot
    cleanup: Cleanup
    stop: threading.Event = field(default_factory=threading.Event)

    @contextlib.contextmanager
    def start(self, command: Sequence[str], **options: Any) -> Iterator[subprocess.Popen[bytes]]:
        """Start a command on the slot's cores. It ends with the block, and so does everything that it started."""
        process = subprocess.Popen(command, stdin=subprocess.DEVNULL, start_new_session=True, **options)
        with self.cleanup.if_killed(["sh", "-c", f"kill -s KILL -- -{process.pid}"]):
            try:
                if self.slot.cores:
                    with contextlib.suppress(ProcessLookupError):
                        os.sched_setaffinity(process.pid, self.slot.cores)
                yield process
            finally:
                with contextlib.suppress(ProcessLookupError, PermissionError):
                    os.killpg(process.pid, signal.SIGKILL)
                process.wait()

    def wait(self, poll: Callable[[], int | None], timeout: float | None, watch: Callable[[], None]) -> int:
        """Give the exit code once `poll` has one. Until then `watch` is called often, and may raise `OverLimit`."""
        started = time.monotonic()
        while (code := poll()) is None:
            watch()
            elapsed = time.monotonic() - started
            if timeout is not None and elapsed > timeout:
                raise OverLimit(f"it ran over the time limit of {timeout:g} s")
            if self.stop.wait(min(0.05 + elapsed / 100, 0.5)):
                raise Stopped
        if code and self.stop.is_set():  # The signal that stops us may have reached the job as well.
            raise Stopped
        return code


@contextlib.contextmanager
def on_termination(handler: Callable[..., object]) -> Iterator[None]:
    earlier = signal.signal(signal.SIGTERM, handler)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, earlier)


def make_slots(jobs: int | None, gpus: Sequence[str], cpus: int | None) -> list[WorkerSlot]:
    """No two slots share a GPU, and they share cores only if there are fewer cores than slots."""
    gpus = _all_gpus() if list(gpus) == ["all"] else gpus
    if not all(re.fullmatch(r"\d+|(GPU|MIG)-[0-9a-f-]+", gpu) for gpu in gpus) or len(set(gpus)) < len(gpus):
        raise InputError("--gpus takes 'all', or different GPUs by number or UUID, such as 0,1")
    count = jobs or len(gpus) or 1
    if gpus and count > len(gpus):
        raise InputError(f"--jobs {count} needs {count} GPUs, one for each, but --gpus names {len(gpus)}")
    own_gpus: Sequence[str | None] = gpus or [None] * count
    return [WorkerSlot(gpu, cores, gpu) for gpu, cores in zip(own_gpus, share_cores(count, cpus), strict=False)]


def share_cores(slots: int, each: int | None = None) -> list[tuple[int, ...]]:
    """Jobs race a clock, so one that starts many threads must not slow the others down."""
    if not hasattr(os, "sched_getaffinity"):
        if each:
            raise InputError("--cpus works only on Linux")
        return [()] * slots
    ours = tuple(sorted(os.sched_getaffinity(0)))
    if each and each * slots > len(ours):
        raise InputError(f"--cpus {each} for each of {slots} jobs is more than the {len(ours)} cores there are")
    each = each or len(ours) // slots
    shares = [ours[index * each : (index + 1) * each] or ours for index in range(slots)]
    return [() if len(share) == os.cpu_count() else share for share in shares]


def _all_gpus() -> list[str]:
    if visible := os.environ.get("CUDA_VISIBLE_DEVICES"):
        return visible.split(",")
    with contextlib.suppress(OSError, subprocess.CalledProcessError):
        # By UUID, as CUDA and nvidia-smi may number the cards differently.
        command = ["nvidia-smi", "--query-gpu=uuid", "--format=csv,noheader"]
        if found := subprocess.run(command, capture_output=True, text=True, check=True).stdout.split():
            return found
    raise InputError("--gpus all: nvidia-smi finds no GPU")
