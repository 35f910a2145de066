"""A language model with one way to prompt it: it writes the prompts for cases, and can be saved and loaded."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Self

from pydantic import BaseModel, Field

from dragon_baseline.errors import InputError
from dragon_baseline.files import write_json
from dragon_baseline.learners.base import TrainingSetup
from dragon_baseline.learners.focus import Focus
from dragon_baseline.learners.prompt.examples import ExamplePool, LabelledPiece, pick
from dragon_baseline.learners.prompt.forms import FORMS
from dragon_baseline.learners.prompt.forms.base import Answers, Calibration, CaseWindow, Form, ProblemTally
from dragon_baseline.llm import open_language_model
from dragon_baseline.llm.base import LanguageModel
from dragon_baseline.llm.guideline import find_guideline
from dragon_baseline.llm.prompts import Demonstration, Prompt
from dragon_baseline.llm.windows import fit
from dragon_baseline.settings import Settings
from dragon_baseline.task.cases import Case
from dragon_baseline.task.files import read_json
from dragon_baseline.task.sampling import sample
from dragon_baseline.task.table import task_table
from dragon_baseline.task.target import Probabilities, Target
from dragon_baseline.text.layout import Layout
from dragon_baseline.text.report import Report

POOL_CHARACTERS_PER_SECOND, MOST_POOL_CHARACTERS = 4_000, 4_000_000  # of training text, to pick examples from
LONGEST_QUESTION = 120  # words; a longer second text is read as part of the report
SLOT_QUESTION_TOKENS = 48
SIZED_REPLIES = 300  # the training replies that are measured to set the length limit


class Style(BaseModel, frozen=True):
    """A way to prompt."""

    examples: int = Field(ge=0)
    example_words: int = Field(default=150, ge=1)
    report_words: int | None = Field(default=None, ge=1)  # None reads the whole report
    guideline: bool = False

    def __str__(self) -> str:
        limit = f", about {self.report_words} words of a report" if self.report_words else ""
        return f"{self.examples} examples{' and the guideline' * self.guideline}{limit}"


@dataclass
class PromptModel:
    llm: LanguageModel
    layout: Layout
    form: Form
    description: str  # empty for an unknown task
    guideline: str
    pool: ExamplePool
    focus: Focus
    style: Style
    calibration: Calibration = field(default_factory=dict)
    tally: ProblemTally = field(init=False, default_factory=ProblemTally)
    _shown: dict[tuple[LabelledPiece, int], Demonstration] = field(default_factory=dict)

    @classmethod
    def for_job(cls, setup: TrainingSetup) -> Self:
        """The model in the style that the settings name, or else with four examples."""
        settings, known = setup.settings, task_table().get(setup.task_name, {})
        guideline, llm = find_guideline(settings, setup.task_name), open_language_model(settings)
        description = known.get("description", "")
        if len(setup.slot_names) == 1 and setup.target.label_type.is_binary:
            description = f"Does this hold for the clinical text: {setup.slot_names[0]}."
        elif len(setup.slot_names) == 1:
            description = f"For the clinical text, give: {setup.slot_names[0]}."
        form = FORMS[type(setup.target)](setup.target, setup.slot_names or known.get("slots", []))
        characters = min(POOL_CHARACTERS_PER_SECOND * settings.time_limit, MOST_POOL_CHARACTERS)
        cases = sample(setup.train, characters=characters, seed=setup.seed, fewest=20)
        focus = Focus.fit(setup.target, cases, setup.layout.reports(cases), [], words=1)
        style = Style(examples=4 if settings.examples is None else settings.examples, guideline=bool(guideline))
        pool = ExamplePool(cases, setup.layout, form)
        return cls(llm, setup.layout, form, description, guideline, pool, focus, style)._with_reply_limit()

    def predict_proba(self, cases: Sequence[Case]) -> Probabilities:
        return self.form.probabilities(self.ask(cases), cases, self.calibration)

    def ask(self, cases: Sequence[Case]) -> Answers:
        return self.form.ask(self.llm, self.write(cases), cases, self.tally)

    def write(self, cases: Sequence[Case]) -> list[CaseWindow]:
        """The prompts for the cases. A case has several if it is long."""
        windows = []
        reply_tokens = self.form.reply_tokens + SLOT_QUESTION_TOKENS
        for index, (case, whole) in enumerate(zip(cases, self.layout.reports(cases), strict=True)):
            report = self._shorten(whole, self.style.report_words)
            self.tally.counts["reports were read in part, to save time"] += len(report.words) < len(whole.words)
            for piece in self.form.pieces(report):
                nearest = self.pool.nearest(case, piece)
                labels = [example.case.label for example in nearest]
                for start, prompt in fit(self.llm, self._prompt(piece, nearest), reply_tokens=reply_tokens):
                    windows.append(CaseWindow(index, piece, start, prompt, labels))
        return windows

    def save(self, folder: Path) -> None:
        cases = [[case.parts, case.label] for case in self.pool.cases]
        texts = {"description": self.description, "slots": self.form.slots, "guideline": self.guideline}
        write_json(folder / "prompter.json", {**texts, "examples": cases})
        self.focus.save(folder)
        choices = {"style": self.style.model_dump(), "calibration": self.calibration}
        write_json(folder / "prompt.json", {**choices, "settings": self.llm.copy_to(folder / "llm")})

    @classmethod
    def load(cls, folder: Path, target: Target, layout: Layout, settings: Settings) -> Self:
        saved = read_json(folder / "prompt.json") | read_json(folder / "prompter.json")
        own = {name: saved["settings"].get(name) for name in ("llm", "llm_context", "llm_4bit")}
        if own["llm"] is None:
            own |= {"llm": str((folder / "llm").resolve()), "llm_url": None}
        elif not settings.llm_url:  # The URL is not saved, because a model folder must not decide where reports go.
            raise InputError(f"This model prompts {own['llm']} on a server. Say where that is with --llm-url.")
        llm = open_language_model(settings.model_copy(update=own))
        form = FORMS[type(target)](target, saved["slots"])
        pool = ExamplePool([Case("", parts, label) for parts, label in saved["examples"]], layout, form)
        focus, style = Focus.load(folder, target), Style(**saved["style"])
        model = cls(llm, layout, form, saved["description"], saved["guideline"], pool, focus, style)
        return replace(model, calibration=saved["calibration"])._with_reply_limit()

    def _with_reply_limit(self) -> Self:
        replies = [self.form.reply(one.piece, one.case.label) for one in self.pool.pieces[:SIZED_REPLIES]]
        self.form.reply_tokens = min(self.form.longest_reply(map(self.llm.count, replies)), self.llm.context // 3)
        return self

    def _prompt(self, piece: Report, nearest: Sequence[LabelledPiece]) -> Prompt:
        examples = tuple(map(self._demonstration, pick(nearest, self.style.examples)))
        text, question = _text_and_question(piece)
        parts = [f"Follow this guideline.\n\n{self.guideline}"] if self.style.guideline else []
        task = f"{self.description or self.form.default_description} {self.form.rules()}"
        if examples:
            return Prompt("\n\n".join([*parts, task]), examples, text, question)
        # With no example to imitate, a small model only heeds what it read last.
        return Prompt("\n\n".join(parts), (), text, f"{question}\n\n{task}".strip())

    def _demonstration(self, example: LabelledPiece) -> Demonstration:
        """A long example is cut to the passages that tell most about its label."""
        words = self.style.example_words
        if (example, words) not in self._shown:
            piece = self._shorten(example.piece, words)
            text = "\n\n".join(filter(None, _text_and_question(piece)))
            self._shown[example, words] = Demonstration(text, self.form.reply(piece, example.case.label))
        return self._shown[example, words]

    def _shorten(self, report: Report, words: int | None) -> Report:
        if words is None or len(report.words) <= words:
            return report
        kept = report.keep(replace(self.focus, words=words).choose(report).tolist())
        return replace(kept, question=kept.question[: max(words, LONGEST_QUESTION)])


def _text_and_question(piece: Report) -> tuple[str, str]:
    # The question is stored as words, so the spaces around its punctuation are taken out again.
    question = re.sub(r" (?=[.,:;!?%)\]/'-])|(?<=[(\[/'-]) ", "", " ".join(piece.question))
    return (piece.text, question) if len(piece.question) <= LONGEST_QUESTION else (f"{piece.text}\n\n{question}", "")
