"""What a run came to, and its record in `run.json`."""

import math
from dataclasses import dataclass
from typing import Any

from dragon_baseline.learners.base import TrainingSetup
from dragon_baseline.learners.plan import CandidatePlan, Plan
from dragon_baseline.metrics.validation import Validator
from dragon_baseline.pipeline.selection import Blend
from dragon_baseline.pipeline.worker import Candidate
from dragon_baseline.task.labels import Label

RUN_FILE = "run.json"
RUN_FORMAT_VERSION = 1


@dataclass(frozen=True)
class Outcome:
    setup: TrainingSetup
    plan: Plan
    candidates: list[Candidate]
    validator: Validator
    blend: Blend
    predictions: list[Label]

    def summary(self) -> str:
        blend = self.blend
        chosen = ", ".join(f"{name} (weight {weight:.2f})" for name, weight in blend.weights.items())
        score = "undefined" if blend.validation_score is None else f"{blend.validation_score:.3f}"
        interval = " ({:.3f} to {:.3f})".format(*blend.validation_interval) if blend.validation_interval else ""
        return f"Selected {chosen or 'a constant answer'}; validation score {score}{interval}"

    def record(self, warnings: list[str], seconds: float) -> dict[str, Any]:
        learners: dict[str, dict[str, CandidatePlan]] = {}
        for candidate in self.candidates:
            if candidate.status == "finished" or candidate.name in self.blend.weights:
                learners.setdefault(candidate.learner, {})[candidate.name] = candidate.plan
        return {
            "format_version": RUN_FORMAT_VERSION,
            "seconds": round(seconds, 1),
            "warnings": warnings,
            "candidates": [self._describe(candidate) for candidate in self.candidates],
            "selected": {
                "weights": self.blend.weights,
                "validation_score": self.blend.validation_score,
                "validation_interval": self.blend.validation_interval,
            },
            "plan": self.plan.model_copy(update={"learners": learners, "carried_out": True}).model_dump(mode="json"),
        }

    def _describe(self, candidate: Candidate) -> dict[str, Any]:
        probabilities = candidate.validation_probabilities
        score = math.nan if probabilities is None else self.validator.score(probabilities)
        return {
            "name": candidate.name,
            "learner": candidate.learner,
            "status": candidate.status,
            "problem": candidate.problem,
            "validation_score": None if math.isnan(score) else score,
            "seconds": round(candidate.seconds, 1),
            "training_seconds": candidate.training_seconds,
        }
