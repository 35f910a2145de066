"""A pointer to the numbers in the text and the values derived from them, trained on closeness to the label."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import nn

from dragon_baseline.learners.encoder.examples import Example, pad
from dragon_baseline.learners.encoder.heads.base import IMPOSSIBLE, Head, standardise, take, zeroed
from dragon_baseline.learners.encoder.windows import Reading
from dragon_baseline.runtime.device import Device
from dragon_baseline.task.cases import Case
from dragon_baseline.task.numbers import Numbers
from dragon_baseline.text.options import FALLBACKS, TRAITS, Operation, fallback_values, find_options
from dragon_baseline.text.report import Report

TRAIT_GAIN = 8  # a handful of weights has far to go in few steps


@dataclass(frozen=True)
class Pointing:
    states: np.ndarray  # [numbers, 3]: of the word before each number, of the number, and of the word after
    values: np.ndarray  # [options]
    ends: np.ndarray  # [options, 3]: the first number, the last number and the operation
    traits: np.ndarray  # [options, slots, TRAITS]
    labels: np.ndarray | None


class NumberHead(Head):
    def __init__(self, target: Numbers, width: int, device: Device, operations: Sequence[Operation]) -> None:
        super().__init__(device)
        self.target = target
        self.operations = operations
        # A number has one role that all operations share, and one as the first and as the last number of each.
        self.roles = 1 + 2 * len(operations)
        self.pointer = zeroed(nn.Linear(3 * width, self.roles * target.slots))
        self.traits = nn.Parameter(torch.zeros(target.slots, TRAITS))
        self.whole = zeroed(nn.Linear(width, (FALLBACKS + 1) * target.slots))
        scaled = target.to_scale(np.array(target.quantiles))
        self.centre, self.spread = scaled.mean(axis=1), scaled.std(axis=1) + 0.01

    def examples(self, case: Case, report: Report, reading: Reading, *, labelled: bool) -> list[Example]:
        options = find_options(report, self.operations)
        positions = np.array(options.quantities.positions, dtype=np.int64)
        is_read = np.isin(positions, reading.words)
        usable = is_read[options.first] & is_read[options.last]
        around = np.searchsorted(reading.words, positions[is_read])[:, None] + [-1, 0, 1]
        renumbered = np.cumsum(is_read) - 1
        details = Pointing(
            states=reading.word_states[around.clip(0, len(reading.words) - 1)],
            values=options.values[usable],
            ends=np.column_stack([renumbered[options.first], renumbered[options.last], options.operation])[usable],
            traits=options.traits(self.target)[usable],
            labels=self.target.encode([case])[0] if labelled else None,
        )
        return [Example(reading.windows, details)]

    def forward(
        self, states: torch.Tensor, real: torch.Tensor, details: Sequence[Pointing]
    ) -> tuple[torch.Tensor, torch.Tensor]:
        """Log probabilities shaped [examples, FALLBACKS + options, slots], and the standardised regression."""
        states, slots = standardise(states), self.target.slots
        numbers = take(states, self.put(pad([own.states for own in details])).flatten(1))
        by_role = self.pointer(numbers.view(len(details), -1, 3 * states.shape[-1])).view(len(details), -1, slots)
        first, last, operation = np.moveaxis(pad([own.ends for own in details]), -1, 0)
        first, last = first * self.roles, last * self.roles
        cells = first, first + 1 + operation, last + 1 + len(self.operations) + operation
        scores = sum(take(by_role, self.put(cell)) for cell in cells) / 2
        traits = self.put(pad([own.traits for own in details]))
        scores = scores + traits[..., 0] + TRAIT_GAIN * (traits * self.traits).sum(dim=-1)
        is_option = self.put(pad([np.ones(len(own.values), dtype=bool) for own in details]))
        mean_state = (states * real[..., None]).sum(dim=1) / real.sum(dim=1, keepdim=True)
        whole = self.whole(mean_state).view(len(details), FALLBACKS + 1, slots)
        scores = torch.cat([whole[:, :FALLBACKS] - 2, scores.masked_fill(~is_option[..., None], IMPOSSIBLE)], dim=1)
        return scores.log_softmax(dim=1), whole[:, FALLBACKS]

    def loss(self, states: torch.Tensor, real: torch.Tensor, examples: Sequence[Example]) -> torch.Tensor:
        details = [example.details for example in examples]
        chances, regression = self(states, real, details)
        labels = np.array([own.labels for own in details])
        known, labels = self.put(~np.isnan(labels)), np.nan_to_num(labels)
        values = self._values(details, np.zeros_like(labels))
        closeness = self.put(self.target.closeness(values, labels[:, None]).astype(np.float32))
        wanted = self.put(((self.target.to_scale(labels) - self.centre) / self.spread).astype(np.float32))
        # The regression's own closeness is worked out on the device, so that no step waits for its value.
        error = (regression.detach() - wanted).abs() * self.put(self.spread.astype(np.float32)) / 2
        closeness[:, FALLBACKS - 1] = self.target.kernel(error, torch.exp)
        missed = -(chances + (closeness + 1e-6).log()).logsumexp(dim=1)
        off = nn.functional.smooth_l1_loss(regression, wanted, reduction="none", beta=0.2)
        return ((missed + 0.2 * off) * known).sum() / self.target.slots**0.5

    def predict(self, states: torch.Tensor, real: torch.Tensor, examples: Sequence[Example]) -> list[Any]:
        details = [example.details for example in examples]
        chances, regression = (tensor.cpu().double().numpy() for tensor in self(states, real, details))
        values = self._values(details, self.target.from_scale(regression * self.spread + self.centre))
        return [list(map(self.target.distribution, v.T, np.exp(c.T))) for v, c in zip(values, chances, strict=True)]

    def probabilities(self, cases: Sequence[Case], outputs: Sequence[list[Any]]) -> np.ndarray:
        return np.array([output for (output,) in outputs])

    def _values(self, details: Sequence[Pointing], estimates: np.ndarray) -> np.ndarray:
        options = np.repeat(pad([own.values for own in details])[..., None], self.target.slots, axis=-1)
        return np.concatenate([fallback_values(self.target, estimates), options], axis=1)
