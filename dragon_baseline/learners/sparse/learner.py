"""The sparse learner trains one model, on as many cases as its time allows."""

import time
import warnings
from collections.abc import Iterator
from functools import cached_property, partial
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from pydantic import BaseModel, Field, field_validator
from sklearn.exceptions import ConvergenceWarning

from dragon_baseline.learners.base import Attempt, Learner, Predictor, Trained, TrainingSetup
from dragon_baseline.learners.plan import CandidatePlan, parse
from dragon_baseline.learners.sparse.classes import FOLDS, KEYWORDS_SHARE, MENTIONS_SHARE, SHARES, ClassModel
from dragon_baseline.learners.sparse.linear import MANY_CLASSES, STRENGTHS
from dragon_baseline.learners.sparse.numbers import NumberModel
from dragon_baseline.learners.sparse.tags import TagModel
from dragon_baseline.log import logger
from dragon_baseline.runtime.clock import Clock
from dragon_baseline.runtime.hardware import has_nvidia_card
from dragon_baseline.settings import Settings
from dragon_baseline.task.cases import Case, count_characters
from dragon_baseline.task.classes import Classes
from dragon_baseline.task.numbers import Numbers
from dragon_baseline.task.sampling import sample, shuffle, split_off_outsized
from dragon_baseline.task.tags import Tags
from dragon_baseline.task.target import Target
from dragon_baseline.text.anchors import find_anchors
from dragon_baseline.text.layout import Layout

NAME = "sparse"
MODELS: dict[type[Target], Any] = {Classes: ClassModel, Numbers: NumberModel, Tags: TagModel}
SHARE_ALONE, SHARE_WITH_OTHERS = 0.6, 0.4  # at most, of the time that predicting the test split leaves
MOST_CHARACTERS = 12_000_000  # keeps the features within about 2 GB
FEWEST_CASES = 20
PREDICTING_COST = 12  # relative to splitting the text into words, as is each model's `training_cost`
# The estimate of the training time can be off by this factor. With less room than that, a trial run is timed first.
UNCERTAINTY = 2
TRIAL_SHARE = 0.15  # of the time for training
LEAST_GROWTH = 1.3  # in cases, for training once more to be worth it
SMALL_VALIDATION = 100  # cases


class SparsePlan(BaseModel):
    train_cases: int = Field(ge=1)
    quick: bool = False  # whether many classes are fitted together, which is faster and a little less accurate
    cross_fit: bool = False  # whether the training cases help a small validation split to choose
    # For classes, what was chosen on validation. A plan that has these chooses nothing anew.
    choices: dict[str, Annotated[float, Field(gt=0, allow_inf_nan=False)]] = {}
    expected_seconds: dict[str, float] = {}
    reasons: list[str] = []

    @field_validator("choices")
    @classmethod
    def _check_choices(cls, choices: dict[str, float]) -> dict[str, float]:
        if choices and choices.keys() - {MENTIONS_SHARE, KEYWORDS_SHARE} != {*STRENGTHS, *SHARES}:
            raise ValueError(f"it must be empty, or have {', '.join([*STRENGTHS, *SHARES])}")
        return choices


def measure_splitting_pace(setup: TrainingSetup) -> float:
    """Seconds a character to split text into words, which tells how fast this machine runs Python."""
    cases = sample(split_off_outsized(setup.train)[0], characters=40_000, seed=setup.seed)
    started = time.monotonic()
    for report in setup.layout.reports(cases):
        find_anchors(report.words, report.gaps, report.passages, report.lexicon)
    return max(time.monotonic() - started, 0.001) / max(count_characters(cases), 10_000)


