"""The child process, in which one learner trains and predicts.

It reads a request from stdin, prepares, waits there for its turn, and writes messages to stdout. Both ends are this
package, so the messages are pickles. `child.py` is the parent's end.
"""

import logging
import math
import os
import pickle
import queue
import shutil
import sys
import threading
import time
import traceback
from collections.abc import Callable
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path
from pkgutil import resolve_name

from dragon_baseline.errors import InputError, MissingDevice, describe_crash
from dragon_baseline.learners.base import Attempt, Learner, Skipped, Trained, TrainingSetup
from dragon_baseline.learners.plan import CandidatePlan
from dragon_baseline.log import log_progress, logger
from dragon_baseline.pipeline.candidate import Status
from dragon_baseline.runtime.clock import Clock
from dragon_baseline.task.cases import Case, count_characters, in_chunks
from dragon_baseline.task.sampling import split_off_outsized
from dragon_baseline.task.target import Probabilities

SAVING_SHARE, LONGEST_SAVING = 0.04, 60  # of the time, and in seconds
NOT_FINITE = "its predictions are not finite"


@dataclass(frozen=True)
class TrainRequest:
    learner: str
    implementation: str
    setup: TrainingSetup
    test: list[Case]
    recorded: dict[str, CandidatePlan] | None = None
    models_folder: Path | None = None  # where to save each candidate's model
    plan_only: bool = False
    time_share: float = 1.0  # of the time that is left when its turn comes


@dataclass(frozen=True)
class Turn:
    clock: Clock
    earlier: list[Probabilities]  # for the validation split, from the candidates that have finished


class Outbox(logging.Handler):
    """Hands messages and log records to the parent."""

    def __init__(self) -> None:
        super().__init__()
        # The pipe gets a descriptor of its own, so that nothing that a library prints ends up in it.
        self._pipe = os.fdopen(os.dup(1), "wb")
        self._sending = threading.Lock()
        os.dup2(2, 1)

    def send(self, kind: str, *content: object) -> None:
        with self._sending:
            pickle.dump((kind, content), self._pipe)
            self._pipe.flush()

    def emit(self, record: logging.LogRecord) -> None:
        if progress := getattr(record, "progress", None):
            self.send("progress", *progress)
        else:
            self.send("log", record.levelno, record.getMessage())


@dataclass(frozen=True)
class Worker:
    request: TrainRequest
    outbox: Outbox

    def work(self, wait_for_turn: Callable[[], Turn]) -> None:
        request = self.request
        learner: Learner = resolve_name(request.implementation)(request.setup, request.recorded)
        self.outbox.send("ready", learner.uses_gpu)
        turn = wait_for_turn()
        learner.earlier, clock = turn.earlier, turn.clock
        if request.plan_only:
            self.outbox.send("planned", learner.plan(clock))
            return
        if request.models_folder:
            clock = clock.minus(min(SAVING_SHARE * clock.left, LONGEST_SAVING))
        for attempt in learner.attempts(clock):
            self._try(attempt, clock)

    def _try(self, attempt: Attempt, clock: Clock) -> None:
        self.outbox.send("started", attempt.name)
        try:
            trained = attempt.train()
            status, problem = self._predict(attempt.name, trained, clock)
        except Skipped as reason:
            status, problem = "skipped", str(reason)
        except Exception as error:
            traceback.print_exc()  # the parent shows this only with --debug
            status, problem = "failed", str(error) if isinstance(error, InputError) else describe_crash(error)
        self.outbox.send("stopped", status, problem)
        # Saving comes last, so that a slow disk cannot cost the predictions.
        if (folder := self.request.models_folder) and status in ("finished", "partial"):
            draft = folder / f"{attempt.name}.draft"
            for leftover in (draft, folder / attempt.name):  # of a process that died
                shutil.rmtree(leftover, ignore_errors=True)
            draft.mkdir()
            trained.model.save(draft)
            draft.rename(folder / attempt.name)

    def _predict(self, name: str, trained: Trained, clock: Clock) -> tuple[Status, str | None]:
        """Each chunk is sent when it is done, so the parent keeps it even if this process is killed."""
        target, test = self.request.setup.target, self.request.test
        if not target.is_finite(trained.validation_probabilities):
            return "failed", NOT_FINITE
        self.outbox.send("trained", trained.plan, trained.validation_probabilities)
        started, answered, characters = time.monotonic(), 0, 0
        for done, chunk in enumerate(_test_chunks(test, trained.chunk_characters)):
            if done:
                # A batch of replies takes as long as its longest, so a small chunk is slower than its size suggests.
                share = max(count_characters(chunk) / max(characters, 1), math.sqrt(len(chunk) / (done * answered)))
                if share * (time.monotonic() - started) > clock.left + 1:
                    break
            probabilities = trained.model.predict_proba(chunk)
            if not target.is_finite(probabilities):
                return "failed", NOT_FINITE
            self.outbox.send("predicted", len(chunk), probabilities)
            answered += len(chunk)
            characters += count_characters(chunk)
            log_progress(f"{name}, predicting", answered / len(test))
        for remark in trained.remarks():
            logger.warning(f"{name}: {remark}")
        return "finished" if answered == len(test) else "partial", None


def _test_chunks(test: list[Case], characters: int) -> list[list[Case]]:
    """A huge report gets a chunk of its own, so that its neighbours are answered even if it is not."""
    outsized = set(map(id, split_off_outsized(test)[1]))
    runs = groupby(test, key=lambda case: id(case) in outsized)
    return [chunk for is_huge, cases in runs for chunk in in_chunks(list(cases), 1 if is_huge else characters)]


def main() -> None:
    outbox = Outbox()
    logger.addHandler(outbox)
    logger.setLevel(logging.DEBUG)
    request: TrainRequest = pickle.load(sys.stdin.buffer)
    turns: queue.SimpleQueue[Turn] = queue.SimpleQueue()

    def listen() -> None:
        try:
            while True:
                turns.put(pickle.load(sys.stdin.buffer))
        finally:
            # Stdin closes when the parent is gone, however it went. The checkpoints were learned from patient data.
            if request.setup.checkpoint_folder:
                shutil.rmtree(request.setup.checkpoint_folder, ignore_errors=True)
            os._exit(1)

    threading.Thread(target=listen, daemon=True).start()
    try:
        Worker(request, outbox).work(turns.get)
    except InputError as error:
        traceback.print_exc()
        outbox.send("no device" if isinstance(error, MissingDevice) else "refused", str(error))
    except Exception as error:
        traceback.print_exc()
        outbox.send("ended", f"it crashed with {describe_crash(error)}")
    except SystemExit:
        os._exit(1)
    else:
        outbox.send("ended", None)
    os._exit(0)  # tearing torch down takes time that the job may not have
