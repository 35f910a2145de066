"""Run learners in child processes, and end them at the deadline.

A segfault, an out-of-memory kill or a hang cannot be caught from inside. This process loads no torch and keeps
every candidate that a child has finished.
"""

import contextlib
import os
import pickle
import queue
import subprocess
import sys
import threading
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from dragon_baseline.errors import InputError
from dragon_baseline.log import log_progress, logger
from dragon_baseline.pipeline.worker import Candidate, TrainRequest, Turn
from dragon_baseline.runtime.clock import Clock
from dragon_baseline.runtime.hardware import usable_cores

# A learner that others wait for is given up when it has been silent for this share of the time.
PATIENCE_SHARE = 0.55
GRACE_SECONDS, GRACE_SHARE, LONGEST_GRACE = 1.5, 0.01, 30  # between a learner's own deadline and its end

Inbox = queue.SimpleQueue[tuple["Child", str, Any]]


class Child:
    def __init__(self, request: TrainRequest, inbox: Inbox) -> None:
        self.learner = request.learner
        self.has_ended = False
        self.problem: str | None = None
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-c", "from dragon_baseline.pipeline.worker import main; main()"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,  # libraries' messages may quote a report
            env=_environment(),
        )
        # Threads do the reading and writing, as both block for as long as the child likes.
        self._writer = ThreadPoolExecutor(1)
        self._reader = threading.Thread(target=self._read, args=[inbox], daemon=True)
        self._reader.start()
        self.send(request)

    def send(self, message: object) -> None:
        self._writer.submit(self._write, message)

    def end(self, wait: float = 0.0) -> None:
        self._process.kill()
        self._writer.submit(self._process.stdin.close)  # type: ignore[union-attr]
        self._reader.join(wait)

    def close(self) -> None:
        self.end(wait=0.5)
        self._writer.shutdown(wait=False)

    def _write(self, message: object) -> None:
        assert self._process.stdin
        pickle.dump(message, self._process.stdin)
        self._process.stdin.flush()

    def _read(self, inbox: Inbox) -> None:
        assert self._process.stdout
        with self._process.stdout as pipe, contextlib.suppress(EOFError, pickle.UnpicklingError):
            while True:
                kind, content = pickle.load(pipe)
                inbox.put((self, kind, content))
        code = self._process.wait()
        cause = f"was killed by signal {-code}" if code < 0 else f"ended with exit code {code}"
        inbox.put((self, "ended", f"its process {cause}"))


def supervise(requests: Sequence[TrainRequest], clock: Clock) -> list[Any]:
    """Give each learner its turn, and collect the results. A learner that fails gives a failed candidate.

    All children start at once, so that a later one imports and loads while an earlier one trains.
    """
    inbox: Inbox = queue.SimpleQueue()
    results: list[Any] = []
    with contextlib.ExitStack() as stack:
        children = [stack.enter_context(contextlib.closing(Child(request, inbox))) for request in requests]
        for child, request in zip(children, requests, strict=True):
            finished = [result for result in results if isinstance(result, Candidate) and result.status == "finished"]
            seconds = clock.left - min(GRACE_SECONDS + GRACE_SHARE * clock.left, LONGEST_GRACE)
            own = Clock.starting_now(request.time_share * seconds)
            child.send(Turn(own, [candidate.validation_probabilities for candidate in finished]))
            is_last = child is children[-1]
            results.extend(_follow(child, inbox, clock, clock.left * (1 if is_last else PATIENCE_SHARE)))
            # The next learner needs this one's memory, which is only free once the process is gone.
            child.end(wait=0 if is_last else min(max(clock.left, 0), LONGEST_GRACE))
    return results


def _follow(child: Child, inbox: Inbox, clock: Clock, patience: float) -> Iterator[Any]:
    name, started = child.learner, time.monotonic()
    heard = started
    while not child.has_ended:
        wait = min(clock.left, heard + patience - time.monotonic(), threading.TIMEOUT_MAX)
        try:
            if wait <= 0:
                raise queue.Empty
            sender, kind, content = inbox.get(timeout=wait)
        except queue.Empty:
            child.end()
            child.has_ended = True
            late = Candidate(name, child.learner, "timed out", time.monotonic() - started, "it did not finish in time")
            yield _announce(late)
            return
        if sender is child:
            heard = time.monotonic()
        match kind:
            case "log":
                logger.log(*content)
            case "progress":
                log_progress(*content)
            case "refused":
                raise InputError(content)
            case "started":
                name, started = content, time.monotonic()
            case "result":
                name, started = child.learner, time.monotonic()
                yield _announce(content) if isinstance(content, Candidate) else content
            case "ended" if not sender.has_ended:
                sender.has_ended, sender.problem = True, content
    if child.problem:
        yield _announce(Candidate(name, child.learner, "failed", time.monotonic() - started, child.problem))


def _announce(candidate: Candidate) -> Candidate:
    if candidate.problem:
        logger.warning(f"{candidate.name} did not finish: {candidate.problem}.")
    else:
        logger.info(f"{candidate.name}: finished")
    return candidate


def _environment() -> dict[str, str]:
    cores = str(usable_cores())
    defaults = {
        # glibc hands large blocks back to the kernel after each step, and faulting them in again is slow.
        "MALLOC_MMAP_THRESHOLD_": str(32 * 2**20),
        "MALLOC_TRIM_THRESHOLD_": str(512 * 2**20),
        # Each library would start a thread for every core of the host, whatever the container may use.
        "OPENBLAS_NUM_THREADS": "1",
        "OMP_NUM_THREADS": cores,
        "RAYON_NUM_THREADS": cores,
        "PYTORCH_ENABLE_MPS_FALLBACK": "1",
        "HF_HUB_DISABLE_TELEMETRY": "1",
    }
    # The child finds its modules where this process does, and orders its sets alike in every run.
    return {**defaults, **os.environ, "PYTHONPATH": os.pathsep.join(sys.path), "PYTHONHASHSEED": "0"}
