"""An encoder with its head: from cases to examples, and from examples to probabilities."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, Self, TypeVar

import numpy as np
import torch
from safetensors.torch import load_file, save_file
from torch import nn

from dragon_baseline.errors import InputError
from dragon_baseline.files import load_fields, save_fields
from dragon_baseline.learners.encoder import passes
from dragon_baseline.learners.encoder.examples import Example
from dragon_baseline.learners.encoder.heads import build_head, build_probe
from dragon_baseline.learners.encoder.heads.base import Head
from dragon_baseline.learners.encoder.heads.probe import Probe
from dragon_baseline.learners.encoder.hints import with_all_columns
from dragon_baseline.learners.encoder.network import Network
from dragon_baseline.learners.encoder.pretrained import Pretrained, keep_layers, window_multiple
from dragon_baseline.learners.encoder.reader import Prepared, Reader
from dragon_baseline.learners.encoder.recipe import Recipe
from dragon_baseline.learners.focus import Focus
from dragon_baseline.log import logger
from dragon_baseline.runtime.device import (
    Device,
    device_for_saved_model,
    retry_on_out_of_memory,
)
from dragon_baseline.settings import Settings
from dragon_baseline.task.cases import Case
from dragon_baseline.task.target import Probabilities, Target
from dragon_baseline.text.layout import Layout

Result = TypeVar("Result")
SPREAD_EXAMPLES = 4


class EncoderModel(nn.Module):
    scaling: torch.Tensor | None  # the mean and the spread of each dimension, as the probe met them

    def __init__(self, backbone: Any, tokenizer: Any, reader: Reader, recipe: Recipe, device: Device) -> None:
        super().__init__()
        self.reader = reader
        self.recipe = recipe
        self.windower = recipe.windower(tokenizer, window_multiple(backbone.config))
        keep_layers(backbone, recipe.layers)
        self.network = Network(
            backbone,
            device,
            tokens_per_pass=recipe.tokens_per_pass,
            global_attention=recipe.global_attention,
            length_multiple=recipe.length_multiple,
        )
        self.network.hints.requires_grad_(recipe.hints)
        width, build = self.network.width, build_probe if recipe.from_probe else build_head
        self.head: Head = build(reader.target, width, device, reader.operations)
        self.register_buffer("scaling", torch.ones(2, width) if recipe.from_probe else None)
        self.to(device.torch)

    def start_from(self, probe: Probe, scaling: torch.Tensor) -> None:
        """A head that already fits sends no noise into the pretrained weights."""
        assert isinstance(self.head, Probe) and self.scaling is not None
        self.head.load_state_dict(probe.state_dict())
        self.head.random = np.random.default_rng(self.recipe.seed)
        self.scaling.copy_(scaling)

    def forward(self, examples: Sequence[Example]) -> tuple[torch.Tensor, torch.Tensor]:
        """The states that the head reads, and which of them are not padding."""
        states, real = self.network(examples)
        return states if self.scaling is None else (states - self.scaling[0]) / self.scaling[1], real

    def losses(self, batch: Sequence[Example]) -> Iterator[torch.Tensor]:
        if graphs := self.network.graphs:
            return (self.head.loss(*self.forward(part), part) / len(batch) for part in graphs.split(batch))
        return passes.losses(self, self.head, batch, self.network.tokens_per_pass)

    def prepare(self, cases: Sequence[Case], *, labelled: bool = False) -> Prepared:
        return self.reader.prepare(cases, self.windower, self.head, labelled=labelled)

    def predict_proba(self, cases: Sequence[Case]) -> Probabilities:
        prepared = self.prepare(cases)
        if prepared.cut_tokens:
            logger.warning("In some test pairs the short part was cut to half a window.")
        return self.predict_prepared(prepared)

    def predict_prepared(self, prepared: Prepared) -> Probabilities:
        probabilities, device = self._probabilities(prepared), self.network.device
        if device.mixed and not self.reader.target.is_finite(probabilities):
            # One report can overflow half precision, though the weights are sound.
            with device.in_full_precision():
                return self._probabilities(prepared)
        return probabilities

    @torch.inference_mode()
    def spread(self, examples: Sequence[Example]) -> float:
        """How much the states of a few reports' tokens differ from each other. A collapsed encoder has none."""
        self.eval()
        openings = [Example(example.windows[:1], None) for example in examples[:SPREAD_EXAMPLES]]
        states, real = self.within_memory(lambda: self.network(openings))
        return nn.functional.normalize(states[real], dim=-1).std(dim=0).norm().item()

    def _probabilities(self, prepared: Prepared) -> Probabilities:
        self.eval()
        return self.within_memory(lambda: passes.predict(self, self.head, prepared, self.network.tokens_per_pass))

    def within_memory(self, work: Callable[[], Result]) -> Result:
        return retry_on_out_of_memory(work, self.use_less_memory)

    def use_less_memory(self) -> str | None:
        network = self.network
        if network.graphs:
            network.graphs.clear()
            network.graphs = None
            return "no CUDA graphs"
        if network.tokens_per_pass > self.recipe.window:
            network.tokens_per_pass = max(network.tokens_per_pass // 2, self.recipe.window)
            return f"{network.tokens_per_pass} tokens at a time"
        return "gradient checkpointing" if network.save_memory() else None

    def save(self, folder: Path) -> None:
        self.network.backbone.save_pretrained(folder / "backbone")
        self.windower.tokenizer.save_pretrained(folder / "backbone")
        save_file(self._head_weights(), folder / "head.safetensors")
        save_fields(folder / "encoder", recipe=self.recipe.model_dump(), operations=self.reader.operations)
        if self.reader.focus:
            self.reader.focus.save(folder)

    @classmethod
    def load(cls, folder: Path, target: Target, layout: Layout, settings: Settings) -> Self:
        saved = load_fields(folder / "encoder")
        recipe = Recipe.model_validate(saved["recipe"])
        reader = Reader(target, layout, saved["operations"], Focus.load(folder, target) if recipe.focus_words else None)
        device = device_for_saved_model(recipe.precision, settings)
        pretrained = Pretrained.find(str(folder / "backbone"))
        model = cls(pretrained.load_backbone(), pretrained.tokenizer, reader, recipe, device)
        weights = with_all_columns(load_file(folder / "head.safetensors"))
        if odd := sorted(weights.keys() ^ model._head_weights().keys()):
            raise InputError(f"{folder}: the saved weights do not fit the encoder's head, starting with {odd[0]}")
        model.load_state_dict(model.state_dict() | weights)
        return model

    def _head_weights(self) -> dict[str, torch.Tensor]:
        return {name: value for name, value in self.state_dict().items() if not name.startswith("network.backbone.")}
