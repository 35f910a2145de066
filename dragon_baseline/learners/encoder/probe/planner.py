"""Whether a job gets a probe, and on which pretrained model."""

from typing import Any

from dragon_baseline.errors import InputError
from dragon_baseline.learners.base import Trained, TrainingSetup
from dragon_baseline.learners.encoder.pretrained import INFERENCE_MODEL, Pretrained
from dragon_baseline.learners.encoder.probe.fitting import fit_probes
from dragon_baseline.learners.encoder.probe.frozen import FrozenEncoder
from dragon_baseline.learners.encoder.probe.recipe import PROBE, ProbePlan, choose_window, count_layers, plan_probe
from dragon_baseline.learners.encoder.recipe import Workload
from dragon_baseline.learners.encoder.speed import measure_workload
from dragon_baseline.log import logger
from dragon_baseline.runtime.clock import Clock
from dragon_baseline.runtime.device import Device, choose_precision
from dragon_baseline.runtime.hardware import Hardware
from dragon_baseline.runtime.locations import check_available

# Whoever sets one of these wants the time to go to fine-tuning.
FINE_TUNING_SETTINGS = ("epochs", "learning_rate", "batch_size", "layers", "frozen_layers", "plain_fine_tuning", "lora")


def wants_probe(setup: TrainingSetup, hardware: Hardware) -> bool:
    """Numbers get none, as it added nothing to the sparse learner's picker."""
    settings = setup.settings
    if setup.target.label_type.is_number or settings.described_hardware:
        return False
    if settings.probe is not None:
        return settings.probe
    return hardware.device == "cpu" and all(getattr(settings, name) is None for name in FINE_TUNING_SETTINGS)


class ProbePlanner:
    def __init__(self, setup: TrainingSetup, hardware: Hardware) -> None:
        self.setup, self.hardware = setup, hardware
        self.models: list[Pretrained] = []  # the first that is fast enough is used
        self._loaded: dict[str, Any] = {}
        self._workloads: dict[str, Workload] = {}

    def offer(self, model: Pretrained) -> None:
        self._workloads[model.name] = measure_workload(self.setup, model.tokenizer)
        if not self.models:
            self._backbone(model)  # now, while another learner has its turn
        self.models.append(model)

    def offer_default(self) -> None:
        """Reading once costs so little that the default is a stronger model than the one that is fine-tuned."""
        folders = self.setup.settings.model_folders
        try:
            check_available(INFERENCE_MODEL, folders)
            self.offer(Pretrained.find(INFERENCE_MODEL, folders))
        except InputError as error:
            logger.warning(f"The probe does without its usual model, and will score lower. {error}")

    def plan(self, clock: Clock) -> ProbePlan | None:
        setup, hardware = self.setup, self.hardware
        precision = choose_precision(hardware, setup.settings)
        settings = setup.settings.model_copy(update={"precision": precision})
        for model in self.models:
            shape, workload = model.shape(), self._workloads[model.name]
            window = choose_window(shape, workload, hardware, settings)
            length = min(shape.typical_length(workload, hardware, settings), window)
            speed = FrozenEncoder(self._backbone(model), Device(hardware, precision)).measure_speed(length)
            recipe = plan_probe(
                shape,
                workload,
                hardware,
                settings,
                is_tags=setup.target.label_type.is_tags,
                is_last_choice=model is self.models[-1],
                speed=speed,
                seconds=clock.left,
                seed=setup.seed,
            )
            if recipe:
                return ProbePlan(hardware=hardware, speed=round(speed), recipe=recipe)
            del self._loaded[model.name]
        return None

    def carry_out(self, plan: ProbePlan, device: Device, clock: Clock) -> Trained:
        recipe = plan.recipe
        logger.info(f"{PROBE}: {recipe.model}, frozen; {recipe.reasons[-1]}")
        model = next(model for model in self.models if model.name == recipe.model)
        backbone = self._loaded.pop(model.name, None)
        if backbone is None or backbone.config.num_hidden_layers != recipe.layers:
            backbone = model.load_frozen(recipe.layers)
        return fit_probes(plan, backbone, model.tokenizer, job=self.setup, device=device, clock=clock)

    def _backbone(self, model: Pretrained) -> Any:
        if model.name not in self._loaded:
            self._loaded[model.name] = model.load_frozen(count_layers(model.shape(), self._workloads[model.name]))
        return self._loaded[model.name]
