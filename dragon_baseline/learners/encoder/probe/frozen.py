"""One pass of a pretrained encoder over the text, whose states are kept."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np
import torch

from dragon_baseline.learners.encoder.examples import Example, group_by_length
from dragon_baseline.learners.encoder.hints import embedding_rows
from dragon_baseline.learners.encoder.network import Network
from dragon_baseline.learners.encoder.pretrained import window_multiple
from dragon_baseline.learners.encoder.windows import Window
from dragon_baseline.runtime.device import Device, retry_on_out_of_memory

TOKENS_PER_PASS = 2_048
STATE_TYPE = torch.bfloat16  # half the memory, and no overflow


@dataclass(frozen=True)
class Encoded(Example):
    states: torch.Tensor  # [tokens, width], on the CPU
    hints: np.ndarray  # [tokens, columns]: rows of the added embeddings


class FrozenEncoder:
    def __init__(self, backbone: Any, device: Device) -> None:
        is_longformer = window_multiple(backbone.config) > 1
        self.network = Network(backbone, device, tokens_per_pass=TOKENS_PER_PASS, global_attention=is_longformer)
        self.network.to(device.torch).eval()

    def encode(self, examples: Sequence[Example]) -> list[Encoded]:
        windows = [window for example in examples for window in example.windows]
        states = iter(retry_on_out_of_memory(lambda: self._states(windows), self._use_less_memory))
        return [
            Encoded(
                example.windows,
                example.details,
                torch.cat(list(islice(states, len(example.windows)))),
                embedding_rows(np.concatenate([window.tokens[window.own, 2:] for window in example.windows])),
            )
            for example in examples
        ]

    @torch.no_grad()
    def _states(self, windows: Sequence[Window]) -> list[torch.Tensor]:
        found: dict[int, torch.Tensor] = {}
        lengths = [window.padded_length for window in windows]
        for members in group_by_length(lengths, most_tokens=self.network.tokens_per_pass):
            states = self._pass([Example([windows[index]], None) for index in members])
            for index, own in zip(members, states, strict=True):
                found[index] = own[: windows[index].own.stop - windows[index].own.start]
        return [found[index] for index in range(len(windows))]

    def _pass(self, examples: Sequence[Example]) -> torch.Tensor:
        states, device = self.network(examples)[0].to("cpu", STATE_TYPE), self.network.device
        if device.mixed and not states.isfinite().all():  # one report can overflow half precision
            with device.in_full_precision():
                return self._pass(examples)
        return states

    def _use_less_memory(self) -> str | None:
        self.network.tokens_per_pass //= 2
        return f"{self.network.tokens_per_pass} tokens at a time" if self.network.tokens_per_pass else None
