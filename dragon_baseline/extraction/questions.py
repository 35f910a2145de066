"""The wording of prompts."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

from dragon_baseline.extraction import forms
from dragon_baseline.extraction.guideline import Guideline
from dragon_baseline.extraction.method import Method, Prompting, Strategy
from dragon_baseline.extraction.schema import DETAILS, PHRASE, REASONING, Field, FieldType, Schema
from dragon_baseline.llm.prompts import Example, Prompt, as_reply

ANSWER = "answer"  # the key of a lone field, so that like fields share a form and are asked in one batch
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

    def key(self, name: str) -> str:
        return name if self.method.strategy is Strategy.UNIFIED else ANSWER

    def form(self, most_items: int) -> forms.Form:
        reasoning = {REASONING: {"type": "string", "maxLength": LONGEST_REASONING}} if self._reasons else {}
        own = {self.key(name): forms.form_of(field, self.method, most_items) for name, field in self.fields.items()}
        return forms.object_of(reasoning | own)

    def reply_tokens(self, most_items: int) -> int:
        if self.labels:
            return max(map(len, self.labels)) + 8
        return REASONING_TOKENS * self._reasons + sum(forms.tokens_for(f, most_items) for f in self.fields.values())

    def prompt(self, text: str, hint: str = "") -> Prompt:
        examples = self.schema.examples if self.method.prompting is Prompting.FEW_SHOT else []
        # An example of a lone field repeats its question, which is all that tells the fields apart.
        asked = "" if self.method.strategy is Strategy.UNIFIED else f"\n\n{self._ask(self.names[0])}"
        shown = tuple(Example(example.text + asked, self._reply(example.answers)) for example in examples)
        if self.method.strategy is Strategy.UNIFIED:
            fields = (_lines(f"{name}: {self._ask(name)}", self._rules(name)) for name in self.names)
            return Prompt(_lines(self._instruction, *fields), shown, text, _lines(hint, self._format))
        name = self.names[0]
        return Prompt(self._instruction, shown, text, _lines(hint, self._rules(name), self._ask(name), self._format))

    def bare_prompt(self, text: str) -> Prompt:
        """For one passage of a report, in the search for evidence."""
        return Prompt("", (), text, self._ask(self.names[0]))

    @property
    def _reasons(self) -> bool:
        return self.method.prompting is Prompting.CHAIN_OF_THOUGHT

    @property
    def _instruction(self) -> str:
        task = f"You read {self.schema.reports}. What a report does not mention is absent."
        return _lines(task, self.guideline.general)

    @property
    def _format(self) -> str:
        if self.labels:
            return ""
        quotes = any(field.type not in forms.LISTS for field in self.fields.values())
        return " ".join(
            ["Reply in JSON."]
            + [f'First think it through in "{REASONING}".'] * self._reasons
            + [f'Give each "{forms.VALUE}" with a "{forms.QUOTE}": the words of the report that show it.'] * quotes
        )

    def _rules(self, name: str) -> str:
        return self.guideline.by_field.get(name, "")

    def _ask(self, name: str) -> str:
        field = self.fields[name]
        about, is_question = field.description.rstrip("."), field.description.endswith("?")
        labels = ", ".join(forms.labels_of(field, self.method))
        if field.type is FieldType.YES_NO:
            question = about if is_question else f"Does the report say that the patient has {about}?"
            return f"{question} Answer one of: {labels}." if self.method.certainty else f"{question} Answer yes or no."
        if field.type in forms.LISTS:
            request = about if is_question else f"List {about}."
            return _lines(f"{request} Copy each phrase from the report. If there is none, list nothing.", _row(field))
        question = about if is_question else f"What is {about}?"
        if field.type is FieldType.CHOICE:
            return f"{question} Answer one of: {labels}."
        return f"{question} Give a number{field.unit and f' in {field.unit}'}, or null if it is not stated."

    def _reply(self, answers: dict[str, Any]) -> str:
        if self.labels:
            return forms.label_of(self.fields[self.names[0]], self.method, answers.get(self.names[0]))
        return as_reply({self.key(n): forms.filled_in(f, self.method, answers.get(n)) for n, f in self.fields.items()})


def make_questions(schema: Schema, guideline: Guideline, method: Method) -> list[Question]:
    groups = [tuple(schema.fields)] if method.strategy is Strategy.UNIFIED else [(name,) for name in schema.fields]
    return [Question(names, schema, guideline, method) for names in groups]


def _row(field: Field) -> str:
    if field.type is not FieldType.ROWS:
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
