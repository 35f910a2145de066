"""The wording of prompts."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from dragon_baseline.extraction import forms
from dragon_baseline.extraction.guideline import Guideline
from dragon_baseline.extraction.method import Method, Prompting, Strategy
from dragon_baseline.fields.columns import NOT_STATED
from dragon_baseline.fields.field import Field, Kind
from dragon_baseline.fields.rows import DETAILS, PHRASE
from dragon_baseline.fields.schema import REASONING, Schema
from dragon_baseline.llm.base import LanguageModel
from dragon_baseline.llm.prompts import Demonstration, Prompt, as_reply

ANSWER = "answer"  # the key of a lone field, so that like fields share a form and are asked in one batch
# This option counts as no. Without it, a small model leans to yes for whatever a report does not deny.
SILENT = "not mentioned"
LONGEST_REASONING, REASONING_TOKENS = 400, 128  # characters; tokens


@dataclass(frozen=True)
class Question:
    """What one prompt asks: one field, or all."""

    names: tuple[str, ...]
    schema: Schema
    guideline: Guideline
    method: Method

    @cached_property
    def fields(self) -> dict[str, Field]:
        return {name: self.schema.fields[name] for name in self.names}

    @cached_property
    def labels(self) -> list[str]:
        """The replies to weigh against each other. Empty if the model has to write its reply."""
        if self.method.strategy is Strategy.UNIFIED or self._reasons:
            return []
        return forms.labels_of(self.fields[self.names[0]], self.method)

    @cached_property
    def options(self) -> list[str]:
        """The labels, and for a yes/no field a way to say that the report is silent."""
        return self.labels + [SILENT] * bool(self.labels and self.fields[self.names[0]].kind is Kind.YES_NO)

    def key(self, name: str) -> str:
        return name if self.method.strategy is Strategy.UNIFIED else ANSWER

    def form(self, most_items: int) -> forms.Form:
        reasoning = {REASONING: {"type": "string", "maxLength": LONGEST_REASONING}} if self._reasons else {}
        own = {self.key(name): forms.form_of(field, self.method, most_items) for name, field in self.fields.items()}
        return forms.object_of(reasoning | own)

    def reply_tokens(self, most_items: int) -> int:
        if self.labels:
            return max(map(len, self.options)) + 8
        return REASONING_TOKENS * self._reasons + sum(forms.tokens_for(f, most_items) for f in self.fields.values())

    def prompt(self, text: str, hint: str = "") -> Prompt:
        examples = self.schema.examples if self.method.prompting is Prompting.FEW_SHOT else []
        # An example of a lone field repeats its question, which is all that tells the fields apart.
        asked = "" if self.method.strategy is Strategy.UNIFIED else f"\n\n{self._ask(self.names[0])}"
        shown = tuple(Demonstration(own.text + asked, self._reply(own.text, own.answers)) for own in examples)
        if self.method.strategy is Strategy.UNIFIED:
            fields = (_lines(f"{name}: {self._ask(name)}", self._rules(name)) for name in self.names)
            return Prompt(_lines(self._instruction, *fields), shown, text, _lines(hint, self._format))
        name = self.names[0]
        return Prompt(self._instruction, shown, text, _lines(hint, self._ask(name), self._rules(name), self._format))

    def bare_prompt(self, text: str) -> Prompt:
        """For one passage of a report, in the search for evidence."""
        return Prompt("", (), text, self._ask(self.names[0]))

    @property
    def _reasons(self) -> bool:
        return self.method.prompting is Prompting.CHAIN_OF_THOUGHT

    @property
    def _instruction(self) -> str:
        task = f"You read {self.schema.reports}. What a report does not mention is absent."
        if not self.labels:
            return _lines(task, self.guideline.general)
        # A question with labels says all that is needed, and each further word distracts a small model.
        return self.guideline.general and f"Instructions: {self.guideline.general}\n\nReport:"

    @property
    def _format(self) -> str:
        if self.labels:
            return ""
        quotes = any(field.kind not in forms.LISTS for field in self.fields.values())
        return " ".join(
            ["Reply in JSON."]
            + [f'First think it through in "{REASONING}".'] * self._reasons
            + [f'Give each "{forms.VALUE}" with a "{forms.QUOTE}": the words of the report that show it.'] * quotes
        )

    def _rules(self, name: str) -> str:
        """A field's rule follows the question, because a small model takes a rule next to the report for a finding."""
        return f"(Rule: {self.guideline.by_field[name]})" if name in self.guideline.by_field else ""

    def _ask(self, name: str) -> str:
        field = self.fields[name]
        about, is_question = field.description.rstrip("."), field.description.endswith("?")
        if field.kind is Kind.YES_NO:
            question = about if is_question else f"Does the report say that the patient has {about}?"
            *others, last = [*reversed(self.method.presence), *[SILENT] * bool(self.labels)]
            return f"{question} Answer {', '.join(others)} or {last}."
        if field.kind in forms.LISTS:
            request = about if is_question else f"List {about}."
            return _lines(f"{request} Copy each phrase from the report. If there is none, list nothing.", _row(field))
        question = about if is_question else f"What is {about}?"
        if field.kind is Kind.CLASSES:
            return f"{question} Answer {', '.join(field.choices)} or {NOT_STATED}."
        if field.kind is Kind.DATE:
            return f"{question} Copy the date as the report writes it, or give nothing if it is not stated."
        return f"{question} Give a number{field.unit and f' in {field.unit}'}, or null if it is not stated."

    def _reply(self, text: str, answers: dict[str, Any]) -> str:
        if self.labels:
            return forms.label_of(self.fields[self.names[0]], self.method, answers.get(self.names[0]))
        filled = {name: forms.filled_in(own, self.method, answers.get(name), text) for name, own in self.fields.items()}
        return as_reply({self.key(name): value for name, value in filled.items()})


def make_questions(schema: Schema, guideline: Guideline, method: Method) -> list[Question]:
    groups = [tuple(schema.fields)] if method.strategy is Strategy.UNIFIED else [(name,) for name in schema.fields]
    return [Question(names, schema, guideline, method) for names in groups]


def weigh(model: LanguageModel, questions: Sequence[Question], prompts: Sequence[Prompt]) -> list[np.ndarray | None]:
    """For each question, the probability of each of its labels. The first label also gets the share of silence."""
    weights = model.weigh(prompts, [question.options for question in questions]) if prompts else []
    return [
        None if shares is None else np.array([shares[0] + shares[count:].sum(), *shares[1:count]])
        for shares, count in zip(weights, (len(question.labels) for question in questions), strict=True)
    ]


def _row(field: Field) -> str:
    if field.kind is not Kind.LIST:
        return ""
    details = forms.detail_columns(field)
    described = {
        name: f"{name} ({own.description}{own.unit and f', in {own.unit}'})" for name, own in field.columns.items()
    }
    values = "; ".join([PHRASE, *(text for name, text in described.items() if name not in details)])
    kinds = "; ".join(described[name] for name in details)
    return _lines(
        f"Each row has: {values}.", kinds and f'Its "{DETAILS}" are further phrases, of these kinds: {kinds}.'
    )


def _lines(*parts: str) -> str:
    return "\n".join(filter(None, parts))
