"""Try ways to prompt on the validation split, a few cases at a time, and choose between them."""

import time
from collections.abc import Sequence

from pydantic import BaseModel

from dragon_baseline.learners.base import Skipped, TrainingSetup
from dragon_baseline.learners.prompt.forms.base import Answers
from dragon_baseline.learners.prompt.model import PromptModel, Style
from dragon_baseline.metrics.validation import Validator
from dragon_baseline.task.cases import Case
from dragon_baseline.task.sampling import shuffle
from dragon_baseline.task.target import Probabilities


class StyleTrial:
    """Every trial reads the cases in the same random sequence, so that their losses can be compared."""

    def __init__(self, setup: TrainingSetup, model: PromptModel, chunk_cases: int) -> None:
        self.setup, self.model, self.chunk_cases = setup, model, chunk_cases
        self.unread = shuffle(setup.validation, setup.seed)
        self.read: list[Case] = []
        self.answers: Answers = []
        self.seconds = 0.0

    def read_on(self) -> None:
        chunk, self.unread, started = self.unread[: self.chunk_cases], self.unread[self.chunk_cases :], time.monotonic()
        self.answers += self.model.ask(chunk)
        self.read += chunk
        self.seconds += time.monotonic() - started

    def probabilities(self, cases: list[Case]) -> Probabilities:
        """Calibrate the model on these cases, which have been read, and give its probabilities for them."""
        by_uid = {case.uid: answer for case, answer in zip(self.read, self.answers, strict=True)}
        form, answers = self.model.form, [by_uid[case.uid] for case in cases]
        self.model.calibration = form.calibrate(answers, Validator(self.setup.target, cases))
        return form.probabilities(answers, cases, self.model.calibration)

    def loss(self) -> float:
        return Validator(self.setup.target, self.read).loss(self.probabilities(self.read))

    def give_up_if_behind(self, earlier: Probabilities) -> None:
        """`earlier` holds another candidate's probabilities for the whole validation split."""
        target, cases = self.setup.target, self.setup.validation
        theirs = {case.uid: label for case, label in zip(cases, target.decide(earlier, cases), strict=True)}
        ours = target.decide(self.probabilities(self.read), self.read)
        if scores := Validator(target, self.read).trails(ours, [theirs[case.uid] for case in self.read]):
            figures = "{:.3f} against {:.3f}".format(*scores)
            raise Skipped(f"it was clearly behind on {len(ours)} validation cases, with {figures}")


class TrialRecord(BaseModel):
    style: Style
    loss: float  # as a share of the loss of not reading the reports
    cases: int  # of the validation split
    seconds_to_finish: float  # for the rest of that split and the test split


def choose_trial(records: Sequence[TrialRecord], seconds_left: float) -> tuple[int, str]:
    """The position of the lowest loss that can finish in time, or else of the fastest trial, and the reason.

    It takes seconds and not a clock, because every trial has to be held against the same time.
    """
    chosen = min(records, key=lambda one: (max(one.seconds_to_finish, seconds_left), one.loss))
    lowest = min(records, key=lambda one: one.loss)
    figure = f"{chosen.loss:.3f} on {chosen.cases} validation cases"
    if len(records) == 1:
        reason = f"only {chosen.style} was tried, with a loss of {figure}"
    elif chosen.loss <= lowest.loss:
        others = " and ".join(f"{one.loss:.3f}" for one in records if one is not chosen)
        reason = f"the lowest loss chose {chosen.style}: {figure}, against {others}"
    else:
        reason = (
            f"time chose {chosen.style}, with a loss of {figure}: {lowest.style} had {lowest.loss:.3f}, "
            f"but needed {lowest.seconds_to_finish:.0f} s, and {max(seconds_left, 0):.0f} s were left"
        )
    return records.index(chosen), reason
