"""Write the prompts for cases."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Self

from dragon_baseline.files import write_json
from dragon_baseline.learners.base import TrainingSetup
from dragon_baseline.learners.focus import Focus
from dragon_baseline.learners.prompt.examples import Examples, Specimen, pick
from dragon_baseline.learners.prompt.forms import form_for
from dragon_baseline.learners.prompt.forms.base import Asked, Form, Tally
from dragon_baseline.learners.prompt.styles import Style
from dragon_baseline.llm.base import LanguageModel
from dragon_baseline.llm.guideline import find_guideline
from dragon_baseline.llm.prompts import Example, Prompt
from dragon_baseline.llm.windows import fit
from dragon_baseline.task.cases import Case
from dragon_baseline.task.files import read_json
from dragon_baseline.task.sampling import sample
from dragon_baseline.task.table import task_table
from dragon_baseline.task.target import Target
from dragon_baseline.text.layout import Layout
from dragon_baseline.text.report import Report

POOL_CHARACTERS_PER_SECOND, MOST_POOL_CHARACTERS = 4_000, 4_000_000  # of training text, to pick examples from
LONGEST_QUESTION = 120  # words; a longer second text is read as part of the report
SLOT_QUESTION_TOKENS = 48
SIZED_REPLIES = 300


@dataclass
class Prompter:
    llm: LanguageModel
    layout: Layout
    form: Form
    description: str  # empty for an unknown task
    slot_names: Sequence[str]
    guideline: str
    examples: Examples
    focus: Focus
    _shown: dict[tuple[Specimen, int], Example] = field(default_factory=dict)

    def __post_init__(self) -> None:
        some = self.examples.specimens[:SIZED_REPLIES]
        self.form.size_replies([self.llm.count(self.form.reply(one.piece, one.case.label)) for one in some])
        self.form.reply_tokens = min(self.form.reply_tokens, self.llm.context // 3)

    @classmethod
    def for_job(cls, job: TrainingSetup, llm: LanguageModel) -> Self:
        known = task_table().get(job.task_name, {})
        slot_names = job.slot_names or known.get("slots", [])
        description = known.get("description", "")
        if len(job.slot_names) == 1:
            asks = (
                "Does this hold for the clinical text"
                if job.target.label_type.is_binary
                else "For the clinical text, give"
            )
            description = f"{asks}: {job.slot_names[0]}."
        form = form_for(job.target, slot_names)
        characters = min(POOL_CHARACTERS_PER_SECOND * job.settings.time_limit, MOST_POOL_CHARACTERS)
        pool = sample(job.train, characters=characters, seed=job.seed, fewest=20)
        focus = Focus.fit(job.target, pool, job.layout.reports(pool), [], words=1)
        guideline = find_guideline(job.settings, job.task_name)
        return cls(llm, job.layout, form, description, slot_names, guideline, Examples(pool, job.layout, form), focus)

    def write(self, cases: Sequence[Case], style: Style, tally: Tally | None = None) -> list[Asked]:
        asked = []
        reply_tokens = self.form.reply_tokens + SLOT_QUESTION_TOKENS
        for index, (case, whole) in enumerate(zip(cases, self.layout.reports(cases), strict=True)):
            report = self._shorten(whole, style.report_words)
            if tally and len(report.words) < len(whole.words):
                tally.counts["reports were read in part, to save time"] += 1
            for piece in self.form.pieces(report):
                nearest = self.examples.nearest(case, piece)
                labels = [specimen.case.label for specimen in nearest]
                windows = fit(self.llm, self._prompt(piece, nearest, style), reply_tokens=reply_tokens)
                asked += [Asked(index, piece, window.start, window.prompt, labels) for window in windows]
        return asked

    def _prompt(self, piece: Report, nearest: Sequence[Specimen], style: Style) -> Prompt:
        examples = tuple(self._example(specimen, style.example_words) for specimen in pick(nearest, style.examples))
        text, question = _text_and_question(piece)
        parts = [f"Follow this guideline.\n\n{self.guideline}"] if style.guideline else []
        task = f"{self.description or self.form.default_description} {self.form.rules()}"
        if examples:
            return Prompt("\n\n".join([*parts, task]), examples, text, question)
        # With no example to imitate, a small model only heeds what it read last.
        return Prompt("\n\n".join(parts), (), text, f"{question}\n\n{task}".strip())

    def _example(self, specimen: Specimen, words: int) -> Example:
        """A long example is cut to the passages that tell most about its label."""
        if (specimen, words) not in self._shown:
            piece = self._shorten(specimen.piece, words)
            text = "\n\n".join(filter(None, _text_and_question(piece)))
            self._shown[specimen, words] = Example(text, self.form.reply(piece, specimen.case.label))
        return self._shown[specimen, words]

    def _shorten(self, report: Report, words: int | None) -> Report:
        if words is None or len(report.words) <= words:
            return report
        kept = report.keep(replace(self.focus, words=words).choose(report).tolist())
        return replace(kept, question=kept.question[: max(words, LONGEST_QUESTION)])

    def save(self, folder: Path) -> None:
        cases = [[case.parts, case.label] for case in self.examples.cases]
        content = {"description": self.description, "slots": self.slot_names, "guideline": self.guideline}
        write_json(folder / "prompter.json", {**content, "examples": cases})
        self.focus.save(folder)

    @classmethod
    def load(cls, folder: Path, target: Target, layout: Layout, llm: LanguageModel) -> Self:
        saved = read_json(folder / "prompter.json")
        form = form_for(target, saved["slots"])
        examples = Examples([Case("", parts, label) for parts, label in saved["examples"]], layout, form)
        focus = Focus.load(folder, target)
        return cls(llm, layout, form, saved["description"], saved["slots"], saved["guideline"], examples, focus)


def _text_and_question(piece: Report) -> tuple[str, str]:
    question = _join_words(piece.question)
    return (piece.text, question) if len(piece.question) <= LONGEST_QUESTION else (f"{piece.text}\n\n{question}", "")


def _join_words(words: Sequence[str]) -> str:
    return re.sub(r" (?=[.,:;!?%)\]/'-])|(?<=[(\[/'-]) ", "", " ".join(words))
