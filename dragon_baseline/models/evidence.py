"""Find the passage or number behind an answer: the one without which the model would be least sure of it.

Trying every passage would make the time grow with the square of a report's length. So the passages are first rated on
their own, and only the best few are taken out of the report in turn.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from dragon_baseline.labelled.texts import Texts
from dragon_baseline.models.confidence import Prediction, support
from dragon_baseline.models.ensemble import Ensemble
from dragon_baseline.task.numbers import Numbers
from dragon_baseline.task.target import Target
from dragon_baseline.text.places import (
    Cells,
    Place,
    find_halves,
    find_number,
    find_passages,
    find_phrases,
    keep_only,
    remove,
)

TRIED, TRIED_FOR_EACH_SLOT = 3, 2  # passages
SMALLEST_EFFECT, CLEAR_EFFECT = 0.02, 0.5  # on the log odds of the answer
AGREEMENT = 0.5  # the least probability that the fastest model must give an answer, to explain it
CLEAR_EFFECT_ON_A_NO = 1.5  # in a linear model, nearly any sentence speaks a little against a rare finding
PHRASE_EFFECT = 0.5  # the share of its passage's effect that a phrase must have, to stand for it

Question = tuple[int, int]  # a report and a slot
Options = dict[Question, list[Place]]
Effects = dict[Question, tuple[Place, float]]  # a place, and by how much its removal lowers the answer's log odds


def find_evidence(
    ensemble: Ensemble,
    texts: Texts,
    reports: Sequence[Cells],
    answers: Sequence[Sequence[Prediction]],
    wanted: Sequence[Question],
) -> dict[Question, Place]:
    """The fastest model explains the answers that it gives too. The slow ones only run again where it disagrees.

    `answers` have the blend's own confidence, from before any calibration.
    """
    finder = EvidenceFinder(ensemble, texts, reports, answers)
    if len(ensemble.models) == 1 or not wanted:
        return finder.find(wanted)
    fastest = ensemble.fastest
    probabilities = fastest.predict_proba([texts.case("", cells) for cells in reports])
    own = with_support(ensemble.target, probabilities, answers)
    shared = [(report, slot) for report, slot in wanted if own[report][slot].confidence >= AGREEMENT]
    disputed = [(report, slot) for report, slot in wanted if own[report][slot].confidence < AGREEMENT]
    return EvidenceFinder(fastest, texts, reports, own).find(shared) | finder.find(disputed)


def with_support(
    target: Target, probabilities: np.ndarray, answers: Sequence[Sequence[Prediction]]
) -> list[list[Prediction]]:
    """The same answers, with the confidence that these probabilities give them."""
    values = [[answer.value for answer in own] for own in answers]
    confidences = support(target, probabilities, values).tolist()
    return [list(map(Prediction, *pair)) for pair in zip(values, confidences, strict=True)]


@dataclass(frozen=True)
class EvidenceFinder:
    ensemble: Ensemble
    texts: Texts
    reports: Sequence[Cells]
    answers: Sequence[Sequence[Prediction]]
    effect_on_a_no: float = CLEAR_EFFECT_ON_A_NO

    def find(self, wanted: Iterable[Question]) -> dict[Question, Place]:
        """An answer gets no evidence if no passage matters, as when it rests on what the report does not say."""
        numbers = {question: self._numbers(question) for question in wanted}
        once = {question: places[0] for question, places in numbers.items() if len(places) == 1}
        repeated = self._most_missed({q: places[: 2 * TRIED] for q, places in numbers.items() if len(places) > 1})
        passages = self._most_missed(self._shortlists([question for question, places in numbers.items() if not places]))
        passages = {question: found for question, found in passages.items() if self._matters(question, found[1])}
        return once | {question: place for question, (place, _) in (repeated | self._narrow(passages)).items()}

    def _matters(self, question: Question, effect: float) -> bool:
        """Any sentence moves a model a little. Evidence moves it clearly, or enough to tip a close answer."""
        answer = self.answers[question[0]][question[1]]
        clear = self.effect_on_a_no if answer.value is False else CLEAR_EFFECT
        return bool(effect > np.clip(abs(_log_odds(answer.confidence)), SMALLEST_EFFECT, clear))

    def _numbers(self, question: Question) -> list[Place]:
        report, slot = question
        is_number = isinstance(self.ensemble.target, Numbers)
        return find_number(self.reports[report], self.answers[report][slot].value) if is_number else []

    def _shortlists(self, questions: Sequence[Question]) -> Options:
        """The passages that, on their own, speak most for the answer."""
        most = TRIED_FOR_EACH_SLOT if self.ensemble.target.label_type.has_slots else TRIED
        passages = {report: list(find_passages(self.reports[report])) for report in dict(questions)}
        options = {question: passages[question[0]] for question in questions}
        many = {question: places for question, places in options.items() if len(places) > most}
        odds = self._odds(many, keep_only, self.ensemble.fastest)
        return options | {q: [places[at] for at in np.argsort(-odds[q])[:most]] for q, places in many.items()}

    def _narrow(self, passages: Effects) -> Effects:
        """In a short report, a few words of a sentence may do nearly all that the sentence does."""
        is_cheap = len(self.ensemble.models) == 1  # An encoder would read each such report ten times more.
        options = {
            question: find_phrases(self.reports[question[0]], place)
            for question, (place, _) in passages.items()
            if is_cheap or self._is_most_of_report(question, place)
        }
        odds = self._odds(options, remove, self.ensemble.fastest)
        phrases = self._most_missed({q: [options[q][own.argmin()]] for q, own in odds.items()})

        def stands_for_its_passage(question: Question) -> bool:
            (passage, whole), effect = passages[question], phrases[question][1]
            return effect >= (SMALLEST_EFFECT if self._is_most_of_report(question, passage) else PHRASE_EFFECT * whole)

        return passages | self._trim({q: phrase for q, phrase in phrases.items() if stands_for_its_passage(q)})

    def _is_most_of_report(self, question: Question, passage: Place) -> bool:
        return 2 * (passage.end - passage.start) > sum(map(len, self.reports[question[0]]))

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
            for (report, slot), odds in self._odds(options, remove, self.ensemble).items()
        }

    def _odds(
        self, options: Options, change: Callable[[Cells, Place], Cells], ensemble: Ensemble
    ) -> dict[Question, np.ndarray]:
        """The log odds of each answer after each change. Slots share a change that they both need."""
        trials = sorted({(report, place) for (report, _), places in options.items() for place in places})
        if not trials:
            return {}
        distinct: dict[tuple[str, ...], int] = {}  # Reports repeat their sentences.
        rows = [distinct.setdefault(tuple(change(self.reports[r], at)), len(distinct)) for r, at in trials]
        probabilities = ensemble.predict_proba([self.texts.case("", cells) for cells in distinct])[rows]
        values = [[answer.value for answer in self.answers[report]] for report, _ in trials]
        odds = dict(zip(trials, _log_odds(support(self.ensemble.target, probabilities, values)), strict=True))
        return {
            (r, slot): np.array([odds[r, p][slot] for p in places]) for (r, slot), places in options.items() if places
        }


def _log_odds(weight: np.ndarray | float) -> np.ndarray:
    return np.log((weight + 1e-6) / (1 + 1e-6 - np.minimum(weight, 1)))
