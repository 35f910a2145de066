"""The training loop: stages of steps, validation, the best checkpoint, and repairs when learning goes wrong."""

import math
import time
from collections import deque
from dataclasses import dataclass

import torch

from dragon_baseline.learners.encoder.backup import Backup
from dragon_baseline.learners.encoder.examples import training_batches
from dragon_baseline.learners.encoder.model import EncoderModel
from dragon_baseline.learners.encoder.optimizer import Optimizer
from dragon_baseline.learners.encoder.reader import Prepared
from dragon_baseline.learners.encoder.schedule import Schedule, Stage, rate_factor
from dragon_baseline.log import log_progress, logger
from dragon_baseline.metrics.validation import Rating, Validator
from dragon_baseline.settings import Settings
from dragon_baseline.task.target import Probabilities

MOST_REPAIRS = 5
PATIENCE, SMALLEST_GAIN = 3, 1e-3  # validations without such a gain in merit
# The optimiser skips a step whose loss is NaN, so only this many among the latest steps call for a repair.
MOST_NANS, LATEST_STEPS = 4, 8
# A model may answer the same everywhere at first. Past this much of the schedule and these steps, it has collapsed.
COLLAPSE_PROGRESS, COLLAPSE_STEPS = 0.3, 150
# It has also collapsed when its tokens' states differ by less than this share of what they did before training.
COLLAPSE_SPREAD = 0.05
LAST_REPAIR_PROGRESS = 0.7  # after this, too little of the schedule is left to recover from a collapse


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
        backup: Backup,
    ) -> None:
        self.name = name
        self.model = model
        self.validation = validation
        self.validator = validator
        self.schedule = schedule
        self.backup = backup
        self.criterion = settings.checkpoint
        self.may_stop_early = settings.epochs is None  # epochs that the user asks for are trained
        self.optimizer = Optimizer(model)
        self._weights = [*self.optimizer.parameters, *model.buffers(recurse=False)]
        self.batches = training_batches(train.examples, model.recipe.batch_size, model.recipe.seed)
        self.examples_per_epoch = len(train.examples)
        self.best: Checkpoint | None = None
        # The weights of the best checkpoint, or else the initial ones.
        self.kept = [weight.detach().to("cpu", copy=True) for weight in self._weights]
        self.steps = 0
        self.epochs = 0.0
        self.tokens = 0
        self.step_seconds = 0.0
        self.repairs: list[str] = []
        self.stopped_early = False
        self._initial_spread = model.spread(validation.examples)
        self._rate_scale = 1.0
        self._losses: list[float] = []  # of each stage
        self._were_nan: deque[bool] = deque(maxlen=LATEST_STEPS)
        self._nan_repairs = 0  # since the last good validation
        self._stale = 0

    def run(self) -> Probabilities:
        """Train, leave the best weights in the model, and give their validation probabilities."""
        is_validated = self._resume()
        while not self.stopped_early and (stage := self.schedule.next_stage()) is not None:
            stage, is_validated = self._train(stage), False
            if sum(self._were_nan) >= MOST_NANS:
                self._repair_nan("the loss turned NaN")
            elif stage.validate:
                is_validated = self._review()
        if not is_validated:
            self._consider(self._predict())
        self.optimizer.forget()
        if self.best and self.best.step < self.steps:
            self._load(self.kept)
        if self.best:
            self.backup.mark_trained(self.best.step)
        self.model.network.merge_lora()
        return self.best.probabilities if self.best else self._predict()

    def _resume(self) -> bool:
        """Take over where a process that died had its best weights. False if there are none."""
        state = self.backup.state
        if not (state and state.stages):
            return False
        self._load(self.backup.weights())
        self.schedule.resume(state.stages)
        self.steps = sum(stage.steps for stage in state.stages)
        self.epochs = self.steps * self.model.recipe.batch_size / self.examples_per_epoch
        for _ in range(self.steps):
            next(self.batches)
        self.stopped_early = state.is_trained
        self._note_repair(f"its process died; going on from step {self.steps}")
        self._consider(self._predict())
        return True

    def _train(self, stage: Stage) -> Stage:
        self.model.train()
        started, tokens, losses = time.monotonic(), 0, []
        for step in range(stage.steps):
            batch = next(self.batches)
            factor = rate_factor(stage.start + (step + 0.5) * stage.pace, self.model.recipe.warmup_ratio)
            losses.append(self.optimizer.step(batch, self._rate_scale * factor))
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
        self._were_nan.extend((~seen.isfinite()).tolist())
        if seen.isfinite().any():
            self._losses.append(seen[seen.isfinite()].mean().item())
        return stage

    def _review(self) -> bool:
        """Validate and act on it. False means that the weights were replaced."""
        probabilities, progress = self._predict(), self.schedule.progress
        if not self.validator.target.is_finite(probabilities):
            self._repair_nan("its predictions turned NaN")
            return False
        may_repair = progress <= LAST_REPAIR_PROGRESS and len(self.repairs) < MOST_REPAIRS
        # The head can tell reports apart by their length alone, so its answers do not show every collapse.
        if may_repair and self.model.spread(self.validation.examples) < COLLAPSE_SPREAD * self._initial_spread:
            self._repair("the encoder gives every token the same state", self._train_more_gently())
            return False
        if rating := self._consider(probabilities):
            logger.info(f"{self.name}: epoch {self.epochs:.1f}, validation score {rating.score:.3f}")
            self._nan_repairs = 0
            # While the training loss still falls, the lower rates to come may yet help.
            has_fitted = bool(self._losses) and self._losses[-1] < 0.1 * max(self._losses)
            has_levelled = rating.is_perfect or self._stale >= PATIENCE
            self.stopped_early = self.may_stop_early and has_fitted and has_levelled and progress < 0.99
            return True
        has_had_time = self.schedule.steps >= COLLAPSE_STEPS and progress >= COLLAPSE_PROGRESS
        if may_repair and has_had_time and len(self.validation.cases) > 1:
            self._repair("it gives every case the same answer", self._train_more_gently())
            return False
        return True

    def _predict(self) -> Probabilities:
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
            for kept, parameter in zip(self.kept, self._weights, strict=True):
                kept.copy_(parameter.detach())
            self.backup.save(self.kept, self.schedule.stages, spare_seconds=self.schedule.spare_seconds())
        return rating

    def _repair_nan(self, fault: str) -> None:
        """NaN is often bad luck, so training only gets slower or gentler when it comes back at once."""
        self._nan_repairs += 1
        device = self.model.network.device
        if self._nan_repairs == 1:
            remedy = "the same settings"
        elif self._nan_repairs == 2 or not device.mixed:
            remedy = self._train_more_gently()
        else:
            device.mixed, remedy = False, "fp32"
            self.model.recipe = self.model.recipe.model_copy(update={"precision": "fp32"})
        self._repair(fault, remedy)

    def _train_more_gently(self) -> str:
        self._rate_scale /= 3
        self.optimizer.freeze_hints()
        return "a third of the learning rate, and without training the added embeddings"

    def _repair(self, fault: str, remedy: str) -> None:
        """Go back to the best checkpoint, or to the start if there is none."""
        if len(self.repairs) >= MOST_REPAIRS and self.best is None:
            raise Diverged
        self._load(self.kept)
        self.optimizer.forget()
        self._were_nan.clear()
        if len(self.repairs) >= MOST_REPAIRS:
            self.stopped_early = True
            return
        if self.best is None:
            self.schedule.restart()
        origin = "starting again" if self.best is None else f"going on from step {self.best.step}"
        self._note_repair(f"at step {self.steps} {fault}; {origin} with {remedy}")

    def _note_repair(self, repair: str) -> None:
        self.repairs.append(repair)
        logger.warning(f"{self.name}: {repair}.")

    @torch.no_grad()
    def _load(self, weights: list[torch.Tensor]) -> None:
        for parameter, saved in zip(self._weights, weights, strict=True):
            parameter.copy_(saved)
