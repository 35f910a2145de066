"""Find and load a pretrained encoder, by `name`, `name@revision` or folder."""

import copy
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal, Self

import numpy as np
import torch
from torch import nn
from transformers import AutoConfig, AutoModel, AutoTokenizer

from dragon_baseline.errors import InputError
from dragon_baseline.learners.encoder.effort import ModelShape
from dragon_baseline.runtime.locations import explain_loading, find_commit, locate_model, split_revision
from dragon_baseline.runtime.model_checks import check_weights, find_tokenizer_fault

SMALL_MODEL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
INFERENCE_MODEL = "MoritzLaurer/mDeBERTa-v3-base-mnli-xnli"
LARGE_MODEL = "FacebookAI/xlm-roberta-large"


@dataclass(frozen=True)
class Pretrained:
    name: str
    location: str  # a folder, or a name on the Hub without its revision
    tokenizer: Any
    config: Any
    revision: str | None = None  # the commit that the files are from; a user's own folder has none

    @classmethod
    def find(cls, name: str, folders: Sequence[str] = ()) -> Self:
        found = locate_model(name, folders)
        location, asked = split_revision(found)
        with explain_loading(f"The model {name!r} is neither a model folder nor to be fetched"):
            config = AutoConfig.from_pretrained(location, revision=asked, trust_remote_code=False)
            revision = find_commit(found)
            tokenizer = AutoTokenizer.from_pretrained(location, revision=revision or asked, trust_remote_code=False)
        if config.is_encoder_decoder or not tokenizer.is_fast:
            raise InputError(f"The model {name!r} is not an encoder with a fast tokenizer")
        if fault := find_tokenizer_fault(tokenizer):
            raise InputError(f"The model {name!r} {fault}")
        return cls(name, location, tokenizer, config, revision or asked)

    def load_backbone(self, dtype: torch.dtype | Literal["auto"] = torch.float32) -> Any:
        with explain_loading(f"The weights of the model {self.name!r} cannot be loaded"):
            backbone, loaded = AutoModel.from_pretrained(
                self.location, revision=self.revision, dtype=dtype, trust_remote_code=False, output_loading_info=True
            )
            # A masked-word model has no pooler, and the kit uses none.
            check_weights(name for name in loaded["missing_keys"] if not name.startswith("pooler."))
        if getattr(backbone, "pooler", None) is not None and type(backbone).__name__ != "AlbertModel":
            backbone.pooler = None
        if backbone.config.model_type == "deberta-v2" and backbone.encoder.relative_attention:
            for layer in backbone.encoder.layer:
                layer.attention.self.forward = partial(_attend_nearby, layer.attention.self)
        return backbone

    def load_frozen(self) -> Any:
        """The weights stay in the type of their file, so those that are never used are never read."""
        return self.load_backbone("auto").requires_grad_(False)

    def shape(self) -> ModelShape:
        with torch.device("meta"):
            skeleton = AutoModel.from_config(self.config)
        # RoBERTa spends two positions on padding, and says so only through its tokenizer, if at all.
        positions = getattr(self.config, "max_position_embeddings", 512)
        return ModelShape(
            name=self.name,
            layers=self.config.num_hidden_layers,
            width=self.config.hidden_size,
            longest_window=positions - 2 * hasattr(getattr(skeleton, "embeddings", None), "padding_idx"),
            parameters=skeleton.num_parameters(),
            embedding_parameters=skeleton.get_input_embeddings().weight.numel(),
            can_be_cut=find_layers(skeleton) is not None,
            takes_full_mask=takes_full_mask(skeleton.config),
            window_multiple=window_multiple(self.config),
        )


def takes_full_mask(config: Any) -> bool:
    """These take a ready-made attention mask. For others, transformers inspects the mask, which waits for the GPU."""
    families = ("bert", "roberta", "xlm-roberta", "distilbert")
    return config.model_type in families and config._attn_implementation == "sdpa"


def window_multiple(config: Any) -> int:
    """A Longformer's attention window, which may differ by layer. Other models take any length."""
    return int(np.max(config.attention_window)) if config.model_type == "longformer" else 1


def find_layers(backbone: nn.Module) -> nn.ModuleList | None:
    count = backbone.config.num_hidden_layers  # type: ignore[union-attr]
    return next((m for m in backbone.modules() if isinstance(m, nn.ModuleList) and len(m) == count), None)


def keep_layers(backbone: Any, count: int) -> None:
    """Drop the layers above the first `count`."""
    config = backbone.config
    if count < config.num_hidden_layers and (layers := find_layers(backbone)) is not None:
        del layers[count:]
        for name, value in vars(config).items():  # such as each layer's kind of attention
            if isinstance(value, list) and len(value) == config.num_hidden_layers:
                setattr(config, name, value[:count])
        config.num_hidden_layers = count


@contextmanager
def first_layers(backbone: Any, count: int) -> Iterator[int]:
    """Set the other layers aside for a while. Gives the number that are left."""
    layers = find_layers(backbone) or nn.ModuleList()
    set_aside = list(layers[count:])
    del layers[count:]
    try:
        yield backbone.config.num_hidden_layers - len(set_aside)
    finally:
        layers.extend(set_aside)


def _attend_nearby(attention: Any, *arguments: Any, rel_embeddings: torch.Tensor, **named: Any) -> Any:
    """DeBERTa scores each token against all 512 relative positions. A short window needs only the middle ones."""
    middle = len(rel_embeddings) // 2
    own = copy.copy(attention)  # another thread may be at a window of another length
    own.pos_ebd_size = reach = min(named["relative_pos"].shape[-1], middle)
    return type(own).forward(own, *arguments, rel_embeddings=rel_embeddings[middle - reach : middle + reach], **named)
