"""A language model with one way to prompt it."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

from dragon_baseline.errors import InputError
from dragon_baseline.files import write_json
from dragon_baseline.learners.prompt.forms.base import Answers, Calibration, Tally
from dragon_baseline.learners.prompt.prompter import Prompter
from dragon_baseline.learners.prompt.styles import Style
from dragon_baseline.llm import open_language_model
from dragon_baseline.settings import Settings
from dragon_baseline.task.cases import Case
from dragon_baseline.task.files import read_json
from dragon_baseline.task.target import Probabilities, Target
from dragon_baseline.text.layout import Layout

LLM_FOLDER = "llm"


@dataclass
class PromptModel:
    prompter: Prompter
    style: Style
    calibration: Calibration = field(default_factory=dict)
    tally: Tally = field(default_factory=Tally)

    def ask(self, cases: Sequence[Case]) -> Answers:
        asked = self.prompter.write(cases, self.style, self.tally)
        return self.prompter.form.ask(self.prompter.llm, asked, cases, self.tally)

    def predict_proba(self, cases: Sequence[Case]) -> Probabilities:
        return self.prompter.form.probabilities(self.ask(cases), cases, self.calibration)

    def save(self, folder: Path) -> None:
        self.prompter.save(folder)
        settings = self.prompter.llm.copy_to(folder / LLM_FOLDER)
        content = {"style": self.style.model_dump(), "calibration": self.calibration, "settings": settings}
        write_json(folder / "prompt.json", content)

    @classmethod
    def load(cls, folder: Path, target: Target, layout: Layout, settings: Settings) -> Self:
        saved = read_json(folder / "prompt.json")
        stored = saved["settings"]
        own = {"llm_context": stored["llm_context"], "llm_4bit": stored.get("llm_4bit"), "llm": stored.get("llm")}
        if own["llm"] is None:
            own |= {"llm": str((folder / LLM_FOLDER).resolve()), "llm_url": None}
        elif not settings.llm_url:  # the URL is not saved: a model folder must not decide where reports go
            raise InputError(f"This model prompts {own['llm']} on a server. Say where that is with --llm-url.")
        llm = open_language_model(settings.model_copy(update=own))
        return cls(Prompter.load(folder, target, layout, llm), Style(**saved["style"]), saved["calibration"])
