"""The three small models. Each is loaded when it is first needed. This is the only file here that needs torch."""

from collections.abc import Callable, Hashable, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import torch
from huggingface_hub import snapshot_download
from huggingface_hub.errors import DryRunError, HFValidationError
from huggingface_hub.utils import disable_progress_bars
from transformers import AutoModel, AutoModelForSequenceClassification, AutoTokenizer

from dragon_baseline.errors import InputError
from dragon_baseline.llm.local import LocalModel
from dragon_baseline.llm.prompts import Prompt
from dragon_baseline.log import logger
from dragon_baseline.runtime.device import detect_hardware, use_threads
from dragon_baseline.runtime.locations import explain_loading, locate_model, split_revision
from dragon_baseline.settings import Settings

MODEL_FILES = ["config.json", "*token*.json", "generation_config.json", "model*.safetensors*", "*.model", "*.txt"]
LONGEST_INPUT, BATCH_TOKENS = 256, 2048  # tokens
LONGEST_PHRASE = 32  # tokens
MOST_REMEMBERED = 100_000


class Int8Linear(torch.nn.Module):
    """A linear layer in 8 bits, with a scale for each token and each output.

    PyTorch's own dynamic quantisation has one scale for all tokens, which ruins the answers of T5 and DeBERTa.
    """

    def __init__(self, layer: torch.nn.Linear) -> None:
        super().__init__()
        self.weight, scale = _to_int8(layer.weight.data)
        self.scale, self.bias = scale[:, 0], layer.bias

    def forward(self, inputs: torch.Tensor) -> torch.Tensor:
        rows, scale = _to_int8(inputs.reshape(-1, inputs.shape[-1]))
        outputs = torch._int_mm(rows, self.weight.t()).float().mul_(scale).mul_(self.scale)
        return (outputs if self.bias is None else outputs + self.bias).view(*inputs.shape[:-1], -1)


