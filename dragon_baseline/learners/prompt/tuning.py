"""Teach the language model the training split, in as many steps as there is time for."""

import math
from collections.abc import Iterator
from itertools import count, islice
from pkgutil import resolve_name

import numpy as np

from dragon_baseline.learners.base import TrainingSetup
from dragon_baseline.learners.prompt.model import PromptModel
from dragon_baseline.llm.prompts import Prompt
from dragon_baseline.log import log_progress
from dragon_baseline.runtime.clock import Clock
from dragon_baseline.task.sampling import shuffle

CASES_PER_STEP = 4
TRAINING_COST = 2.4  # Training on a text takes this many times as long as reading it.
FEWEST_STEPS, ENOUGH_STEPS = 25, 100  # to beat no candidate at all, and to have a chance against others
EPOCHS, MOST_EPOCHS = 3, 10  # A small training split gets more epochs, towards enough steps.


def affordable_steps(cases: int, readings: float, *, is_alone: bool) -> int:
    """The steps that fit in the time of so many readings of the training split, or 0 if they are too few to help."""
    per_epoch = cases / CASES_PER_STEP
    wanted = math.ceil(max(EPOCHS * per_epoch, min(ENOUGH_STEPS, MOST_EPOCHS * per_epoch)))
    steps = int(min(wanted, per_epoch * readings / TRAINING_COST))
    return steps if steps >= min(wanted, FEWEST_STEPS if is_alone else ENOUGH_STEPS) else 0


def tune(setup: TrainingSetup, model: PromptModel, steps: int, *, stop_after: int | None, clock: Clock) -> int:
    """Follow a schedule of `steps`, and return how many were made."""
    tuner = resolve_name("dragon_baseline.llm.tuning:Tuner")(model.llm, setup.seed)  # A server's run needs no torch.
    done = 0
    for batch in islice(_batches(setup, model), steps if stop_after is None else stop_after):
        if clock.left <= 0:
            break
        if batch:
            tuner.step(batch, done / steps)
        done += 1
        log_progress("prompt-tuned, training", done / steps)
    tuner.finish()
    return done


def _batches(setup: TrainingSetup, model: PromptModel) -> Iterator[list[tuple[Prompt, str]]]:
    """The prompts of each step, with their right replies. Of a case's slots, one is drawn each time."""
    random = np.random.default_rng(setup.seed)
    for epoch in count():
        train = shuffle(setup.train, setup.seed + epoch)
        for start in range(0, len(train), CASES_PER_STEP):
            cases, batch = train[start : start + CASES_PER_STEP], []
            for window in model.write(cases):
                replies = model.form.right_replies(window.piece, cases[window.case].label)
                slot = random.integers(len(replies))
                batch.append((model.form.questions(window.prompt)[slot], replies[slot]))
            yield batch
