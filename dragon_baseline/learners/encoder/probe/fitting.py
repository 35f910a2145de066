"""Carry out a probe's recipe: encode the cases once, and train a few probes on their states."""

import math
import time
from itertools import pairwise
from typing import Any

import numpy as np
import torch

from dragon_baseline.learners.base import TooSlow, Trained, TrainingSetup
from dragon_baseline.learners.encoder.probe.frozen import Encoded
from dragon_baseline.learners.encoder.probe.model import ProbeModel, predict_with
from dragon_baseline.learners.encoder.probe.recipe import PROBE, PROBES, ProbePlan, ProbeRecord, most_kept_tokens
from dragon_baseline.learners.encoder.probe.training import ProbeTraining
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
EPOCHS, FEWEST_STEPS, MOST_STEPS = 14, 200, 3_000
TAG_STEPS, TAG_BATCH_TOKENS, BATCH_SIZE = 400, 400, 8
TRIAL_STEPS = 8
LEAST_SHARE = 0.06  # of the whole time, which the probes are sure to get


def fit_probes(
    name: str, plan: ProbePlan, backbone: Any, tokenizer: Any, *, job: TrainingSetup, device: Device, clock: Clock
) -> Trained:
    recipe, seconds = plan.recipe, min(clock.left, job.settings.time_limit)
    use_threads(recipe.threads)
    model = ProbeModel(backbone, tokenizer, Reader.fit(job, recipe.focus_words), recipe, device)
    train, pace = _encode_training_cases(model, job, plan.outcome, clock, reserve=LEAST_SHARE * seconds)
    validation_tokens = train.tokens * len(job.validation) / len(train.cases)
    other_tokens = validation_tokens + model.reader.test_tokens(job, train.cases, train.tokens)
    until_predicting = clock.minus(SAFETY * pace * other_tokens)
    head_seconds = min(until_predicting.left / SAFETY, recipe.head_share * seconds)
    outcome = plan.outcome or _share_out(model, train, job, head_seconds, pace)
    _train(model, train, outcome, until_predicting.minus(outcome.has_crf * _crf_seconds(job, train)))
    chunk_characters, probabilities, cut_tokens = CHUNK_CHARACTERS * recipe.threads, [], train.cut_tokens
    for chunk in map(model.encode, in_chunks(job.validation, chunk_characters)):
        probabilities.append(model.predict_encoded(chunk))
        cut_tokens += chunk.cut_tokens
    if outcome.train_cases < len(job.train):
        logger.warning(f"{name} has room for {outcome.train_cases} of {len(job.train)} training cases.")
    warn_of_skipped_text(name, outcome.share_of_words_read, cut_tokens)
    carried_out = plan.model_copy(update={"outcome": outcome}).model_dump(mode="json")
    return Trained(model, job.target.concatenate(probabilities), carried_out, chunk_characters)


def _encode_training_cases(
    model: ProbeModel, job: TrainingSetup, recorded: ProbeRecord | None, clock: Clock, *, reserve: float
) -> tuple[Prepared, float]:
    """As many as leave `reserve` seconds once the other splits are encoded. Also gives the seconds a token took."""
    cases = shuffle(split_off_outsized(job.train)[0], model.recipe.seed)[: recorded.train_cases if recorded else None]
    train, started = Prepared[Encoded]([], []), time.monotonic()
    chunks = list(in_chunks(cases, CHUNK_CHARACTERS * model.recipe.threads))
    for chunk, following in pairwise([*chunks, []]):
        train += model.encode(chunk, labelled=True)
        log_progress(f"{PROBE}, reading", len(train.cases) / len(cases))
        pace = (time.monotonic() - started) / train.tokens
        per_case = train.tokens / len(train.cases)
        others = pace * (per_case * len(job.validation) + model.reader.test_tokens(job, train.cases, train.tokens))
        if not recorded and others > clock.left:
            raise TooSlow
        is_full = train.tokens > most_kept_tokens(model.encoder.network.width)
        if not recorded and (is_full or SAFETY * others + pace * per_case * len(following) > clock.left - reserve):
            break
    return train, pace


