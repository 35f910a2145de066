"""One pass of a pretrained encoder over the text, whose states are kept."""

import timeit
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain, islice
from typing import Any

import torch
from torch.nn.utils.rnn import pad_sequence

from dragon_baseline.learners.encoder.examples import PASS_OVERHEAD, Example, group_by_length
from dragon_baseline.learners.encoder.network import Network
from dragon_baseline.learners.encoder.pretrained import first_layers, window_multiple
from dragon_baseline.learners.encoder.speed import TRIAL_TOKENS, filler
from dragon_baseline.learners.encoder.windows import Window
from dragon_baseline.runtime import frozen
from dragon_baseline.runtime.device import Device, map_on_cores, retry_on_out_of_memory

TOKENS_PER_PASS = {"cpu": 1_024, "mps": 2_048, "cuda": 8_192}
TRIAL_SHARE = 0.95  # tokenising and padding, which the trial leaves out, take the rest
STATE_TYPE = torch.bfloat16  # half the memory, and no overflow


@dataclass(frozen=True)
class Encoded(Example):
    states: torch.Tensor  # [tokens, width]


def stored_states(examples: Sequence[Encoded]) -> tuple[torch.Tensor, torch.Tensor]:
    """What the encoder would give for these examples."""
    states = pad_sequence([example.states for example in examples], batch_first=True).float()
    real = [example.states.new_ones(len(example.states), dtype=torch.bool) for example in examples]
    return states, pad_sequence(real, batch_first=True)


class CpuNetwork(Network):
    def __init__(self, backbone: Any, device: Device, *, int8: bool) -> None:
        super().__init__(backbone, device, tokens_per_pass=frozen.TOKENS_PER_PASS)
        self._layers = frozen.FrozenLayers(backbone, device.half if device.mixed else torch.float32, int8=int8)

    def _encode(self, tokens: torch.Tensor, real: torch.Tensor | None) -> torch.Tensor:
        types = tokens[..., 1] if getattr(self.backbone.config, "type_vocab_size", 0) > 1 else None
        return self._layers(self.backbone.get_input_embeddings()(tokens[..., 0]), types, real)


class FrozenEncoder:
    def __init__(self, backbone: Any, device: Device, *, int8: bool = False) -> None:
        """A GPU has no need of `int8`, and computes nearly the same states without it."""
        self.on_cpu = device.torch.type == "cpu"
        if self.on_cpu and frozen.can_be_frozen(backbone.config):
            self.network: Network = CpuNetwork(backbone, device, int8=int8).eval()
            return
        is_longformer = window_multiple(backbone.config) > 1
        tokens = TOKENS_PER_PASS[device.torch.type]
        self.network = Network(backbone, device, tokens_per_pass=tokens, global_attention=is_longformer)
        # Weights that never change need no copy in fp32. The word embeddings are too many to convert.
        dtype = torch.bfloat16 if device.mixed and self.on_cpu else torch.float32
        for weight in self.network.parameters():
            if weight is not backbone.get_input_embeddings().weight:
                weight.data = weight.data.to(dtype)
        self.network.to(device.torch).eval()

    def encode(self, examples: Sequence[Example]) -> list[Encoded]:
        windows = [window for example in examples for window in example.windows]
        states = iter(retry_on_out_of_memory(lambda: self._states(windows), self._use_less_memory))
        return [Encoded(e.windows, e.details, torch.cat(list(islice(states, len(e.windows))))) for e in examples]

    def _states(self, windows: Sequence[Window]) -> list[torch.Tensor]:
        lengths, most_tokens = [window.padded_length for window in windows], self.network.tokens_per_pass
        passes = group_by_length(
            lengths, most_tokens=most_tokens, most_padding=PASS_OVERHEAD[self.network.device.torch.type]
        )
        batches = [[windows[index] for index in members] for members in passes]
        results = map_on_cores(self._pass, batches) if self.on_cpu else list(map(self._pass, batches))
        found = dict(zip(chain(*passes), chain(*results), strict=True))
        return [found[index][: window.own.stop - window.own.start] for index, window in enumerate(windows)]

    @torch.no_grad()
    def _pass(self, windows: Sequence[Window]) -> torch.Tensor:
        device = self.network.device
        states = self.network([Example([window], None) for window in windows])[0].to(STATE_TYPE)
        if device.mixed and device.half is torch.float16 and not states.isfinite().all():  # one report can overflow
            with device.in_full_precision():
                return self._pass(windows)
        return states

    def _use_less_memory(self) -> str | None:
        self.network.tokens_per_pass //= 2
        return f"{self.network.tokens_per_pass} tokens at a time" if self.network.tokens_per_pass else None


def measure_reading_speed(backbone: Any, length: int, device: Device, *, int8: bool = False) -> float:
    """Tokens a second that one frozen layer reads, in windows of this length."""
    kind = device.torch.type
    one_pass = filler(length, TRIAL_TOKENS[kind])
    examples = one_pass * (torch.get_num_threads() if kind == "cpu" else 1)  # each core takes a pass of its own
    with first_layers(backbone, 3 if kind != "cpu" else 2) as layers:
        encoder = FrozenEncoder(backbone, device, int8=int8)
        encoder.network.tokens_per_pass = length * len(one_pass)
        # Reading a value waits for the GPU.
        seconds = timeit.repeat(lambda: encoder.encode(examples)[-1].states[0, 0].item(), number=1, repeat=3)
    return TRIAL_SHARE * length * len(examples) * layers / min(seconds)
