"""Send a suite's jobs to a Slurm cluster as an array, and wait for their records.

submitit writes and submits the array. We follow it with `squeue`, as submitit's own way needs Slurm's accounting, which
not every cluster has. A result comes back as `job.json`, and never as a pickle.
"""

import contextlib
import io
import os
import shutil
import signal
import subprocess
import threading
import time
from collections.abc import Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import Literal

from pydantic import BaseModel

from dragon_baseline.benchmark.records import JobRecord, value_digest
from dragon_baseline.benchmark.run.cleanup import Cleanup
from dragon_baseline.benchmark.run.job import JobEnding, JobRequest, SuiteProgress
from dragon_baseline.benchmark.run.worker import BenchmarkWorker, Stopped, WorkerSlot, on_termination, share_cores
from dragon_baseline.errors import InputError, needs_extra
from dragon_baseline.files import write_json
from dragon_baseline.log import logger
from dragon_baseline.task.predictions import PREDICTIONS_FILE

SLURM_FOLDER, SUBMITTED_FILE = "slurm", "submitted.json"
ENDED_BADLY = {"BOOT_FAIL", "CANCELLED", "DEADLINE", "FAILED", "NODE_FAIL", "OUT_OF_MEMORY", "PREEMPTED", "TIMEOUT"}
ENDED = {*ENDED_BADLY, "COMPLETED"}
FILE_SYSTEM_LAG_SECONDS = 90  # a shared disk may show a node's file this late
LONGEST_PAUSE_SECONDS = 30  # between two questions to the controller


class QueuedJob(BaseModel):
    id: str
    fingerprint: str


class QueuedJobs(BaseModel):
    """What is in the queue, so that a later run can wait for it."""

    format_version: Literal[1] = 1
    jobs: dict[str, QueuedJob] = {}


def slurm_parameters(
    minutes: int,
    cpus: int,
    memory_mib: int,
    gpus: int | None,
    partition: str | None,
    at_once: int | None,
    options: Sequence[str],
) -> dict[str, object]:
    """What each job asks of the cluster, in submitit's terms. `options` are those of sbatch, as NAME or NAME=VALUE."""
    if not all(text.isprintable() for text in [partition or "", *options]):
        raise InputError("A Slurm option must be one line of text")
    pairs = [option.lstrip("-").partition("=") for option in options]
    return {
        "time": minutes,
        "cpus_per_task": cpus,
        "srun_args": [f"--cpus-per-task={cpus}"],  # Since Slurm 22.05, srun does not inherit this.
        "mem": f"{memory_mib}M",
        "gres": f"gpu:{gpus}" if gpus else None,
        "partition": partition,
        "array_parallelism": at_once or 1_000_000,
        "additional_parameters": {name.replace("-", "_"): value or True for name, _, value in pairs},
    }


