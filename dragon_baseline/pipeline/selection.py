"""The final choice: which candidates answer, and with what weight."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from dragon_baseline.metrics.validation import Validator
from dragon_baseline.pipeline.candidate import Candidate
from dragon_baseline.task.cases import Case
from dragon_baseline.task.labels import Label
from dragon_baseline.task.target import Probabilities, Target

SMALLEST_SHARE = 0.05


@dataclass(frozen=True)
class Blend:
    weights: dict[str, float]  # by candidate; with none, every case gets the prior's answer
    expected_score: float
    validation_score: float | None = None
    validation_interval: tuple[float, float] | None = None

    def predict(self, target: Target, probabilities: Mapping[str, Probabilities], cases: Sequence[Case]) -> list[Label]:
        if not cases:
            return []
        return target.decide(self.merge(target, probabilities, cases), cases, expected_score=self.expected_score)

    def merge(self, target: Target, probabilities: Mapping[str, Probabilities], cases: Sequence[Case]) -> Probabilities:
        return _blend(target, self.weights, probabilities, cases)


def choose_blend(validator: Validator, probabilities: Mapping[str, Probabilities]) -> Blend:
    """Blend the candidates, given their validation probabilities, and leave out those that add next to nothing."""
    weights = _weigh(validator, probabilities)
    kept = [name for name, weight in weights.items() if weight >= SMALLEST_SHARE * max(weights.values())]
    if len(kept) < len(weights):
        weights = _weigh(validator, {name: probabilities[name] for name in kept})
    blended = _blend(validator.target, weights, probabilities, validator.cases)
    plain = validator.score(blended)
    expected = 1.0 if math.isnan(plain) else plain
    score = validator.score(blended, expected_score=expected)
    interval = validator.interval(blended, expected_score=expected)
    return Blend(weights, expected, None if math.isnan(score) else score, interval)


def select(validator: Validator, candidates: Sequence[Candidate], test: Sequence[Case]) -> tuple[Blend, list[Label]]:
    """The blend of all candidates, and the predictions. Each test case goes to those candidates that answered it."""
    target = validator.target
    blends: list[Blend] = []
    predictions: list[Label] = []
    for start, stop in pairwise([0, *sorted({len(test), *(candidate.answered for candidate in candidates)})]):
        answering = [candidate for candidate in candidates if candidate.answered >= stop]
        blends.append(choose_blend(validator, {c.name: c.validation_probabilities for c in answering}))
        # Tags have a row for each word, and the other targets one for each case.
        rows = slice(*(target.prior(test[:end]).shape[0] for end in (start, stop)))
        predictions += blends[-1].predict(
            target, {c.name: c.test_probabilities[rows] for c in answering}, test[start:stop]
        )
    return blends[0], predictions


def _weigh(validator: Validator, probabilities: Mapping[str, Probabilities]) -> dict[str, float]:
    return (
        dict(zip(probabilities, validator.weigh(list(probabilities.values())).tolist(), strict=True))
        if probabilities
        else {}
    )


def _blend(
    target: Target, weights: Mapping[str, float], probabilities: Mapping[str, Probabilities], cases: Sequence[Case]
) -> Probabilities:
    if not weights:
        return target.prior(cases)
    return target.blend([probabilities[name] for name in weights], np.array(list(weights.values())))
