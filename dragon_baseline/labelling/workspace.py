"""A study that is open for labelling: its loop, with the processes that work behind it."""

import logging
import threading
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from dragon_baseline.drafts import remove_abandoned_drafts
from dragon_baseline.errors import InputError
from dragon_baseline.fields.columns import LabelOptions
from dragon_baseline.files import make_private
from dragon_baseline.labelling.background import BackgroundProcess, Failure, Message, keep_training
from dragon_baseline.labelling.finishing import Finished, FinishOptions, finish_and_send, read_finished
from dragon_baseline.labelling.loop import Loop
from dragon_baseline.labelling.study import Study
from dragon_baseline.labelling.trainer import Advice, Assessment
from dragon_baseline.log import logger


@dataclass
class Finishing:
    """How the last step is getting on."""

    result: Finished | None = None
    is_running: bool = False
    step: str = ""
    fraction: float | None = None
    error: str = ""


class Workspace:
    """Hold `lock` while using the loop or its study."""

    def __init__(
        self, folder: Path, finish: FinishOptions, options: LabelOptions | None = None, reader: str = ""
    ) -> None:
        self.study, self.finish_options, self.reader = Study(folder), finish, reader
        self._only_one = FileLock(folder / ".lock", timeout=0, thread_local=False)
        try:
            self._only_one.acquire()
        except Timeout:
            self.study.close()
            raise InputError(
                f"{folder}: it is open in another `dragon label`; use that one's link, or stop it"
            ) from None
        make_private(folder)
        remove_abandoned_drafts(folder)
        self.study.refresh()
        self.loop, self.lock = Loop(self.study, options), threading.Lock()
        self.finishing, self.trainer_error = Finishing(read_finished(folder)), ""
        self._trainer: BackgroundProcess | None = None
        self._finisher: BackgroundProcess | None = None

    @property
    def is_learning(self) -> bool:
        """Whether the scores are older than the last answer."""
        review = self.loop.review
        is_behind = (review.schema, review.answer) != (self.study.last_schema, self.study.last_answer)
        return is_behind and not self.trainer_error

    def train(self) -> None:
        """Have the trainer look at the study again. One that has failed gets a new start."""
        if self._trainer and self._trainer.is_running:
            self._trainer.nudge()
        else:
            self._trainer = BackgroundProcess(keep_training, self.study.folder, deliver=self._from_trainer)

    def finish(self) -> None:
        if not self.finishing.is_running:
            _ = self.loop.schema
            self.finishing = Finishing(self.finishing.result, is_running=True, step="Starting")
            self._finisher = BackgroundProcess(
                finish_and_send, self.study.folder, self.finish_options, deliver=self._from_finisher
            )

    def stop_finishing(self) -> None:
        if self._finisher:
            self._finisher.close()
            self.finishing = Finishing(read_finished(self.study.folder))

    def close(self) -> None:
        self.stop_finishing()
        if self._trainer:
            self._trainer.close()
        with self.lock:
            self.study.close()
        self._only_one.release()

    def _from_trainer(self, message: Any) -> None:
        if isinstance(message, Advice):
            self.loop.advice = message
        elif isinstance(message, Assessment):
            self.loop.review, self.trainer_error = message, ""
        elif isinstance(message, Failure):
            self.trainer_error = message.message
            logger.warning(f"The model stopped learning: {message.message}. Answers are still saved.")

    def _from_finisher(self, message: Any) -> None:
        if isinstance(message, Message):
            if message.level < logging.WARNING:
                self.finishing.step, self.finishing.fraction = message.text, message.fraction
        elif isinstance(message, Failure):
            self.finishing = Finishing(self.finishing.result, error=self.finishing.error or message.message)
        else:
            self.finishing = Finishing(message)
