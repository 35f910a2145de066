"""A folder with the selected models, and what is needed to apply them to new cases."""

import shutil
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from pkgutil import resolve_name
from typing import Self

import numpy as np
from pydantic import TypeAdapter

from dragon_baseline.errors import InputError, describe_crash
from dragon_baseline.files import write_json
from dragon_baseline.learners import LEARNERS
from dragon_baseline.learners.base import Predictor, Trained, TrainingSetup
from dragon_baseline.learners.prompt.model import PromptModel
from dragon_baseline.models.shortcut import confidence_of
from dragon_baseline.pipeline.outcome import Outcome
from dragon_baseline.pipeline.selection import Blend
from dragon_baseline.settings import Settings
from dragon_baseline.task.cases import Case, in_chunks
from dragon_baseline.task.files import read_json
from dragon_baseline.task.kinds import kind_of
from dragon_baseline.task.labels import Label, LabelType
from dragon_baseline.task.target import Probabilities, Target
from dragon_baseline.text.layout import Layout

MANIFEST_FILE = "models.json"
FORMAT_VERSION = 4  # earlier formats lack the shortcut and newer fields of the layout and the recipes


def keep_selected(folder: Path, outcome: Outcome) -> None:
    """The learners have saved each candidate in `folder`. Keep those that the run selected."""
    keep_blend(folder, outcome.setup, outcome.blend, {c.name: c.learner for c in outcome.candidates})


def keep_blend(
    folder: Path, setup: TrainingSetup, blend: Blend, learners: Mapping[str, str], shortcut: float | None = None
) -> None:
    """Remove the candidates that are not in the blend, and describe the others. `learners` is by candidate."""
    for path in folder.iterdir():
        if path.name not in blend.weights:
            shutil.rmtree(path)
    manifest = {
        "format_version": FORMAT_VERSION,
        "target": asdict(setup.target),
        "layout": asdict(setup.layout),
        "blend": asdict(blend),
        "shortcut": shortcut,
        "learners": {name: learner for name, learner in learners.items() if name in blend.weights},
    }
    write_json(folder / MANIFEST_FILE, manifest)


@dataclass(frozen=True)
class Ensemble:
    """The saved models, opened in this process to answer a stream of cases."""

    target: Target
    blend: Blend
    models: dict[str, Predictor]  # in the order of the learners, so the fastest first
    shortcut: float | None = None  # the confidence from which that one answers alone

    @classmethod
    def load(cls, folder: Path, settings: Settings) -> Self:
        try:
            saved = read_json(folder / MANIFEST_FILE)
            if saved["format_version"] not in range(1, FORMAT_VERSION + 1):
                raise InputError(f"{folder}: saved by a newer release, in format {saved['format_version']}")
            fields = {"version": 1} | saved["target"]  # the first models did not record it
            target = TypeAdapter(kind_of(LabelType(fields["label_type"]))).validate_python(fields)
            models = {
                name: resolve_name(LEARNERS[learner]).load(folder / name, target, Layout(**saved["layout"]), settings)
                for name, learner in saved["learners"].items()
            }
            return cls(target, Blend(**saved["blend"]), models, saved.get("shortcut"))
        except InputError:
            raise
        except Exception as error:
            raise InputError(
                f"{folder}: a file is missing or damaged ({describe_crash(error)}); copy it again"
            ) from None

    @property
    def fastest(self) -> "Ensemble":
        """The first model alone."""
        name = next(iter(self.models))
        return (
            self if len(self.models) == 1 else Ensemble(self.target, Blend({name: 1.0}, 1.0), {name: self.models[name]})
        )

    def predict_proba(self, cases: Sequence[Case]) -> Probabilities:
        if self.shortcut is None:
            return self._blend({}, cases)
        name, model = next(iter(self.models.items()))
        probabilities = predict_in_chunks(self.target, model, cases)
        if (unsure := np.flatnonzero(confidence_of(probabilities) < self.shortcut)).size:
            probabilities[unsure] = self._blend({name: probabilities[unsure]}, [cases[at] for at in unsure.tolist()])
        return probabilities

    def _blend(self, known: dict[str, Probabilities], cases: Sequence[Case]) -> Probabilities:
        others = {
            name: predict_in_chunks(self.target, own, cases) for name, own in self.models.items() if name not in known
        }
        return self.blend.merge(self.target, known | others, cases)

    def predict(self, cases: Sequence[Case]) -> list[Label]:
        return self.target.decide(self.predict_proba(cases), cases, expected_score=self.blend.expected_score)

    def take_unanswered(self) -> set[str]:
        """The uids for which a language model gave no reply, since this was last asked."""
        uids: set[str] = set()
        for model in self.models.values():
            if isinstance(model, PromptModel):
                uids |= model.tally.unanswered
                model.tally.unanswered.clear()
        return uids


def predict_in_chunks(target: Target, model: Predictor, cases: Sequence[Case]) -> Probabilities:
    return target.concatenate([model.predict_proba(chunk) for chunk in in_chunks(cases, Trained.chunk_characters)])
