"""Fit a training run, and its learning-rate schedule, into the time that is left.

Training goes in short stages. Before each, the schedule works out from the speed just measured how many steps
still fit, and spreads the rest of the schedule over them. The stages are the only place where the clock
enters training, so a run that follows recorded stages repeats exactly.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

from dragon_baseline.learners.encoder.effort import FORWARD_SHARE
from dragon_baseline.runtime.clock import Clock

STAGE_SECONDS, MOST_STAGES = 2.0, 150
VALIDATION_SHARE, MOST_VALIDATIONS = 0.08, 10
SAFETY = 1.5  # on the predicted cost of the last validation and the test split


class Stage(NamedTuple):
    steps: int
    start: float  # of the schedule, which runs from 0 to 1
    pace: float  # how far each step moves along it
    validate: bool

    @property
    def end(self) -> float:
        return self.start + self.steps * self.pace


def rate_factor(progress: float, warmup_ratio: float) -> float:
    """Up in a straight line, then down to nothing."""
    return progress / warmup_ratio if progress < warmup_ratio else max(1 - progress, 0) / (1 - warmup_ratio)


class Schedule:
    def __init__(
        self,
        clock: Clock,
        *,
        max_steps: int,
        steps_per_epoch: int,
        step_tokens: float,
        validation_tokens: float,
        test_tokens: float,
        seconds_per_token: float,
    ) -> None:
        self.clock = clock
        self.max_steps = max_steps
        self.step_tokens = step_tokens
        self.validation_tokens = validation_tokens
        self.test_tokens = test_tokens
        self.seconds_per_token = seconds_per_token
        self.forward_share = FORWARD_SHARE
        self.stages: list[Stage] = []
        self.restart()
        seconds = min(clock.left, max_steps * self._step_seconds)
        affordable = VALIDATION_SHARE * seconds / self._prediction_seconds(validation_tokens)
        epochs = seconds / self._step_seconds / steps_per_epoch
        self.validations = int(max(min(affordable, max(epochs, 4), MOST_VALIDATIONS), 2))
        self.stage_seconds = max(STAGE_SECONDS, seconds / MOST_STAGES)

    def restart(self) -> None:
        """Begin the schedule anew, in the time that is left."""
        self.progress = 0.0
        self.steps = 0

    def resume(self, stages: Sequence[Stage]) -> None:
        """Go on after the stages that an earlier process carried out."""
        self.stages = list(stages)
        self.progress = stages[-1].end
        self.steps = sum(stage.steps for stage in stages)

    @property
    def _step_seconds(self) -> float:
        return self.seconds_per_token * self.step_tokens

    def _prediction_seconds(self, tokens: float) -> float:
        return self.seconds_per_token * self.forward_share * tokens

    def spare_seconds(self) -> float:
        """What is left once the last validation and the test split are provided for."""
        return self.clock.left - SAFETY * self._prediction_seconds(self.validation_tokens + self.test_tokens)

    def must_stop(self) -> bool:
        return self.spare_seconds() <= 0

    def next_stage(self) -> Stage | None:
        if self.progress >= 1 - 1e-9 or self.must_stop():
            return None
        passed = math.floor(self.progress * self.validations + 1e-9)
        checks = (self.validations - passed - 1) * self._prediction_seconds(self.validation_tokens)
        seconds = max(self.spare_seconds() - checks, self.spare_seconds() / 2)
        remaining = max(int(min(self.max_steps - self.steps, seconds / self._step_seconds)), 1)
        pace = (1 - self.progress) / remaining
        to_validation = max(math.ceil(((passed + 1) / self.validations - self.progress) / pace - 1e-9), 1)
        steps = min(remaining, to_validation, math.ceil(self.stage_seconds / self._step_seconds))
        return Stage(steps, self.progress, pace, validate=steps == to_validation)

    def trained(self, stage: Stage, *, tokens: int, seconds: float) -> None:
        """Record a stage as it was carried out."""
        self.stages.append(stage)
        self.progress = stage.end
        self.steps += stage.steps
        measured = seconds / max(tokens, 1)
        # Believe a slowdown sooner than a recovery: another process may have taken a core.
        weight = 0.6 if measured > self.seconds_per_token or len(self.stages) <= 2 else 0.3
        self.seconds_per_token += weight * (measured - self.seconds_per_token)

    def validated(self, seconds: float) -> None:
        self.forward_share = min(max(seconds / (self.seconds_per_token * self.validation_tokens), 0.15), 2)


class RecordedSchedule(Schedule):
    """Follows the stages of an earlier run, whatever the clock says."""

    def __init__(self, stages: Sequence[Stage]) -> None:
        self._to_come = iter(stages)
        self.stages = []
        self.restart()

    def spare_seconds(self) -> float:
        return math.inf

    def next_stage(self) -> Stage | None:
        return next(self._to_come, None)

    def trained(self, stage: Stage, *, tokens: int, seconds: float) -> None:
        self.stages.append(stage)
        self.progress = stage.end
        self.steps += stage.steps

    def validated(self, seconds: float) -> None:
        pass