class Cluster:
    def __init__(self, output: Path, parameters: dict[str, object]) -> None:
        """`parameters` are those of `slurm_parameters`."""
        if missing := [name for name in ("sbatch", "srun", "squeue", "scancel") if not shutil.which(name)]:
            raise InputError(f"--slurm needs the command {missing[0]}; run this on the cluster's login node")
        self._folder = output.resolve() / SLURM_FOLDER
        if "%" in str(self._folder):
            raise InputError(f"{output}: Slurm gives '%' in a path a meaning; choose another folder")
        self._name = f"dragon-{value_digest(str(self._folder))[:12]}"
        self._parameters = parameters
        self._submitted: dict[str, QueuedJob] = {}

    def run(self, requests: Sequence[JobRequest], *, again: bool) -> None:
        """Ctrl-C cancels the jobs. After a kill they go on, and the next run waits for them."""
        # The queue is read first, so that a job that ends meanwhile is found either in the queue or finished.
        active = self._active()
        self._submitted = {job: own for job, own in self._read_submitted().items() if own.id in active}
        progress = SuiteProgress(requests, again=again)
        queued = [request for request in progress.waiting if not again and self._is_queued(request)]
        new = [request for request in progress.waiting if again or not self._is_queued(request)]
        for request in new:
            self._submitted.pop(str(request.job), None)
        self._cancel(active - {own.id for own in self._submitted.values()})
        if queued:
            logger.info(f"{len(queued)} jobs of an earlier run are still in the queue")
        try:
            self._wait([*queued, *self._submit([request.begin() for request in new])], progress)
        except KeyboardInterrupt:
            logger.info("Cancelling the jobs")
            self._cancel(self._active())
            self._submitted = {}
            raise
        finally:
            self._write_submitted()

    def _is_queued(self, request: JobRequest) -> bool:
        own = self._submitted.get(str(request.job))
        return own is not None and own.fingerprint == request.fingerprint

    def _submit(self, requests: list[JobRequest]) -> list[JobRequest]:
        if not requests:
            return []
        with needs_extra("organiser"):
            import submitit
        self._folder.mkdir(mode=0o700, exist_ok=True)  # the nodes load their requests from it as pickles
        executor = submitit.SlurmExecutor(self._folder)
        executor.update_parameters(
            job_name=self._name, signal_delay_s=0, stderr_to_stdout=True, wckey=None, **self._parameters
        )
        try:
            with contextlib.redirect_stderr(io.StringIO()):  # submitit repeats there what its error says
                jobs = executor.map_array(run_on_node, requests)
        except (submitit.core.utils.FailedJobError, submitit.core.utils.FailedSubmissionError) as error:
            raise InputError(f"Slurm refused the jobs: {' '.join(str(error).split())}") from None
        for request, job in zip(requests, jobs, strict=True):
            self._submitted[str(request.job)] = QueuedJob(id=job.job_id, fingerprint=request.fingerprint)
        self._write_submitted()
        logger.info(f"Submitted {len(jobs)} jobs to Slurm, as job {jobs[0].job_id.partition('_')[0]}")
        return requests

    def _wait(self, requests: list[JobRequest], progress: SuiteProgress) -> None:
        started = time.monotonic()
        gone_since: dict[str, float] = {}
        began: dict[str, datetime] = {}  # when we first saw each job running, in case it leaves no record
        while requests:
            time.sleep(min(1 + (time.monotonic() - started) / 60, LONGEST_PAUSE_SECONDS))
            try:
                states = self._states()
            except InputError as error:  # a busy or restarting controller is no reason to give up
                logger.warning(f"{error}; still waiting")
                continue
            for request in list(requests):
                slurm_id = self._submitted[str(request.job)].id
                if (state := states.get(slurm_id, "COMPLETED")) != "PENDING":
                    began.setdefault(slurm_id, datetime.now(UTC))
                if state not in ENDED:
                    continue
                late = time.monotonic() - gone_since.setdefault(slurm_id, time.monotonic()) > FILE_SYSTEM_LAG_SECONDS
                record = request.record()
                if record or late or state in ENDED_BADLY:
                    progress.ended(record or self._lost(request, slurm_id, state, began[slurm_id]))
                    requests.remove(request)
                    del self._submitted[str(request.job)]

    def _lost(self, request: JobRequest, slurm_id: str, state: str, began: datetime) -> JobRecord:
        (request.folder / PREDICTIONS_FILE).unlink(missing_ok=True)
        problem = f"Slurm ended it as {state}" if state in ENDED_BADLY else "it left Slurm's queue without a result"
        ending = JobEnding(None, problem, f"{problem}; see {self._folder / slurm_id}_0_log.out")
        return request.write_record(ending, began, slurm_job=slurm_id)

    def _states(self) -> dict[str, str]:
        command = ["squeue", "--noheader", "--array", "--all", "--states=all", "--format=%i %T"]
        command += [f"--name={self._name}", f"--user={os.getuid()}"]
        # SQUEUE_PARTITION and its like would hide jobs.
        environment = {name: value for name, value in os.environ.items() if not name.startswith("SQUEUE_")}
        result = subprocess.run(command, capture_output=True, text=True, env=environment)
        if result.returncode:
            raise InputError(f"Slurm does not answer: {result.stderr.strip().rpartition(chr(10))[2]}")
        return {words[0]: words[1] for words in map(str.split, result.stdout.splitlines()) if len(words) > 1}

    def _active(self) -> set[str]:
        return {slurm_id for slurm_id, state in self._states().items() if state not in ENDED}

    def _cancel(self, slurm_ids: set[str]) -> None:
        """Cancel jobs and wait until they have ended, as they may still write to their folders."""
        if slurm_ids:
            subprocess.run(["scancel", *sorted(slurm_ids)], capture_output=True)  # some may have ended already
        while slurm_ids and slurm_ids & self._active():
            time.sleep(1)

    def _read_submitted(self) -> dict[str, QueuedJob]:
        try:
            return QueuedJobs.model_validate_json((self._folder / SUBMITTED_FILE).read_bytes()).jobs
        except (OSError, ValueError):
            return {}

    def _write_submitted(self) -> None:
        if self._submitted:
            write_json(self._folder / SUBMITTED_FILE, QueuedJobs(jobs=self._submitted).model_dump(), indent=1)
        else:
            (self._folder / SUBMITTED_FILE).unlink(missing_ok=True)


def refuse_if_queued(output: Path) -> None:
    """A run on this machine must not write to a folder that the cluster's nodes still write to."""
    if (path := output / SLURM_FOLDER / SUBMITTED_FILE).exists():
        raise InputError(
            f"Slurm may still be running jobs into {output}; add --slurm, or cancel them and remove {path}"
        )


def run_on_node(request: JobRequest) -> None:
    stop = threading.Event()
    # submitit would ignore Slurm's request to end, and requeue or raise at its warning signal.
    signal.signal(signal.SIGUSR2, lambda *_: None)
    granted = os.environ.get("SLURM_STEP_GPUS") or os.environ.get("SLURM_JOB_GPUS")
    slot = WorkerSlot(granted and os.environ.get("CUDA_VISIBLE_DEVICES", granted), share_cores(1)[0], granted)
    slurm_id = "_".join(filter(None, map(os.environ.get, ("SLURM_ARRAY_JOB_ID", "SLURM_ARRAY_TASK_ID"))))
    with on_termination(lambda *_: stop.set()), contextlib.closing(Cleanup()) as cleanup, contextlib.suppress(Stopped):
        request.run(BenchmarkWorker(slot, cleanup, stop), slurm_id or os.environ.get("SLURM_JOB_ID"))
