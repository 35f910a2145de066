"""The final choice: which candidates answer, and with what weight."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from dragon_baseline.selection.judge import Judge
from dragon_baseline.task.cases import Case
from dragon_baseline.task.labels import Label
from dragon_baseline.task.target import Beliefs, Target

SMALLEST_SHARE = 0.05


@dataclass(frozen=True)
class Blend:
    weights: dict[str, float]  # by candidate; with none, every case gets the prior's answer
    expected_score: float
    validation_score: float | None = None
    validation_interval: tuple[float, float] | None = None

    def predict(self, target: Target, beliefs: Mapping[str, Beliefs], cases: Sequence[Case]) -> list[Label]:
        if not cases:
            return []
        return target.decide(self.merge(target, beliefs, cases), cases, expected_score=self.expected_score)

    def merge(self, target: Target, beliefs: Mapping[str, Beliefs], cases: Sequence[Case]) -> Beliefs:
        return _blend(target, self.weights, beliefs, cases)


def choose_blend(judge: Judge, beliefs: Mapping[str, Beliefs]) -> Blend:
    """Blend the candidates, given their validation beliefs, and leave out those that add next to nothing."""
    weights = _weigh(judge, beliefs)
    kept = [name for name, weight in weights.items() if weight >= SMALLEST_SHARE * max(weights.values())]
    if len(kept) < len(weights):
        weights = _weigh(judge, {name: beliefs[name] for name in kept})
    blended = _blend(judge.target, weights, beliefs, judge.cases)
    plain = judge.score(blended)
    expected = 1.0 if math.isnan(plain) else plain
    score = judge.score(blended, expected_score=expected)
    interval = judge.interval(blended, expected_score=expected)
    return Blend(weights, expected, None if math.isnan(score) else score, interval)


def _weigh(judge: Judge, beliefs: Mapping[str, Beliefs]) -> dict[str, float]:
    return dict(zip(beliefs, judge.weigh(list(beliefs.values())).tolist(), strict=True)) if beliefs else {}


def _blend(
    target: Target, weights: Mapping[str, float], beliefs: Mapping[str, Beliefs], cases: Sequence[Case]
) -> Beliefs:
    if not weights:
        return target.prior(cases)
    return target.blend([beliefs[name] for name in weights], np.array(list(weights.values())))
