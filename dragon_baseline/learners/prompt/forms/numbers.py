"""Numbers are generated as JSON: one number, or a list with one for each slot."""

from collections.abc import Sequence

import numpy as np

from dragon_baseline.learners.prompt.forms.base import Answers, Calibration, CaseWindow, Form, ProblemTally
from dragon_baseline.llm.base import LanguageModel, Schema
from dragon_baseline.llm.prompts import as_reply
from dragon_baseline.task.cases import Case
from dragon_baseline.task.checks import MAX_MAGNITUDE
from dragon_baseline.task.labels import Label
from dragon_baseline.task.numbers import Numbers
from dragon_baseline.text.report import Report

TRUST = 0.8  # The replies get this share of the probability, and the training split's usual values the rest.


class NumberForm(Form):
    kind = Numbers
    default_description = "Give the value that the clinical text is labelled with."

    def __init__(self, target: Numbers, slot_names: Sequence[str]) -> None:
        super().__init__(target, slot_names, target.slots)
        self.reply_tokens = 4 + 10 * len(self.slots)

    def rules(self) -> str:
        if not self.target.label_type.has_slots:
            return "Answer with the number alone."
        return f"Answer with a list of numbers, for {', '.join(self.slots)}. Write null for one that is not given."

    def right_replies(self, piece: Report, label: Label) -> list[str]:
        kind = self.target.label_type
        return [as_reply(kind.from_slots([_shortest(value) for value in kind.to_slots(label)]))]

    def ask(
        self, llm: LanguageModel, windows: Sequence[CaseWindow], cases: Sequence[Case], tally: ProblemTally
    ) -> Answers:
        """For each case and slot, the values that its windows gave."""
        answers: Answers = [[[] for _ in self.slots] for _ in cases]
        for one, reply in self.generate(llm, windows, self._schema(), cases, tally):
            for values, value in zip(answers[one.case], self.target.label_type.to_slots(reply.value), strict=True):
                if value is not None and abs(value) <= MAX_MAGNITUDE:
                    values.append(float(value))
        return answers

    def probabilities(self, answers: Answers, cases: Sequence[Case], calibration: Calibration) -> np.ndarray:
        probabilities = self.target.prior(cases)
        for row, answer in zip(probabilities, answers, strict=True):
            for slot, values in enumerate(answer):
                if values:
                    usual, weights = row[slot].T
                    trusted = np.full(len(values), TRUST / len(values))
                    row[slot] = self.target.distribution(np.r_[values, usual], np.r_[trusted, (1 - TRUST) * weights])
        return probabilities

    def _schema(self) -> Schema:
        if not self.target.label_type.has_slots:
            return {"type": "number"}
        count = len(self.slots)
        return {"type": "array", "items": {"type": ["number", "null"]}, "minItems": count, "maxItems": count}


def _shortest(value: float | None) -> float | None:
    """`12` and not `12.0`, as a report would have it."""
    if value is None:
        return None
    rounded = float(f"{value:.6g}")
    return int(rounded) if rounded.is_integer() else rounded
