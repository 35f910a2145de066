"""The pretrained backbone, set up for training, from windows to one state per token."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, Self

import numpy as np
import torch
from torch import nn
from torch.utils.checkpoint import checkpoint

from dragon_baseline.learners.encoder.examples import PASS_OVERHEAD, Example, group_by_length, pad
from dragon_baseline.learners.encoder.graphs import Graphs
from dragon_baseline.learners.encoder.hints import COLUMNS, ECHO, QUESTION_ECHOED, VALUES, embedding_rows
from dragon_baseline.learners.encoder.pretrained import takes_full_mask
from dragon_baseline.runtime.device import Device, import_bitsandbytes

LORA_RANK = 16
MOST_GLOBAL_TOKENS = 64  # each one attends to the whole window


class Network(nn.Module):
    def __init__(
        self,
        backbone: Any,
        device: Device,
        *,
        tokens_per_pass: int,
        global_attention: bool = False,
        length_multiple: int = 1,
    ) -> None:
        super().__init__()
        self.backbone = backbone
        self.device = device
        self.tokens_per_pass = tokens_per_pass
        self.global_attention = global_attention
        self.length_multiple = length_multiple
        self.graphs: Graphs | None = None
        self.width: int = backbone.config.hidden_size
        if device.mixed and device.torch.type == "cpu":
            # In bf16 on a CPU, the fused attention makes a training step a third slower than the plain one.
            backbone.set_attn_implementation("eager")
        embeddings = backbone.get_input_embeddings()
        # Word embeddings are most of a multilingual model, and a task's few words would drift from the rest.
        embeddings.requires_grad_(False)
        self.hints = nn.Embedding(COLUMNS * VALUES, embeddings.embedding_dim, padding_idx=0)
        nn.init.zeros_(self.hints.weight)

    def train(self, mode: bool = True) -> Self:
        """Dropout stays off, as it costs time and gained nothing. Only gradient checkpointing needs training mode."""
        for module in self.modules():
            module.training = mode and hasattr(module, "gradient_checkpointing")
        return self

    def add_lora(self) -> None:
        import_bitsandbytes()
        from peft import LoraConfig, get_peft_model  # takes a second to import, and is seldom needed

        config = LoraConfig(r=LORA_RANK, lora_alpha=2 * LORA_RANK, target_modules="all-linear")
        self.backbone = get_peft_model(self.backbone, config)

    def merge_lora(self) -> None:
        if hasattr(self.backbone, "merge_and_unload"):
            self.backbone = self.backbone.merge_and_unload()

    def save_memory(self) -> bool:
        """Turn gradient checkpointing on, and tell whether that changed anything."""
        if self.backbone.is_gradient_checkpointing or not self.backbone.supports_gradient_checkpointing:
            return False
        self.backbone.gradient_checkpointing_enable(gradient_checkpointing_kwargs={"use_reentrant": False})
        return True

    def forward(self, examples: Sequence[Example]) -> tuple[torch.Tensor, torch.Tensor]:
        """States shaped [examples, tokens, width], and which of them are not padding."""
        windows = [window for example in examples for window in example.windows]
        encode, passes = self._plan_passes(examples)
        outputs, starts, offset = [], {}, 0
        for members in passes:
            states = encode(*self._inputs([windows[index].tokens for index in members]))
            outputs.append(states.flatten(0, 1))
            starts.update({index: offset + row * states.shape[1] for row, index in enumerate(members)})
            offset += len(outputs[-1])
        owned = iter([starts[index] + np.arange(w.own.start, w.own.stop) for index, w in enumerate(windows)])
        rows = pad([np.concatenate([next(owned) for _ in example.windows]) for example in examples], -1)
        states = torch.cat(outputs).index_select(0, self.device.put(rows.clip(min=0).ravel()))
        return states.view(*rows.shape, -1).float(), self.device.put(rows >= 0)

    def _plan_passes(self, examples: Sequence[Example]) -> tuple[Callable[..., torch.Tensor], list[list[int]]]:
        """How to encode their windows, and which of those go together."""
        lengths = [window.padded_length for example in examples for window in example.windows]
        if self.graphs and torch.is_grad_enabled() and self.graphs.holds(examples):
            return partial(self.graphs.run, self._encode), [list(range(len(lengths)))]
        overhead = PASS_OVERHEAD[self.device.torch.type]
        passes = group_by_length(lengths, most_tokens=self.tokens_per_pass, most_padding=overhead)
        if torch.is_grad_enabled() and sum(lengths) > self.tokens_per_pass:
            # A report that is longer than memory allows is computed again, pass by pass, in the backward pass.
            return partial(checkpoint, self._encode, use_reentrant=False), passes
        return self._encode, passes

    def _inputs(self, windows: list[np.ndarray]) -> tuple[torch.Tensor, torch.Tensor | None]:
        tokens = pad(windows, multiple=self.length_multiple).astype(np.int64)
        tokens[..., 2:] = embedding_rows(tokens[..., 2:])
        real = pad([np.ones(len(window), dtype=bool) for window in windows], multiple=self.length_multiple)
        return self.device.put(tokens), None if real.all() else self.device.put(real)

    def _encode(self, tokens: torch.Tensor, real: torch.Tensor | None) -> torch.Tensor:
        config = self.backbone.config
        embedded = self.backbone.get_input_embeddings()(tokens[..., 0]) + self.hints(tokens[..., 2:]).sum(dim=-2)
        inputs = {"inputs_embeds": embedded.to(self.hints.weight.dtype)}
        if getattr(config, "type_vocab_size", 0) > 1:
            inputs["token_type_ids"] = tokens[..., 1]
        if real is not None:
            inputs["attention_mask"] = real[:, None, None, :] if takes_full_mask(config) else real.long()
        if self.global_attention:
            # The first token and those of a question are the only ones that see a Longformer's whole window.
            is_question = tokens[..., 2 + ECHO] >= VALUES * ECHO + QUESTION_ECHOED
            positions = torch.arange(tokens.shape[1], device=tokens.device)
            inputs["global_attention_mask"] = ((positions == 0) | is_question & (positions < MOST_GLOBAL_TOKENS)).long()
        with self.device.autocast():
            return self.backbone(**inputs).last_hidden_state
