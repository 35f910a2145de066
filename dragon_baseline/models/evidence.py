"""Find the passage or number behind an answer: the one without which the model would be least sure of it.

Trying every passage would make the time grow with the square of a report's length. So the fastest model makes a
shortlist, and only that is taken out of the report for the whole blend to miss.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from dragon_baseline.models.confidence import Prediction, support
from dragon_baseline.models.passages import (
    Cells,
    Place,
    find_halves,
    find_number,
    find_passages,
    find_phrases,
    keep_only,
    remove,
)
from dragon_baseline.task.numbers import Numbers
from dragon_baseline.task.target import Target

TRIED, TRIED_FOR_EACH_SLOT = 3, 2  # passages
SMALLEST_EFFECT, CLEAR_EFFECT = 0.02, 0.5  # on the log odds of the answer
PHRASE_EFFECT = 0.5  # the share of its passage's effect that a phrase must have, to stand for it

Predict = Callable[[Sequence[Cells]], np.ndarray]
Question = tuple[int, int]  # a report and a slot
Options = dict[Question, list[Place]]
Effects = dict[Question, tuple[Place, float]]  # a place, and by how much its removal lowers the answer's log odds


@dataclass(frozen=True)
class EvidenceFinder:
    target: Target
    reports: Sequence[Cells]
    answers: Sequence[Sequence[Prediction]]
    predict_proba: Predict
    predict_quickly: Predict

    def find(self, wanted: Iterable[Question]) -> dict[Question, Place]:
        """Left out are the answers for which no passage matters, as when they rest on what is not said."""
        numbers = {question: self._numbers(question) for question in wanted}
        once = {question: places[0] for question, places in numbers.items() if len(places) == 1}
        repeated = self._most_missed({q: places[: 2 * TRIED] for q, places in numbers.items() if len(places) > 1})
        passages = self._most_missed(self._shortlists([question for question, places in numbers.items() if not places]))
        passages = {question: found for question, found in passages.items() if self._matters(question, found[1])}
        return once | {question: place for question, (place, _) in (repeated | self._narrow(passages)).items()}

    def _matters(self, question: Question, effect: float) -> bool:
        """Any sentence moves a model a little. Evidence moves it clearly, or enough to tip a close answer."""
        lead = abs(_log_odds(self.answers[question[0]][question[1]].confidence))
        return bool(effect > np.clip(lead, SMALLEST_EFFECT, CLEAR_EFFECT))

    def _numbers(self, question: Question) -> list[Place]:
        report, slot = question
        is_number = isinstance(self.target, Numbers)
        return find_number(self.reports[report], self.answers[report][slot].value) if is_number else []

    def _shortlists(self, questions: Sequence[Question]) -> Options:
        """The passages that, on their own, speak most for the answer."""
        most = TRIED_FOR_EACH_SLOT if self.target.label_type.has_slots else TRIED
        passages = {report: list(find_passages(self.reports[report])) for report in dict(questions)}
        options = {question: passages[question[0]] for question in questions}
        many = {question: places for question, places in options.items() if len(places) > most}
        odds = self._odds(many, keep_only, self.predict_quickly)
        return options | {q: [places[at] for at in np.argsort(-odds[q])[:most]] for q, places in many.items()}

    def _narrow(self, passages: Effects) -> Effects:
        """In a short report, a few words of a sentence may do nearly all that the sentence does."""
        options = {
            question: find_phrases(self.reports[question[0]], place) for question, (place, _) in passages.items()
        }
        odds = self._odds(options, remove, self.predict_quickly)
        phrases = self._most_missed({q: [options[q][own.argmin()]] for q, own in odds.items()})

        def stands_for_its_passage(question: Question) -> bool:
            (passage, whole), effect = passages[question], phrases[question][1]
            is_most_of_report = 2 * (passage.end - passage.start) > sum(map(len, self.reports[question[0]]))
            return effect >= (SMALLEST_EFFECT if is_most_of_report else PHRASE_EFFECT * whole)

        return passages | self._trim({q: phrase for q, phrase in phrases.items() if stands_for_its_passage(q)})

    def _trim(self, phrases: Effects) -> Effects:
        """Halve each phrase for as long as one half does much of what the whole phrase did."""
        trimmed, shrinking = dict(phrases), phrases
        while shrinking:
            halves = self._most_missed({q: find_halves(self.reports[q[0]], at) for q, (at, _) in shrinking.items()})
            shrinking = {
                q: (at, effect) for q, (at, effect) in halves.items() if effect >= PHRASE_EFFECT * phrases[q][1]
            }
            trimmed |= shrinking
        return trimmed

    def _most_missed(self, options: Options) -> Effects:
        return {
            (report, slot): (
                options[report, slot][odds.argmin()],
                float(_log_odds(self.answers[report][slot].confidence) - odds.min()),
            )
            for (report, slot), odds in self._odds(options, remove, self.predict_proba).items()
        }

    def _odds(
        self, options: Options, change: Callable[[Cells, Place], Cells], predict_proba: Predict
    ) -> dict[Question, np.ndarray]:
        """The log odds of each answer after each change. Slots share a change that they both need."""
        trials = sorted({(report, place) for (report, _), places in options.items() for place in places})
        if not trials:
            return {}
        probabilities = predict_proba([change(self.reports[report], place) for report, place in trials])
        values = [[answer.value for answer in self.answers[report]] for report, _ in trials]
        odds = dict(zip(trials, _log_odds(support(self.target, probabilities, values)), strict=True))
        return {
            (r, slot): np.array([odds[r, p][slot] for p in places]) for (r, slot), places in options.items() if places
        }


def _log_odds(weight: np.ndarray | float) -> np.ndarray:
    return np.log((weight + 1e-6) / (1 + 1e-6 - np.minimum(weight, 1)))
