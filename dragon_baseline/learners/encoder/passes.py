"""Put examples through an encoder and a head, a few at a time. The encoder may be a store of frozen states."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import torch

from dragon_baseline.learners.encoder.examples import AnyExample, Example, group_by_length
from dragon_baseline.learners.encoder.heads.base import Head
from dragon_baseline.learners.encoder.reader import Prepared
from dragon_baseline.task.target import Probabilities

# Gives states shaped [examples, tokens, width], and which of them are not padding.
Encode = Callable[[Sequence[AnyExample]], tuple[torch.Tensor, torch.Tensor]]


def losses(encode: Encode, head: Head, batch: Sequence[Example], most_tokens: int) -> Iterator[torch.Tensor]:
    """The parts of a batch's mean loss, one for each pass."""
    for members in _passes(batch, most_tokens):
        part = [batch[index] for index in members]
        yield head.loss(*encode(part), part) / len(batch)


@torch.inference_mode()
def predict(encode: Encode, head: Head, prepared: Prepared, most_tokens: int) -> Probabilities:
    head.eval()
    examples = prepared.examples
    outputs: dict[int, Any] = {}
    for members in _passes(examples, most_tokens):
        part = [examples[index] for index in members]
        outputs.update(zip(members, head.predict(*encode(part), part), strict=True))
    return head.probabilities(prepared.cases, prepared.by_cases([outputs[index] for index in range(len(examples))]))


def _passes(examples: Sequence[Example], most_tokens: int) -> list[list[int]]:
    return group_by_length([example.tokens for example in examples], most_tokens=most_tokens)
