"""Load the tokenizer and the weights of a language model, within the memory that there is."""

import json
from contextlib import ExitStack, suppress
from importlib import import_module
from pathlib import Path
from typing import Any

import torch
from safetensors import safe_open
from transformers import (
    MODEL_FOR_CAUSAL_LM_MAPPING,
    AutoModelForCausalLM,
    AutoModelForImageTextToText,
    AutoModelForSeq2SeqLM,
    AutoTokenizer,
    BitsAndBytesConfig,
)
from transformers.utils import SAFE_WEIGHTS_INDEX_NAME, SAFE_WEIGHTS_NAME, cached_file

from dragon_baseline.errors import needs_extra
from dragon_baseline.runtime.device import import_bitsandbytes
from dragon_baseline.runtime.hardware import Hardware
from dragon_baseline.runtime.locations import split_revision
from dragon_baseline.runtime.model_checks import check_weights

WEIGHTS_SHARE = 0.7  # of a GPU's free memory; larger weights are loaded in 4 bits
NEEDS_HUB_KERNELS = ("mxfp4", "fp8")  # These formats only run with downloaded code, so their weights are unpacked.


def load_tokenizer(location: str, config: Any) -> Any:
    source, revision = split_revision(location)
    # Where mistral-common is installed, it would stand in with a tokenizer that has no chat template.
    tokenizer = AutoTokenizer.from_pretrained(source, revision=revision, trust_remote_code=False, mistral_format=False)
    if not tokenizer.chat_template and hasattr(config, "vision_config"):
        with suppress(OSError):  # Some models that also read images keep the template with their image processor.
            file = Path(str(cached_file(source, "chat_template.json", revision=revision)))
            tokenizer.chat_template = json.loads(file.read_bytes())["chat_template"]
    return tokenizer


def load_network(location: str, config: Any, hardware: Hardware, dtype: torch.dtype, *, four_bits: bool | None) -> Any:
    """With `four_bits` unset, the weights are loaded in 4 bits only if they would not fit the GPU otherwise."""
    loader = _auto_class(config)
    options: dict[str, Any] = {"dtype": dtype, "device_map": hardware.device, "output_loading_info": True}
    with torch.device("meta"):
        empty = loader.from_config(config, trust_remote_code=False)
    shards = _shards(Path(location))
    if stored := getattr(config, "quantization_config", None):
        shards, four_bits = [], False
        if stored.get("quant_method") in NEEDS_HUB_KERNELS:
            stored["dequantize"] = True
    elif four_bits is None:
        size = empty.num_parameters() * dtype.itemsize
        four_bits = hardware.device == "cuda" and size > WEIGHTS_SHARE * hardware.free_bytes
    if four_bits or stored:
        import_bitsandbytes()
    if four_bits:
        with needs_extra("4bit"):
            import_module("bitsandbytes")
        options["quantization_config"] = BitsAndBytesConfig(
            load_in_4bit=True, bnb_4bit_quant_type="nf4", bnb_4bit_compute_dtype=dtype
        )
    if shards and (four_bits or hardware.device == "cuda"):
        # transformers maps all shards at once, private and writable, and that counts in full against the platform's
        # RLIMIT_DATA. Given these slices, it reads one tensor at a time.
        with ExitStack() as stack:
            files = [stack.enter_context(safe_open(shard, "pt", backend="pread")) for shard in shards]
            slices = {name: file.get_slice(name) for file in files for name in file.keys()}  # noqa: SIM118
            network, loaded = type(empty).from_pretrained(None, config=empty.config, state_dict=slices, **options)
    else:
        source, options["revision"] = split_revision(location)
        network, loaded = loader.from_pretrained(source, config=config, trust_remote_code=False, **options)
    check_weights(loaded["missing_keys"])
    return network


def _auto_class(config: Any) -> Any:
    if config.is_encoder_decoder:
        return AutoModelForSeq2SeqLM
    # Mistral 3 is only listed among the models that also read images.
    return AutoModelForCausalLM if type(config) in MODEL_FOR_CAUSAL_LM_MAPPING else AutoModelForImageTextToText


def _shards(folder: Path) -> list[Path]:
    """The safetensors files that transformers would load. There are none for a model that is yet to be fetched."""
    if (folder / SAFE_WEIGHTS_NAME).is_file():
        return [folder / SAFE_WEIGHTS_NAME]
    if (index := folder / SAFE_WEIGHTS_INDEX_NAME).is_file():
        return sorted({folder / name for name in json.loads(index.read_bytes())["weight_map"].values()})
    return []
