"""The optimiser of an encoder that is fine-tuned, with the rate of each of its weights."""

from collections.abc import Sequence

import torch
from torch import nn

from dragon_baseline.learners.encoder.examples import Example
from dragon_baseline.learners.encoder.model import EncoderModel
from dragon_baseline.runtime.step import TrainingStep

ADAM = {"betas": (0.9, 0.98), "eps": 1e-6}


class Optimizer:
    def __init__(self, model: EncoderModel) -> None:
        self.model = model
        self.parameters = [parameter for parameter in model.parameters() if parameter.requires_grad]
        self._groups = _parameter_groups(model)
        self._step = self._new_step()

    def step(self, batch: Sequence[Example], rate_factor: float) -> torch.Tensor:
        """Train on a batch, and give its mean loss."""
        return self._step(lambda: self.model.losses(batch), rate_factor, self.model.use_less_memory)

    def freeze_hints(self) -> None:
        self.model.network.hints.requires_grad_(False)

    def forget(self) -> None:
        """Drop the gradients and the optimiser's moments, and restore a loss scale that NaNs have driven down."""
        self._step.close()
        if graphs := self.model.network.graphs:
            graphs.clear()
        self._step = self._new_step()

    def _new_step(self) -> TrainingStep:
        network = self.model.network
        fp16 = network.device.mixed and network.device.half is torch.float16
        return TrainingStep(self._groups, fp16=fp16, keep_gradients=bool(network.graphs))


def _parameter_groups(model: EncoderModel) -> list[dict]:
    recipe = model.recipe
    rates = dict.fromkeys(map(id, model.network.backbone.parameters()), recipe.learning_rate)
    rates[id(model.network.hints.weight)] = recipe.hint_learning_rate or recipe.head_learning_rate
    groups: dict[tuple[float, float], list[nn.Parameter]] = {}
    for parameter in model.parameters():
        if parameter.requires_grad:
            rate = rates.get(id(parameter), recipe.head_learning_rate)
            groups.setdefault((rate, recipe.weight_decay if parameter.ndim > 1 else 0.0), []).append(parameter)
    return [{"params": own, "lr": rate, "weight_decay": decay, **ADAM} for (rate, decay), own in groups.items()]
