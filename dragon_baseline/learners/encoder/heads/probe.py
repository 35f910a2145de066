"""A head with a small network before it, which can learn a task from the states of an encoder that does not."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import nn

from dragon_baseline.learners.encoder.examples import Example, pad
from dragon_baseline.learners.encoder.heads.base import Head, take
from dragon_baseline.learners.encoder.hints import COLUMNS, VALUES
from dragon_baseline.learners.encoder.windows import Reading
from dragon_baseline.runtime.device import Device
from dragon_baseline.task.cases import Case
from dragon_baseline.task.target import Probabilities
from dragon_baseline.text.report import Report

HIDDEN = 128
# One label for a whole report is easier to learn by heart than a tag for each word.
LABEL_DROPOUT, TAG_DROPOUT, HIDDEN_DROPOUT = 0.45, 0.25, 0.2
HINT_GAIN = 5  # a handful of weights has far to go in few steps


class Probe(Head):
    """A hidden layer for each token, and then the target's own head. Tags get a BiLSTM in between."""

    def __init__(self, head: Head, width: int, device: Device, *, is_tags: bool) -> None:
        super().__init__(device)
        self.random = np.random.default_rng(0)  # its own, as probes train side by side
        self.hidden = nn.Linear(width, HIDDEN)
        self.hints = nn.EmbeddingBag(COLUMNS * VALUES, HIDDEN, mode="sum", padding_idx=0)
        nn.init.zeros_(self.hints.weight)
        self.context = BiLSTM() if is_tags else None
        self.head = head

    def examples(self, case: Case, report: Report, reading: Reading, *, labelled: bool) -> list[Example]:
        return self.head.examples(case, report, reading, labelled=labelled)

    def forward(self, states: torch.Tensor, real: torch.Tensor, examples: Sequence[Example]) -> torch.Tensor:
        """Takes standardised states, and gives those that the head reads."""
        states = self._drop(states, TAG_DROPOUT if self.context else LABEL_DROPOUT)
        hints = self.hints(self.put(pad([example.hints for example in examples])).flatten(0, 1))
        hidden = (self.hidden(states) + HINT_GAIN * hints.view(*states.shape[:2], -1)).relu()
        if self.context:
            hidden = hidden + self.context(hidden, real.sum(dim=1))
        return self._drop(hidden, HIDDEN_DROPOUT)

    def loss(self, states: torch.Tensor, real: torch.Tensor, examples: Sequence[Example]) -> torch.Tensor:
        return self.head.loss(self(states, real, examples), real, examples)

    def predict(self, states: torch.Tensor, real: torch.Tensor, examples: Sequence[Example]) -> list[Any]:
        return self.head.predict(self(states, real, examples), real, examples)

    def probabilities(self, cases: Sequence[Case], outputs: Sequence[list[Any]]) -> Probabilities:
        return self.head.probabilities(cases, outputs)

    def _drop(self, states: torch.Tensor, share: float) -> torch.Tensor:
        """Dropout of the same dimensions throughout a report."""
        if not self.training:
            return states
        kept = self.random.random((len(states), 1, states.shape[-1])) >= share
        return states * self.put((kept / (1 - share)).astype(np.float32))


class BiLSTM(nn.Module):
    """PyTorch's own reads the padding first on its way back, unless the rows are packed, which is slow on a CPU."""

    def __init__(self) -> None:
        super().__init__()
        self.forwards = nn.LSTM(HIDDEN, HIDDEN // 2, batch_first=True)
        self.backwards = nn.LSTM(HIDDEN, HIDDEN // 2, batch_first=True)

    def forward(self, states: torch.Tensor, lengths: torch.Tensor) -> torch.Tensor:
        mirrored = (lengths[:, None] - 1 - torch.arange(states.shape[1], device=states.device)).clamp(min=0)
        backwards = take(self.backwards(take(states, mirrored))[0], mirrored)
        return torch.cat([self.forwards(states)[0], backwards], dim=-1)
