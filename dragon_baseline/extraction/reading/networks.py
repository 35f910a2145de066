"""The three small models. Each is loaded when it is first needed. This is the only file here that needs torch."""

from collections.abc import Callable, Hashable, Sequence
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from huggingface_hub import snapshot_download
from huggingface_hub.errors import DryRunError, HFValidationError
from huggingface_hub.utils import disable_progress_bars
from transformers import AutoModel, AutoModelForSequenceClassification, AutoTokenizer

from dragon_baseline.errors import InputError
from dragon_baseline.learners.encoder.examples import group_by_length, pad
from dragon_baseline.llm.prompts import Prompt
from dragon_baseline.log import logger
from dragon_baseline.runtime.device import Device, choose_precision, detect_hardware, map_on_cores, use_threads
from dragon_baseline.runtime.frozen import TOKENS_PER_PASS, FrozenLayers, can_be_frozen
from dragon_baseline.runtime.int8 import Int8Linear, has_fast_int8
from dragon_baseline.runtime.locations import explain_loading, locate_model, split_revision
from dragon_baseline.settings import Settings

if TYPE_CHECKING:
    from dragon_baseline.llm.local import LocalModel

Batch = dict[str, torch.Tensor]
MODEL_FILES = ["config.json", "*token*.json", "generation_config.json", "model*.safetensors*", "*.model", "*.txt"]
LONGEST_INPUT, BATCH_TOKENS = 256, 2048  # tokens
LONGEST_PHRASE = 32  # tokens
MOST_REMEMBERED = 100_000
LIGHT_READING_MODEL = "google/flan-t5-base"  # for the fields that nothing else can answer


class _Encoder:
    """A pretrained encoder, with the few layers on top of it that make its result."""

    def __init__(self, tokenizer: Any, network: Any, device: Device) -> None:
        self.tokenizer, self.network, self._device, self._frozen = tokenizer, network.eval(), device, None
        if device.torch.type == "cpu" and can_be_frozen(network.config):
            dtype = device.half if device.mixed else torch.float32
            self._frozen = FrozenLayers(network.base_model, dtype, int8=has_fast_int8())
            for part in (network.base_model, network):
                for name in ("pooler", "classifier"):
                    if (head := getattr(part, name, None)) is not None:
                        head.float()
        else:
            network.float().to(device.torch)

    def run(self, inputs: Sequence[tuple[str, ...]], result: Callable[..., torch.Tensor]) -> list[np.ndarray]:
        """Each input is run in a batch with others of about its length, and on a CPU each core takes a batch."""
        texts = [[text.encode(errors="replace").decode() for text in part] for part in zip(*inputs, strict=True)]
        tokens = self.tokenizer(*texts, truncation=True, max_length=LONGEST_INPUT)
        lengths, most = list(map(len, tokens["input_ids"])), TOKENS_PER_PASS if self._frozen else BATCH_TOKENS
        groups = group_by_length(lengths, most_tokens=most, most_padding=most / 8)

        @torch.no_grad()
        def work(group: Sequence[int]) -> np.ndarray:
            batch = {name: self._device.put(pad([np.array(own[at]) for at in group])) for name, own in tokens.items()}
            return result(batch).float().cpu().numpy()

        found = map_on_cores(work, groups) if self._device.torch.type == "cpu" else list(map(work, groups))
        by_position = dict(zip(chain(*groups), chain(*found), strict=True))
        return [by_position[at] for at in range(len(inputs))]

    def vectors(self, batch: Batch) -> torch.Tensor:
        states = self._states(batch) if self._frozen else self.network(**batch)[0]
        return torch.nn.functional.normalize((states * batch["attention_mask"][..., None]).sum(dim=1))

    def chances(self, batch: Batch) -> torch.Tensor:
        if not self._frozen:
            return self.network(**batch).logits.softmax(dim=1)
        network, states = self.network, self._states(batch)
        # DeBERTa and BERT pool the first token before their classifier. RoBERTa's does that itself.
        pooler = getattr(network, "pooler", None) or getattr(network.base_model, "pooler", None)
        return network.classifier(pooler(states) if pooler else states).softmax(dim=1)

    def _states(self, batch: Batch) -> torch.Tensor:
        assert self._frozen
        embedded = self.network.get_input_embeddings()(batch["input_ids"])
        return self._frozen(embedded, batch.get("token_type_ids"), batch["attention_mask"].bool())


