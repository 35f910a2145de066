"""Run a suite's jobs one after another, each in a process of its own, as the platform would."""

import contextlib
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import psutil

from dragon_baseline.outcome import RUN_FILE
from dragon_baseline.task.predictions import PREDICTIONS_FILE
from dragon_baseline.task.suite import JobName, Suite

LOG_FILE = "log.txt"


@dataclass(frozen=True)
class JobRun:
    job: JobName
    exit_code: int
    error: str  # the last line on stderr
    seconds: float
    peak_bytes: int  # of all its processes together, sampled twice a second


def run_job_process(suite: Suite, job: JobName, output: Path, flags: Sequence[str]) -> JobRun:
    """`flags` are those of `dragon run`. They come last, so they beat the suite's `scoring.json`."""
    folder = output / str(job)
    folder.mkdir(parents=True, exist_ok=True)
    for name in (PREDICTIONS_FILE, RUN_FILE):  # or a failed job would be scored on an earlier run
        (folder / name).unlink(missing_ok=True)
    scoring = [f"--{name}={value}" for name, value in suite.scoring(job.task) if value is not None]
    paths = [str(suite.job_folder(job)), str(folder)]
    command = [sys.executable, "-m", "dragon_baseline", "run", *scoring, *flags, "--", *paths]
    started, peak = time.monotonic(), 0
    with (folder / LOG_FILE).open("w") as log, tempfile.TemporaryFile("w+") as errors:
        process = subprocess.Popen(command, stdout=log, stderr=errors)
        try:
            while process.poll() is None:
                peak = max(peak, _memory(process.pid))
                with contextlib.suppress(subprocess.TimeoutExpired):
                    process.wait(0.5)
        finally:
            process.kill()
        errors.seek(0)
        error = errors.read().strip().rpartition("\n")[2]
    return JobRun(job, process.returncode, error, time.monotonic() - started, peak)


def _memory(pid: int) -> int:
    try:
        parent = psutil.Process(pid)
        return sum(process.memory_info().rss for process in [parent, *parent.children(recursive=True)])
    except psutil.NoSuchProcess:
        return 0
