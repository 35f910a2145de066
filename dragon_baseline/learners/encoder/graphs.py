"""Replay an encoder's forward and backward passes from CUDA graphs.

A fast card finishes a small pass sooner than Python can hand it the kernels, which are some thousands. A graph holds
them all, for one shape of input, and is launched at once.
"""

import heapq
import math
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any, Self

import torch
from torch.nn.functional import pad

from dragon_baseline.learners.encoder.examples import Example
from dragon_baseline.learners.encoder.recipe import Recipe

LENGTH_MULTIPLE = 64  # each shape takes a tenth of a second to capture, so there should be few

# From tokens, and which of them are not padding, to states.
Encode = Callable[[torch.Tensor, torch.Tensor], torch.Tensor]


class Graphs:
    """The graphs share their memory, so a pass must have its backward pass before the next one begins.

    They add to each weight's `grad` in place. Whoever replaces those tensors must call `clear`.
    """

    def __init__(self, rows: int, length: int) -> None:
        """The largest pass has this many windows, of this length."""
        self._largest = rows, length
        self.replays = 0
        self._by_shape: dict[torch.Size, CapturedPass] = {}
        self._pool: Any = None

    @classmethod
    def for_training(cls, examples: Sequence[Example], recipe: Recipe) -> Self:
        length = max(window.padded_length for example in examples for window in example.windows)
        rows = sum(heapq.nlargest(recipe.batch_size, (len(example.windows) for example in examples)))
        return cls(min(rows, max(recipe.tokens_per_pass // length, 1)), length)

    def holds(self, examples: Sequence[Example]) -> bool:
        """Whether all their windows fit one pass. One that is larger than the largest would need memory of its own."""
        lengths = [window.padded_length for example in examples for window in example.windows]
        return len(lengths) * self._padded(max(lengths)) <= math.prod(self._largest)

    def split(self, batch: Sequence[Example]) -> list[list[Example]]:
        """Parts that each fit one pass, unless one example alone does not."""
        parts: list[list[Example]] = []
        for example in sorted(batch, key=lambda example: -example.windows[0].padded_length):
            if parts and self.holds([*parts[-1], example]):
                parts[-1].append(example)
            else:
                parts.append([example])
        return parts

    def clear(self) -> None:
        self._by_shape.clear()

    def run(self, encode: Encode, tokens: torch.Tensor, real: torch.Tensor | None) -> torch.Tensor:
        """The states may come with more padding than the tokens had."""
        rows, length = tokens.shape[:2]
        real = tokens.new_ones(rows, length, dtype=torch.bool) if real is None else real
        padding = self._padded(length) - length
        tokens, real = pad(tokens, (0, 0, 0, padding)), pad(real, (0, padding))
        if not self._by_shape:
            self._pool = torch.cuda.graph_pool_handle()
            _warm_up(encode, tokens, real)
            # Smaller passes can use the blocks of memory that the largest one took, but not the other way round.
            self._captured(encode, tokens.new_zeros(*self._largest, tokens.shape[-1]), real.new_ones(self._largest))
        self.replays += 1
        return self._captured(encode, tokens, real).replay(tokens, real)

    def _padded(self, length: int) -> int:
        return min(length + -length % LENGTH_MULTIPLE, self._largest[1])

    def _captured(self, encode: Encode, tokens: torch.Tensor, real: torch.Tensor) -> "CapturedPass":
        if real.shape not in self._by_shape:
            self._by_shape[real.shape] = CapturedPass(encode, tokens, real, self._pool)
        return self._by_shape[real.shape]


class CapturedPass:
    def __init__(self, encode: Encode, tokens: torch.Tensor, real: torch.Tensor, pool: Any) -> None:
        self._tokens, self._real = tokens.clone(), real.clone()
        self._forward, self._backward = torch.cuda.CUDAGraph(), torch.cuda.CUDAGraph()
        with torch.cuda.graph(self._forward, pool, _side_stream()):
            states = encode(self._tokens, self._real)
        # The states are copied out at once, so their place can then hold their gradient.
        self._states = states.detach()
        with torch.cuda.graph(self._backward, pool, _side_stream()):
            states.backward(self._states)

    def replay(self, tokens: torch.Tensor, real: torch.Tensor) -> torch.Tensor:
        self._tokens.copy_(tokens)
        self._real.copy_(real)
        self._forward.replay()
        states = self._states.clone().requires_grad_()
        states.register_hook(self._replay_backward)
        return states

    def _replay_backward(self, gradient: torch.Tensor) -> None:
        self._states.copy_(gradient)
        self._backward.replay()


def _warm_up(encode: Encode, tokens: torch.Tensor, real: torch.Tensor) -> None:
    """CUDA's libraries cannot start up within a capture. This also gives each weight a `grad`, and adds zero to it."""
    _side_stream().wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(_side_stream()):
        states = encode(tokens, real)
        states.backward(torch.zeros_like(states))
    torch.cuda.current_stream().wait_stream(_side_stream())


@cache
def _side_stream() -> torch.cuda.Stream:
    """The default stream cannot be captured. There is only one other, as each keeps a workspace for good."""
    return torch.cuda.Stream()
