"""The training loop: stages of steps, validation, the best checkpoint, and repairs when learning goes wrong."""

import math
import time
from dataclasses import dataclass

import torch

from dragon_baseline.learners.encoder.examples import training_batches
from dragon_baseline.learners.encoder.model import EncoderModel, Prepared
from dragon_baseline.learners.encoder.schedule import Schedule, Stage, rate_factor
from dragon_baseline.learners.encoder.stepper import Stepper
from dragon_baseline.log import log_progress, logger
from dragon_baseline.metrics.validation import Rating, Validator
from dragon_baseline.settings import Settings
from dragon_baseline.task.target import Probabilities

MOST_REPAIRS = 3
PATIENCE, SMALLEST_GAIN = 3, 1e-3  # validations without such a gain in merit
# A model may answer the same everywhere at first. Past this much of the schedule and these steps, it has collapsed.
COLLAPSE_PROGRESS, COLLAPSE_STEPS = 0.3, 150


class Diverged(Exception):
    """The loss stayed NaN after every repair."""


@dataclass(frozen=True)
class Checkpoint:
    merit: float
    probabilities: Probabilities
    step: int


class Training:
    def __init__(
        self,
        name: str,
        model: EncoderModel,
        *,
        train: Prepared,
        validation: Prepared,
        validator: Validator,
        schedule: Schedule,
        settings: Settings,
    ) -> None:
        self.name = name
        self.model = model
        self.validation = validation
        self.validator = validator
        self.schedule = schedule
        self.criterion = settings.checkpoint
        self.may_stop_early = settings.epochs is None  # epochs that the user asks for are trained
        self.stepper = Stepper(model)
        self.batches = training_batches(train.examples, model.recipe.batch_size, model.recipe.seed)
        self.examples_per_epoch = len(train.examples)
        self.best: Checkpoint | None = None
        self.kept = self._weights()  # those of the best checkpoint, or else the initial ones
        self.rate_scale = 1.0
        self.steps = 0
        self.epochs = 0.0
        self.tokens = 0
        self.step_seconds = 0.0
        self.repairs: list[str] = []
        self.stopped_early = False
        self.tried_average = False
        self._losses: list[float] = []  # of each stage
        self._stale = 0

    def run(self) -> Probabilities:
        """Train, leave the best weights in the model, and give their validation probabilities."""
        unvalidated = True
        while not self.stopped_early and (stage := self.schedule.next_stage()) is not None:
            stage, is_finite = self._train(stage)
            unvalidated = True
            if not is_finite:
                self._repair("the loss turned NaN")
            elif stage.validate:
                unvalidated = not self._review()
        if unvalidated:
            self._consider(self._predict_proba())
        self.stepper.forget()
        if self.best and self.best.step < self.steps:
            self._try_average()
            self._load(self.kept)
        self.model.network.merge_lora()
        return self.best.probabilities if self.best else self._predict_proba()

    def _train(self, stage: Stage) -> tuple[Stage, bool]:
        self.model.train()
        for module in [] if self.model.recipe.dropout else self.model.modules():
            if not hasattr(module, "gradient_checkpointing"):  # which is only done in training mode
                module.training = False
        started, tokens, losses = time.monotonic(), 0, []
        for step in range(stage.steps):
            batch = next(self.batches)
            factor = rate_factor(stage.start + (step + 0.5) * stage.pace, self.model.recipe.warmup_ratio)
            losses.append(self.stepper.step(batch, self.rate_scale * factor))
            tokens += sum(example.tokens for example in batch)
            self.epochs += len(batch) / self.examples_per_epoch
            if self.schedule.must_stop():
                break
        seen = torch.stack(losses).cpu()  # the only wait for the GPU in a stage
        stage = stage._replace(steps=len(seen), validate=stage.validate and len(seen) == stage.steps)
        seconds = time.monotonic() - started
        self.schedule.trained(stage, tokens=tokens, seconds=seconds)
        self.steps += stage.steps
        self.tokens += tokens
        self.step_seconds += seconds
        log_progress(self.name, stage.end)
        finite = seen[seen.isfinite()]
        if len(finite):
            self._losses.append(finite.mean().item())
        # In fp16 the scaler skips a step that overflows, so a rare NaN does no harm.
        return stage, len(finite) > 0.8 * len(seen)

    def _review(self) -> bool:
        """Validate and act on it. False means that the weights were replaced."""
        probabilities = self._predict_proba()
        target = self.validator.target
        if not target.is_finite(probabilities):
            self._repair("its predictions turned NaN")
            return False
        rating = self._consider(probabilities)
        if rating is not None:
            logger.info(f"{self.name}: epoch {self.epochs:.1f}, validation score {rating.score:.3f}")
            # While the training loss still falls, the lower rates to come may yet help.
            has_fitted = self._losses[-1] < 0.1 * max(self._losses)
            has_levelled = rating.is_perfect or self._stale >= PATIENCE
            self.stopped_early = self.may_stop_early and has_fitted and has_levelled and self.schedule.progress < 0.99
        elif (
            self.schedule.steps >= COLLAPSE_STEPS
            and COLLAPSE_PROGRESS <= self.schedule.progress <= 0.7
            and len(self.repairs) < MOST_REPAIRS
            and len(self.validation.cases) > 1
        ):
            self._repair("it gives every case the same answer")
            return False
        return True

    def _predict_proba(self) -> Probabilities:
        started = time.monotonic()
        probabilities = self.model.predict_prepared(self.validation)
        self.schedule.validated(time.monotonic() - started)
        return probabilities

    def _consider(self, probabilities: Probabilities) -> Rating | None:
        """Keep the current weights if they are the best so far. Useless probabilities get no rating."""
        target = self.validator.target
        if not target.is_finite(probabilities) or target.is_constant(probabilities):
            return None
        rating = self.validator.rate(probabilities)
        merits = {"best": rating.merit, "loss": -rating.loss, "score": rating.score, "last": self.steps}
        merit = rating.merit if math.isnan(merits[self.criterion]) else merits[self.criterion]
        gain = math.inf if self.best is None else merit - self.best.merit
        self._stale = 0 if gain >= SMALLEST_GAIN else self._stale + 1
        if gain >= 0:
            self.best = Checkpoint(merit, probabilities, self.steps)
            for kept, parameter in zip(self.kept, self.stepper.parameters, strict=True):
                kept.copy_(parameter.detach())
        return rating

    def _repair(self, fault: str) -> None:
        """Go on from the best checkpoint, or start again if there is none, with safer settings."""
        if len(self.repairs) == MOST_REPAIRS:
            if self.best is None:
                raise Diverged
            self._load(self.kept)
            self.stopped_early = True
            return
        self._load(self.kept)
        self.stepper.forget()
        self.rate_scale /= 3
        remedy = "a third of the learning rate"
        device = self.model.network.device
        if "NaN" in fault and device.mixed:
            device.mixed = False
            self.model.recipe = self.model.recipe.model_copy(update={"precision": "fp32"})
            remedy += ", in fp32"
        if self.best is None:
            self.schedule.restart()
        origin = "starting again" if self.best is None else f"going on from step {self.best.step}"
        self.repairs.append(f"at step {self.steps} {fault}; {origin} with {remedy}")
        logger.warning(f"{self.name}: {self.repairs[-1]}.")

    @torch.no_grad()
    def _try_average(self) -> None:
        """Halfway between the best and the last weights often beats both."""
        if self.schedule.can_validate_again():
            self.tried_average = True
            for parameter, kept in zip(self.stepper.parameters, self.kept, strict=True):
                parameter.lerp_(kept.to(parameter.device), 0.5)
            self._consider(self._predict_proba())

    def _weights(self) -> list[torch.Tensor]:
        return [parameter.detach().to("cpu", copy=True) for parameter in self.stepper.parameters]

    @torch.no_grad()
    def _load(self, weights: list[torch.Tensor]) -> None:
        for parameter, saved in zip(self.stepper.parameters, weights, strict=True):
            parameter.copy_(saved)
