"""Rate predictions for the validation split, and find the weights of a blend."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize

from dragon_baseline import metrics
from dragon_baseline.metrics.intervals import resample_scores, score_interval
from dragon_baseline.task.cases import Case, labels_of
from dragon_baseline.task.labels import Label
from dragon_baseline.task.target import Probabilities, Target

# How hard blend weights are drawn towards equal shares, in answers of the validation split.
SHRINKAGE = 2.0
CLEAR_GAP = 0.05


@dataclass(frozen=True)
class Rating:
    score: float  # by the task's metric; NaN where it is undefined
    loss: float  # as a share of the loss of not reading the reports

    @property
    def merit(self) -> float:
        """What selection maximises. The metric alone is noisy on a small split, so the smoother loss counts too."""
        return (0.0 if math.isnan(self.score) else self.score) - 0.5 * self.loss

    @property
    def is_perfect(self) -> bool:
        return self.score >= 1 - 1e-9 and self.loss < 0.02


class Validator:
    def __init__(self, target: Target, validation: Sequence[Case]) -> None:
        self.target = target
        self.cases = validation
        self._truth = target.encode(validation)
        self._answers = max(target.count_answers(self._truth) if target.version > 1 else 0, len(validation))
        self._blind_loss = max(target.loss(target.prior(validation), self._truth), 0.05)

    def loss(self, probabilities: Probabilities) -> float:
        return self.target.loss(probabilities, self._truth) / self._blind_loss

    def score(self, probabilities: Probabilities, *, expected_score: float = 1.0) -> float:
        predictions = self.target.decide(probabilities, self.cases, expected_score=expected_score)
        return metrics.score(self.target.scoring, labels_of(self.cases), predictions)

    def rate(self, probabilities: Probabilities) -> Rating:
        """Calibrate first, as the final blend will, so that a model is not marked down for being overconfident."""
        calibrated = self.target.blend([probabilities], self.weigh([probabilities]))
        return Rating(self.score(calibrated), self.loss(calibrated))

    def weigh(
        self, candidates: Sequence[Probabilities], usual: np.ndarray | None = None, pull: float = 1
    ) -> np.ndarray:
        """The blend weights with the lowest loss. The smaller the split, the nearer they stay to equal shares.

        With `usual` shares they are drawn towards those, and `pull` times as hard.
        """
        equal = np.full(len(candidates), 1 / len(candidates)) if usual is None else usual
        if len(candidates) == 1 and not self.target.calibrates:
            return equal

        def objective(weights: np.ndarray) -> float:
            # Where the sum is free it sets the confidence, which needs less restraint than the shares do.
            total = weights.sum()
            penalty = np.square(weights / total - equal).sum() + 0.25 * math.log(total) ** 2
            return self.loss(self.target.blend(candidates, weights)) + pull * SHRINKAGE * penalty / self._answers

        bounds = [(1e-4, 5.0)] * len(candidates)
        weights = minimize(objective, equal, bounds=bounds, options={"maxiter": 30, "ftol": 1e-6, "eps": 1e-6}).x
        return weights if self.target.calibrates else weights / weights.sum()

    def trails(self, ours: Sequence[Label], theirs: Sequence[Label]) -> tuple[float, float] | None:
        """The two scores, if our predictions are worse than theirs by more than chance explains."""
        truth, scoring = labels_of(self.cases), self.target.scoring
        own, other = (metrics.score(scoring, truth, side) for side in (ours, theirs))
        if not other - own > CLEAR_GAP:
            return None
        gaps = np.diff(resample_scores(scoring, truth, ours, theirs), axis=0)
        return (own, other) if other - own > 2 * gaps.std(ddof=1) else None

    def interval(self, probabilities: Probabilities, *, expected_score: float) -> tuple[float, float] | None:
        """The 95% interval of the score, or None where the score is undefined."""
        predictions = self.target.decide(probabilities, self.cases, expected_score=expected_score)
        estimate = score_interval(self.target.scoring, labels_of(self.cases), predictions)
        return (estimate.low, estimate.high) if estimate else None
