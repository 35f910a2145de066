"""Run a batch of prompts through a network, and carry on from their ends."""

import copy
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import torch
from torch.nn.utils.rnn import pad_sequence
from transformers.cache_utils import DynamicLayer
from transformers.modeling_outputs import CausalLMOutputWithPast

Tokens = list[int]

GROUP_TOKENS = 32  # Prompts must share this much beyond their opening for a separate pass over it to pay.
LARGEST_BATCH = 32
# transformers is renaming this argument, and 5.40 drops the old name.
CACHE = "cache" if "cache" in CausalLMOutputWithPast.__dataclass_fields__ else "past_key_values"


@dataclass
class DecoderState:
    """A batch of prompts that a network has read, and what it expects next."""

    network: Any
    cache: Any = None
    mask: Any = None  # of the tokens so far, or of the encoder's tokens
    encoded: Any = None  # by the encoder, if there is one
    logits: Any = None  # for the next token, shaped [prompts, vocabulary]

    @property
    def allows_padding(self) -> bool:
        """Whether padding may come next. A sliding window would count it, and a recurrent layer would read it."""
        return self.cache is None or all(type(layer) is DynamicLayer for layer in self.cache.layers)

    def read(self, sequences: Sequence[Tokens]) -> Self:
        """Read the prompts, or their rest after a shared start that this state holds."""
        tokens, mask = pad(sequences, self.network.device, side="right" if self._has_encoder else "left")
        if self._has_encoder:
            self.encoded, self.mask = self.network.get_encoder()(input_ids=tokens, attention_mask=mask)[0], mask
            start = self.network.generation_config.decoder_start_token_id
            self.feed(torch.full_like(tokens[:, :1], start))
        else:
            self.feed(tokens, mask, keep=1)
        return self

    def feed(self, tokens: torch.Tensor, mask: torch.Tensor | None = None, *, keep: int = 0) -> torch.Tensor:
        """The logits after each token, or after the last `keep`."""
        if self._has_encoder:
            inputs = {"decoder_input_ids": tokens, "encoder_outputs": (self.encoded,)}
        else:
            mask = torch.ones_like(tokens) if mask is None else mask
            self.mask = mask if self.mask is None else torch.cat([self.mask, mask], dim=1)
            # Padding lies between the shared start and the rest, so positions are counted past it.
            positions = (self.mask.cumsum(dim=1) - 1).clamp(min=0)[:, -tokens.shape[1] :]
            inputs = {"input_ids": tokens, "position_ids": positions, "logits_to_keep": keep}
        output = self.network(**inputs, **{CACHE: self.cache}, attention_mask=self.mask, use_cache=True)
        self.cache, self.logits = output[CACHE], output.logits[:, -1].float()
        return output.logits

    def rows(self, rows: Sequence[int]) -> "DecoderState":
        """A state of its own for these rows, which may repeat. This one stays as it is."""
        if self.cache is None:
            return DecoderState(self.network)
        index = torch.tensor(rows, device=self.network.device)
        cache = copy.deepcopy(self.cache)
        cache.reorder_cache(index)
        parts = {name: getattr(self, name) for name in ("mask", "encoded", "logits")}
        return replace(self, cache=cache, **{name: part[index] for name, part in parts.items() if part is not None})

    @property
    def _has_encoder(self) -> bool:
        return self.network.config.is_encoder_decoder


def pad(sequences: Sequence[Tokens], device: torch.device, *, side: str) -> tuple[torch.Tensor, torch.Tensor]:
    rows = [torch.tensor(sequence, dtype=torch.long) for sequence in sequences]
    tokens, mask = (
        pad_sequence(part, batch_first=True, padding_side=side) for part in (rows, list(map(torch.ones_like, rows)))
    )
    return tokens.to(device), mask.to(device)


def shared_length(sequences: Sequence[Tokens]) -> int:
    """How many tokens all start with. Each keeps one of its own, whose logits are needed."""
    first, last, most = min(sequences), max(sequences), min(map(len, sequences)) - 1
    return next((index for index in range(most) if first[index] != last[index]), most)


def prefix_groups(sequences: Sequence[Tokens], opening: int) -> Iterator[tuple[int, list[int]]]:
    """Yield (shared length, indices) for prompts that share more than the opening, as questions on one report do."""
    groups = defaultdict(list)
    for index, sequence in enumerate(sequences):
        groups[tuple(sequence[: opening + GROUP_TOKENS])].append(index)
    for members in groups.values():
        if len(members) > 1:
            yield shared_length([sequences[index] for index in members]), members
    if alone := [members[0] for members in groups.values() if len(members) == 1]:
        yield opening, alone


def batches(lengths: dict[int, int], *, most_tokens: int, slack: int) -> Iterator[list[int]]:
    """Batches of indices, longest first, in which none is more than `slack` tokens shorter than another."""
    batch: list[int] = []
    for index in sorted(lengths, key=lambda index: -lengths[index]):
        longest = lengths[batch[0]] if batch else 0
        if len(batch) == LARGEST_BATCH or (len(batch) + 1) * longest > most_tokens or longest - lengths[index] > slack:
            yield batch
            batch = []
        batch.append(index)
    yield batch
