"""Run a suite's jobs, here or on a cluster, in a way that survives Ctrl-C and a kill."""

import contextlib
import queue
import signal
import threading
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from pathlib import Path

from dragon_baseline.benchmark.records import JobRecord
from dragon_baseline.benchmark.run.audit import audit_suite
from dragon_baseline.benchmark.run.cleanup import Cleanup
from dragon_baseline.benchmark.run.job import Algorithm, JobRequest, SuiteProgress
from dragon_baseline.benchmark.run.slurm import Cluster, refuse_if_queued
from dragon_baseline.benchmark.run.worker import BenchmarkWorker, WorkerSlot, on_termination
from dragon_baseline.errors import InputError
from dragon_baseline.files import prepare_output
from dragon_baseline.task.suite import JobName, Suite

LOCK_FILE, METRICS_FILE = ".lock", "metrics.json"
LOCK_PATIENCE_SECONDS = 20  # The cleanup of a killed run may still hold the lock.


def run_suite(
    suite: Suite,
    jobs: Sequence[JobName],
    algorithm: Algorithm,
    output: Path,
    where: Cluster | list[WorkerSlot],
    *,
    again: bool,
) -> dict[JobName, JobRecord]:
    """Run the jobs that have not finished before, or all with `again`. SIGTERM is taken as Ctrl-C."""
    inputs = audit_suite(suite, jobs)
    requests = [JobRequest(suite, job, inputs[job], algorithm, output) for job in jobs]
    prepare_output(output, private=True)
    with on_termination(signal.default_int_handler), claim(output) as cleanup:
        (output / METRICS_FILE).unlink(missing_ok=True)
        if isinstance(where, Cluster):
            where.run(requests, again=again)
        else:
            refuse_if_queued(output)
            algorithm.remove_leftovers(output)
            _run_here(SuiteProgress(requests, again=again), where, cleanup)
    return {request.job: record for request in requests if (record := request.record())}


@contextlib.contextmanager
def claim(output: Path, *, patience: float = LOCK_PATIENCE_SECONDS) -> Iterator[Cleanup]:
    """Keep other benchmarks out of a folder, until this one has ended and all is clean."""
    import fcntl  # Windows lacks this module, and the other commands must still start there.

    with (output / LOCK_FILE).open("w") as lock:
        deadline = time.monotonic() + patience
        while True:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                break
            except BlockingIOError:
                if time.monotonic() > deadline:
                    raise InputError(f"{output}: another benchmark is writing there; wait, or end it") from None
                time.sleep(0.2)
            except OSError:  # some clusters' file systems have no locks
                break
        with contextlib.closing(Cleanup(holding=[lock.fileno()])) as cleanup:
            yield cleanup


def _run_here(progress: SuiteProgress, slots: Sequence[WorkerSlot], cleanup: Cleanup) -> None:
    stop = threading.Event()
    idle: queue.SimpleQueue[BenchmarkWorker] = queue.SimpleQueue()
    for slot in slots:
        idle.put(BenchmarkWorker(slot, cleanup, stop))

    def run(request: JobRequest) -> JobRecord:
        worker = idle.get()
        try:
            return request.begin().run(worker)
        finally:
            idle.put(worker)

    pool = ThreadPoolExecutor(len(slots))
    try:
        for future in as_completed([pool.submit(run, request) for request in progress.waiting]):
            progress.ended(future.result())
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
        stop.set()
        pool.shutdown()
