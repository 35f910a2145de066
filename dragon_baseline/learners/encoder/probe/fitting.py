"""Carry out a probe's recipe: encode the cases once, and train a few probes on their states."""

import math
import time
from typing import Any

import numpy as np
import torch

from dragon_baseline.learners.base import TooSlow, Trained, TrainingSetup
from dragon_baseline.learners.encoder.probe.frozen import Encoded
from dragon_baseline.learners.encoder.probe.model import ProbeModel, predict_with
from dragon_baseline.learners.encoder.probe.recipe import PROBE, ProbePlan, ProbeRecord
from dragon_baseline.learners.encoder.reader import Prepared, Reader, warn_of_skipped_text
from dragon_baseline.learners.sparse.learner import measure_splitting_pace
from dragon_baseline.learners.sparse.tags import TagModel
from dragon_baseline.log import log_progress, logger
from dragon_baseline.runtime.clock import Clock
from dragon_baseline.runtime.device import Device, map_on_cores, use_threads
from dragon_baseline.task.cases import count_characters, in_chunks
from dragon_baseline.task.sampling import shuffle, split_off_outsized
from dragon_baseline.task.tags import Tags

CHUNK_CHARACTERS = 25_000  # for each thread, between two looks at the clock
SAFETY = 1.2  # on the predicted cost of the cases that are yet to be encoded
PROBES = 4
EPOCHS, FEWEST_STEPS, MOST_STEPS = 14, 200, 3_000
TAG_STEPS, TAG_BATCH_TOKENS, BATCH_SIZE = 400, 400, 8
TRIAL_STEPS = 8
# Of the whole time: what the probes are sure to get, and the most that they take, for classes and for tags.
LEAST_SHARE, MOST_SHARE, MOST_TAG_SHARE = 0.06, 0.25, 0.5


def fit_probes(
    plan: ProbePlan, backbone: Any, tokenizer: Any, *, job: TrainingSetup, device: Device, clock: Clock
) -> Trained:
    recipe, seconds = plan.recipe, min(clock.left, job.settings.time_limit)
    use_threads(recipe.threads)
    model = ProbeModel(backbone, tokenizer, Reader.fit(job, recipe.focus_words), recipe, device)
    train, pace = _encode_training_cases(model, job, plan.outcome, clock.minus(LEAST_SHARE * min(seconds, 1e9)))
    validation = model.encode(job.validation)
    left = clock.left - SAFETY * pace * model.reader.test_tokens(job, train.cases, train.tokens)
    most = (MOST_TAG_SHARE if job.target.label_type.is_tags else MOST_SHARE) * seconds
    outcome = plan.outcome or _share_out(model, train, job, min(left, most), pace)
    _train(model, train, outcome)
    if outcome.train_cases < len(job.train):
        logger.warning(f"{PROBE} has room for {outcome.train_cases} of {len(job.train)} training cases.")
    warn_of_skipped_text(PROBE, outcome.share_of_words_read, train.cut_tokens + validation.cut_tokens)
    carried_out = plan.model_copy(update={"outcome": outcome}).model_dump(mode="json")
    return Trained(model, model.predict_encoded(validation), carried_out, CHUNK_CHARACTERS * recipe.threads)


def _encode_training_cases(
    model: ProbeModel, job: TrainingSetup, recorded: ProbeRecord | None, clock: Clock
) -> tuple[Prepared, float]:
    """As many as leave the time to encode the other splits. Also gives the seconds that a token took."""
    cases = shuffle(split_off_outsized(job.train)[0], model.recipe.seed)[: recorded.train_cases if recorded else None]
    train, started = Prepared[Encoded]([], []), time.monotonic()
    for chunk in in_chunks(cases, CHUNK_CHARACTERS * model.recipe.threads):
        train += model.encode(chunk, labelled=True)
        log_progress(f"{PROBE}, reading", len(train.cases) / len(cases))
        pace = (time.monotonic() - started) / train.tokens
        validation_tokens = train.tokens * len(job.validation) / len(train.cases)
        to_come = validation_tokens + model.reader.test_tokens(job, train.cases, train.tokens)
        if not recorded and SAFETY * pace * to_come > clock.left:
            if pace * to_come > clock.left:
                raise TooSlow
            break
    return train, pace


def _share_out(model: ProbeModel, train: Prepared, job: TrainingSetup, seconds: float, pace: float) -> ProbeRecord:
    """How many steps fit in this time, and whether a CRF does too."""
    target, batch_size = job.target, _batch_size(model, train)

    def time_steps(steps: int) -> float:
        trials, started = [model.new_probe() for _ in range(PROBES)], time.monotonic()
        map_on_cores(lambda probe: probe.fit(train.examples, steps=steps, batch_size=batch_size, seed=0), trials)
        return (time.monotonic() - started) / steps

    time_steps(1)
    step_seconds = time_steps(TRIAL_STEPS)  # of all probes
    fewest = TAG_STEPS if isinstance(target, Tags) else FEWEST_STEPS
    wanted = int(np.clip(EPOCHS * len(train.examples) / batch_size, fewest, MOST_STEPS))
    # Each probe also predicts, at about a third of the cost of training.
    predicted = (len(job.validation) + job.test_size.cases) * len(train.examples) / len(train.cases)
    predicting = predicted / batch_size / 3
    has_crf = False
    if isinstance(target, Tags):
        crf_seconds = measure_splitting_pace(job) * TagModel.training_cost(target) * count_characters(train.cases)
        has_crf = crf_seconds + (fewest / 3 + predicting) * step_seconds < seconds and len(train.cases) >= PROBES
        seconds -= has_crf * crf_seconds
    return ProbeRecord(
        train_cases=len(train.cases),
        steps=int(np.clip(seconds / step_seconds - predicting, TRIAL_STEPS, wanted)),
        has_crf=has_crf,
        share_of_words_read=train.share_of_words_read,
        tokens_per_second=round(1 / pace),
    )


def _batch_size(model: ProbeModel, train: Prepared) -> int:
    """In tagging every word teaches, so a batch is measured in tokens."""
    if not model.reader.target.label_type.is_tags:
        return BATCH_SIZE
    return min(math.ceil(TAG_BATCH_TOKENS * len(train.examples) / train.tokens), BATCH_SIZE)


def _train(model: ProbeModel, train: Prepared, record: ProbeRecord) -> None:
    """With a CRF, each probe leaves a fold out. The CRF thus learns how far to trust them on text that is new."""
    target, seed, everything = model.reader.target, model.recipe.seed, np.arange(len(train.cases))
    folds = np.array_split(everything, PROBES)
    torch.manual_seed(seed)
    model.probes = [model.new_probe() for _ in folds]

    def fit(index: int) -> None:
        own = train.take(np.delete(everything, folds[index])) if record.has_crf else train
        model.probes[index].fit(
            own.examples, steps=record.steps, batch_size=_batch_size(model, train), seed=seed + index
        )
        log_progress(PROBE, (index + 1) / PROBES)

    map_on_cores(fit, range(PROBES))
    if record.has_crf and isinstance(target, Tags):
        held_out = [predict_with(probe, train.take(fold)) for probe, fold in zip(model.probes, folds, strict=True)]
        model.crf = TagModel.fit(target, model.reader.layout, train.cases, guide=target.concatenate(held_out))
