"""Classes are weighed by the likelihood of the whole label, less the model's bias towards it."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import chain, product

import numpy as np
from scipy.special import softmax

from dragon_baseline.learners.prompt.forms.base import MOST_LISTED, Answers, Calibration, CaseWindow, Form, ProblemTally
from dragon_baseline.llm.base import LanguageModel
from dragon_baseline.llm.prompts import Prompt
from dragon_baseline.metrics.validation import Validator
from dragon_baseline.task.cases import Case
from dragon_baseline.task.classes import Classes, as_numbers
from dragon_baseline.task.labels import Label
from dragon_baseline.text.report import Report

MOST_OPTIONS = 24  # With more classes, only those of the most alike training cases are weighed.
FLOOR = 1e-6
SHARPNESS = (0.25, 0.35, 0.5, 0.7, 1.0, 1.4, 2.0, 3.0)


class ClassForm(Form):
    kind = Classes
    default_description = "Give the clinical text its label."

    def __init__(self, target: Classes, slot_names: Sequence[str]) -> None:
        super().__init__(target, slot_names, len(target.names))
        self.words = [_in_words(names) for names in target.names]
        self._indices = [{name: index for index, name in enumerate(names)} for names in target.names]
        # With several slots, a reply is a line for each, and each slot is weighed by its own line.
        self.options = [
            [f"{slot}: {word}" if len(self.slots) > 1 else word for word in words]
            for slot, words in zip(self.slots, self.words, strict=True)
        ]
        self.options_to_weigh = sum(min(len(options), MOST_OPTIONS) for options in self.options)
        self.speaks_for_itself = not target.label_type.is_binary and not as_numbers(chain(*target.names))
        self.reply_tokens = 8 + max(len(option.encode(errors="replace")) for option in chain(*self.options))

    def rules(self) -> str:
        if len(self.slots) == 1:
            return f"Answer with {_listed(self.words[0])}."
        if all(words == self.words[0] for words in self.words):
            return f"For each of {', '.join(self.slots)}, answer with {_listed(self.words[0])}."
        pairs = zip(self.slots, self.words, strict=True)
        return "\n".join(f"For {slot}, answer with {_listed(words)}." for slot, words in pairs)

    def right_replies(self, piece: Report, label: Label) -> list[str]:
        return [self.options[slot][self._indices[slot][name]] for slot, name in self.kinds(piece, label)]

    def kinds(self, piece: Report, label: Label) -> Iterable[tuple[int, Label]]:
        return enumerate(self.target.label_type.to_slots(label))

    def questions(self, prompt: Prompt) -> list[Prompt]:
        if len(self.slots) == 1:
            return [prompt]
        return [
            replace(prompt, question=f"{prompt.question}\n\nAnswer for {slot} only.".strip()) for slot in self.slots
        ]

    def ask(
        self, llm: LanguageModel, windows: Sequence[CaseWindow], cases: Sequence[Case], tally: ProblemTally
    ) -> Answers:
        """Log probabilities, shaped [slots, classes], with NaN in a slot that got no reply."""
        places = [(one, slot, self._shortlist(one, slot)) for one in windows for slot in range(len(self.slots))]
        prompts = [prompt for one in windows for prompt in self.questions(one.prompt)]
        weighed = llm.weigh(prompts, [[self.options[slot][i] for i in classes] for _, slot, classes in places])
        best = np.full((len(cases), *self.target.shares.shape), np.nan)
        for (one, slot, classes), weights in zip(places, weighed, strict=True):
            tally.note_reply(cases[one.case], "the model gave no usable reply" if weights is None else None)
            if weights is not None:
                # Each class counts with its best window, since most windows say nothing about the answer.
                row = best[one.case, slot] = np.nan_to_num(best[one.case, slot])
                best[one.case, slot, classes] = np.maximum(row[classes], weights)
        return list(np.log(best + FLOOR))

    def probabilities(self, answers: Answers, cases: Sequence[Case], calibration: Calibration) -> np.ndarray:
        logits = calibration["sharpness"] * np.array(answers) + np.array(calibration["bias"])
        probabilities = softmax(np.where(self.target.shares > 0, logits, -np.inf), axis=-1)
        return np.where(np.isnan(probabilities), self.target.shares, probabilities)

    def calibrate(self, answers: Answers, validator: Validator) -> Calibration:
        """Validation picks how sure to be, and how much of the bias to take off."""
        biases = {sharpness: self._bias(answers, sharpness) for sharpness in SHARPNESS}
        tried = [
            {"sharpness": sharpness, "bias": (part * biases[sharpness]).tolist()}
            for part, sharpness in product((1.0, 0.5, 0.0), SHARPNESS)
        ]
        return min(
            tried, key=lambda calibration: validator.loss(self.probabilities(answers, validator.cases, calibration))
        )

    def _bias(self, answers: Answers, sharpness: float) -> np.ndarray:
        """What to add so that each class is as likely, on average, as it is common in training. It takes no label."""
        shares = self.target.shares
        bias = np.zeros(shares.shape)
        for _ in range(30):
            mean = self.probabilities(answers, [], {"sharpness": sharpness, "bias": bias}).mean(axis=0)
            bias += np.log((shares + FLOOR) / (mean + FLOOR))
        return bias

    def _shortlist(self, window: CaseWindow, slot: int) -> list[int]:
        if len(self.options[slot]) <= MOST_OPTIONS:
            return list(range(len(self.options[slot])))
        names = dict.fromkeys(self.target.label_type.to_slots(label)[slot] for label in window.neighbours)
        return [self._indices[slot][name] for name in list(names)[:MOST_OPTIONS]]


def _in_words(names: Sequence[Label]) -> list[str]:
    if list(names) == [False, True]:
        return ["no", "yes"]
    spelled = [" ".join(name.replace("_", " ").split()) or "none" for name in names]
    return spelled if len(set(spelled)) == len(names) else [f"{i + 1}. {name}" for i, name in enumerate(spelled)]


def _listed(words: Sequence[str]) -> str:
    if len(words) > MOST_LISTED:
        return "the label alone"
    return "yes or no" if words == ["no", "yes"] else f"one of these: {', '.join(words)}"
