"""From a model's probabilities to its predictions, each with the chance that it is right."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from itertools import accumulate
from typing import NamedTuple, Self

import numpy as np
from pydantic import BaseModel
from scipy.optimize import minimize
from scipy.special import expit, log_expit, logit

from dragon_baseline.task.cases import Case
from dragon_baseline.task.classes import Classes
from dragon_baseline.task.labels import Label
from dragon_baseline.task.numbers import Numbers, relative_error
from dragon_baseline.task.spans import Span, find_spans
from dragon_baseline.task.tags import Tags
from dragon_baseline.task.target import Probabilities, Target

CLOSE = 0.025  # in RSMAPE's error: candidates within about 5% of a number add to its confidence
# How hard a calibration is drawn towards no change, and that of one label towards that of all labels together.
RESTRAINT, RESTRAINT_OF_ONE = 0.5, 2.0
# That of a yes or no can turn an answer round, which a handful of yeses is too few to justify.
RESTRAINT_OF_YES_NO = 10.0


class Prediction(NamedTuple):
    value: Label  # a class, a boolean, a number, a span of words, or None for a number that is not stated
    confidence: float
    share_of_rest: Callable[[Label], float] | None = None  # that each other class has of the remaining probability

    def chance_of(self, value: Label) -> float:
        if value == self.value:
            return self.confidence
        share = 1 if isinstance(value, bool) else self.share_of_rest(value) if self.share_of_rest else 0
        return (1 - self.confidence) * share


class Calibration(BaseModel):
    """Platt scaling: of the chance of yes for a yes or no, and of the chance of being right for anything else."""

    slope: float = 1.0
    shift: float = 0.0

    @classmethod
    def fit(
        cls, predictions: Sequence[Prediction], right: Sequence[bool], near: "Calibration | None" = None, among: int = 1
    ) -> Self:
        """One label `among` several stays `near` the calibration of all, and shares their allowance for errors."""
        said_no = np.array([one.value is False for one in predictions], dtype=bool)
        odds = log_odds(np.array([one.confidence for one in predictions])) * np.where(said_no, -1, 1)
        came_true = np.array(right, dtype=bool) ^ said_no
        # Platt's softened targets: a hundred right answers do not prove that there are no wrong ones.
        is_binary = any(isinstance(one.value, bool) for one in predictions)
        targets = np.where(
            came_true, 1 - 1 / (among * came_true.sum() + 2), is_binary / (among * (~came_true).sum() + 2)
        )
        start, restraint = ([near.slope, near.shift], RESTRAINT_OF_ONE) if near else ([1.0, 0.0], RESTRAINT)
        restraint = RESTRAINT_OF_YES_NO if is_binary else restraint

        def loss(line: np.ndarray) -> tuple[float, np.ndarray]:
            scaled = line[0] * odds + line[1]
            misfit = -(targets * log_expit(scaled) + (1 - targets) * log_expit(-scaled)).sum()
            residuals = expit(scaled) - targets
            gradient = np.array([residuals @ odds, residuals.sum()]) + 2 * restraint * (line - start)
            return misfit + restraint * np.square(line - start).sum(), gradient

        slope, shift = minimize(loss, start, jac=True, bounds=[(0.05, None), (None, None)]).x
        return cls(slope=slope, shift=shift)

    def apply(self, prediction: Prediction) -> Prediction:
        """A yes that turns out less likely than not becomes a no, and the other way round."""
        shift = -self.shift if prediction.value is False else self.shift
        confidence = float(expit(self.slope * log_odds(prediction.confidence) + shift))
        if isinstance(prediction.value, bool) and confidence < 0.5:
            return Prediction(not prediction.value, 1 - confidence)
        return prediction._replace(confidence=confidence)


def decide(
    target: Target, probabilities: Probabilities, cases: Sequence[Case], expected_score: float = 1.0
) -> list[list[Prediction]]:
    """For each case, a prediction for each slot, or for each entity."""
    labels = target.decide(probabilities, cases, expected_score=expected_score)
    if isinstance(target, Tags):
        starts = accumulate((len(case.parts) for case in cases), initial=0)
        return [
            _entities(target, probabilities[start : start + len(case.parts)], tags)
            for start, case, tags in zip(starts, cases, labels, strict=False)
        ]
    kind = target.label_type
    values = [[value >= 0.5 if kind.is_binary else value for value in kind.to_slots(own)] for own in labels]
    confidences = support(target, probabilities, values).tolist()

    classes = target.names if isinstance(target, Classes) and not kind.is_binary else []
    positions = [{name: at for at, name in enumerate(names)} for names in classes]

    def predict(case: int, slot: int, value: Label) -> Prediction:
        if not positions:
            return Prediction(value, confidences[case][slot])
        others = probabilities[case, slot, : len(positions[slot])] + 1e-12
        others[positions[slot][value]] = 0
        return Prediction(value, confidences[case][slot], partial(_share, positions[slot], others, others.sum()))

    return [[predict(case, slot, value) for slot, value in enumerate(own)] for case, own in enumerate(values)]


def _share(positions: Mapping[Label, int], weights: np.ndarray, total: float, value: Label) -> float:
    return float(weights[positions[value]] / total) if value in positions else 0.0


def support(target: Target, probabilities: np.ndarray, values: Sequence[Sequence[Label]]) -> np.ndarray:
    """Shaped [cases, slots]: the probability of these values."""
    encoded = target.encode([Case("", [], target.label_type.from_slots(list(own))) for own in values])
    if isinstance(target, Numbers):
        is_close = relative_error(probabilities[..., 0], encoded[..., None], target.epsilon) <= CLOSE
        return (probabilities[..., 1] * is_close).sum(-1)
    return np.take_along_axis(probabilities, encoded[..., None], axis=-1)[..., 0]


def _entities(target: Tags, probabilities: Probabilities, tags: Label) -> list[Prediction]:
    """An entity is as sure as its least sure word."""
    weights = dict(probabilities.todok().items())

    def confidence(span: Span) -> float:
        column = 2 * target.types.index(span.type)
        return min(weights.get((word, column + (word > span.start)), 0.0) for word in range(span.start, span.stop))

    return [Prediction(span, float(confidence(span))) for span in sorted(find_spans(tags), key=lambda span: span.start)]


def log_odds(probability: np.ndarray | float) -> np.ndarray:
    return logit(np.clip(probability, 1e-4, 1 - 1e-4))
