"""The child process, in which one learner trains and predicts.

It reads a request from stdin, prepares, waits there for its turn, and writes messages to stdout. Both ends are
this package, so the messages are pickles.
"""

import logging
import math
import os
import pickle
import queue
import sys
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from pkgutil import resolve_name
from typing import Literal

from dragon_baseline.errors import InputError, describe_crash
from dragon_baseline.learners.base import Attempt, Learner, Predictor, Skipped, Trained, TrainingSetup
from dragon_baseline.learners.plan import CandidatePlan
from dragon_baseline.log import log_progress, logger
from dragon_baseline.runtime.clock import Clock
from dragon_baseline.task.cases import Case, in_chunks
from dragon_baseline.task.target import Probabilities, Target

SAVING_SHARE, LONGEST_SAVING = 0.04, 60  # of the time, and in seconds

Status = Literal["finished", "partial", "failed", "skipped", "timed out"]


@dataclass
class Candidate:
    name: str
    learner: str
    status: Status
    seconds: float = 0.0
    problem: str | None = None
    training_seconds: float | None = None  # the rest went to predicting the test split
    plan: CandidatePlan = field(default_factory=dict)
    validation_probabilities: Probabilities = None
    test_probabilities: Probabilities = None


class Outbox(logging.Handler):
    """Hands messages to the parent: a kind, and what goes with it."""

    def __init__(self) -> None:
        super().__init__()
        # The pipe gets a descriptor of its own, so that nothing that a library prints ends up in it.
        self._pipe = os.fdopen(os.dup(1), "wb")
        os.dup2(2, 1)

    def send(self, kind: str, content: object = None) -> None:
        with self.lock:  # type: ignore[union-attr]
            pickle.dump((kind, content), self._pipe)
            self._pipe.flush()

    def emit(self, record: logging.LogRecord) -> None:
        if progress := getattr(record, "progress", None):
            self.send("progress", progress)
        else:
            self.send("log", (record.levelno, record.getMessage()))


@dataclass(frozen=True)
class Turn:
    clock: Clock
    earlier: list[Probabilities]  # for the validation split, from the candidates that have finished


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

    def carry_out(self, outbox: Outbox, wait_for_turn: Callable[[], Turn]) -> None:
        learner: Learner = resolve_name(self.implementation)(self.setup, self.recorded)
        turn = wait_for_turn()
        learner.earlier, clock = turn.earlier, turn.clock
        if self.plan_only:
            outbox.send("result", (self.learner, learner.plan(clock)))
            return
        if self.models_folder:
            clock = clock.minus(min(SAVING_SHARE * clock.left, LONGEST_SAVING))
        for attempt in learner.attempts(clock):
            outbox.send("started", attempt.name)
            self._try(attempt, clock, outbox)

    def _try(self, attempt: Attempt, clock: Clock, outbox: Outbox) -> None:
        candidate, started = Candidate(attempt.name, self.learner, "failed"), time.monotonic()
        try:
            trained = attempt.train()
            candidate.training_seconds = round(time.monotonic() - started, 1)
            self._fill_in(candidate, trained, clock)
        except Skipped as reason:
            candidate.status, candidate.problem = "skipped", str(reason)
        except Exception as error:
            candidate.problem = str(error) if isinstance(error, InputError) else describe_crash(error)
        candidate.seconds = time.monotonic() - started
        outbox.send("result", candidate)
        # Saving comes last, so that a slow disk cannot cost the predictions.
        if self.models_folder and candidate.status in ("finished", "partial"):
            draft = self.models_folder / f"{attempt.name}.draft"
            draft.mkdir()
            trained.model.save(draft)
            draft.rename(self.models_folder / attempt.name)

    def _fill_in(self, candidate: Candidate, trained: Trained, clock: Clock) -> None:
        target = self.setup.target
        chunks = list(in_chunks(self.test, trained.chunk_characters))
        probabilities, covered = _predict_proba(candidate.name, trained.model, target, chunks, clock)
        for remark in trained.remarks():
            logger.warning(f"{candidate.name}: {remark}")
        if not (target.is_finite(probabilities) and target.is_finite(trained.validation_probabilities)):
            candidate.problem = "its predictions are not finite"
            return
        candidate.status, candidate.plan = "finished", trained.plan
        candidate.validation_probabilities, candidate.test_probabilities = (
            trained.validation_probabilities,
            probabilities,
        )
        if covered < len(self.test):
            candidate.status = "partial"
            candidate.problem = f"time ran out after {covered} of {len(self.test)} test cases"


def _predict_proba(
    name: str, model: Predictor, target: Target, chunks: list[list[Case]], clock: Clock
) -> tuple[Probabilities, int]:
    """Probabilities about all cases, and for how many of them there was time. The rest get the prior."""
    cases = [case for chunk in chunks for case in chunk]
    probabilities: list[Probabilities] = []
    covered, seconds = 0, 0.0
    for chunk in chunks:
        # A batch of replies takes as long as its longest, so a small last chunk is slower than its size suggests.
        if (
            probabilities
            and clock.left < seconds / len(probabilities) * math.sqrt(len(chunk) * len(probabilities) / covered) - 1
        ):
            break
        started = time.monotonic()
        probabilities.append(model.predict_proba(chunk))
        seconds += time.monotonic() - started
        covered += len(chunk)
        log_progress(f"{name}, predicting", covered / len(cases))
    return target.concatenate([*probabilities, target.prior(cases[covered:])]), covered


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
            os._exit(1)  # stdin closes when the parent is gone, however it went

    threading.Thread(target=listen, daemon=True).start()
    try:
        request.carry_out(outbox, turns.get)
    except InputError as error:
        outbox.send("refused", str(error))
    except Exception as error:
        outbox.send("ended", f"it crashed with {describe_crash(error)}")
    else:
        outbox.send("ended")
    os._exit(0)  # tearing torch down takes time that the job may not have
