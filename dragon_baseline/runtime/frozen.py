"""Run the layers of a frozen BERT, RoBERTa or DeBERTa on a CPU, so that nearly all the time goes to multiplying.

The probe, `predict` and the readers of `extract` all use this. The model's own weights are left as they are.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch.nn import functional
from transformers.models.deberta_v2.modeling_deberta_v2 import make_log_bucket_position

from dragon_baseline.runtime.int8 import Int8Linear

Layer = Callable[[torch.Tensor], torch.Tensor]
TOKENS_PER_PASS = 512  # more would not stay in a core's cache


def can_be_frozen(config: Any) -> bool:
    if config.model_type == "deberta-v2":  # as in DeBERTa v3
        is_usual = getattr(config, "share_att_key", False) and getattr(config, "position_buckets", 0) > 0
        has_both = config.relative_attention and set(config.pos_att_type or ()) == {"c2p", "p2c"}
        return is_usual and has_both and not getattr(config, "conv_kernel_size", 0)
    is_absolute = getattr(config, "position_embedding_type", "absolute") == "absolute"
    return (
        config.model_type in ("bert", "roberta", "xlm-roberta", "camembert") and is_absolute and not config.is_decoder
    )


class FrozenLayers:
    def __init__(self, backbone: Any, dtype: torch.dtype, *, int8: bool) -> None:
        """Attention runs in `dtype`, and so do the linear layers unless they are `int8`."""
        self._embeddings, self._dtype = backbone.embeddings, dtype
        for weight in self._embeddings.parameters():
            if weight is not backbone.get_input_embeddings().weight:  # Those are too many to convert.
                weight.data = weight.data.float()
        self._is_relative, encoder = backbone.config.model_type == "deberta-v2", backbone.encoder
        distances = (
            _distance_embeddings(encoder, backbone.config.max_position_embeddings) if self._is_relative else None
        )
        self._layers = [_FrozenLayer(own, distances, dtype, int8=int8) for own in encoder.layer]

    @torch.no_grad()
    def __call__(self, embedded: torch.Tensor, types: torch.Tensor | None, real: torch.Tensor | None) -> torch.Tensor:
        """From the tokens' embeddings to their last states. `real` tells them from any padding."""
        states, padding = self._embeddings(inputs_embeds=embedded.float(), token_type_ids=types), None
        if real is not None:
            padding = torch.zeros(real.shape, dtype=self._dtype).masked_fill_(~real, -1e4)[:, None]
        for layer in self._layers:
            states = layer(states, padding)
        return states


class _FrozenLayer:
    def __init__(self, layer: Any, distances: torch.Tensor | None, dtype: torch.dtype, *, int8: bool) -> None:
        attention, linear = layer.attention.self, partial(_linear, dtype=dtype, int8=int8)
        names = ("query", "key", "value") if distances is None else ("query_proj", "key_proj", "value_proj")
        query, key, value = (getattr(attention, name) for name in names)
        self._project, self._heads, self._dtype = linear(query, key, value), attention.num_attention_heads, dtype
        self._mix, self._first_norm = linear(layer.attention.output.dense), _norm(layer.attention.output.LayerNorm)
        self._widen, self._activate = linear(layer.intermediate.dense), layer.intermediate.intermediate_act_fn
        self._narrow, self._last_norm = linear(layer.output.dense), _norm(layer.output.LayerNorm)
        self._scale = (query.out_features / self._heads * (1 if distances is None else 3)) ** -0.5
        self._by_distance = None
        if distances is not None:  # transformers works these out anew in every pass
            keys, queries = (_linear(own, dtype=dtype, int8=False)(distances) for own in (key, query))
            self._by_distance = [
                own.to(dtype).unflatten(1, (self._heads, -1)).transpose(0, 1).contiguous()
                for own in (keys.flip(0), queries * self._scale)
            ]

    def __call__(self, states: torch.Tensor, padding: torch.Tensor | None) -> torch.Tensor:
        projected = self._project(states).unflatten(2, (3, self._heads, -1)).permute(2, 3, 0, 1, 4)
        query, key, value = projected.to(self._dtype, memory_format=torch.contiguous_format)
        # PyTorch's fused attention takes twice as long as this in bf16, and as long in fp32.
        scores = query.mul_(self._scale) @ key.mT
        if self._by_distance:
            keys, queries = self._by_distance
            scores.add_(_score_distances(query, keys)).add_(_score_distances(key, queries).mT.contiguous())
        attended = (scores if padding is None else scores.add_(padding)).softmax(dim=-1) @ value
        states = self._first_norm(self._mix(attended.permute(1, 2, 0, 3).flatten(2)).float().add_(states))
        return self._last_norm(self._narrow(self._activate(self._widen(states))).float().add_(states))


def _score_distances(tokens: torch.Tensor, by_distance: torch.Tensor) -> torch.Tensor:
    """Shaped [heads, windows, from, to]: each token against the embedding of its distance to each other one."""
    (heads, windows, length, width), middle = tokens.shape, by_distance.shape[1] // 2
    distances = 2 * length - 1
    scores = tokens.reshape(heads, -1, width) @ by_distance[:, middle - length + 1 : middle + length].mT
    # Each next token's row starts one distance earlier, which strides can express without a copy.
    strides = windows * length * distances, length * distances, distances - 1, 1
    return scores.as_strided((heads, windows, length, length), strides, length - 1)


def _distance_embeddings(encoder: Any, longest: int) -> torch.Tensor:
    """A row for each distance between two tokens, from the most negative one up. Far ones share an embedding."""
    table, buckets = encoder.rel_embeddings.weight.detach().float(), encoder.position_buckets
    table = _norm(encoder.LayerNorm)(table) if "layer_norm" in encoder.norm_rel_ebd else table
    rows = make_log_bucket_position(torch.arange(1 - longest, longest), buckets, encoder.max_relative_positions)
    return table[(rows.long() + buckets).clamp(0, 2 * buckets - 1)]


def _linear(*layers: torch.nn.Linear, dtype: torch.dtype, int8: bool) -> Layer:
    """Several layers that read the same input become one."""
    weight, bias = (torch.cat([getattr(own, name).detach() for own in layers]) for name in ("weight", "bias"))
    if int8:
        return Int8Linear(weight, bias)
    weight, bias = weight.to(dtype), bias.to(dtype)
    return lambda inputs: functional.linear(inputs.to(dtype), weight, bias)


def _norm(norm: torch.nn.LayerNorm) -> Layer:
    weight, bias = norm.weight.detach().float(), norm.bias.detach().float()
    return partial(
        functional.layer_norm, normalized_shape=norm.normalized_shape, weight=weight, bias=bias, eps=norm.eps
    )
