"""Train one probe on stored states."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from dragon_baseline.learners.encoder import passes
from dragon_baseline.learners.encoder.examples import training_batches
from dragon_baseline.learners.encoder.heads.probe import Probe
from dragon_baseline.learners.encoder.probe.frozen import Encoded, stored_states
from dragon_baseline.learners.encoder.probe.model import HEAD_TOKENS_PER_PASS
from dragon_baseline.learners.encoder.schedule import rate_factor
from dragon_baseline.runtime.step import TrainingStep

LABEL_RATE, TAG_RATE, WEIGHT_DECAY, WARMUP_RATIO = 2.5e-3, 6e-3, 0.1, 0.08


class ProbeTraining:
    """Several can run side by side, once one thread has made them all."""

    def __init__(self, probe: Probe, seed: int) -> None:
        self.probe, self.seed = probe, seed
        probe.random = np.random.default_rng(seed)
        rate = TAG_RATE if probe.context else LABEL_RATE
        self._step = TrainingStep([{"params": list(probe.parameters()), "lr": rate, "weight_decay": WEIGHT_DECAY}])

    def run(
        self,
        examples: Sequence[Encoded],
        *,
        steps: int,
        batch_size: int,
        must_stop: Callable[[int], bool] = lambda _: False,
    ) -> int:
        """Gives the number of steps that were taken."""
        self.probe.train()
        batches = training_batches(examples, batch_size, self.seed)
        for step in range(steps):
            if must_stop(step):
                return step
            losses = partial(passes.losses, stored_states, self.probe, next(batches), HEAD_TOKENS_PER_PASS)
            self._step(losses, rate_factor((step + 0.5) / steps, WARMUP_RATIO))
        return steps