def _share_out(model: ProbeModel, train: Prepared, job: TrainingSetup, seconds: float, pace: float) -> ProbeRecord:
    """How many steps fit in this time, and whether a CRF does too."""
    target, batch_size = job.target, _batch_size(model, train)

    def time_steps(steps: int) -> float:
        trials, started = [ProbeTraining(model.new_probe(), seed=0) for _ in range(PROBES)], time.monotonic()
        map_on_cores(lambda trial: trial.run(train.examples, steps=steps, batch_size=batch_size), trials)
        return (time.monotonic() - started) / steps

    time_steps(1)
    step_seconds = time_steps(TRIAL_STEPS)  # of all probes
    fewest = TAG_STEPS if isinstance(target, Tags) else FEWEST_STEPS
    wanted = int(np.clip(EPOCHS * len(train.examples) / batch_size, fewest, MOST_STEPS))
    # Each probe also predicts, at about a third of the cost of training.
    predicted = (len(job.validation) + job.test_size.cases) * len(train.examples) / len(train.cases)
    predicting = predicted / batch_size / 3
    crf_seconds = _crf_seconds(job, train)
    has_crf = crf_seconds > 0 and crf_seconds + (fewest / 3 + predicting) * step_seconds < seconds
    has_crf &= len(train.cases) >= PROBES
    seconds -= has_crf * crf_seconds
    return ProbeRecord(
        train_cases=len(train.cases),
        steps=int(np.clip(seconds / step_seconds - predicting, TRIAL_STEPS, wanted)),
        has_crf=has_crf,
        share_of_words_read=train.share_of_words_read,
        tokens_per_second=round(1 / pace),
    )


def _crf_seconds(job: TrainingSetup, train: Prepared) -> float:
    if not isinstance(job.target, Tags):
        return 0
    return measure_splitting_pace(job) * TagModel.training_cost(job.target) * count_characters(train.cases)


def _batch_size(model: ProbeModel, train: Prepared) -> int:
    """In tagging every word teaches, so a batch is measured in tokens."""
    if not model.reader.target.label_type.is_tags:
        return BATCH_SIZE
    return min(math.ceil(TAG_BATCH_TOKENS * len(train.examples) / train.tokens), BATCH_SIZE)


def _train(model: ProbeModel, train: Prepared, record: ProbeRecord, clock: Clock) -> None:
    """With a CRF, each probe leaves a fold out. The CRF thus learns how far to trust them on text that is new."""
    target, seed, everything = model.reader.target, model.recipe.seed, np.arange(len(train.cases))
    folds = np.array_split(everything, PROBES)
    torch.manual_seed(seed)
    model.probes = [model.new_probe() for _ in folds]
    trainings = [ProbeTraining(probe, seed + index) for index, probe in enumerate(model.probes)]
    seconds_each = clock.left / math.ceil(PROBES / model.recipe.threads)

    def fit(index: int) -> int:
        own_clock = Clock.starting_now(seconds_each)

        def must_stop(step: int) -> bool:
            return (
                step >= record.steps_taken[index] if record.steps_taken else step >= TRIAL_STEPS and own_clock.left < 0
            )

        own = train.take(np.delete(everything, folds[index])) if record.has_crf else train
        log_progress(PROBE, index / PROBES)
        batch_size = _batch_size(model, train)
        return trainings[index].run(own.examples, steps=record.steps, batch_size=batch_size, must_stop=must_stop)

    record.steps_taken = map_on_cores(fit, range(PROBES))
    log_progress(PROBE, 1)
    if record.has_crf and isinstance(target, Tags):
        held_out = [predict_with(probe, train.take(fold)) for probe, fold in zip(model.probes, folds, strict=True)]
        model.crf = TagModel.fit(target, model.reader.layout, train.cases, guide=target.concatenate(held_out))
