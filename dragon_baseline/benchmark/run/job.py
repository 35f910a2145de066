"""One job of a benchmark: whether it still has to run, running it, and recording how it ended."""

import hashlib
import socket
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path
from typing import Any, Self

from dragon_baseline.benchmark.records import RECORD_FILE, RUN_FILE, AlgorithmIdentity, JobRecord, value_digest
from dragon_baseline.benchmark.run.audit import JobInputs
from dragon_baseline.benchmark.run.worker import BenchmarkWorker
from dragon_baseline.benchmark.scoring.predictions import parse_predictions
from dragon_baseline.benchmark.scoring.results import Results
from dragon_baseline.benchmark.scoring.truth import MOST_BYTES, PredictionForm, read_truth
from dragon_baseline.benchmark.untrusted import BadOutput, parse_untrusted, read_untrusted
from dragon_baseline.drafts import file_digest
from dragon_baseline.errors import InputError
from dragon_baseline.log import log_progress, logger
from dragon_baseline.task.predictions import PREDICTIONS_FILE
from dragon_baseline.task.suite import JobName, Suite

LOG_FILE, REJECTED_FILE = "log.txt", "rejected-predictions.json"
STDERR_HEADING = "\n----- stderr -----\n"  # In the log, it follows all that went to stdout.


@dataclass(frozen=True)
class JobEnding:
    """The fields of a `JobRecord` that say how the job ended."""

    exit_code: int | None = None
    problem: str | None = None
    detail: str | None = None
    peak_bytes: int | None = None


class Algorithm(ABC):
    """What a benchmark runs: the installed kit, or an image."""

    @abstractmethod
    def identity(self, suite: Suite, job: JobName) -> AlgorithmIdentity: ...

    @abstractmethod
    def run(self, request: "JobRequest", worker: BenchmarkWorker) -> JobEnding:
        """Leave the log and any predictions in the request's folder, and nothing running."""

    def remove_leftovers(self, output: Path) -> None:  # noqa: B027
        """Remove what a power cut left of an earlier run."""


@dataclass(frozen=True)
class JobRequest:
    suite: Suite
    job: JobName
    inputs: JobInputs
    algorithm: Algorithm
    output: Path
    attempt: int = 1

    @property
    def folder(self) -> Path:
        return self.output / str(self.job)

    @cached_property
    def identity(self) -> AlgorithmIdentity:
        return self.algorithm.identity(self.suite, self.job)

    @cached_property
    def fingerprint(self) -> str:
        return value_digest([self.identity.digest, self.identity.settings, self.inputs.digests])

    @cached_property
    def form(self) -> PredictionForm | None:
        try:
            return read_truth(self.suite, self.job.task).form
        except InputError:  # The audit has warned of this, and scoring will say so again.
            return None

    @property
    def most_bytes(self) -> int:
        return self.form.most_bytes if self.form else MOST_BYTES

    def record(self) -> JobRecord | None:
        """The record of an earlier run, but only if that had the same algorithm, settings and input."""
        record = Results(self.output).record(self.job)
        return record if record and record.fingerprint == self.fingerprint else None

    def is_finished(self) -> bool:
        record, path = self.record(), self.folder / PREDICTIONS_FILE
        return bool(record and self.inputs.digests and path.is_file() and record.predictions == file_digest(path))

    def what_changed(self) -> str | None:
        """Why a job that finished before has to run again."""
        record = Results(self.output).record(self.job)
        if record is None or record.problem:
            return None
        if record.algorithm.digest != self.identity.digest:
            return "the image or the kit's code"
        if record.inputs != self.inputs.digests:
            return "their input"
        return "their predictions" if record.fingerprint == self.fingerprint else "a setting"

    def begin(self) -> Self:
        """Clear the folder, or a failed job would be scored on an earlier run. Gives the request to run."""
        earlier = self.record()
        self.folder.mkdir(parents=True, exist_ok=True)
        for name in (RECORD_FILE, PREDICTIONS_FILE, REJECTED_FILE, RUN_FILE, LOG_FILE):
            (self.folder / name).unlink(missing_ok=True)
        return replace(self, attempt=earlier.attempt + 1 if earlier else 1)

    def run(self, worker: BenchmarkWorker, slurm_job: str | None = None) -> JobRecord:
        most_bytes, started = self.most_bytes, datetime.now(UTC)
        ending, digest = self.algorithm.run(self, worker), None
        path = self.folder / PREDICTIONS_FILE
        if ending.problem is None:
            try:
                content = read_untrusted(path, most_bytes)
                if self.form:
                    parse_predictions(content, self.form, strict=True)
                else:
                    parse_untrusted(content, allow_nan=False)
                digest = hashlib.sha256(content).hexdigest()
            except BadOutput as error:
                ending = replace(ending, problem=f"bad predictions: {error.cause}", detail=f"bad predictions: {error}")
        if ending.problem and path.exists():
            path.replace(self.folder / REJECTED_FILE)
        place = {"host": socket.gethostname(), "gpu": worker.slot.host_gpu, "slurm_job": slurm_job}
        return self.write_record(ending, started, predictions=digest, **place)

    def write_record(self, ending: JobEnding, started: datetime, **more: Any) -> JobRecord:
        ended = datetime.now(UTC)
        record = JobRecord(
            job=str(self.job),
            status="failed" if ending.problem else "finished",
            lost_learners=[] if ending.problem else Results(self.output).lost_learners(self.job),
            attempt=self.attempt,
            algorithm=self.identity,
            inputs=self.inputs.digests,
            fingerprint=self.fingerprint,
            started=started,
            ended=ended,
            seconds=round((ended - started).total_seconds(), 2),
            **asdict(ending),
            **more,
        )
        record.write(self.folder)
        return record


class SuiteProgress:
    """Finds the jobs that still have to run, and says how each ended."""

    def __init__(self, requests: Sequence[JobRequest], *, again: bool) -> None:
        self.waiting = [request for request in requests if again or not request.is_finished()]
        self._total, self._done = len(requests), len(requests) - len(self.waiting)
        if self._done:
            logger.info(f"{self._done} of {self._total} jobs finished in an earlier run, and are not repeated")
        changes = Counter(change for request in self.waiting if not again and (change := request.what_changed()))
        for change, count in changes.items():
            logger.info(f"{count} of {self._total} jobs finished in an earlier run, but {change} changed")
        log_progress("Running jobs", self._done / self._total)

    def ended(self, record: JobRecord) -> None:
        self._done += 1
        logger.info(f"[{self._done}/{self._total}] {record.job} {record.outcome} ({record.seconds:.0f} s)")
        log_progress("Running jobs", self._done / self._total)
