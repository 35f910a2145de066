"""One job of a benchmark: whether it still has to run, running it, and recording that."""

import hashlib
import socket
import threading
from dataclasses import asdict, dataclass, replace
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path
from typing import Any

from dragon_baseline.benchmark.algorithm import LOG_FILE, Algorithm, Ending, Seat, Turn
from dragon_baseline.benchmark.audit import Inputs
from dragon_baseline.benchmark.digests import file_digest, value_digest
from dragon_baseline.benchmark.janitor import Janitor
from dragon_baseline.benchmark.outputs import check_fresh_output, size_limit
from dragon_baseline.benchmark.records import RECORD_FILE, Identity, JobRecord, read_record
from dragon_baseline.benchmark.truth import Truth, read_truth
from dragon_baseline.benchmark.untrusted import BadOutput, read_untrusted
from dragon_baseline.errors import InputError
from dragon_baseline.pipeline.outcome import RUN_FILE
from dragon_baseline.task.predictions import PREDICTIONS_FILE
from dragon_baseline.task.suite import JobName, Suite

REJECTED_FILE = "rejected-predictions.json"


@dataclass(frozen=True)
class Order:
    suite: Suite
    job: JobName
    inputs: Inputs
    algorithm: Algorithm
    output: Path
    attempt: int = 1

    @property
    def folder(self) -> Path:
        return self.output / str(self.job)

    @cached_property
    def identity(self) -> Identity:
        return self.algorithm.identity(self.suite, self.job)

    @cached_property
    def fingerprint(self) -> str:
        return value_digest([self.identity.digest, self.identity.settings, self.inputs.digests])

    def record(self) -> JobRecord | None:
        """Of a run of this very order, and not of another image, other settings or other input."""
        record = read_record(self.folder)
        return record if record and record.fingerprint == self.fingerprint else None

    def is_finished(self) -> bool:
        record, path = self.record(), self.folder / PREDICTIONS_FILE
        return bool(record and self.inputs.digests and path.is_file() and record.predictions == file_digest(path))

    def what_changed(self) -> str | None:
        """Why a job that finished before has to run again."""
        record = read_record(self.folder)
        if record is None or record.problem:
            return None
        if record.algorithm.digest != self.identity.digest:
            return "the image or the kit's code"
        if record.inputs != self.inputs.digests:
            return "their input"
        return "their predictions" if record.fingerprint == self.fingerprint else "a setting"

    def begin(self) -> "Order":
        """Clear the folder, or a failed job would be scored on an earlier run. Gives the order to carry out."""
        earlier = self.record()
        self.folder.mkdir(parents=True, exist_ok=True)
        for name in (RECORD_FILE, PREDICTIONS_FILE, REJECTED_FILE, RUN_FILE, LOG_FILE):
            (self.folder / name).unlink(missing_ok=True)
        return replace(self, attempt=earlier.attempt + 1 if earlier else 1)

    def carry_out(self, seat: Seat, janitor: Janitor, stop: threading.Event, slurm_job: str | None = None) -> JobRecord:
        truth, started = self._truth(), datetime.now(UTC)
        turn = Turn(self.suite, self.job, self.inputs, self.folder, size_limit(truth), seat, janitor, stop)
        ending, digest = self.algorithm.run(turn), None
        path = self.folder / PREDICTIONS_FILE
        if ending.problem is None:
            try:
                content = read_untrusted(path, turn.most_bytes)
                check_fresh_output(content, truth)
                digest = hashlib.sha256(content).hexdigest()
            except BadOutput as error:
                ending = replace(ending, problem=f"bad predictions: {error.cause}", detail=f"bad predictions: {error}")
        if ending.problem and path.exists():
            path.replace(self.folder / REJECTED_FILE)
        place = {"host": socket.gethostname(), "gpu": seat.gpu_of_machine, "slurm_job": slurm_job}
        return self.conclude(ending, started, predictions=digest, **place)

    def conclude(self, ending: Ending, started: datetime, **more: Any) -> JobRecord:
        ended = datetime.now(UTC)
        record = JobRecord(
            job=str(self.job),
            status="failed" if ending.problem else "finished",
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

    def _truth(self) -> Truth | None:
        try:
            return read_truth(self.suite, self.job.task)
        except InputError:  # the audit has warned, and scoring will say so again
            return None
