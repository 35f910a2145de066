"""What the training loop needs of a head."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

import torch
from torch import nn

from dragon_baseline.learners.encoder.examples import Example
from dragon_baseline.learners.encoder.windows import Reading
from dragon_baseline.runtime.device import Device
from dragon_baseline.task.cases import Case
from dragon_baseline.task.target import Probabilities
from dragon_baseline.text.report import Report

IMPOSSIBLE = -1e4  # a logit; unlike minus infinity it keeps gradients finite


class Head(nn.Module, ABC):
    """Heads always compute in fp32. `states` is [examples, tokens, width], and `real` marks what is not padding."""

    def __init__(self, device: Device) -> None:
        super().__init__()
        self.put = device.put

    @abstractmethod
    def examples(self, case: Case, report: Report, reading: Reading, *, labelled: bool) -> list[Example]: ...

    @abstractmethod
    def loss(self, states: torch.Tensor, real: torch.Tensor, examples: Sequence[Example]) -> torch.Tensor:
        """Summed over the examples."""

    @abstractmethod
    def predict(self, states: torch.Tensor, real: torch.Tensor, examples: Sequence[Example]) -> list[Any]:
        """One output for each example."""

    @abstractmethod
    def probabilities(self, cases: Sequence[Case], outputs: Sequence[list[Any]]) -> Probabilities:
        """From the outputs of each case's examples."""


def zeroed(layer: nn.Linear) -> nn.Linear:
    """A layer that starts at zero sends no noise into the pretrained weights."""
    nn.init.zeros_(layer.weight)
    nn.init.zeros_(layer.bias)
    return layer


def standardise(states: torch.Tensor) -> torch.Tensor:
    """Encoders differ tenfold in the scale of their states; the heads should learn alike on all."""
    return nn.functional.layer_norm(states, states.shape[-1:]) * (96 / states.shape[-1]) ** 0.5


def take(states: torch.Tensor, positions: torch.Tensor) -> torch.Tensor:
    """Rows of [examples, n, ...] by positions shaped [examples, m]."""
    flat = positions + states.shape[1] * torch.arange(len(states), device=states.device)[:, None]
    return states.flatten(0, 1).index_select(0, flat.flatten()).unflatten(0, positions.shape)
