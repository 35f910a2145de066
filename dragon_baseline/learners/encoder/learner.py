"""The encoder learner: on a CPU first a probe, then one fine-tuned encoder, and more while time is spare."""

import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import torch

from dragon_baseline.errors import InputError, describe_crash
from dragon_baseline.learners.base import Attempt, Learner, Predictor, Skipped, TooSlow, Trained, TrainingSetup
from dragon_baseline.learners.encoder.backup import Backup
from dragon_baseline.learners.encoder.fine_tuning import fine_tune
from dragon_baseline.learners.encoder.model import EncoderModel
from dragon_baseline.learners.encoder.plan import EncoderPlan
from dragon_baseline.learners.encoder.pretrained import (
    BASE_MODEL,
    LARGE_MODEL,
    SMALL_MODEL,
    Pretrained,
)
from dragon_baseline.learners.encoder.probe.model import WEIGHTS_FILE, ProbeModel
from dragon_baseline.learners.encoder.probe.planner import ProbePlanner, wants_probe
from dragon_baseline.learners.encoder.probe.recipe import PROBE, ProbePlan
from dragon_baseline.learners.encoder.recipe import FEWEST_EPOCHS, FEWEST_LAYERS, enough_epochs, plan_recipe
from dragon_baseline.learners.encoder.speed import assume_speed, measure_speed, measure_workload
from dragon_baseline.learners.plan import CandidatePlan, parse
from dragon_baseline.log import logger
from dragon_baseline.metrics.validation import Rating
from dragon_baseline.runtime.clock import Clock
from dragon_baseline.runtime.device import (
    Device,
    choose_precision,
    detect_hardware,
    is_out_of_memory,
    release_memory,
    use_threads,
)
from dragon_baseline.runtime.hardware import DESCRIBED_CARDS
from dragon_baseline.settings import Settings
from dragon_baseline.task.table import order_models
from dragon_baseline.task.target import Target
from dragon_baseline.text.layout import Layout

BASE_MODEL_COST = 4  # against the small model, layer for layer
LARGE_MODEL_BYTES = 10 * 2**30
SPARE_SHARE = 0.4  # of the last encoder's time; with less, another one is not worth starting
FEWEST_SECONDS_AFTER_PROBE = 20
UNLEARNED_LOSS = 0.95  # as a share of the loss of not reading the reports