def _to_int8(rows: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    scale = rows.abs().amax(dim=1, keepdim=True).clamp(min=1e-8) / 127
    return (rows / scale).round_().to(torch.int8), scale


def quantise(network: Any) -> Any:
    """PyTorch multiplies 8-bit matrices quickly only on a CPU with VNNI, so elsewhere the network stays as it is."""
    if network.device.type == "cpu" and torch.cpu._is_vnni_supported():
        for name in [name for name, module in network.named_modules() if type(module) is torch.nn.Linear]:
            if not name.endswith(".wo"):  # This layer of T5 gets inputs that are too uneven for 8 bits.
                network.set_submodule(name, Int8Linear(network.get_submodule(name)))
    return network


class _Memory:
    """Reports repeat whole sentences, so a model's recent results are kept."""

    def __init__(self) -> None:
        self._results: dict[Hashable, Any] = {}

    def get(self, inputs: Sequence[Hashable], compute: Callable[[list], Sequence]) -> list:
        if len(self._results) > MOST_REMEMBERED:
            self._results.clear()
        if new := [own for own in dict.fromkeys(inputs) if own not in self._results]:
            self._results.update(zip(new, compute(new), strict=True))
        return [self._results[own] for own in inputs]


class SmallModels:
    def __init__(self, settings: Settings) -> None:
        """Downloads what is missing, so that a wrong name or a lack of network ends a run before it begins."""
        self._settings = settings
        self.names = [settings.retrieval_model, settings.inference_model, settings.reading_model]
        self._folders = _fetch(self.names, settings.model_folders)
        self._vectors, self._entailed, self._weights = _Memory(), _Memory(), _Memory()

    def embed(self, texts: Sequence[str]) -> np.ndarray:
        """A unit vector for each text."""

        def pool(output: Any, mask: torch.Tensor) -> torch.Tensor:
            return torch.nn.functional.normalize((output[0] * mask[..., None]).sum(dim=1))

        return np.array(self._vectors.get([(text,) for text in texts], lambda new: _run(*self._embedder, new, pool)))

    def entail(self, pairs: Sequence[tuple[str, str]]) -> np.ndarray:
        """For each passage and statement, the probability that the passage bears the statement out."""

        def run(new: list[tuple[str, str]]) -> list[np.ndarray]:
            tokenizer, network, label = self._classifier
            return _run(tokenizer, network, new, lambda output, _: output.logits.softmax(dim=1)[:, label])

        return np.array(self._entailed.get(pairs, run))

    def weigh(self, prompts: Sequence[Prompt], options: Sequence[Sequence[str]]) -> list[np.ndarray | None]:
        asked = list(zip(prompts, map(tuple, options), strict=True))
        return self._weights.get(asked, lambda new: self._writer.weigh(*zip(*new, strict=True)))

    @torch.no_grad()
    def write(self, prompts: Sequence[Prompt]) -> list[str]:
        """A few words in reply to each prompt."""
        model, replies = self._writer, []
        for start in range(0, len(prompts), 16):
            tokens = {"input_ids": [model.template.encode(prompt) for prompt in prompts[start : start + 16]]}
            side = "right" if model.config.is_encoder_decoder else "left"
            inputs = model.template.tokenizer.pad(tokens, return_tensors="pt", padding_side=side)
            written = model.network.generate(**inputs.to(model.network.device), max_new_tokens=LONGEST_PHRASE)
            first = 0 if model.config.is_encoder_decoder else inputs["input_ids"].shape[1]
            replies += model.template.tokenizer.batch_decode(written[:, first:], skip_special_tokens=True)
        return replies

    @cached_property
    def _embedder(self) -> tuple[Any, Any]:
        return self._load(0, AutoModel)

    @cached_property
    def _classifier(self) -> tuple[Any, Any, int]:
        tokenizer, network = self._load(1, AutoModelForSequenceClassification)
        labels = {name.lower(): index for index, name in network.config.id2label.items()}
        if "entailment" not in labels:
            raise InputError(f"The inference_model {self.names[1]!r} has no label 'entailment'")
        return tokenizer, quantise(network), labels["entailment"]

    @cached_property
    def _writer(self) -> LocalModel:
        model = LocalModel(self._settings.model_copy(update={"llm": self.names[2], "llm_context": None}))
        model.batch_tokens = min(model.batch_tokens, BATCH_TOKENS) if model.hardware.device == "cpu" else 16_384
        model.use(quantise(model.network))
        if any(isinstance(module, Int8Linear) for module in model.network.modules()):
            logger.info("Most of its layers are turned to 8 bits, which this CPU computes faster.")
        return model

    def _load(self, index: int, loader: Any) -> tuple[Any, Any]:
        hardware = detect_hardware(self._settings)
        use_threads(hardware.threads)
        with explain_loading(f"The model {self.names[index]!r} cannot be loaded"):
            tokenizer = AutoTokenizer.from_pretrained(self._folders[index], trust_remote_code=False)
            network = loader.from_pretrained(self._folders[index], trust_remote_code=False, dtype=torch.float32)
        return tokenizer, network.to(hardware.device).eval()


@torch.no_grad()
def _run(tokenizer: Any, network: Any, inputs: Sequence[tuple[str, ...]], pool: Callable) -> list[np.ndarray]:
    """Each input is run in a batch with others of about its length."""
    distinct = sorted(inputs, key=lambda parts: (-sum(map(len, parts)), parts))
    results: dict[tuple[str, ...], np.ndarray] = {}
    while waiting := distinct[len(results) : len(results) + 64]:
        batch = waiting[: max(3 * BATCH_TOKENS // max(sum(map(len, waiting[0])), 1) // 2, 1)]
        texts = [[text.encode(errors="replace").decode() for text in part] for part in zip(*batch, strict=True)]
        tokens = tokenizer(*texts, padding=True, truncation=True, max_length=LONGEST_INPUT, return_tensors="pt")
        output = network(**tokens.to(network.device))
        results.update(zip(batch, pool(output, tokens["attention_mask"]).cpu().numpy(), strict=True))
    return [results[parts] for parts in inputs]


def _fetch(names: Sequence[str], folders: Sequence[str]) -> list[str]:
    """Each model's folder. Says how large the download is before it starts."""
    missing = [name for name in dict.fromkeys(names) if not Path(locate_model(name, folders)).is_dir()]
    sizes = {}
    for name in missing:
        try:
            with disable_progress_bars():
                files = _download(name, dry_run=True)
        except (DryRunError, HFValidationError, OSError):
            raise InputError(
                f"The model {name!r} is not on this machine and cannot be fetched. Check its name and the network, "
                "or copy it into one of the setting model_folders."
            ) from None
        sizes[name] = sum(file.file_size or 0 for file in files if file.will_download) / 1e9
    if missing:
        listed = ", ".join(f"{name} ({size:.1f} GB)" for name, size in sizes.items())
        logger.info(f"Downloading {sum(sizes.values()):.1f} GB, once: {listed}.")
    for name in missing:
        with explain_loading(f"The model {name!r} cannot be downloaded"):
            _download(name)
    return [locate_model(name, folders) for name in names]


def _download(name: str, **options: Any) -> Any:
    repository, revision = split_revision(name)
    return snapshot_download(repository, revision=revision, allow_patterns=MODEL_FILES, **options)
