"""What a benchmark runs, be it the installed kit or an image, and what each job is given to run on."""

import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from dragon_baseline.benchmark.audit import Inputs
from dragon_baseline.benchmark.janitor import Janitor
from dragon_baseline.benchmark.records import Identity
from dragon_baseline.task.suite import JobName, Suite

LOG_FILE = "log.txt"


class Stopped(Exception):
    """The benchmark is ending, so this job is neither finished nor failed."""


class OverLimit(Exception):
    """A job has to be ended. The message says why, and can be published."""


@dataclass(frozen=True)
class Seat:
    """The hardware of one of the jobs that run side by side."""

    gpu: str | None = None  # as CUDA names it in this process
    cores: tuple[int, ...] = ()  # none means any
    granted_gpu: str | None = None  # Slurm may show a job the machine's third GPU as number 0

    @property
    def gpu_of_machine(self) -> str | None:
        return self.granted_gpu or self.gpu


@dataclass(frozen=True)
class Turn:
    """One run of one job."""

    suite: Suite
    job: JobName
    inputs: Inputs
    folder: Path  # for the results
    most_bytes: int  # of the predictions
    seat: Seat
    janitor: Janitor
    stop: threading.Event

    def wait(self, poll: Callable[[], int | None], timeout: float | None) -> int:
        """Give the exit code once `poll` has one."""
        started = time.monotonic()
        while (code := poll()) is None:
            elapsed = time.monotonic() - started
            if timeout is not None and elapsed > timeout:
                raise OverLimit(f"it ran over the time limit of {timeout:g} s")
            if self.stop.wait(min(0.05 + elapsed / 100, 0.5)):
                raise Stopped
        if code and self.stop.is_set():  # the signal that stops us may have reached the job as well
            raise Stopped
        return code


@dataclass(frozen=True)
class Ending:
    exit_code: int | None = None
    problem: str | None = None
    detail: str | None = None
    peak_bytes: int | None = None


class Algorithm(ABC):
    @property
    def warnings(self) -> list[str]:
        return []

    @abstractmethod
    def identity(self, suite: Suite, job: JobName) -> Identity: ...

    @abstractmethod
    def run(self, turn: Turn) -> Ending:
        """Leave the log and any predictions in the turn's folder, and nothing running."""

    def sweep(self, output: Path) -> None:  # noqa: B027
        """Remove what a power cut left of an earlier run."""
