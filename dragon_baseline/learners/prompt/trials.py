"""Try ways of prompting on validation cases, and give up on those that cannot win."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, field

from dragon_baseline.learners.base import Skipped, TrainingSetup
from dragon_baseline.learners.prompt.forms.base import Answers
from dragon_baseline.learners.prompt.meter import Meter
from dragon_baseline.learners.prompt.model import PromptModel
from dragon_baseline.log import log_progress
from dragon_baseline.metrics.validation import Validator
from dragon_baseline.runtime.clock import Clock
from dragon_baseline.task.cases import Case
from dragon_baseline.task.labels import Label
from dragon_baseline.task.sampling import Size, shuffle
from dragon_baseline.task.target import Probabilities

FEWEST_TO_JUDGE = 8


@dataclass
class Trial:
    """One model's way through the validation split, which it reads in a fixed random order."""

    job: TrainingSetup
    model: PromptModel
    chunk_cases: int
    answers: Answers = field(default_factory=list)
    seconds: float = 0.0

    def __post_init__(self) -> None:
        self._cases = shuffle(self.job.validation, self.job.seed)

    @property
    def read(self) -> list[Case]:
        return self._cases[: len(self.answers)]

    @property
    def unread(self) -> list[Case]:
        return self._cases[len(self.answers) :]

    def read_on(self, meter: Meter | None) -> None:
        started = time.monotonic()
        self.answers += self.model.ask(self.unread[: self.chunk_cases])
        self.seconds += time.monotonic() - started
        if meter:
            meter.observe(self.model.style, Size.of(self.read), self.seconds)

    def seconds_to_finish(self, meter: Meter) -> float:
        """For the rest of the validation split and the test split, at its own pace."""
        meter.observe(self.model.style, Size.of(self.read), self.seconds)
        return sum(meter.seconds(self.model.style, size) for size in (Size.of(self.unread), self.job.test_size))

    def loss(self) -> float:
        validator = Validator(self.job.target, self.read)
        return validator.loss(self._probabilities(validator))

    def give_up_if_behind(self, rivals: Sequence[dict[str, Label]]) -> None:
        """`rivals` holds each one's predictions, by uid."""
        if rivals and len(self.answers) >= FEWEST_TO_JUDGE:
            validator = Validator(self.job.target, self.read)
            ours = self.job.target.decide(self._probabilities(validator), self.read)
            for rival in rivals:
                if scores := validator.trails(ours, [rival[case.uid] for case in self.read]):
                    figures = "{:.3f} against {:.3f}".format(*scores)
                    raise Skipped(f"it was clearly behind on {len(ours)} validation cases, with {figures}")

    def finish(self, name: str, meter: Meter | None, rivals: Sequence[dict[str, Label]], clock: Clock) -> Probabilities:
        """Read the rest, calibrate the model, and give its probabilities in the split's own order."""
        judged = 0
        while True:
            if len(self.answers) >= 2 * judged or not self.unread:
                self.give_up_if_behind(rivals)
                judged = len(self.answers)
            # A partial test split only counts when nothing else has finished.
            if meter and self.answers and rivals and self.seconds_to_finish(meter) > clock.left:
                raise Skipped("it could not have finished the test split in time")
            if not self.unread:
                break
            self.read_on(meter)
            log_progress(f"{name}, validating", len(self.answers) / len(self._cases))
        by_uid = {case.uid: answer for case, answer in zip(self.read, self.answers, strict=True)}
        self.answers, self._cases = [by_uid[case.uid] for case in self.job.validation], self.job.validation
        return self._probabilities(Validator(self.job.target, self.read))

    def _probabilities(self, validator: Validator) -> Probabilities:
        form = self.model.prompter.form
        self.model.calibration = form.calibrate(self.answers, validator)
        return form.probabilities(self.answers, self.read, self.model.calibration)