class SparseLearner(Learner):
    may_cross_fit = True

    def plan(self, clock: Clock) -> dict[str, CandidatePlan]:
        return {NAME: self._estimate(self._allowance(clock)).model_dump()}

    def attempts(self, clock: Clock) -> Iterator[Attempt]:
        if self.recorded is None:
            yield Attempt(NAME, partial(self._train_in_time, clock))
        elif NAME in self.recorded:
            plan = parse(SparsePlan, self.recorded[NAME])
            yield Attempt(NAME, lambda: self._warn_of_cut(self._train(plan)))

    @cached_property
    def _cases(self) -> list[Case]:
        """The training cases in the order in which they are taken: at random, but outsized ones last."""
        ordinary, outsized = split_off_outsized(shuffle(self.setup.train, self.setup.seed))
        return ordinary + outsized

    @cached_property
    def _splitting_pace(self) -> float:
        return measure_splitting_pace(self.setup)

    def _allowance(self, clock: Clock) -> float:
        """Seconds for training. An encoder on a GPU runs beside this learner, and so needs none of its time."""
        settings = self.setup.settings
        beside_encoder = settings.device != "cpu" and "prompt" not in settings.taking_part and has_nvidia_card()
        share = SHARE_ALONE if settings.taking_part == [NAME] or beside_encoder else SHARE_WITH_OTHERS
        characters = self.setup.test_size.characters + count_characters(self.setup.validation)
        return share * max(clock.left - self._splitting_pace * PREDICTING_COST * characters, clock.left / 2)

    def _estimated_pace(self, *, quick: bool) -> float:
        target = self.setup.target
        if isinstance(target, Classes):
            return self._splitting_pace * ClassModel.training_cost(target, quick=quick)
        return self._splitting_pace * MODELS[type(target)].training_cost(target)

    def _estimate(self, seconds: float) -> SparsePlan:
        """The plan for this much time, before any training has been timed."""
        target, plan = self.setup.target, self._plan(seconds, self._estimated_pace(quick=False), quick=False)
        is_short_of_time = plan.train_cases < len(split_off_outsized(self._cases)[0])
        if is_short_of_time and isinstance(target, Classes) and max(map(len, target.names)) > MANY_CLASSES:
            return self._plan(seconds, self._estimated_pace(quick=True), quick=True)
        # Cross-fitting makes the features only once, so it costs less than training anew for each fold.
        has_time = FOLDS / 2 * plan.expected_seconds["training"] <= seconds and not is_short_of_time
        is_needed = isinstance(target, Classes) and len(self.setup.validation) <= SMALL_VALIDATION
        return plan.model_copy(update={"cross_fit": has_time and is_needed and self.may_cross_fit})

    def _plan(self, seconds: float, pace: float, *, quick: bool) -> SparsePlan:
        """As many cases as fit, at `pace` seconds a character."""
        ends = np.cumsum([case.characters for case in self._cases])
        fitting = int(np.searchsorted(ends, min(seconds / pace, MOST_CHARACTERS), side="right"))
        count = max(fitting, min(FEWEST_CASES, len(split_off_outsized(self._cases)[0])))
        return SparsePlan(
            train_cases=count,
            quick=quick,
            expected_seconds={"training": round(pace * ends[count - 1], 1)},
            reasons=[f"{seconds:.0f} s allow {count} of {len(ends)} training cases"],
        )

    def _train_in_time(self, clock: Clock) -> Trained:
        """Train on all cases if they surely fit. Otherwise time a trial run, and train anew on as many as then fit."""
        training = Clock.starting_now(self._allowance(clock))
        plan = self._estimate(training.left / UNCERTAINTY)
        if plan.train_cases < len(self._cases):
            plan = self._estimate(TRIAL_SHARE * training.left).model_copy(update={"quick": plan.quick})
        while True:
            started = time.monotonic()
            trained = self._train(plan)
            pace = (time.monotonic() - started) / max(count_characters(self._cases[: plan.train_cases]), 1)
            # On few cases most of the time is a fixed cost, which would make all of them seem far too slow.
            pace = min(pace, UNCERTAINTY * self._estimated_pace(quick=plan.quick))
            larger = self._plan(training.left, pace, quick=plan.quick)
            is_worth_it = larger.train_cases >= min(LEAST_GROWTH * plan.train_cases, len(self._cases))
            if not is_worth_it or larger.train_cases == plan.train_cases:
                return self._warn_of_cut(trained)
            plan = larger

    def _train(self, plan: SparsePlan) -> Trained:
        target, layout, cases = self.setup.target, self.setup.layout, self._cases[: plan.train_cases]
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            if isinstance(target, Classes):
                classes = ClassModel.fit(
                    target,
                    layout,
                    cases,
                    self.validator,
                    plan.choices,
                    quick=plan.quick,
                    cross_fitted=plan.cross_fit,
                    wordings=self.setup.wordings,
                )
                return Trained(
                    classes, classes.validation_probabilities, plan.model_dump() | {"choices": classes.choices}
                )
            model = MODELS[type(target)].fit(target, layout, cases)
        return Trained(model, model.predict_proba(self.setup.validation), plan.model_dump())

    def _warn_of_cut(self, trained: Trained) -> Trained:
        if (count := trained.plan["train_cases"]) < len(self._cases):
            logger.warning(f"{NAME} has room for {count} of {len(self._cases)} training cases.")
        return trained

    @staticmethod
    def load(folder: Path, target: Target, layout: Layout, settings: Settings) -> Predictor:
        return MODELS[type(target)].load(folder, target, layout)
