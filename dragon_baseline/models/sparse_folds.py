"""Cross-fit the sparse learner, and measure its learning curve.

That takes some twenty trainings of a second or so, which is less than it takes to start a process for each. So they
run in this process, and the time of the first one tells how many others fit.
"""

import math
import statistics
import time
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from pydantic import BaseModel, Field

from dragon_baseline.learners.base import Predictor, Trained, TrainingSetup
from dragon_baseline.learners.plan import CandidatePlan
from dragon_baseline.learners.sparse.learner import NAME, SparseLearner
from dragon_baseline.log import log_progress
from dragon_baseline.models.confidence import decide
from dragon_baseline.models.ensemble import Ensemble, predict_in_chunks
from dragon_baseline.models.folds import Fold, FoldPredictions, Folds
from dragon_baseline.pipeline.selection import Blend
from dragon_baseline.runtime.clock import Clock
from dragon_baseline.settings import Settings
from dragon_baseline.task.cases import Case
from dragon_baseline.task.classes import Classes
from dragon_baseline.task.folds import fit_in_turn
from dragon_baseline.task.kinds import kind_of
from dragon_baseline.task.sampling import shuffle, split_off_outsized

CURVE_SHARES = (0.25, 0.5)  # of a fold's training reports
FIRST_SHARE = 0.6  # of the time goes on the first fold's clock, of which the learner trains for half
# The cost of the training on all reports against a fold's: what is set aside for it, and the least that it needs.
FINAL_COST, LEAST_FINAL_COST = 2.0, 1.4
# With fewer validation reports than the first number, the choices of five folds are pooled.
ENOUGH_TO_CHOOSE_ON, MOST_TO_CHOOSE_ON = 300, 1_000

Choices = dict[str, float]


class SparseSteps(BaseModel):
    """What the clock allowed. A recorded plan repeats just these steps."""

    most_cases: int = Field(ge=1)
    quick: bool = False  # as in the learner's own plan
    pooled_choices: bool = False
    folds: int = Field(default=1, ge=1, le=5)
    curve: bool = False
    refit: bool = True  # or else the first fold's model is saved


class FoldModel(NamedTuple):
    setup: TrainingSetup
    model: Predictor
    predictions: FoldPredictions

    @property
    def ensemble(self) -> Ensemble:
        return Ensemble(self.setup.target, Blend({NAME: 1.0}, 1.0), {NAME: self.model})


