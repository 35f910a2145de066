"""A folder with the selected models, and what is needed to apply them to new cases."""

import shutil
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from pkgutil import resolve_name
from typing import Self

from pydantic import TypeAdapter

from dragon_baseline.errors import InputError, describe_crash
from dragon_baseline.files import write_json
from dragon_baseline.learners import LEARNERS
from dragon_baseline.learners.base import Predictor, Trained
from dragon_baseline.learners.prompt.model import PromptModel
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
FORMAT_VERSION = 1


def keep_selected(folder: Path, outcome: Outcome) -> None:
    """The learners have saved each candidate in `folder`. Remove the others, and describe the blend."""
    for path in folder.iterdir():
        if path.name not in outcome.blend.weights:
            shutil.rmtree(path)
    manifest = {
        "format_version": FORMAT_VERSION,
        "target": asdict(outcome.setup.target),
        "layout": asdict(outcome.setup.layout),
        "blend": asdict(outcome.blend),
        "learners": {c.name: c.learner for c in outcome.candidates if c.name in outcome.blend.weights},
    }
    write_json(folder / MANIFEST_FILE, manifest)


@dataclass(frozen=True)
class Ensemble:
    """The saved models, opened in this process to answer a stream of cases."""

    target: Target
    blend: Blend
    models: dict[str, Predictor]  # in the order of the learners, so the fastest first

    @classmethod
    def load(cls, folder: Path, settings: Settings) -> Self:
        try:
            saved = read_json(folder / MANIFEST_FILE)
            if saved["format_version"] != FORMAT_VERSION:
                raise InputError(f"{folder}: saved by a newer release, in format {saved['format_version']}")
            target = TypeAdapter(kind_of(LabelType(saved["target"]["label_type"]))).validate_python(saved["target"])
            models = {
                name: resolve_name(LEARNERS[learner]).load(folder / name, target, Layout(**saved["layout"]), settings)
                for name, learner in saved["learners"].items()
            }
            return cls(target, Blend(**saved["blend"]), models)
        except InputError:
            raise
        except Exception as error:
            raise InputError(
                f"{folder}: a file is missing or damaged ({describe_crash(error)}); copy it again"
            ) from None

    def predict_proba(self, cases: Sequence[Case], *, quickly: bool = False) -> Probabilities:
        """`quickly` asks only the fastest model."""
        if quickly:
            return self._ask(next(iter(self.models.values())), cases)
        return self.blend.merge(self.target, {name: self._ask(m, cases) for name, m in self.models.items()}, cases)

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

    def _ask(self, model: Predictor, cases: Sequence[Case]) -> Probabilities:
        return self.target.concatenate(
            [model.predict_proba(chunk) for chunk in in_chunks(cases, Trained.chunk_characters)]
        )
