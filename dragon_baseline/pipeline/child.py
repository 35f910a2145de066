"""The parent's view of one learner: its process, and the candidates that its messages add up to."""

import math
import queue
import time
from typing import Any

from dragon_baseline.errors import InputError, MissingDevice
from dragon_baseline.learners.plan import CandidatePlan
from dragon_baseline.log import log_progress, logger
from dragon_baseline.pipeline.candidate import Candidate, Status
from dragon_baseline.pipeline.process import WorkerProcess
from dragon_baseline.pipeline.worker import TrainRequest, Turn
from dragon_baseline.task.target import Probabilities

MOST_RESTARTS = 2

Inbox = queue.SimpleQueue[tuple["Child", str, tuple]]


class Child:
    def __init__(self, request: TrainRequest, inbox: Inbox) -> None:
        self.request = request
        self.candidates: dict[str, Candidate] = {}
        self.plans: dict[str, CandidatePlan] = {}
        self.uses_gpu = False
        self.has_ended = False
        self.turn: Turn | None = None
        self.turn_began = self.last_heard = math.inf
        self._inbox = inbox
        self._restarts = 0
        self._was_ready = False
        self._begin(request.learner)
        self._start_process()

    def give_turn(self, turn: Turn) -> None:
        self.turn = turn
        self.turn_began = self.last_heard = self._started = time.monotonic()
        self.process.send(turn)

    def receive(self, kind: str, content: tuple[Any, ...]) -> None:
        self.last_heard = time.monotonic()
        match kind:
            case "log":
                logger.log(*content)
            case "progress":
                log_progress(*content)
            case "ready":
                (self.uses_gpu,) = content
                self._was_ready = True
            case "planned":
                (self.plans,) = content
            case "started":
                self._begin(*content)
            case "trained":
                self._current.plan, self._current.validation_probabilities = content
                self._current.training_seconds = round(time.monotonic() - self._started, 1)
            case "predicted":
                self._current.answered += content[0]
                self._chunks.append(content[1])
            case "stopped":
                self._finish(*content)
            # A GPU that breaks during a job is no wrong setting, and the other learners' answers still count.
            case "no device" if not self._was_ready:
                raise MissingDevice(*content)
            case "refused" | "no device":
                settings = self.request.setup.settings
                if settings.strict or not settings.drop_bad_models:
                    raise InputError(*content)
                self.end("failed", *content)
            case "exited" if self.request.setup.checkpoint_folder and self._restarts < MOST_RESTARTS:
                self._restart(*content)
            case "ended" | "exited":
                self.end("failed", *content)

    def end(self, status: Status, problem: str | None) -> None:
        """With a problem, the candidate in hand gets this status."""
        self.has_ended = True
        self.process.kill()
        if problem:
            self._finish(status, problem)

    def _start_process(self) -> None:
        self.process = WorkerProcess(
            lambda kind, content: self._inbox.put((self, kind, content)), show_output=self.request.setup.settings.debug
        )
        self.process.send(self.request)

    def _restart(self, problem: str) -> None:
        logger.warning(f"{self._current.name}: {problem}, and is started again.")
        # What it had answered is kept, in case the new process runs out of time.
        if self._current.answered:
            self._finish("partial", None)
        self._restarts += 1
        self.process.close()
        self._begin(self.request.learner)
        self._start_process()
        if self.turn:
            self.process.send(self.turn)

    def _begin(self, name: str) -> None:
        """Between candidates, a failure is put down to the learner's own name."""
        self._current = Candidate(name, self.request.learner)
        self._chunks: list[Probabilities] = []
        self._started = time.monotonic()

    def _finish(self, status: Status, problem: str | None) -> None:
        candidate, target, test = self._current, self.request.setup.target, self.request.test
        if status in ("timed out", "partial") and candidate.answered:
            status, problem = "partial", f"it answered {candidate.answered} of {len(test)} test cases"
            if candidate.answered == len(test):
                status, problem = "finished", None
        candidate.status, candidate.problem, candidate.seconds = status, problem, time.monotonic() - self._started
        if candidate.has_answers:
            candidate.test_probabilities = target.concatenate([*self._chunks, target.prior(test[candidate.answered :])])
        earlier = self.candidates.get(candidate.name)
        if not earlier or (candidate.answered, candidate.has_answers) >= (earlier.answered, earlier.has_answers):
            self.candidates[candidate.name] = candidate
        if problem:
            logger.warning(f"{candidate.name} did not finish: {problem.rstrip('.')}.")
        else:
            logger.info(f"{candidate.name}: finished")
        self._begin(self.request.learner)
