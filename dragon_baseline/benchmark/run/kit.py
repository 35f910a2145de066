"""Run a job with the installed kit, in a process of its own."""

import contextlib
import os
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import psutil

from dragon_baseline.benchmark.records import AlgorithmIdentity, path_stamp, value_digest
from dragon_baseline.benchmark.run.job import LOG_FILE, STDERR_HEADING, Algorithm, JobEnding, JobRequest
from dragon_baseline.benchmark.run.worker import BenchmarkWorker, OverLimit
from dragon_baseline.drafts import file_digest
from dragon_baseline.settings import Settings, TaskSettings
from dragon_baseline.task.suite import JobName, Suite

SETTINGS_THAT_NAME_FILES = ("model", "llm", "guideline")


@dataclass(frozen=True)
class InstalledKit(Algorithm):
    flags: dict[str, Any]  # the settings on the command line, which beat the suite's `scoring.json`
    files: dict[str, Path | None]  # for `--settings` and `--plan`
    timeout: float | None
    code_digest: str
    settings: dict[str, Any]
    task_settings: dict[str, dict[str, Any]]  # So a change to one task's table repeats only that task's jobs.

    @classmethod
    def configured(
        cls, flags: dict[str, Any], settings: TaskSettings, file: Path | None, plan: Path | None, timeout: float | None
    ) -> Self:
        """`settings` is what the flags, the variables and the settings file come to."""
        return cls(
            flags,
            {"settings": file, "plan": plan},
            timeout,
            _code_digest(),
            _describe(settings.general, plan, timeout),
            {name: _describe(own, plan, timeout) for name, own in settings.by_task.items()},
        )

    def identity(self, suite: Suite, job: JobName) -> AlgorithmIdentity:
        scoring = suite.scoring(job.task).model_dump(mode="json", exclude_none=True)
        settings = self.task_settings.get(job.task, self.settings) | {"scoring": scoring}
        return AlgorithmIdentity(name="dragon-kit", digest=self.code_digest, settings=settings)

    def run(self, request: JobRequest, worker: BenchmarkWorker) -> JobEnding:
        command = [sys.executable, "-m", "dragon_baseline", "run", *self._options(request)]
        command += ["--", str(request.suite.job_folder(request.job)), str(request.folder)]
        environment = {**os.environ, "CUDA_VISIBLE_DEVICES": worker.slot.gpu} if worker.slot.gpu else None
        peak = 0  # of all its processes together

        def measure_memory() -> None:
            nonlocal peak
            with contextlib.suppress(psutil.Error):
                parent = psutil.Process(process.pid)
                peak = max(peak, sum(own.memory_info().rss for own in [parent, *parent.children(recursive=True)]))

        with (
            (request.folder / LOG_FILE).open("a", errors="replace") as log,
            tempfile.TemporaryFile("w+", errors="replace") as errors,
        ):
            try:
                with worker.start(command, stdout=log, stderr=errors, env=environment) as process:
                    code = worker.wait(process.poll, self.timeout, measure_memory)
            except OverLimit as error:
                return JobEnding(None, str(error), peak_bytes=peak)
            finally:
                errors.seek(0)
                if stderr := errors.read().strip():
                    print(STDERR_HEADING + stderr, file=log)
        if code == 0:
            return JobEnding(0, peak_bytes=peak)
        problem = f"it was killed by signal {-code}" if code < 0 else f"it ended with exit code {code}"
        causes = [line for line in stderr.splitlines() if not line.startswith("Warning:")]
        return JobEnding(code, problem, causes[-1] if causes else None, peak)

    def _options(self, request: JobRequest) -> list[str]:
        values = request.suite.scoring(request.job.task).model_dump(exclude_none=True) | self.flags
        options = [f"--{name}={path}" for name, path in self.files.items() if path]
        for name, value in values.items():
            # A list comes from a flag that can repeat, and its items may hold commas.
            options += [f"--{name}={item}" for item in value] if isinstance(value, list) else [f"--set={name}={value}"]
        return options


def _describe(settings: Settings, plan: Path | None, timeout: float | None) -> dict[str, Any]:
    """The settings that were given, with a stamp of each file that they name."""
    given = settings.model_dump(mode="json", exclude_unset=True)
    values = [given.get(name) or [] for name in SETTINGS_THAT_NAME_FILES]
    names = [name for value in values for name in (value if isinstance(value, list) else [value])]
    paths = [Path(folder, name) for name in names for folder in ("", *settings.model_folders)]
    stamps = {str(path): stamp for path in [*paths, *filter(None, [plan])] if (stamp := path_stamp(path))}
    return {**given, "files": stamps, "timeout": timeout}


def _code_digest() -> str:
    package = Path(__file__).parents[2]
    files = [path for pattern in ("*.py", "*.toml", "*.txt") for path in package.rglob(pattern)]
    return f"sha256:{value_digest({str(path.relative_to(package)): file_digest(path) for path in files})}"
