"""What a run came to, and its record in `run.json`."""

import math
from dataclasses import dataclass
from typing import Any

from dragon_baseline.errors import LearnerLost
from dragon_baseline.learners.base import TrainingSetup
from dragon_baseline.learners.plan import CandidatePlan, Plan
from dragon_baseline.log import logger
from dragon_baseline.metrics.validation import Validator
from dragon_baseline.pipeline.candidate import Candidate
from dragon_baseline.pipeline.selection import Blend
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
    lost_learners: list[str]  # they were meant to take part, but gave no answer

    def report_losses(self) -> None:
        """The other learners hide a lost one, so a run ends by naming it. In strict mode it is an error."""
        is_strict = self.setup.settings.strict
        crashed = [c.learner for c in self.candidates if c.status == "failed" and is_strict]
        if learners := list(dict.fromkeys([*self.lost_learners, *crashed])):
            causes = [f"{c.name}: {c.problem}" for c in self.candidates if c.learner in learners and c.problem]
            message = f"LEARNER LOST: {' and '.join(learners)} ({'; '.join(causes) or 'see the warnings'})."
            if is_strict:
                raise LearnerLost(message)
            logger.warning(f"{message} The predictions were made without it, and will score lower.")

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
            "lost_learners": self.lost_learners,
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
            "answered": candidate.answered,
            "validation_score": None if math.isnan(score) else score,
            "seconds": round(candidate.seconds, 1),
            "training_seconds": candidate.training_seconds,
        }
