"""B, I or O for each word and base type, and the numbers that an entity carries."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from scipy import sparse
from torch import nn

from dragon_baseline.learners.encoder.examples import Example, pad
from dragon_baseline.learners.encoder.heads.base import Head, standardise, take, zeroed
from dragon_baseline.learners.encoder.windows import Reading
from dragon_baseline.runtime.device import Device
from dragon_baseline.task.cases import Case
from dragon_baseline.task.tags import NEGLIGIBLE, OUTSIDE, Tags
from dragon_baseline.text.anchors import STYLES, Anchors
from dragon_baseline.text.report import Report

RARELY = -4.0  # logit of an entity against none, at the start
AGREEMENT_GAIN = 30  # a handful of weights has far to go in few steps
IGNORED = -100
WORDS_PER_LOSS = 20


@dataclass(frozen=True)
class Tagging:
    """The words of one window."""

    states: np.ndarray
    places: np.ndarray
    anchors: Anchors
    tags: np.ndarray | None  # [words, bases], or [words, 1] where bases exclude each other
    numbers: np.ndarray | None  # [words, numbers]


class TagHead(Head):
    def __init__(self, target: Tags, width: int, device: Device) -> None:
        super().__init__(device)
        self.target = target
        # Each word is seen with its neighbours: where an entity begins is a matter of contrast.
        self.tagger = zeroed(nn.Linear(3 * width, max(2 * len(target.bases) + len(target.numbers), 1)))
        self.agreement = zeroed(nn.Linear(2 * len(STYLES), 1))

    def examples(self, case: Case, report: Report, reading: Reading, *, labelled: bool) -> list[Example]:
        tags, numbers = self._truth(case) if labelled else (None, None)
        examples = []
        start = 0
        for window in reading.windows:
            stop = start + window.own.stop - window.own.start
            inside = slice(*np.searchsorted(reading.word_states, [start, stop]))
            words = reading.words[inside]
            places = report.places[words]
            details = Tagging(
                reading.word_states[inside] - start,
                places,
                report.anchors.at(words),
                None if tags is None else tags[places],
                None if numbers is None else numbers[places],
            )
            examples.append(Example([window], details))
            start = stop
        return examples

    def _truth(self, case: Case) -> tuple[np.ndarray, np.ndarray]:
        states, numbers = self.target.factorise(case)
        if not self.target.exclusive:
            return states, numbers
        choices = np.full((len(states), 1), 2 * len(self.target.bases), dtype=np.int16)  # O
        words, bases = np.nonzero(states != OUTSIDE)
        choices[words, 0] = 2 * bases + states[words, bases]
        return choices, numbers

    def forward(self, states: torch.Tensor, details: Sequence[Tagging]) -> tuple[torch.Tensor, torch.Tensor]:
        """Logits of tags, shaped [examples, words, groups, choices] with O last, and of numbers."""
        words = take(standardise(states), self.put(pad([own.states for own in details])))
        words = words * self.put(pad([np.ones(len(own.states), dtype=np.float32) for own in details]))[..., None]
        framed = nn.functional.pad(words, (0, 0, 1, 1))
        logits = self.tagger(torch.cat([framed[:, :-2], words, framed[:, 2:]], dim=-1))
        bases, count = len(self.target.bases), len(self.target.numbers)
        groups = (1, 2 * bases) if self.target.exclusive else (bases, 2)
        tags = logits[..., : 2 * bases].reshape(*logits.shape[:2], *groups) + RARELY
        agreement = self.put(pad([own.anchors.agreement(self.target.numbers) for own in details]))
        numbers = logits[..., 2 * bases : 2 * bases + count] + AGREEMENT_GAIN * self.agreement(agreement)[..., 0]
        return nn.functional.pad(tags, (0, 1)), numbers

    def loss(self, states: torch.Tensor, real: torch.Tensor, examples: Sequence[Example]) -> torch.Tensor:
        details = [example.details for example in examples]
        tags, numbers = self(states, details)
        truth = self.put(pad([own.tags for own in details], IGNORED).astype(np.int64))
        mistagged = nn.functional.cross_entropy(tags.flatten(0, 2), truth.flatten(), reduction="sum")
        wanted = self.put(pad([own.numbers for own in details]))
        misnumbered = nn.functional.binary_cross_entropy_with_logits(numbers, wanted.float(), reduction="none")
        return (mistagged + (misnumbered * wanted.any(dim=-1, keepdim=True)).sum()) / WORDS_PER_LOSS

    def predict(self, states: torch.Tensor, real: torch.Tensor, examples: Sequence[Example]) -> list[Any]:
        details = [example.details for example in examples]
        tags, numbers = self(states, details)
        bases = tags.softmax(dim=-1)[..., :-1].reshape(*tags.shape[:2], len(self.target.bases), OUTSIDE)
        outputs = []
        for own, own_bases, own_numbers in zip(
            details, bases.cpu().numpy(), numbers.sigmoid().cpu().numpy(), strict=True
        ):
            tagged = np.flatnonzero(~(own_bases[: len(own.places)].sum(axis=(1, 2)) <= NEGLIGIBLE))
            outputs.append((own.places[tagged], own_bases[tagged], own_numbers[tagged]))
        return outputs

    def probabilities(self, cases: Sequence[Case], outputs: Sequence[list[Any]]) -> sparse.csr_array:
        return self.target.concatenate(
            [
                self.target.distribution(case, *map(np.concatenate, zip(*windows, strict=True)))
                for case, windows in zip(cases, outputs, strict=True)
            ]
        )