class SparseFolds:
    def __init__(self, folds: Folds, settings: Settings, clock: Clock, recorded: SparseSteps | None) -> None:
        """Train on as many folds as `clock` allows, and leave time on it for the training on all reports."""
        self._folds, self._clock, self._recorded = folds, clock, recorded
        self._settings = settings.model_copy(update={"learners": [NAME]})
        self._choices: list[Choices] = []  # as made with each fold for validation, or once
        self.seconds = 0.0  # of one fold
        self.steps = SparseSteps(most_cases=len(folds.cases))
        if recorded:
            self.steps.most_cases, self.steps.quick = recorded.most_cases, recorded.quick
        self.tested = self._cross_fit()
        self.steps.curve = (
            recorded.curve if recorded else self._has_time_for(sum(CURVE_SHARES) * 1.5 * len(self.tested))
        )
        self.curve = self._learning_curve() if self.steps.curve else {}

    def train(self, setup: TrainingSetup, cases: list[Case], fold: int | None = None) -> Trained:
        """Train on these cases with the choices that were made, leaving out those that were made on `fold`."""
        made = [own for at, own in enumerate(self._choices) if at != fold or not self.steps.pooled_choices]
        choices = {name: statistics.median(own[name] for own in made) for name in (made[0] if made else [])}
        return self._train(replace(setup, train=cases, validation=cases[:1], settings=self._settings), choices)

    def _train(self, setup: TrainingSetup, choices: Choices) -> Trained:
        ordinary, outsized = split_off_outsized(shuffle(setup.train, setup.seed))
        cases = [*ordinary, *outsized][: self.steps.most_cases]
        learner = SparseLearner(replace(setup, train=cases), self._plan(len(cases), choices))
        return next(learner.attempts(Clock(math.inf))).train()

    def _plan(self, cases: int, choices: Choices) -> dict[str, CandidatePlan]:
        return {NAME: {"train_cases": cases, "choices": choices, "quick": self.steps.quick}}

    def _has_time_for(self, trainings: float) -> bool:
        return self._clock.left > (1.3 * trainings + FINAL_COST) * self.seconds

    def _cross_fit(self) -> list[FoldModel]:
        folds, recorded, first = self._folds.each, self._recorded, self._folds.each[0]
        started = time.monotonic()
        tested = [self._first_fold()]
        self.seconds = 1.15 * (time.monotonic() - started)
        self.steps.refit = recorded.refit if recorded else self._clock.left > LEAST_FINAL_COST * self.seconds
        can_pool = self._choices and len(first.validation) < ENOUGH_TO_CHOOSE_ON and self._has_time_for(2 * len(folds))
        if recorded.pooled_choices if recorded else can_pool:
            self._choices = [self._choose_on(fold) for fold in folds]
            self.steps.pooled_choices, tested = True, [self._fit_fold(0)]

        def fit(at: int) -> FoldModel:
            log_progress(f"{self._folds.name}, cross-fitting", at / len(folds))
            return self._fit_fold(at)

        fit_in_turn(
            recorded.folds if recorded else len(folds), fit, lambda: bool(recorded) or self._has_time_for(1), tested
        )
        self.steps.folds = len(tested)
        return tested

    def _first_fold(self) -> FoldModel:
        """Here the learner keeps to the clock itself, which tells how many reports it has room for."""
        fold = self._folds.each[0]
        makes_choices = kind_of(self._folds.labels.label_type) is Classes
        setup = self._folds.setup(fold.train if makes_choices else all_training_cases(fold), self._settings)
        if makes_choices:
            setup = replace(setup, validation=fold.validation[:MOST_TO_CHOOSE_ON])
        plan = self._plan(min(self.steps.most_cases, len(setup.train)), {}) if self._recorded else None
        learner = SparseLearner(setup, plan)
        learner.may_cross_fit = False  # the folds do that here, and are timed by this one
        trained = next(learner.attempts(Clock.starting_now(FIRST_SHARE * self._clock.left))).train()
        if trained.plan["train_cases"] < len(setup.train):
            self.steps.most_cases = trained.plan["train_cases"]
        self.steps.quick, self._choices = trained.plan["quick"], [trained.plan["choices"]] * makes_choices
        return self._test(fold, setup, trained)

    def _choose_on(self, fold: Fold) -> Choices:
        setup = self._folds.setup(all_training_cases(fold), self._settings)
        return self._train(replace(setup, validation=fold.test_cases), {}).plan["choices"]

    def _fit_fold(self, at: int, share: float = 1.0) -> FoldModel:
        fold = self._folds.each[at]
        cases = shuffle(all_training_cases(fold), self._folds.seed)[: self._training_size(fold, share)]
        setup = self._folds.setup(cases, self._settings)
        return self._test(fold, setup, self.train(setup, cases, at))

    def _training_size(self, fold: Fold, share: float) -> int:
        return math.ceil(share * min(len(all_training_cases(fold)), self.steps.most_cases))

    def _test(self, fold: Fold, setup: TrainingSetup, trained: Trained) -> FoldModel:
        probabilities = predict_in_chunks(setup.target, trained.model, fold.test_cases)
        return FoldModel(setup, trained.model, decide(setup.target, probabilities, fold.test_cases))

    def _learning_curve(self) -> dict[int, Sequence[FoldPredictions]]:
        """The predictions for the tested folds, by the number of reports that were trained on."""
        first, curve = self._folds.each[0], dict[int, Sequence[FoldPredictions]]()
        for share in CURVE_SHARES:
            log_progress(f"{self._folds.name}, learning curve", share)
            curve[self._training_size(first, share)] = [
                self._fit_fold(at, share).predictions for at in range(len(self.tested))
            ]
        return curve | {self._training_size(first, 1): [fold.predictions for fold in self.tested]}


def all_training_cases(fold: Fold) -> list[Case]:
    return fold.train if fold.validation is fold.train else [*fold.train, *fold.validation]
