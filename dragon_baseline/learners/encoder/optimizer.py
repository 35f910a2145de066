"""Optimiser steps, none of which waits for the GPU."""

from collections.abc import Sequence

import torch
from torch import nn

from dragon_baseline.learners.encoder.examples import Example
from dragon_baseline.learners.encoder.model import EncoderModel
from dragon_baseline.learners.encoder.pretrained import find_layers

WEIGHT_DECAY = 0.01


class Optimizer:
    def __init__(self, model: EncoderModel) -> None:
        self.model = model
        self.parameters = [parameter for parameter in model.parameters() if parameter.requires_grad]
        device = model.network.device
        self._adamw = torch.optim.AdamW(_parameter_groups(model), betas=(0.9, 0.98), eps=1e-6, fused=True)
        self._scaler = torch.GradScaler("cuda", enabled=device.mixed and device.half is torch.float16)

    def step(self, batch: Sequence[Example], rate_factor: float) -> torch.Tensor:
        """Train on a batch, and give its mean loss. A step whose gradients are not finite changes nothing."""
        loss = self.model.within_memory(lambda: self._gradients(batch))
        self._scaler.unscale_(self._adamw)
        norm = nn.utils.clip_grad_norm_(self.parameters, 1.0)
        if not self._scaler.is_enabled() and norm.device.type != "mps":
            # This is how the scaler tells a fused optimiser to skip a step, without reading the norm on the CPU.
            self._adamw.found_inf = (~norm.isfinite()).float()  # type: ignore[attr-defined]
        for group in self._adamw.param_groups:
            group["lr"] = rate_factor * group["peak"]
        self._scaler.step(self._adamw)
        self._scaler.update()
        return loss

    def freeze_hints(self) -> None:
        self.model.network.hints.requires_grad_(False)

    def forget(self) -> None:
        """Drop the gradients and the optimiser's moments, and restore a loss scale that NaNs have driven down."""
        self._adamw.zero_grad()
        self._adamw.state.clear()
        self._scaler = torch.GradScaler("cuda", enabled=self._scaler.is_enabled())

    def _gradients(self, batch: Sequence[Example]) -> torch.Tensor:
        self._adamw.zero_grad()
        losses = []
        for members in self.model.passes(batch):
            part = [batch[index] for index in members]
            states, real = self.model.network(part)
            loss = self.model.head.loss(states, real, [example.details for example in part])
            self._scaler.scale(loss / len(batch)).backward()
            losses.append(loss.detach())
        return torch.stack(losses).sum() / len(batch)


def _parameter_groups(model: EncoderModel) -> list[dict]:
    """Lower layers, which hold the more general knowledge, learn more slowly."""
    recipe, backbone = model.recipe, model.network.backbone
    layers: Sequence[nn.Module] = list(find_layers(backbone) or [])
    depth = {id(p): len(layers) - 1 - index for index, layer in enumerate(layers) for p in layer.parameters()}
    rates = {
        id(p): recipe.learning_rate * recipe.layer_decay ** depth.get(id(p), len(layers)) for p in backbone.parameters()
    }
    rates[id(model.network.hints.weight)] = recipe.hint_learning_rate or recipe.head_learning_rate
    groups: dict[tuple[float, float], list[nn.Parameter]] = {}
    for parameter in model.parameters():
        if parameter.requires_grad:
            rate = rates.get(id(parameter), recipe.head_learning_rate)
            groups.setdefault((rate, WEIGHT_DECAY if parameter.ndim > 1 else 0.0), []).append(parameter)
    return [{"params": own, "peak": rate, "weight_decay": decay} for (rate, decay), own in groups.items()]
