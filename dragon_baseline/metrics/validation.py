"""Rate probabilities about the validation split, and weigh several against each other."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize

from dragon_baseline import metrics
from dragon_baseline.task.cases import Case, labels_of
from dragon_baseline.task.labels import Label
from dragon_baseline.task.target import Probabilities, Target

# How hard blend weights are drawn towards equal shares, in validation cases.
SHRINKAGE = 2.0
CLEAR_GAP, GAP_ROUNDS = 0.05, 30
BOOTSTRAP_ROUNDS, BOOTSTRAP_CHARACTERS = 100, 3_000_000


@dataclass(frozen=True)
class Rating:
    score: float  # by the task's metric; NaN where it is undefined
    loss: float  # as a share of the loss of not reading the reports

    @property
    def merit(self) -> float:
        """The metric jumps on a small split, and the loss is not what counts. Together they choose well."""
        return (0.0 if math.isnan(self.score) else self.score) - 0.5 * self.loss

    @property
    def is_perfect(self) -> bool:
        return self.score >= 1 - 1e-9 and self.loss < 0.02


class Validator:
    def __init__(self, target: Target, validation: Sequence[Case]) -> None:
        self.target = target
        self.cases = validation
        self._truth = target.encode(validation)
        self._blind_loss = max(target.loss(target.prior(validation), self._truth), 0.05)

    def loss(self, probabilities: Probabilities) -> float:
        return self.target.loss(probabilities, self._truth) / self._blind_loss

    def score(self, probabilities: Probabilities, *, expected_score: float = 1.0) -> float:
        predictions = self.target.decide(probabilities, self.cases, expected_score=expected_score)
        return metrics.score(self.target.scoring, labels_of(self.cases), predictions)

    def rate(self, probabilities: Probabilities) -> Rating:
        """Confidence is calibrated first, as the final blend will do, so that only knowledge counts."""
        calibrated = self.target.blend([probabilities], self.weigh([probabilities]))
        return Rating(self.score(calibrated), self.loss(calibrated))

    def weigh(self, candidates: Sequence[Probabilities]) -> np.ndarray:
        """Blend weights with the lowest loss, kept near equal shares as far as the split is small."""
        equal = np.full(len(candidates), 1 / len(candidates))
        if len(candidates) == 1 and not self.target.calibrates:
            return equal

        def objective(weights: np.ndarray) -> float:
            # Where the sum is free it sets the confidence, which needs less restraint than the shares do.
            total = weights.sum()
            penalty = np.square(weights / total - equal).sum() + 0.25 * math.log(total) ** 2
            return self.loss(self.target.blend(candidates, weights)) + SHRINKAGE * penalty / len(self.cases)

        bounds = [(1e-4, 5.0)] * len(candidates)
        weights = minimize(objective, equal, bounds=bounds, options={"maxiter": 30, "ftol": 1e-6, "eps": 1e-6}).x
        return weights if self.target.calibrates else weights / weights.sum()

    def trails(self, ours: Sequence[Label], theirs: Sequence[Label]) -> tuple[float, float] | None:
        """The two scores, if our predictions are worse than theirs by more than chance explains."""
        truth, scoring = labels_of(self.cases), self.target.scoring

        def scores(draw: Sequence[int]) -> list[float]:
            drawn = [truth[i] for i in draw]
            return [metrics.score(scoring, drawn, [side[i] for i in draw]) for side in (ours, theirs)]

        own, other = scores(range(len(truth)))
        if not other - own > CLEAR_GAP:
            return None
        draws = np.random.default_rng(0).integers(len(truth), size=(GAP_ROUNDS, len(truth)))
        gaps = np.nan_to_num(np.diff([scores(draw) for draw in draws]))
        return (own, other) if other - own > 2 * gaps.std(ddof=1) else None

    def interval(self, probabilities: Probabilities, *, expected_score: float) -> tuple[float, float] | None:
        """Roughly a 95% interval of the score, from a bootstrap over cases."""
        truth = labels_of(self.cases)
        predictions = self.target.decide(probabilities, self.cases, expected_score=expected_score)
        rounds = BOOTSTRAP_ROUNDS
        if self.target.label_type.is_tags:  # scoring reads every word, so long splits get fewer rounds
            rounds = min(max(BOOTSTRAP_CHARACTERS // sum(case.characters + 1 for case in self.cases), 10), rounds)
        elif isinstance(truth[0], list):
            rounds = max(rounds // len(truth[0]), 10)
        draws = np.random.default_rng(0).integers(len(truth), size=(rounds, len(truth)))
        scoring = self.target.scoring
        scores = [metrics.score(scoring, [truth[i] for i in d], [predictions[i] for i in d]) for d in draws]
        defined = [score for score in scores if not math.isnan(score)]
        centre = metrics.score(scoring, truth, predictions)
        if len(defined) < 2 or math.isnan(centre):
            return None
        margin = 1.96 * float(np.std(defined, ddof=1))
        return max(centre - margin, -1.0), min(centre + margin, 1.0)
