"""The encoder learner: one encoder with all the time that it needs, then more while time is spare."""

import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import torch

from dragon_baseline.errors import InputError
from dragon_baseline.learners.base import Attempt, Learner, Predictor, TooSlow, Trained, TrainingSetup
from dragon_baseline.learners.encoder.fine_tuning import EncoderPlan, fine_tune
from dragon_baseline.learners.encoder.model import EncoderModel
from dragon_baseline.learners.encoder.pretrained import BASE_MODEL, LARGE_MODEL, SMALL_MODEL, Pretrained
from dragon_baseline.learners.encoder.recipe import enough_epochs, plan_recipe
from dragon_baseline.learners.encoder.speed import measure_speed, measure_workload
from dragon_baseline.learners.plan import CandidatePlan, parse
from dragon_baseline.log import logger
from dragon_baseline.metrics.validation import Rating
from dragon_baseline.runtime.clock import Clock
from dragon_baseline.runtime.device import Device, detect_hardware, release_memory
from dragon_baseline.settings import Settings
from dragon_baseline.task.table import order_models
from dragon_baseline.task.target import Target
from dragon_baseline.text.layout import Layout

BASE_MODEL_COST = 4  # against the small model, layer for layer
LARGE_MODEL_BYTES = 10 * 2**30
SPARE_SHARE = 0.4  # of the last encoder's time; with less, another one is not worth starting


class EncoderLearner(Learner):
    def __init__(self, setup: TrainingSetup, recorded: dict[str, CandidatePlan] | None = None) -> None:
        super().__init__(setup, recorded)
        settings = setup.settings
        self.hardware = detect_hardware(settings)
        self.precision = settings.precision or self.hardware.precision
        torch.set_num_threads(self.hardware.threads)
        self._found: dict[str, Pretrained] = {}
        self._loaded: dict[str, Any] = {}
        self._last: tuple[EncoderPlan, Rating] | None = None  # of the attempt before, unless it failed
        self.plans = {name: parse(EncoderPlan, plan) for name, plan in (recorded or {}).items()}
        planned = [plan.recipe.model for plan in self.plans.values()]
        named = planned or order_models(setup.task_name, settings.model)
        self.models = named or [self._default_model()]
        try:
            for name in self.models:
                self._find(name)
            self._loaded[self.models[0]] = self._find(self.models[0]).load_backbone()
        except InputError as error:
            if named:
                raise
            # The user set nothing wrong, so the other learners still answer.
            logger.warning(f"No encoder is trained. {error}")
            self.models = []

    def plan(self, clock: Clock) -> dict[str, CandidatePlan]:
        plans = self.plans or {_name(0): self._plan(model, 0, clock) for model in self.models[:1]}
        return {name: plan.model_dump(mode="json") for name, plan in plans.items()}

    def attempts(self, clock: Clock) -> Iterator[Attempt]:
        if self.recorded is not None:
            for name, plan in self.plans.items():
                yield Attempt(name, partial(self._carry_out, name, plan, clock))
            return
        for index in range(self.setup.settings.max_encoders if self.models else 0):
            started = time.monotonic()
            model = self._next_model(index, clock)
            self._last = None
            yield Attempt(_name(index), partial(self._train, model, index, clock))
            if self._last is None:  # it failed, which another model may not, but another seed would
                self.models = [other for other in self.models if other != model]
                if not self.models:
                    return
            elif self._last[1].is_perfect or clock.left < SPARE_SHARE * (time.monotonic() - started):
                return

    @staticmethod
    def load(folder: Path, target: Target, layout: Layout, settings: Settings) -> Predictor:
        return EncoderModel.load(folder, target, layout, settings)

    def _default_model(self) -> str:
        if self.hardware.device == "cpu":
            return SMALL_MODEL
        roomy = self.hardware.device == "cuda" and self.hardware.free_bytes >= LARGE_MODEL_BYTES
        return LARGE_MODEL if roomy else BASE_MODEL

    def _next_model(self, index: int, clock: Clock) -> str:
        """The models take turns. A CPU with much time left moves up from the small default model."""
        if index == 1 and self._last and self.models == [SMALL_MODEL] and not self.setup.settings.model:
            recipe = self._last[0].recipe
            per_epoch = recipe.expected_seconds["training"] / max(recipe.expected_epochs, 0.01)
            needed = BASE_MODEL_COST * per_epoch * 1.3 * enough_epochs(recipe.train_cases)
            if recipe.focus_words is None and needed * 12 / recipe.layers < clock.left:
                self.models = [SMALL_MODEL, BASE_MODEL]
        return self.models[index % len(self.models)]

    def _find(self, model: str) -> Pretrained:
        if model not in self._found:
            self._found[model] = Pretrained.find(model, self.setup.settings.model_folders)
        return self._found[model]

    def _backbone(self, model: str) -> Any:
        if model not in self._loaded:
            self._loaded.clear()
            release_memory()
            self._loaded[model] = self._find(model).load_backbone()
        return self._loaded[model]

    def _plan(self, model: str, index: int, clock: Clock) -> EncoderPlan:
        job, pretrained = self.setup, self._find(model)
        shape = pretrained.shape()
        speed = measure_speed(self._backbone(model), shape, Device(self.hardware, self.precision))
        workload = measure_workload(job, pretrained.tokenizer)
        recipe = plan_recipe(
            shape, workload, self.hardware, job.settings, speed=speed, seconds=clock.left, seed=job.seed + index
        )
        return EncoderPlan(hardware=self.hardware, speed=round(speed), recipe=recipe)

    def _train(self, model: str, index: int, clock: Clock) -> Trained:
        plan = self._plan(model, index, clock)
        if plan.recipe.expected_epochs * len(self.setup.train) < 1:
            raise TooSlow
        trained = self._carry_out(_name(index), plan, clock)
        self._last = plan, self.validator.rate(trained.validation_probabilities)
        return trained

    def _carry_out(self, name: str, plan: EncoderPlan, clock: Clock) -> Trained:
        recipe = plan.recipe
        logger.info(f"{name}: {'; '.join(recipe.reasons[1:3])}")
        backbone = self._backbone(recipe.model)
        del self._loaded[recipe.model]  # training changes it
        return fine_tune(
            name,
            plan,
            backbone,
            self._find(recipe.model).tokenizer,
            job=self.setup,
            device=Device(self.hardware, recipe.precision),
            validator=self.validator,
            clock=clock,
        )


def _name(index: int) -> str:
    return f"encoder-{index + 1}"
