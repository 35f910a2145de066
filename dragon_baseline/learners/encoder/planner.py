"""Load pretrained encoders, measure them on this machine, and plan a probe or fine-tuning for one."""

from collections.abc import Callable
from typing import Any

from accelerate.utils import release_memory

from dragon_baseline.learners.base import TrainingSetup
from dragon_baseline.learners.encoder.effort import FORWARD_SHARE, Budget, ModelShape, Workload, choose_any_effort
from dragon_baseline.learners.encoder.plan import EncoderPlan
from dragon_baseline.learners.encoder.pretrained import Pretrained
from dragon_baseline.learners.encoder.probe.frozen import measure_reading_speed
from dragon_baseline.learners.encoder.probe.recipe import ProbePlan, plan_probe
from dragon_baseline.learners.encoder.recipe import plan_recipe
from dragon_baseline.learners.encoder.speed import assume_speed, measure_speed, measure_workload
from dragon_baseline.runtime.clock import Clock
from dragon_baseline.runtime.device import Device, choose_precision, detect_hardware
from dragon_baseline.runtime.frozen import can_be_frozen
from dragon_baseline.runtime.hardware import DESCRIBED_CARDS
from dragon_baseline.runtime.int8 import has_fast_int8
from dragon_baseline.settings import Settings

# AdamW's update is bound by the speed of the memory. The GPU's figure is a T4's, by its bandwidth.
UPDATE_SECONDS_PER_WEIGHT = {"cuda": 2e-10, "mps": 5e-10, "cpu": 2e-9}
LEAN_GAIN = 1.25  # of `runtime/frozen.py` over transformers, in the same precision


class Planner:
    """It keeps one model's weights at a time, for whoever then carries the plan out."""

    def __init__(self, setup: TrainingSetup) -> None:
        self.setup = setup
        card = setup.settings.described_hardware
        self.hardware = DESCRIBED_CARDS[card][0] if card else detect_hardware(setup.settings)
        self._found: dict[str, tuple[Pretrained, ModelShape, Workload]] = {}
        self._loaded: dict[tuple[str, bool], Any] = {}
        self._has_loaded = False

    def find(self, model: str) -> Pretrained:
        if model not in self._found:
            found = Pretrained.find(model, self.setup.settings.model_folders)
            self._found[model] = found, found.shape(), measure_workload(self.setup, found.tokenizer)
        return self._found[model][0]

    def load(self, model: str, *, frozen: bool) -> Any:
        if (model, frozen) not in self._loaded:
            if self._has_loaded:
                self._loaded.clear()
                release_memory()
            self._has_loaded = True
            pretrained = self.find(model)
            self._loaded[model, frozen] = pretrained.load_frozen() if frozen else pretrained.load_backbone()
        return self._loaded[model, frozen]

    def take(self, model: str, *, frozen: bool) -> Any:
        """The weights, for a use that changes them."""
        self.load(model, frozen=frozen)
        return self._loaded.pop((model, frozen))

    def plan_probe(self, model: str, clock: Clock, *, must_fine_tune: bool, is_last_choice: bool) -> ProbePlan | None:
        is_lean, gain = self.hardware.device == "cpu" and can_be_frozen(self.find(model).config), 1.0
        int8 = is_lean and self.setup.settings.precision is None and has_fast_int8()

        def speed(length: int, device: Device) -> float:
            nonlocal gain
            measured = measure_reading_speed(backbone := self.load(model, frozen=True), length, device, int8=int8)
            if is_lean and gain == 1:
                gain = LEAN_GAIN * (measured / measure_reading_speed(backbone, length, device) if int8 else 1)
            return FORWARD_SHARE * measured

        budget = self._budget(model, self.setup.settings, clock, speed)
        recipe = plan_probe(
            budget,
            self.hardware,
            is_tags=self.setup.target.label_type.is_tags,
            must_fine_tune=must_fine_tune,
            is_last_choice=is_last_choice,
            seed=self.setup.seed,
            gain=gain,
        )
        if recipe is None:
            return None
        recipe = recipe.model_copy(update={"int8": int8})
        return ProbePlan(
            hardware=self.hardware,
            speed=round(budget.speeds[recipe.window] / FORWARD_SHARE),
            gain=round(gain, 2),
            recipe=recipe,
        )

    def plan_fine_tuning(
        self, model: str, settings: Settings, clock: Clock, *, probe: ProbePlan | None, is_optional: bool, seed: int
    ) -> EncoderPlan | None:
        """It reads as its probe did. None if it is optional and would not add to that probe."""

        def speed(length: int, device: Device) -> float:
            return measure_speed(self.load(model, frozen=False), self._found[model][1], length, device)

        if probe:
            settings = settings.model_copy(update={"window": probe.recipe.window})
            # Loading the weights anew takes seconds, so the probe's speed rules out what is hopeless first.
            hoped = self._budget(model, settings, clock, lambda *_: FORWARD_SHARE * probe.speed / probe.gain)
            if is_optional and not hoped.adds_to_a_probe(probe.recipe.effort):
                return None
        budget = self._budget(model, settings, clock, speed)
        effort = probe.recipe.effort if probe else choose_any_effort(budget)
        if is_optional and not budget.adds_to_a_probe(effort):
            return None
        recipe = plan_recipe(budget, effort, self.hardware, from_probe=probe is not None, seed=seed)
        return EncoderPlan(
            hardware=self.hardware, speed=round(budget.speeds[effort.window]), recipe=recipe, probe=probe
        )

    def _budget(self, model: str, settings: Settings, clock: Clock, measure: Callable[[int, Device], float]) -> Budget:
        self.find(model)
        _, shape, workload = self._found[model]
        precision, card = choose_precision(self.hardware, settings), settings.described_hardware
        speeds = {}
        for window in shape.windows(workload, settings):
            length = shape.typical_length(workload, window)
            if card:
                speeds[window] = assume_speed(shape, length, DESCRIBED_CARDS[card][1])
            else:
                speeds[window] = measure(length, Device(self.hardware, precision))
        update_seconds = UPDATE_SECONDS_PER_WEIGHT[self.hardware.device] * shape.weights_per_layer
        settings = settings.model_copy(update={"precision": precision})
        return Budget(shape, workload, settings, clock.left, speeds, update_seconds)