def _in_int8(network: Any) -> bool:
    """Turn the linear layers of a model that writes to 8 bits, if this CPU gains by that."""
    if is_faster := network.device.type == "cpu" and has_fast_int8():
        for name, layer in list(network.named_modules()):
            if type(layer) is torch.nn.Linear and not name.endswith(".wo"):  # T5's gets inputs that are too uneven.
                network.set_submodule(name, Int8Linear(layer.weight, layer.bias))
    return is_faster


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
        self._settings, self.answers_questions = settings, bool(settings.reading_model)
        self._reading_model = settings.reading_model or LIGHT_READING_MODEL
        self._vectors, self._entailed, self._weights = _Memory(), _Memory(), _Memory()

    def fetch(self, *, for_questions: bool) -> list[str]:
        """Download what is missing, so that a wrong name or a lack of network ends a run before it begins."""
        names = [self._settings.retrieval_model, self._settings.inference_model, *[self._reading_model] * for_questions]
        _fetch(names, self._settings.model_folders)
        return names

    def embed(self, texts: Sequence[str]) -> np.ndarray:
        """A unit vector for each text."""
        return np.array(
            self._vectors.get([(text,) for text in texts], lambda new: self._embedder.run(new, self._embedder.vectors))
        )

    def entail(self, pairs: Sequence[tuple[str, str]]) -> np.ndarray:
        """For each passage and statement, the probability that the passage bears the statement out."""

        def run(new: list[tuple[str, str]]) -> list[np.ndarray]:
            encoder, label = self._classifier
            return [own[label] for own in encoder.run(new, encoder.chances)]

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
    def _embedder(self) -> _Encoder:
        return self._load(self._settings.retrieval_model, AutoModel)

    @cached_property
    def _classifier(self) -> tuple[_Encoder, int]:
        encoder = self._load(self._settings.inference_model, AutoModelForSequenceClassification)
        labels = {name.lower(): index for index, name in encoder.network.config.id2label.items()}
        if "entailment" not in labels:
            raise InputError(f"The inference_model {self._settings.inference_model!r} has no label 'entailment'")
        return encoder, labels["entailment"]

    @cached_property
    def _writer(self) -> "LocalModel":
        from dragon_baseline.llm.local import LocalModel  # takes seconds to import, and is seldom needed

        model = LocalModel(self._settings.model_copy(update={"llm": self._reading_model, "llm_context": None}))
        model.batch_tokens = min(model.batch_tokens, BATCH_TOKENS) if model.hardware.device == "cpu" else 16_384
        if _in_int8(model.network):
            logger.info("Most of its layers are turned to 8 bits, which this CPU computes faster.")
        return model

    def _load(self, name: str, loader: Any) -> _Encoder:
        hardware, folder = detect_hardware(self._settings), locate_model(name, self._settings.model_folders)
        use_threads(hardware.threads)
        with explain_loading(f"The model {name!r} cannot be loaded"):
            tokenizer = AutoTokenizer.from_pretrained(folder, trust_remote_code=False)
            network = loader.from_pretrained(folder, trust_remote_code=False, dtype="auto")
        return _Encoder(tokenizer, network, Device(hardware, choose_precision(hardware, self._settings)))


def _fetch(names: Sequence[str], folders: Sequence[str]) -> None:
    """Says how large the download is before it starts."""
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


def _download(name: str, **options: Any) -> Any:
    repository, revision = split_revision(name)
    return snapshot_download(repository, revision=revision, allow_patterns=MODEL_FILES, **options)
