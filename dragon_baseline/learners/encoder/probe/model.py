"""A frozen encoder with the probes that were trained on it: from cases to probabilities."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple, Self

import torch
from safetensors.torch import load_file, save_file
from torch import nn

from dragon_baseline.files import load_fields, save_fields
from dragon_baseline.learners.encoder import passes
from dragon_baseline.learners.encoder.heads import build_probe
from dragon_baseline.learners.encoder.heads.probe import Probe
from dragon_baseline.learners.encoder.hints import with_all_columns
from dragon_baseline.learners.encoder.pretrained import Pretrained, keep_layers, window_multiple
from dragon_baseline.learners.encoder.probe.frozen import Encoded, FrozenEncoder, stored_states
from dragon_baseline.learners.encoder.probe.recipe import ProbeRecipe
from dragon_baseline.learners.encoder.reader import Prepared, Reader
from dragon_baseline.learners.focus import Focus
from dragon_baseline.learners.sparse.tags import TagModel
from dragon_baseline.runtime.device import Device, device_for_saved_model, map_on_cores
from dragon_baseline.settings import Settings
from dragon_baseline.task.cases import Case
from dragon_baseline.task.tags import Tags
from dragon_baseline.task.target import Probabilities, Target
from dragon_baseline.text.layout import Layout

WEIGHTS_FILE = "probes.safetensors"
HEAD_TOKENS_PER_PASS = 8_192


class Heads(NamedTuple):
    """What fine-tuning takes over from a probe."""

    probes: list[Probe]
    scaling: torch.Tensor


class ProbeModel:
    def __init__(self, backbone: Any, tokenizer: Any, reader: Reader, recipe: ProbeRecipe, device: Device) -> None:
        self.reader = reader
        self.recipe = recipe
        self.windower = recipe.windower(tokenizer, window_multiple(backbone.config))
        keep_layers(backbone, recipe.layers)
        self.encoder = FrozenEncoder(backbone, device, int8=recipe.int8)
        self.probes: list[Probe] = []
        self.crf: TagModel | None = None  # it reads the words and what the probes make of them
        # The mean and the spread of each dimension.
        self.scaling = torch.zeros(2, self.encoder.network.width, device=device.torch)
        self._head = self.new_probe()  # any head makes the same examples

    def new_probe(self) -> Probe:
        network = self.encoder.network
        return build_probe(self.reader.target, network.width, network.device, self.reader.operations)

    def encode(self, cases: Sequence[Case], *, labelled: bool = False) -> Prepared[Encoded]:
        """The first cases that are encoded, which must be training cases, set the scaling."""
        prepared = self.reader.prepare(cases, self.windower, self._head, labelled=labelled)
        encoded = self.encoder.encode(prepared.examples)
        if not self.scaling.any():
            states = torch.cat([example.states for example in encoded]).float()
            self.scaling = torch.stack([states.mean(dim=0), states.std(dim=0) + 0.01 * states.std()])
        for example in encoded:
            example.states.copy_((example.states - self.scaling[0]) / self.scaling[1])
        return replace(prepared, by_case=prepared.by_cases(encoded))

    def predict_proba(self, cases: Sequence[Case]) -> Probabilities:
        return self.predict_encoded(self.encode(cases))

    def predict_encoded(self, encoded: Prepared[Encoded]) -> Probabilities:
        target = self.reader.target
        probabilities = target.mean(map_on_cores(lambda probe: predict_with(probe, encoded), self.probes))
        if self.crf:
            return target.mean([probabilities, self.crf.predict_proba(encoded.cases, guide=probabilities)])
        return probabilities

    def save(self, folder: Path) -> None:
        self.encoder.network.backbone.save_pretrained(folder / "backbone")
        self.windower.tokenizer.save_pretrained(folder / "backbone")
        save_file({"scaling": self.scaling, **nn.ModuleList(self.probes).state_dict()}, folder / WEIGHTS_FILE)
        save_fields(
            folder / "probe",
            recipe=self.recipe.model_dump(),
            operations=self.reader.operations,
            probes=len(self.probes),
            has_crf=bool(self.crf),
        )
        for part in (self.reader.focus, self.crf):
            if part:
                part.save(folder)

    @classmethod
    def load(cls, folder: Path, target: Target, layout: Layout, settings: Settings) -> Self:
        saved = load_fields(folder / "probe")
        recipe = ProbeRecipe.model_validate(saved["recipe"])
        focus = Focus.load(folder, target) if recipe.focus_words else None
        reader = Reader(target, layout, saved.get("operations", []), focus)
        pretrained = Pretrained.find(str(folder / "backbone"))
        device = device_for_saved_model(recipe.precision, settings)
        model = cls(pretrained.load_frozen(), pretrained.tokenizer, reader, recipe, device)
        weights = with_all_columns(load_file(folder / WEIGHTS_FILE))
        model.scaling = weights.pop("scaling").to(device.torch)
        model.probes.extend(model.new_probe() for _ in range(saved["probes"]))
        nn.ModuleList(model.probes).load_state_dict(weights)
        if saved["has_crf"] and isinstance(target, Tags):
            model.crf = TagModel.load(folder, target, layout)
        return model


def predict_with(probe: Probe, encoded: Prepared[Encoded]) -> Probabilities:
    return passes.predict(stored_states, probe, encoded, HEAD_TOKENS_PER_PASS)
