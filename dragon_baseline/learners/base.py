"""What a learner is given, and what it gives back."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from dragon_baseline.learners.plan import CandidatePlan
from dragon_baseline.metrics.validation import Validator
from dragon_baseline.runtime.clock import Clock
from dragon_baseline.settings import Settings
from dragon_baseline.task.cases import Case, Wording
from dragon_baseline.task.sampling import Size
from dragon_baseline.task.target import Probabilities, Target
from dragon_baseline.text.layout import Layout


@dataclass(frozen=True)
class TrainingSetup:
    """A learner never sees the test cases, only their size."""

    task_name: str
    target: Target
    layout: Layout
    train: list[Case]
    validation: list[Case]  # never empty
    test_size: Size
    settings: Settings
    seed: int
    slot_names: tuple[str, ...] = ()  # where the user's table gives them
    wordings: tuple[Wording, ...] = ()  # likewise
    checkpoint_folder: Path | None = None  # outlives the learner's process, which is started again if it dies


class Predictor(Protocol):
    def predict_proba(self, cases: Sequence[Case]) -> Probabilities: ...

    def save(self, folder: Path) -> None: ...


@dataclass(frozen=True)
class Trained:
    model: Predictor
    validation_probabilities: Probabilities
    plan: CandidatePlan  # as carried out
    chunk_characters: int = 200_000  # of the test split, between two looks at the clock
    remarks: Callable[[], list[str]] = list  # warnings, once the test split has been predicted


@dataclass(frozen=True)
class Attempt:
    """A candidate that is yet to be trained. If that fails, the learner's next attempt still gets its turn."""

    name: str
    train: Callable[[], Trained]


class Skipped(Exception):
    """A candidate is given up. The message says why."""


class TooSlow(Skipped):
    def __init__(self) -> None:
        super().__init__("too little time was left")


class Learner(ABC):
    uses_gpu = False  # if so, it need not wait for the sparse learner

    def __init__(self, setup: TrainingSetup, recorded: dict[str, CandidatePlan] | None = None) -> None:
        """Runs while earlier learners work: the place to load things, and to raise InputError on a setting.

        With `recorded` plans, the learner makes exactly those candidates.
        """
        self.setup = setup
        self.recorded = recorded
        self.validator = Validator(setup.target, setup.validation)
        # The validation probabilities of the candidates that had finished when this learner's turn came.
        self.earlier: list[Probabilities] = []

    @abstractmethod
    def plan(self, clock: Clock) -> dict[str, CandidatePlan]:
        """What the learner would do, without training."""

    @abstractmethod
    def attempts(self, clock: Clock) -> Iterator[Attempt]:
        """The candidates, one at a time. Each leaves the time to predict the test split."""

    @staticmethod
    @abstractmethod
    def load(folder: Path, target: Target, layout: Layout, settings: Settings) -> Predictor:
        """Open a model that `Predictor.save` wrote."""
