"""Choose among options that rules have scored. Labels add a weight for each feature, so none leaves the rules alone."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
from pydantic import BaseModel
from scipy.optimize import minimize
from scipy.special import softmax

from dragon_baseline.extraction.ranking.document import Span
from dragon_baseline.fields.field import Value
from dragon_baseline.learners.features import Vocabulary

PENALTY, TRUST_PENALTY = 1.0, 10.0


class Option(NamedTuple):
    value: Value
    prior: float  # the rules' score, in log odds
    features: Sequence[str]
    span: Span | None = None  # of its evidence


class Example(NamedTuple):
    options: Sequence[Option]
    are_right: Sequence[bool]  # a report may give the right value in several places
    patient: int


class Ranker(BaseModel):
    weights: dict[str, float] = {}
    trust: float = 1.0  # in the rules

    @classmethod
    def fit(cls, examples: Sequence[Example]) -> Self:
        """By the likelihood of a right option. An example that has none teaches nothing."""
        if not (examples := [one for one in examples if any(one.are_right)]):
            return cls()
        options = [option for one in examples for option in one.options]
        owner = np.repeat(np.arange(len(examples)), [len(one.options) for one in examples])
        described = [set(option.features) for option in options]
        vocabulary = Vocabulary.from_rows(described, [examples[at].patient for at in owner])
        features, priors = vocabulary.counts(described), np.array([option.prior for option in options])
        are_right = np.concatenate([one.are_right for one in examples])

        def objective(parameters: np.ndarray) -> tuple[float, np.ndarray]:
            weights, more_trust = parameters[:-1], parameters[-1]
            odds = np.exp((features @ weights + (1 + more_trust) * priors).clip(-40, 40))
            total, right = np.bincount(owner, odds), np.bincount(owner, odds * are_right)
            slope = odds / total[owner] - odds * are_right / right[owner]
            penalties = np.append(PENALTY * weights, TRUST_PENALTY * more_trust)
            gradient = np.append(features.T @ slope, priors @ slope) + penalties
            return np.log(total / right).sum() + parameters @ penalties / 2, gradient

        start = np.zeros(features.shape[1] + 1)
        *weights, more_trust = minimize(objective, start, jac=True, method="L-BFGS-B", options={"maxiter": 80}).x
        named = zip(vocabulary.names, weights, strict=True)
        return cls(weights={name: round(own, 4) for name, own in named if abs(own) > 1e-3}, trust=1 + more_trust)

    def choose(self, options: Sequence[Option]) -> tuple[Option, float]:
        """The best option for the likeliest value, and the chance of that value."""
        learned = [sum(self.weights.get(name, 0.0) for name in set(one.features)) for one in options]
        chances = softmax(self.trust * np.array([one.prior for one in options]) + learned)
        totals: dict[str, float] = {}
        for option, chance in zip(options, chances.tolist(), strict=True):
            totals[str(option.value)] = totals.get(str(option.value), 0.0) + chance
        best = max(range(len(options)), key=lambda at: (totals[str(options[at].value)], chances[at]))
        return options[best], min(totals[str(options[best].value)], 1.0)
