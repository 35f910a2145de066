"""The sparse learner trains one model, on as many cases as its time allows."""

import time
import warnings
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

from pydantic import BaseModel, Field
from sklearn.exceptions import ConvergenceWarning

from dragon_baseline.learners.base import Attempt, Learner, Predictor, Trained
from dragon_baseline.learners.plan import CandidatePlan, parse
from dragon_baseline.learners.sparse.classes import ClassModel
from dragon_baseline.learners.sparse.numbers import NumberModel
from dragon_baseline.learners.sparse.tags import TagModel
from dragon_baseline.log import logger
from dragon_baseline.runtime.clock import Clock
from dragon_baseline.settings import Settings
from dragon_baseline.task.cases import count_characters
from dragon_baseline.task.classes import Classes
from dragon_baseline.task.numbers import Numbers
from dragon_baseline.task.sampling import sample, shuffle
from dragon_baseline.task.tags import Tags
from dragon_baseline.task.target import Target
from dragon_baseline.text.layout import Layout

NAME = "sparse"
MODELS: dict[type[Target], Any] = {Classes: ClassModel, Numbers: NumberModel, Tags: TagModel}
SHARE_ALONE, SHARE_WITH_OTHERS = 0.5, 0.2  # of the time that is left, for training
MOST_CHARACTERS = 12_000_000  # keeps the features within about 2 GB


class SparsePlan(BaseModel):
    train_cases: int = Field(ge=1)
    expected_seconds: dict[str, float] = {}
    reasons: list[str] = []


class SparseLearner(Learner):
    def plan(self, clock: Clock) -> dict[str, CandidatePlan]:
        job = self.setup
        # Splitting a sample into words tells how fast this machine runs Python.
        probe = sample(job.train, characters=40_000, seed=job.seed)
        started = time.process_time()
        for report in job.layout.reports(probe):
            _ = report.anchors
        unit = max(time.process_time() - started, 0.001) / max(count_characters(probe), 10_000)
        per_character = unit * MODELS[type(job.target)].training_cost(job.target)
        seconds = clock.left * (SHARE_ALONE if job.settings.taking_part == [NAME] else SHARE_WITH_OTHERS)
        cases = sample(job.train, characters=min(seconds / per_character, MOST_CHARACTERS), seed=job.seed, fewest=20)
        plan = SparsePlan(
            train_cases=len(cases),
            expected_seconds={"training": round(per_character * count_characters(cases), 1)},
            reasons=[f"{seconds:.0f} s allow {len(cases)} of {len(job.train)} training cases"],
        )
        return {NAME: plan.model_dump()}

    def attempts(self, clock: Clock) -> Iterator[Attempt]:
        plans = self.plan(clock) if self.recorded is None else self.recorded
        if NAME in plans:
            yield Attempt(NAME, partial(self._train, parse(SparsePlan, plans[NAME])))

    def _train(self, plan: SparsePlan) -> Trained:
        job = self.setup
        cases = shuffle(job.train, job.seed)[: plan.train_cases]
        if len(cases) < len(job.train):
            logger.warning(f"{NAME} has room for {len(cases)} of {len(job.train)} training cases.")
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            model = MODELS[type(job.target)].fit(job.target, job.layout, cases, self.validator)
        return Trained(model, model.predict_proba(job.validation), plan.model_dump())

    @staticmethod
    def load(folder: Path, target: Target, layout: Layout, settings: Settings) -> Predictor:
        return MODELS[type(target)].load(folder, target, layout)