class EncoderLearner(Learner):
    def __init__(self, setup: TrainingSetup, recorded: dict[str, CandidatePlan] | None = None) -> None:
        super().__init__(setup, recorded)
        settings = setup.settings
        card = settings.described_hardware
        self.hardware = DESCRIBED_CARDS[card][0] if card else detect_hardware(settings)
        self.uses_gpu = self.hardware.device != "cpu"
        use_threads(self.hardware.threads)
        self.plans = {name: parse(EncoderPlan, plan) for name, plan in (recorded or {}).items() if name != PROBE}
        self.probe_plan = parse(ProbePlan, recorded[PROBE]) if recorded and PROBE in recorded else None
        self._backup = Backup(setup.checkpoint_folder if recorded is None else None)
        self._found: dict[str, Pretrained] = {}
        self._loaded: dict[str, Any] = {}
        self._fallbacks: dict[str, dict[str, bool]] = {}  # safer settings for the models that failed once
        self._last: tuple[EncoderPlan, Rating] | None = None  # of the attempt before, unless it failed
        self._probe_rating: Rating | None = None
        planned = [plan.recipe.model for plan in self.plans.values()]
        named = planned or order_models(setup.task_name, settings.model)
        self.models: list[str] = []
        for model in [] if recorded and not planned else named or [self._default_model()]:
            try:
                self._find(model)
                if not (self.models or card):
                    self._backbone(model)
                self.models.append(model)
            except InputError as error:
                # A default model is no mistake of the user's, and in the image nobody could mend one.
                if named and (settings.strict or not settings.drop_bad_models):
                    raise
                logger.warning(f"An encoder is left out. {error}")
        self._probes = ProbePlanner(setup, self.hardware)
        if self.probe_plan:
            self._probes.offer(self._find(self.probe_plan.recipe.model))
        elif recorded is None and self.models and wants_probe(setup, self.hardware):
            if not named:
                self._probes.offer_default()
            self._probes.offer(self._find(self.models[0]))

    def plan(self, clock: Clock) -> dict[str, CandidatePlan]:
        plans: dict[str, ProbePlan | EncoderPlan] = {}
        if probe := self.probe_plan if self.recorded else self._probes.plan(clock):
            plans[PROBE] = probe
            clock = clock.minus(sum(probe.recipe.expected_seconds.values()))
        if self.recorded:
            plans |= self.plans
        elif not probe or self._can_add_to_probe(clock):
            plans |= {_name(0): self._plan(model, 0, clock) for model in self.models[:1]}
        return {name: plan.model_dump(mode="json") for name, plan in plans.items()}

    def attempts(self, clock: Clock) -> Iterator[Attempt]:
        if self.recorded is not None:
            if self.probe_plan:
                yield Attempt(PROBE, partial(self._fit_probes, self.probe_plan, clock))
            for name, plan in self.plans.items():
                yield Attempt(name, partial(self._carry_out, name, plan, clock))
            return
        if self.hardware.device == "cuda":  # a language model may have had the card until now
            self.hardware = detect_hardware(self.setup.settings)
        wanted = self.setup.wanted
        may_probe = self._probes.models and (PROBE in wanted or not wanted)
        if may_probe and self._backup.is_first_try(PROBE) and (probe := self._probes.plan(clock)):
            yield Attempt(PROBE, partial(self._fit_probes, probe, clock))
            rating = self._probe_rating
            if rating and not wanted and (rating.is_perfect or not self._can_add_to_probe(clock)):
                return
        first = self._backup.state.index if self._backup.state else 0
        for index in range(first, self.setup.settings.max_encoders):
            if not self.models:
                return
            if wanted and _name(index) not in wanted:
                continue
            started, model = time.monotonic(), self._next_model(index, clock)
            self._last = None
            yield Attempt(_name(index), partial(self._train, model, index, clock))
            is_short_of_time = clock.left < SPARE_SHARE * (time.monotonic() - started)
            if self._last and not wanted and (self._last[1].is_perfect or is_short_of_time):
                return

    @staticmethod
    def load(folder: Path, target: Target, layout: Layout, settings: Settings) -> Predictor:
        kind = ProbeModel if (folder / WEIGHTS_FILE).is_file() else EncoderModel
        return kind.load(folder, target, layout, settings)

    def _default_model(self) -> str:
        if self.hardware.device == "cpu":
            return SMALL_MODEL
        roomy = self.hardware.device == "cuda" and self.hardware.free_bytes >= LARGE_MODEL_BYTES
        return LARGE_MODEL if roomy else BASE_MODEL

    def _fit_probes(self, plan: ProbePlan, clock: Clock) -> Trained:
        trained = self._probes.carry_out(plan, self._device(plan), clock)
        self._probe_rating = self.validator.rate(trained.validation_probabilities)
        return trained

    def _can_add_to_probe(self, clock: Clock) -> bool:
        """An encoder that is fine-tuned in a hurry only adds noise to the blend."""
        if not self.models or clock.left < FEWEST_SECONDS_AFTER_PROBE:
            return False
        recipe = self._plan(self.models[0], 0, clock).recipe
        is_shallow = recipe.layers < min(FEWEST_LAYERS, self._find(recipe.model).config.num_hidden_layers)
        return recipe.expected_epochs >= min(FEWEST_EPOCHS, recipe.max_epochs) and not (
            is_shallow and not self.setup.settings.layers
        )

    def _device(self, plan: ProbePlan | EncoderPlan) -> Device:
        """A plan that was made for another device may name a precision that this one is slow in."""
        keeps_precision = self.hardware.device in ("cuda", plan.hardware.device)
        return Device(self.hardware, plan.recipe.precision if keeps_precision else "fp32")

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
        pretrained, hardware = self._find(model), self.hardware
        settings = self.setup.settings
        unset = {
            name: value for name, value in self._fallbacks.get(model, {}).items() if getattr(settings, name) is None
        }
        precision = choose_precision(hardware, settings)
        settings = settings.model_copy(update={**unset, "precision": precision})
        shape, workload = pretrained.shape(), measure_workload(self.setup, pretrained.tokenizer)
        length = shape.typical_length(workload, hardware, settings)
        if settings.described_hardware:
            speed = assume_speed(shape, length, DESCRIBED_CARDS[settings.described_hardware][1])
        else:
            speed = measure_speed(self._backbone(model), shape, length, Device(hardware, precision))
        seed = self.setup.seed + index
        recipe = plan_recipe(shape, workload, hardware, settings, speed=speed, seconds=clock.left, seed=seed)
        return EncoderPlan(hardware=hardware, speed=round(speed), recipe=recipe)

    def _train(self, model: str, index: int, clock: Clock) -> Trained:
        try:
            plan = self._interrupted_plan(index) or self._new_plan(model, index, clock)
            trained = self._carry_out(_name(index), plan, clock)
        except Exception as error:
            self._fall_back(model, error)
            raise
        rating = self.validator.rate(trained.validation_probabilities)
        if rating.loss > UNLEARNED_LOSS and self.uses_gpu:
            self._fallbacks.setdefault(model, {"plain_fine_tuning": True})
        self._last = plan, rating
        return trained

    def _new_plan(self, model: str, index: int, clock: Clock) -> EncoderPlan:
        plan = self._plan(model, index, clock)
        if plan.recipe.expected_epochs * len(self.setup.train) < 1:
            raise TooSlow
        self._backup.begin(index, plan)
        return plan

    def _interrupted_plan(self, index: int) -> EncoderPlan | None:
        """The plan of a process that died. The usual cause is a lack of memory, so it gets smaller passes."""
        state = self._backup.state
        if not state or state.index != index:
            return None
        recipe = state.plan.recipe
        smaller = recipe.model_copy(update={"tokens_per_pass": max(recipe.tokens_per_pass // 2, recipe.window)})
        state.plan = state.plan.model_copy(update={"recipe": smaller})
        return state.plan

    def _fall_back(self, model: str, error: Exception) -> None:
        """A model that fails gets one more try, in the plainest way, if that can help."""
        if isinstance(error, torch.AcceleratorError) and not is_out_of_memory(error):
            # After such an error, every call to the card fails until the process is started again.
            logger.warning(f"The GPU failed with {describe_crash(error)}.")
            raise SystemExit from None
        if model in self._fallbacks or isinstance(error, Skipped | InputError):
            self.models = [other for other in self.models if other != model]
        self._fallbacks[model] = {"plain_fine_tuning": True} | ({"lora": True} if is_out_of_memory(error) else {})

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
            device=self._device(plan),
            validator=self.validator,
            clock=clock,
            backup=self._backup,
        )


def _name(index: int) -> str:
    return f"encoder-{index + 1}"
