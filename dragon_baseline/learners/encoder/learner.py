"""The encoder learner. On every device: a probe on the frozen encoder, and then fine-tuning that starts from it."""

import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import NoReturn

import torch

from dragon_baseline.errors import InputError, describe_crash
from dragon_baseline.learners.base import Attempt, Learner, Predictor, Skipped, TooSlow, Trained, TrainingSetup
from dragon_baseline.learners.encoder.backup import Backup
from dragon_baseline.learners.encoder.fine_tuning import fine_tune
from dragon_baseline.learners.encoder.model import EncoderModel
from dragon_baseline.learners.encoder.plan import EncoderPlan
from dragon_baseline.learners.encoder.planner import Planner
from dragon_baseline.learners.encoder.pretrained import INFERENCE_MODEL, LARGE_MODEL, SMALL_MODEL
from dragon_baseline.learners.encoder.probe.fitting import fit_probes
from dragon_baseline.learners.encoder.probe.model import WEIGHTS_FILE, Heads, ProbeModel
from dragon_baseline.learners.encoder.probe.recipe import PROBE, ProbePlan
from dragon_baseline.learners.plan import CandidatePlan, parse
from dragon_baseline.log import logger
from dragon_baseline.metrics.validation import Rating
from dragon_baseline.runtime.clock import Clock
from dragon_baseline.runtime.device import Device, detect_hardware, is_out_of_memory, use_threads
from dragon_baseline.runtime.locations import check_available
from dragon_baseline.settings import Settings
from dragon_baseline.task.table import order_models
from dragon_baseline.task.target import Target
from dragon_baseline.text.layout import Layout

ENCODER = "encoder"  # a fine-tuned candidate's name, before its number
LARGE_MODEL_BYTES = 10 * 2**30
SPARE_SHARE = 0.4  # of the last encoder's time; with less, another one is not worth starting
UNLEARNED_LOSS = 0.95  # as a share of the loss of not reading the reports
# Whoever sets one of these wants fine-tuning, however short the time is.
FINE_TUNING_SETTINGS = ("epochs", "learning_rate", "batch_size", "layers", "plain_fine_tuning", "lora")


