"""Classes per slot, from the tokens of all windows: by attending to them and by counting them."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import nn

from dragon_baseline.learners.encoder.examples import Example
from dragon_baseline.learners.encoder.heads.base import IMPOSSIBLE, Head, standardise, zeroed
from dragon_baseline.learners.encoder.windows import Reading
from dragon_baseline.runtime.device import Device
from dragon_baseline.task.cases import Case
from dragon_baseline.task.classes import Classes
from dragon_baseline.text.report import Report

RARELY = -4.5  # logit of a token being one to count, at the start
PEAK_SCALE = 0.5


class ClassHead(Head):
    def __init__(self, target: Classes, width: int, device: Device) -> None:
        super().__init__(device)
        self.target = target
        slots, classes = target.shares.shape
        self.attention = zeroed(nn.Linear(width, slots))
        self.weights = nn.Parameter(torch.randn(slots, width, classes) * 0.02)
        self.counter = zeroed(nn.Linear(width, slots))
        # How each class follows the logarithm of the count. A finding makes `true` likelier from the start.
        self.slopes = nn.Parameter(torch.zeros(slots, classes) + target.label_type.is_binary * torch.arange(classes))
        self.bias = nn.Parameter(torch.zeros(slots, classes))
        self.prior = self.put(np.where(target.shares > 0, np.log(target.shares + 1e-9), IMPOSSIBLE).astype(np.float32))
        # Where the classes are numbers, the count should equal the class's rank.
        self.is_count = self.put(np.array([target.is_count(slot) for slot in range(slots)], dtype=np.float32))

    def examples(self, case: Case, report: Report, reading: Reading, *, labelled: bool) -> list[Example]:
        return [Example(reading.windows, self.target.encode([case])[0] if labelled else None)]

    def forward(self, states: torch.Tensor, real: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        """Logits shaped [examples, slots, classes], and counts shaped [examples, slots]."""
        states, padding = standardise(states), ~real[..., None]
        attention = self.attention(states).masked_fill(padding, IMPOSSIBLE).softmax(dim=1)
        logits = torch.einsum("esw,swc->esc", attention.transpose(1, 2) @ states, self.weights)
        counts = (self.counter(states) + RARELY).sigmoid().masked_fill(padding, 0).sum(dim=1)
        ranks = torch.arange(logits.shape[-1], device=states.device)
        by_count = -0.5 * self.is_count[:, None] * (counts[..., None] - ranks).clamp(-6, 6).square()
        return self.prior + self.bias + logits + self.slopes * (counts[..., None] + 0.01).log() + by_count, counts

    def loss(self, states: torch.Tensor, real: torch.Tensor, examples: Sequence[Example]) -> torch.Tensor:
        logits, counts = self(states, real)
        truth = self.put(np.array([example.details for example in examples]))
        miscount = nn.functional.smooth_l1_loss(counts, truth.float(), reduction="none")
        wrong = nn.functional.cross_entropy(logits.transpose(1, 2), truth, reduction="none")
        return (wrong + self.is_count * miscount).mean(dim=1).sum()

    def predict(self, states: torch.Tensor, real: torch.Tensor, examples: Sequence[Example]) -> list[Any]:
        return list(self(states, real)[0].cpu().double().softmax(dim=-1).numpy())

    def probabilities(self, cases: Sequence[Case], outputs: Sequence[list[Any]]) -> np.ndarray:
        return np.array([output for (output,) in outputs])


class MaxPoolingHead(ClassHead):
    """Also sees each unit's highest value in the report. On a frozen encoder, that finds a cue from fewer cases."""

    def __init__(self, target: Classes, width: int, device: Device) -> None:
        super().__init__(target, width, device)
        self.peaks = nn.Linear(width, target.shares.size, bias=False)

    def forward(self, states: torch.Tensor, real: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        logits, counts = super().forward(states, real)
        peaks = states.masked_fill(~real[..., None], 0).amax(dim=1)
        return logits + PEAK_SCALE * self.peaks(peaks).view_as(logits), counts
