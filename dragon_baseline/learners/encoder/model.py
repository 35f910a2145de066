"""An encoder with its head: from cases to examples, and from examples to probabilities."""

from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any, Self, TypeVar

import torch
from safetensors.torch import load_file, save_file
from torch import nn

from dragon_baseline.errors import InputError
from dragon_baseline.files import load_fields, save_fields
from dragon_baseline.learners.encoder.examples import Example, group_by_length
from dragon_baseline.learners.encoder.heads import build_head
from dragon_baseline.learners.encoder.network import Network
from dragon_baseline.learners.encoder.pretrained import Pretrained, keep_layers, window_multiple
from dragon_baseline.learners.encoder.reader import Prepared, Reader
from dragon_baseline.learners.encoder.recipe import Recipe
from dragon_baseline.learners.encoder.windows import Windower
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
    def __init__(self, backbone: Any, tokenizer: Any, reader: Reader, recipe: Recipe, device: Device) -> None:
        super().__init__()
        self.reader = reader
        self.recipe = recipe
        self.windower = Windower(
            tokenizer,
            size=recipe.window,
            overlap=recipe.overlap,
            line_breaks=recipe.line_breaks,
            multiple=window_multiple(backbone.config),
        )
        keep_layers(backbone, recipe.layers)
        self.network = Network(
            backbone,
            device,
            tokens_per_pass=recipe.tokens_per_pass,
            frozen_layers=recipe.frozen_layers,
            global_attention=recipe.global_attention,
            length_multiple=recipe.length_multiple,
        )
        if not recipe.hints:
            self.network.hints.requires_grad_(False)
        self.head = build_head(reader.target, self.network.width, device, reader.operations)
        self.to(device.torch)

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
        outputs = iter(self.within_memory(lambda: self._predict(prepared.examples)))
        return self.head.probabilities(prepared.cases, [[next(outputs) for _ in own] for own in prepared.by_case])

    @torch.inference_mode()
    def _predict(self, examples: Sequence[Example]) -> list[Any]:
        outputs: dict[int, Any] = {}
        for members in self.passes(examples):
            batch = [examples[index] for index in members]
            states, real = self.network(batch)
            predicted = self.head.predict(states, real, [example.details for example in batch])
            outputs.update(zip(members, predicted, strict=True))
        return [outputs[index] for index in range(len(examples))]

    def passes(self, examples: Iterable[Example]) -> list[list[int]]:
        return group_by_length([example.tokens for example in examples], most_tokens=self.network.tokens_per_pass)

    def within_memory(self, work: Callable[[], Result]) -> Result:
        return retry_on_out_of_memory(work, self._use_less_memory)

    def _use_less_memory(self) -> str | None:
        network = self.network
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
        weights = load_file(folder / "head.safetensors")
        if odd := sorted(weights.keys() ^ model._head_weights().keys()):
            raise InputError(f"{folder}: the saved weights do not fit the encoder's head, starting with {odd[0]}")
        model.load_state_dict(model.state_dict() | weights)
        return model

    def _head_weights(self) -> dict[str, torch.Tensor]:
        return {name: value for name, value in self.state_dict().items() if not name.startswith("network.backbone.")}