class EncoderLearner(Learner):
    def __init__(self, setup: TrainingSetup, recorded: dict[str, CandidatePlan] | None = None) -> None:
        super().__init__(setup, recorded)
        settings = setup.settings
        self.planner = Planner(setup)
        self.uses_gpu = self.planner.hardware.device != "cpu"
        use_threads(self.planner.hardware.threads)
        self.plans: dict[str, ProbePlan | EncoderPlan] = {
            name: parse(ProbePlan, plan) if name.startswith(PROBE) else parse(EncoderPlan, plan)
            for name, plan in (recorded or {}).items()
        }
        self._backup = Backup(setup.checkpoint_folder if recorded is None else None)
        self._probes: dict[str, ProbePlan | None] = {}  # by model; None if it gets none
        self._heads: dict[str, Heads] = {}
        self._fallbacks: dict[str, dict[str, bool]] = {}  # safer settings for the models that failed once
        self._rating: Rating | None = None  # of the attempt before, unless it failed
        self._wants_probe = settings.probe
        self._must_fine_tune = any(getattr(settings, name) is not None for name in FINE_TUNING_SETTINGS)
        if recorded is not None:
            self.models = self._usable([plan.recipe.model for plan in self.plans.values()], are_named=True)
        elif settings.model:
            self.models = self._usable(order_models(setup.task_name, settings.model), are_named=True)
        else:
            self.models = self._usable(self._default_models(), are_named=False)

    def plan(self, clock: Clock) -> dict[str, CandidatePlan]:
        plans = dict(self.plans)
        if self.recorded is None and self.models:
            if probe := self._plan_first_probe(clock):
                plans[PROBE] = probe
                clock = clock.minus(probe.recipe.expected_seconds["reading"] + probe.recipe.head_share * clock.left / 2)
            if encoder := self._plan_fine_tuning(self.models[0], 0, clock):
                plans[_name(0)] = encoder
        return {name: plan.model_dump(mode="json") for name, plan in plans.items()}

    def attempts(self, clock: Clock) -> Iterator[Attempt]:
        for name, plan in self.plans.items():
            if isinstance(plan, ProbePlan):
                yield Attempt(name, partial(self._fit_probes, name, plan, clock))
            else:
                yield Attempt(name, partial(self._fine_tune, name, plan, clock))
        if self.recorded is None:
            if self.planner.hardware.device == "cuda":  # a language model may have had the card until now
                self.planner.hardware = detect_hardware(self.setup.settings)
            yield from self._climb(clock)

    @staticmethod
    def load(folder: Path, target: Target, layout: Layout, settings: Settings) -> Predictor:
        kind = ProbeModel if (folder / WEIGHTS_FILE).is_file() else EncoderModel
        return kind.load(folder, target, layout, settings)

    def _default_models(self) -> list[str]:
        """The strongest first. A job uses the first that is fast enough."""
        hardware = self.planner.hardware
        is_roomy = hardware.device == "cuda" and hardware.free_bytes >= LARGE_MODEL_BYTES
        models = [*[LARGE_MODEL] * is_roomy, INFERENCE_MODEL, SMALL_MODEL]
        # With no probe to tell what fits, it is the large model on a card, and otherwise the fastest.
        return models if self._wants_probe else [LARGE_MODEL if is_roomy else SMALL_MODEL]

    def _usable(self, models: list[str], *, are_named: bool) -> list[str]:
        """The first is loaded now, while another learner has its turn."""
        settings = self.setup.settings
        usable: list[str] = []
        starts_frozen = any(name.startswith(PROBE) for name in self.plans) if self.plans else self._wants_probe
        for model in dict.fromkeys(models):
            try:
                if not are_named:
                    check_available(model, settings.model_folders)
                self.planner.find(model)
                if not (usable or settings.described_hardware):
                    self.planner.load(model, frozen=starts_frozen)
                usable.append(model)
            except InputError as error:
                # A default model is no mistake of the user's, and in the image nobody could mend one.
                if are_named and (settings.strict or not settings.drop_bad_models):
                    raise
                logger.warning(f"An encoder is left out, which may cost score. {error}")
        return usable

    def _climb(self, clock: Clock) -> Iterator[Attempt]:
        """The models take turns, each time with a new seed. A model's first turn begins with its probe."""
        first = self._backup.state.index if self._backup.state else 0
        if self._backup.state:
            self._take_over(self._backup.state.plan)
        for index in range(first, self.setup.settings.max_encoders):
            if not self.models:
                return
            started, self._rating = time.monotonic(), None
            yield from self._probe_attempts(index, clock)
            if self._rating and self._rating.is_perfect and not self._must_fine_tune:
                return
            model, self._rating = self.models[index % len(self.models)], None
            try:
                plan = self._interrupted_plan(index) or self._plan_fine_tuning(model, index, clock)
            except Exception as error:  # it costs this candidate, as an error in training would
                yield Attempt(_name(index), partial(self._fail, model, error))
                continue
            if plan is None:
                return
            yield Attempt(_name(index), partial(self._train, index, plan, clock))
            is_short_of_time = clock.left < SPARE_SHARE * (time.monotonic() - started)
            if self._rating and (self._rating.is_perfect or is_short_of_time):
                return

    def _take_over(self, plan: EncoderPlan) -> None:
        """Go on with the choices of a process that died."""
        self._probes[plan.recipe.model] = plan.probe
        if not self.setup.settings.model:
            self.models = [plan.recipe.model]

    def _probe_attempts(self, index: int, clock: Clock) -> Iterator[Attempt]:
        model = self.models[index % len(self.models)]
        name = f"{PROBE}-{index + 1}" if index else PROBE
        if model in self._probes or not self._wants_probe:
            return
        is_first_try = self._backup.is_first_try(name)
        try:
            plan = self._plan_probe(model, clock) if index else self._plan_first_probe(clock)
        except Exception as error:
            self._probes[model] = None
            yield Attempt(name, partial(self._fail, model, error))
            return
        if plan is None:
            return
        if not is_first_try:  # the process died of it
            self._probes[plan.recipe.model] = None
        else:
            yield Attempt(name, partial(self._fit_probes, name, plan, clock))

    def _plan_first_probe(self, clock: Clock) -> ProbePlan | None:
        """Of the default models, only the one that gets the probe stays."""
        if not self._wants_probe:
            return None
        choices = self.models[:1] if self.setup.settings.model else self.models
        for model in choices:
            if plan := self._plan_probe(model, clock, is_last_choice=model == choices[-1]):
                self.models = self.models if self.setup.settings.model else [model]
                return plan
        return None

    def _plan_probe(self, model: str, clock: Clock, *, is_last_choice: bool = False) -> ProbePlan | None:
        self._probes[model] = self.planner.plan_probe(
            model, clock, must_fine_tune=self._must_fine_tune, is_last_choice=is_last_choice
        )
        return self._probes[model]

    def _plan_fine_tuning(self, model: str, index: int, clock: Clock) -> EncoderPlan | None:
        settings = self.setup.settings
        safer = {name: own for name, own in self._fallbacks.get(model, {}).items() if getattr(settings, name) is None}
        settings = settings.model_copy(update=safer)
        return self.planner.plan_fine_tuning(
            model,
            settings,
            clock,
            probe=None if settings.plain_fine_tuning else self._probes.get(model),
            is_optional=any(self._probes.values()) and not self._must_fine_tune,
            seed=self.setup.seed + index,
        )

    def _interrupted_plan(self, index: int) -> EncoderPlan | None:
        """The plan of a process that died. The usual cause is a lack of memory, so it gets smaller, plain passes."""
        state = self._backup.state
        if not state or state.index != index:
            return None
        recipe = state.plan.recipe
        smaller = {"tokens_per_pass": max(recipe.tokens_per_pass // 2, recipe.window), "cuda_graphs": False}
        state.plan = state.plan.model_copy(update={"recipe": recipe.model_copy(update=smaller)})
        return state.plan

    def _fit_probes(self, name: str, plan: ProbePlan, clock: Clock) -> Trained:
        recipe, model = plan.recipe, plan.recipe.model
        logger.info(f"{name}: {model}, frozen; {recipe.reasons[-1]}")
        self._probes[model] = None  # unless it succeeds
        backbone, pretrained = self.planner.take(model, frozen=True), self.planner.find(model)
        plan, device = plan.model_copy(update={"revision": pretrained.revision}), self._device(plan)
        trained = fit_probes(name, plan, backbone, pretrained.tokenizer, job=self.setup, device=device, clock=clock)
        assert isinstance(trained.model, ProbeModel)
        self._probes[model] = parse(ProbePlan, trained.plan)
        self._heads[model] = Heads(trained.model.probes, trained.model.scaling)
        self._rating = self.validator.rate(trained.validation_probabilities)
        return trained

    def _train(self, index: int, plan: EncoderPlan, clock: Clock) -> Trained:
        model, state = plan.recipe.model, self._backup.state
        try:
            if not state or state.index != index:
                if plan.recipe.expected_epochs * len(self.setup.train) < 1:
                    raise TooSlow
                self._backup.begin(index, plan)
            trained = self._fine_tune(_name(index), plan, clock)
        except Exception as error:
            self._fail(model, error)
        self._rating = self.validator.rate(trained.validation_probabilities)
        if self._rating.loss > UNLEARNED_LOSS:
            self._fallbacks.setdefault(model, {"plain_fine_tuning": True})
        return trained

    def _fail(self, model: str, error: Exception) -> NoReturn:
        """A model that fails gets one more try, in the plainest way, if that can help."""
        if isinstance(error, torch.AcceleratorError) and not is_out_of_memory(error):
            # After such an error, every call to the card fails until the process is started again.
            logger.warning(f"The GPU failed with {describe_crash(error)}.")
            raise SystemExit from None
        if model in self._fallbacks or isinstance(error, Skipped | InputError):
            self.models = [other for other in self.models if other != model]
        plainest = {"plain_fine_tuning": True, "cuda_graphs": False}
        self._fallbacks[model] = plainest | ({"lora": True} if is_out_of_memory(error) else {})
        raise error

    def _fine_tune(self, name: str, plan: EncoderPlan, clock: Clock) -> Trained:
        recipe, model, state = plan.recipe, plan.recipe.model, self._backup.state
        heads = None
        # The weights that a process left behind hold the head already.
        if recipe.from_probe and plan.probe and plan.probe.recipe.model == model and not (state and state.stages):
            if model not in self._heads:  # the probe is no candidate of this process
                self._fit_probes(PROBE, plan.probe, clock)
            heads, plan = self._heads[model], plan.model_copy(update={"probe": self._probes[model]})
        logger.info(f"{name}: {'; '.join(recipe.reasons[1:3])}")
        pretrained = self.planner.find(model)
        return fine_tune(
            name,
            plan.model_copy(update={"revision": pretrained.revision}),
            self.planner.take(model, frozen=False),
            pretrained.tokenizer,
            heads=heads,
            job=self.setup,
            device=self._device(plan),
            validator=self.validator,
            clock=clock,
            backup=self._backup,
        )

    def _device(self, plan: ProbePlan | EncoderPlan) -> Device:
        """A plan that was made for another device may name a precision that this one is slow in."""
        hardware = self.planner.hardware
        keeps_precision = hardware.device in ("cuda", plan.hardware.device)
        return Device(hardware, plan.recipe.precision if keeps_precision else "fp32")


def _name(index: int) -> str:
    return f"{ENCODER}-{index + 1}"
