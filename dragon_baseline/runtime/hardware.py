"""A description of the machine, which needs no torch to be read or planned for."""

import math
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import psutil

from dragon_baseline.settings import Precision, Settings

# More threads gain little on small batches, and the platform counts them against a limit of 256.
MOST_THREADS = 16
PROCESS_BYTES = 400 * 2**20


@dataclass(frozen=True)
class Hardware:
    device: Literal["cuda", "mps", "cpu"]
    name: str
    threads: int
    free_bytes: int  # on the device
    capability: tuple[int, int] | None = None

    @property
    def precision(self) -> Precision:
        """PyTorch also calls bf16 supported where it is only emulated, so the capability decides."""
        if self.capability is None or self.capability < (7, 0):
            return "fp32"
        return "bf16" if self.capability >= (8, 0) else "fp16"

    @property
    def outruns_python(self) -> bool:
        """An H100 computes a step sooner than Python can launch its kernels. An A100 and a B200 are assumed to."""
        return self.capability is not None and (self.capability == (8, 0) or self.capability[0] in (9, 10))


# What `dragon plan` assumes of Grand Challenge's cards: each one, and the operations a second that it trains at.
# The speeds are cautious guesses, and have not been measured.
DESCRIBED_CARDS = {
    "T4": (Hardware("cuda", "A described T4", 4, int(14.5 * 2**30), (7, 5)), 13e12),
    "A10G": (Hardware("cuda", "A described A10G", 8, 22 * 2**30, (8, 6)), 26e12),
}


def has_nvidia_card() -> bool:
    return any(Path("/dev").glob("nvidia[0-9]*"))


def usable_cores(cgroup: Path = Path("/sys/fs/cgroup")) -> int:
    """A container sees all of its host's cores, but stalls when it runs more threads than its quota."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    quota = _numbers(cgroup / "cpu.max") or [
        *_numbers(cgroup / "cpu/cpu.cfs_quota_us"),
        *_numbers(cgroup / "cpu/cpu.cfs_period_us"),
    ]
    if len(quota) == 2:
        cores = min(cores, math.floor(quota[0] / quota[1]))
    return max(1, min(cores, MOST_THREADS))


def free_memory(cgroup: Path = Path("/sys/fs/cgroup")) -> int:
    limits = _numbers(cgroup / "memory.max") + _numbers(cgroup / "memory/memory.limit_in_bytes")
    return min([psutil.virtual_memory().available, *limits])


def count_processes(settings: Settings) -> int:
    """How many processes without an encoder have a core and enough memory."""
    return min(settings.threads or usable_cores(), int(free_memory() / 2 / PROCESS_BYTES))


def _numbers(file: Path) -> list[int]:
    """The numbers in a cgroup file; `max` and -1 mean no limit."""
    return [int(word) for word in file.read_text().split() if word.isdigit()] if file.is_file() else []
