"""From probabilities to answers, and the chance that each is right."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import accumulate

import numpy as np
from pydantic import BaseModel
from scipy.optimize import minimize
from scipy.special import expit, log_expit, logit

from dragon_baseline.task.cases import Case
from dragon_baseline.task.labels import Label
from dragon_baseline.task.numbers import Numbers, relative_error
from dragon_baseline.task.spans import Span, find_spans
from dragon_baseline.task.tags import Tags
from dragon_baseline.task.target import Probabilities, Target

CLOSE = 0.025  # in RSMAPE's error: a number within about 5% of its label counts as right
RESTRAINT = 0.5  # on a calibration, in validation answers


@dataclass(frozen=True)
class Prediction:
    value: Label  # a class, a boolean, a number, or a span of words
    confidence: float
    is_right: bool | None = None  # where the case has a label for it


class Calibration(BaseModel):
    """Platt scaling."""

    slope: float = 1.0
    shift: float = 0.0

    @classmethod
    def fit(cls, answers: Sequence[Prediction], *, shifts: bool = True) -> "Calibration":
        """Without a shift, an even chance stays even, as it must between two classes."""
        known = [answer for answer in answers if answer.is_right is not None]
        odds = _log_odds(np.array([answer.confidence for answer in known]))
        # A hundred right answers do not prove that there are no wrong ones.
        right = np.array([bool(answer.is_right) for answer in known])
        targets = np.where(right, 1 - 1 / (right.sum() + 2), 0)

        def loss(line: np.ndarray) -> float:
            scaled = line[0] * odds + line[1]
            misfit = -(targets * log_expit(scaled) + (1 - targets) * log_expit(-scaled)).sum()
            return misfit + RESTRAINT * np.square(line - [1, 0]).sum()

        slope, shift = minimize(loss, [1.0, 0.0], bounds=[(0.05, None), (None, None) if shifts else (0, 0)]).x
        return cls(slope=slope, shift=shift)

    def apply(self, answer: Prediction) -> Prediction:
        return replace(answer, confidence=float(expit(self.slope * _log_odds(answer.confidence) + self.shift)))


def give_answers(
    target: Target, probabilities: Probabilities, cases: Sequence[Case], expected_score: float
) -> list[list[Prediction]]:
    """For each case, an answer for each slot, or for each entity."""
    predictions = target.decide(probabilities, cases, expected_score=expected_score)
    if isinstance(target, Tags):
        starts = accumulate((len(case.parts) for case in cases), initial=0)
        return [
            _entities(target, probabilities[start : start + len(case.parts)], tags, case)
            for start, case, tags in zip(starts, cases, predictions, strict=False)
        ]
    kind = target.label_type
    values = [[value >= 0.5 if kind.is_binary else value for value in kind.to_slots(own)] for own in predictions]
    confidences = support(target, probabilities, values)
    return [
        [
            Prediction(value, float(confidence), _is_right(target, value, case, slot))
            for slot, (value, confidence) in enumerate(zip(own, sure, strict=True))
        ]
        for case, own, sure in zip(cases, values, confidences, strict=True)
    ]


def support(target: Target, probabilities: np.ndarray, values: Sequence[Sequence[Label]]) -> np.ndarray:
    """Shaped [cases, slots]: the weight that the probabilities give to these answers."""
    encoded = target.encode([Case("", [], target.label_type.from_slots(list(own))) for own in values])
    if isinstance(target, Numbers):
        return (
            probabilities[..., 1] * (relative_error(probabilities[..., 0], encoded[..., None], target.epsilon) <= CLOSE)
        ).sum(-1)
    return np.take_along_axis(probabilities, encoded[..., None], axis=-1)[..., 0]


def _is_right(target: Target, value: Label, case: Case, slot: int) -> bool | None:
    truth = None if case.label is None else target.label_type.to_slots(case.label)[slot]
    if truth is None:
        return None
    return bool(
        relative_error(value, truth, target.epsilon) <= CLOSE if isinstance(target, Numbers) else value == truth
    )


def _entities(target: Tags, probabilities: Probabilities, tags: Label, case: Case) -> list[Prediction]:
    """An entity is as sure as its least sure word."""
    true = None if case.label is None else set(find_spans(case.label))
    weights = dict(probabilities.todok().items())

    def confidence(span: Span) -> float:
        column = 2 * target.types.index(span.type)
        return min(weights.get((word, column + (word > span.start)), 0.0) for word in range(span.start, span.stop))

    spans = sorted(find_spans(tags), key=lambda span: span.start)
    return [Prediction(span, float(confidence(span)), None if true is None else span in true) for span in spans]


def _log_odds(probability: np.ndarray | float) -> np.ndarray:
    return logit(np.clip(probability, 1e-4, 1 - 1e-4))
