"""Teach the language model the training split, in as many steps as there is time for."""

import math
from collections.abc import Iterator
from itertools import count, islice
from pkgutil import resolve_name

import numpy as np

from dragon_baseline.learners.base import TrainingSetup
from dragon_baseline.learners.prompt.meter import Meter
from dragon_baseline.learners.prompt.prompter import Prompter
from dragon_baseline.learners.prompt.styles import Style
from dragon_baseline.llm.prompts import Prompt
from dragon_baseline.log import log_progress
from dragon_baseline.runtime.clock import Clock
from dragon_baseline.task.sampling import Size, shuffle

CASES_PER_STEP = 4
TRAINING_COST = 2.4  # against only reading the same text
FEWEST_STEPS, ENOUGH_STEPS = 25, 100
EPOCHS, MOST_EPOCHS = 3, 10  # a small training split gets more passes, towards enough steps


def affordable_steps(job: TrainingSetup, meter: Meter, style: Style, seconds: float) -> int:
    """0 if there is time for too few to be of use."""
    per_epoch = len(job.train) / CASES_PER_STEP
    wanted = math.ceil(max(EPOCHS * per_epoch, min(ENOUGH_STEPS, MOST_EPOCHS * per_epoch)))
    per_step = TRAINING_COST * meter.seconds(style, Size.of(job.train)) / per_epoch
    steps = int(min(wanted, seconds / max(per_step, 1e-6)))
    return steps if steps >= min(wanted, FEWEST_STEPS) else 0


def tune(job: TrainingSetup, prompter: Prompter, style: Style, *, steps: int, stop_after: int, clock: Clock) -> int:
    """Follow a schedule of `steps`, and tell how many were made."""
    tuner = resolve_name("dragon_baseline.llm.tuning:Tuner")(prompter.llm, job.seed)  # a server's run needs no torch
    done = 0
    for lessons in islice(_lessons(job, prompter, style), stop_after):
        if clock.left <= 0:
            break
        if lessons:
            tuner.step(lessons, done / steps)
        done += 1
        log_progress("prompt-tuned, training", done / steps)
    tuner.finish()
    return done


def _lessons(job: TrainingSetup, prompter: Prompter, style: Style) -> Iterator[list[tuple[Prompt, str]]]:
    """The prompts of each step, with their right replies. Of a case's slots, one is drawn each time."""
    form, chance = prompter.form, np.random.default_rng(job.seed)
    for epoch in count():
        train = shuffle(job.train, job.seed + epoch)
        for start in range(0, len(train), CASES_PER_STEP):
            cases, lessons = train[start : start + CASES_PER_STEP], []
            for asked in prompter.write(cases, style):
                replies = form.right_replies(asked.piece, cases[asked.case].label)
                slot = chance.integers(len(replies))
                lessons.append((form.questions(asked.prompt)[slot], replies[slot]))
            yield lessons
