"""Optimiser steps, none of which waits for the GPU."""

from collections.abc import Sequence

import torch
from torch import nn

from dragon_baseline.learners.encoder.examples import Example
from dragon_baseline.learners.encoder.model import EncoderModel
from dragon_baseline.learners.encoder.pretrained import find_layers

WEIGHT_DECAY = 0.01


class Stepper:
    def __init__(self, model: EncoderModel) -> None:
        self.model = model
        self.accelerator = model.network.device.accelerator
        self.parameters = [parameter for parameter in model.parameters() if parameter.requires_grad]
        optimizer = torch.optim.AdamW(_parameter_groups(model), betas=(0.9, 0.98), eps=1e-6, fused=True)
        self.optimizer = self.accelerator.prepare_optimizer(optimizer)

    def step(self, batch: Sequence[Example], rate_factor: float) -> torch.Tensor:
        """Train on a batch, and give its mean loss."""
        loss = self.model.within_memory(lambda: self._gradients(batch))
        self.accelerator.clip_grad_norm_(self.parameters, 1.0)
        for group in self.optimizer.param_groups:
            group["lr"] = rate_factor * group["peak"]
        self.optimizer.step()
        return loss

    def forget(self) -> None:
        """Drop the gradients and the optimiser's moments."""
        self.optimizer.zero_grad()
        self.optimizer.state.clear()

    def _gradients(self, batch: Sequence[Example]) -> torch.Tensor:
        self.optimizer.zero_grad()
        losses = []
        for members in self.model.passes(batch):
            part = [batch[index] for index in members]
            states, real = self.model.network(part)
            loss = self.model.head.loss(states, real, [example.details for example in part])
            self.accelerator.backward(loss / len(batch))
            losses.append(loss.detach())
        return torch.stack(losses).sum() / len(batch)


def _parameter_groups(model: EncoderModel) -> list[dict]:
    """Lower layers, which hold the more general knowledge, learn more slowly."""
    recipe, backbone = model.recipe, model.network.backbone
    layers: Sequence[nn.Module] = list(find_layers(backbone) or [])
    depth = {id(p): len(layers) - 1 - index for index, layer in enumerate(layers) for p in layer.parameters()}
    pretrained = {id(parameter) for parameter in backbone.parameters()}
    groups: dict[tuple[float, float], list[nn.Parameter]] = {}
    for parameter in model.parameters():
        if parameter.requires_grad:
            rate = recipe.head_learning_rate
            if id(parameter) in pretrained:
                rate = recipe.learning_rate * recipe.layer_decay ** depth.get(id(parameter), len(layers))
            groups.setdefault((rate, WEIGHT_DECAY if parameter.ndim > 1 else 0.0), []).append(parameter)
    return [{"params": own, "peak": rate, "weight_decay": decay} for (rate, decay), own in groups.items()]
