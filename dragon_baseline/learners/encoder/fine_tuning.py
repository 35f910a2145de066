"""Carry out a recipe: prepare the cases, train, and record what was done."""

import math
import time
from typing import Any

import torch

from dragon_baseline.learners.base import TooSlow, Trained, TrainingSetup
from dragon_baseline.learners.encoder.backup import Backup
from dragon_baseline.learners.encoder.effort import FEWEST_EPOCHS
from dragon_baseline.learners.encoder.graphs import Graphs
from dragon_baseline.learners.encoder.model import EncoderModel
from dragon_baseline.learners.encoder.plan import EncoderPlan, TrainingRecord
from dragon_baseline.learners.encoder.probe.model import Heads
from dragon_baseline.learners.encoder.reader import Prepared, Reader, warn_of_skipped_text
from dragon_baseline.learners.encoder.recipe import Recipe
from dragon_baseline.learners.encoder.schedule import RecordedSchedule, Schedule
from dragon_baseline.learners.encoder.training import Training
from dragon_baseline.log import logger
from dragon_baseline.metrics.validation import Validator
from dragon_baseline.runtime.clock import Clock
from dragon_baseline.runtime.device import Device, use_threads
from dragon_baseline.task.cases import count_characters
from dragon_baseline.task.sampling import shuffle, split_off_outsized

# The test split is predicted in parts, so that the deadline can cost no more than the last of them.
TEST_CHUNKS, SMALLEST_CHUNK = 12, 1_000


def fine_tune(
    name: str,
    plan: EncoderPlan,
    backbone: Any,
    tokenizer: Any,
    *,
    heads: Heads | None,
    job: TrainingSetup,
    device: Device,
    validator: Validator,
    clock: Clock,
    backup: Backup,
) -> Trained:
    recipe = plan.recipe
    use_threads(recipe.threads)
    torch.manual_seed(recipe.seed)
    model = EncoderModel(backbone, tokenizer, Reader.fit(job, recipe.focus_words), recipe, device)
    if heads:
        model.start_from(heads.probes[recipe.seed % len(heads.probes)], heads.scaling)
    if recipe.lora:
        model.network.add_lora()
    if recipe.gradient_checkpointing:
        model.network.save_memory()
    cases, outsized = split_off_outsized(job.train)
    if outsized:
        logger.warning(f"{name}: {len(outsized)} training cases are left out, as they are far longer than the others.")
    started = time.monotonic()
    train = model.prepare(shuffle(cases, recipe.seed)[: recipe.train_cases], labelled=True)
    validation = model.prepare(job.validation)
    seconds_per_character = (time.monotonic() - started) / max(count_characters([*train.cases, *job.validation]), 1)
    if plan.outcome:
        schedule: Schedule = RecordedSchedule(plan.outcome.stages)
    else:
        test_tokens = model.reader.test_tokens(job, train.cases, train.tokens)
        until_test = clock.minus(1.2 * seconds_per_character * job.test_size.characters)
        schedule = _schedule(plan, job, train, validation, test_tokens, until_test)
        if schedule.must_stop() and not (backup.state and backup.state.stages):
            raise TooSlow

    graphs = Graphs.for_training(train.examples, recipe)
    if recipe.cuda_graphs and device.torch.type == "cuda":  # a plan may be followed on another device
        model.network.graphs = graphs
    training = Training(
        name,
        model,
        train=train,
        validation=validation,
        validator=validator,
        schedule=schedule,
        settings=job.settings,
        backup=backup,
    )
    probabilities = training.run()
    outcome = TrainingRecord(
        legs=schedule.stages,
        steps=training.steps,
        epochs=round(training.epochs * len(train.cases) / len(job.train), 2),
        kept_step=training.best.step if training.best else training.steps,
        stopped_early=training.stopped_early,
        repairs=training.repairs,
        tokens_per_pass=model.network.tokens_per_pass,
        replayed_passes=graphs.replays,
        share_of_words_read=train.share_of_words_read,
        cut_tokens=train.cut_tokens + validation.cut_tokens,
        cases_per_second=round(training.epochs * len(train.cases) / max(training.step_seconds, 1e-9), 2),
        tokens_per_second=round(training.tokens / max(training.step_seconds, 1e-9)),
    )
    _report(name, recipe, outcome)
    carried_out = plan.model_copy(update={"outcome": outcome}).model_dump(mode="json")
    chunk = min(max(job.test_size.characters // TEST_CHUNKS, SMALLEST_CHUNK), Trained.chunk_characters)
    return Trained(model, probabilities, carried_out, chunk)


def _schedule(
    plan: EncoderPlan, job: TrainingSetup, train: Prepared, validation: Prepared, test_tokens: float, clock: Clock
) -> Schedule:
    recipe = plan.recipe
    steps_per_epoch = math.ceil(len(train.examples) / recipe.batch_size)
    return Schedule(
        clock,
        max_steps=math.ceil(recipe.max_epochs * steps_per_epoch * len(job.train) / len(train.cases)),
        steps_per_epoch=steps_per_epoch,
        step_tokens=train.tokens / steps_per_epoch,
        validation_tokens=validation.tokens,
        test_tokens=test_tokens,
        seconds_per_token=recipe.layers / plan.speed,
    )


def _report(name: str, recipe: Recipe, outcome: TrainingRecord) -> None:
    if outcome.epochs < min(FEWEST_EPOCHS, recipe.max_epochs) - 0.05 and not outcome.stopped_early:
        logger.warning(
            f"{name}: the time limit allowed {outcome.epochs:.1f} epochs, fewer than {FEWEST_EPOCHS}. "
            "A longer limit should score higher."
        )
    warn_of_skipped_text(name, outcome.share_of_words_read, outcome.cut_tokens)
