"""The small network that learns from a frozen encoder's states, and its training. It always runs on the CPU."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import nn
from torch.nn.utils.rnn import pad_sequence

from dragon_baseline.learners.encoder.examples import group_by_length, pad, training_batches
from dragon_baseline.learners.encoder.heads.base import Head, take
from dragon_baseline.learners.encoder.heads.classes import MaxPoolingHead
from dragon_baseline.learners.encoder.heads.tags import TagHead
from dragon_baseline.learners.encoder.hints import COLUMNS, VALUES
from dragon_baseline.learners.encoder.probe.frozen import Encoded
from dragon_baseline.learners.encoder.schedule import rate_factor
from dragon_baseline.runtime.device import Device
from dragon_baseline.runtime.hardware import Hardware
from dragon_baseline.task.classes import Classes
from dragon_baseline.task.tags import Tags

CPU = Device(Hardware("cpu", "", 1, 0), "fp32")
HIDDEN = 128
# A class is one label for a whole report, which is easier to learn by heart than a tag for each word.
CLASS_DROPOUT, TAG_DROPOUT, HIDDEN_DROPOUT = 0.45, 0.25, 0.2
HINT_GAIN = 5  # a handful of weights has far to go in few steps
CLASS_RATE, TAG_RATE, WEIGHT_DECAY, WARMUP_RATIO = 2.5e-3, 6e-3, 0.1, 0.08
TOKENS_PER_PASS = 8_192


class Probe(nn.Module):
    """A hidden layer for each token, and then the same head as in fine-tuning. Tags get a BiLSTM in between."""

    def __init__(self, target: Classes | Tags, width: int) -> None:
        super().__init__()
        self.random = torch.Generator()  # its own, as probes train side by side
        self.hidden = nn.Linear(width, HIDDEN)
        self.hints = nn.EmbeddingBag(COLUMNS * VALUES, HIDDEN, mode="sum", padding_idx=0)
        nn.init.zeros_(self.hints.weight)
        self.context = BiLSTM() if isinstance(target, Tags) else None
        self.head: Head = (
            TagHead(target, HIDDEN, CPU) if isinstance(target, Tags) else MaxPoolingHead(target, HIDDEN, CPU)
        )

    def forward(self, examples: Sequence[Encoded]) -> tuple[torch.Tensor, torch.Tensor]:
        """States shaped [examples, tokens, HIDDEN], and which of them are not padding."""
        states = pad_sequence([example.states for example in examples], batch_first=True).float()
        lengths = torch.tensor([len(example.states) for example in examples])
        states = self._drop(states, TAG_DROPOUT if self.context else CLASS_DROPOUT)
        hints = self.hints(CPU.put(pad([example.hints for example in examples])).flatten(0, 1))
        hidden = (self.hidden(states) + HINT_GAIN * hints.view(*states.shape[:2], -1)).relu()
        if self.context:
            hidden = hidden + self.context(hidden, lengths)
        return self._drop(hidden, HIDDEN_DROPOUT), torch.arange(states.shape[1]) < lengths[:, None]

    def _drop(self, states: torch.Tensor, share: float) -> torch.Tensor:
        """Dropout of the same dimensions throughout a report."""
        if not self.training:
            return states
        return states * ((torch.rand(states[:, :1].shape, generator=self.random) >= share) / (1 - share))

    def fit(
        self,
        examples: Sequence[Encoded],
        *,
        steps: int,
        batch_size: int,
        seed: int,
        must_stop: Callable[[int], bool] = lambda _: False,
    ) -> int:
        """Gives the number of steps that were taken."""
        self.train()
        self.random.manual_seed(seed)
        optimizer = torch.optim.AdamW(self.parameters(), weight_decay=WEIGHT_DECAY, fused=True)
        peak = TAG_RATE if self.context else CLASS_RATE
        batches = training_batches(examples, batch_size, seed)
        for step in range(steps):
            if must_stop(step):
                return step
            batch = next(batches)
            optimizer.zero_grad()
            for members in _passes(batch):
                part = [batch[index] for index in members]
                states, real = self(part)
                (self.head.loss(states, real, [example.details for example in part]) / len(batch)).backward()
            nn.utils.clip_grad_norm_(self.parameters(), 1.0)
            optimizer.param_groups[0]["lr"] = peak * rate_factor((step + 0.5) / steps, WARMUP_RATIO)
            optimizer.step()
        return steps

    @torch.no_grad()
    def predict(self, examples: Sequence[Encoded]) -> list[Any]:
        self.eval()
        outputs: dict[int, Any] = {}
        for members in _passes(examples):
            part = [examples[index] for index in members]
            states, real = self(part)
            predicted = self.head.predict(states, real, [example.details for example in part])
            outputs.update(zip(members, predicted, strict=True))
        return [outputs[index] for index in range(len(examples))]


class BiLSTM(nn.Module):
    """PyTorch's own reads the padding first on its way back, unless the rows are packed, which is slow on a CPU."""

    def __init__(self) -> None:
        super().__init__()
        self.forwards = nn.LSTM(HIDDEN, HIDDEN // 2, batch_first=True)
        self.backwards = nn.LSTM(HIDDEN, HIDDEN // 2, batch_first=True)

    def forward(self, states: torch.Tensor, lengths: torch.Tensor) -> torch.Tensor:
        mirrored = (lengths[:, None] - 1 - torch.arange(states.shape[1])).clamp(min=0)
        backwards = take(self.backwards(take(states, mirrored))[0], mirrored)
        return torch.cat([self.forwards(states)[0], backwards], dim=-1)


def _passes(examples: Sequence[Encoded]) -> list[list[int]]:
    return group_by_length([len(example.states) for example in examples], most_tokens=TOKENS_PER_PASS)
