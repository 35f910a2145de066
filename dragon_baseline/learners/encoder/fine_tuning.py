"""Carry out a recipe: prepare the cases, train, and record what was done."""

import math
import time
from typing import Any

import torch

from dragon_baseline.learners.base import TooSlow, Trained, TrainingSetup
from dragon_baseline.learners.encoder.backup import Backup
from dragon_baseline.learners.encoder.model import EncoderModel, Prepared, Reader
from dragon_baseline.learners.encoder.plan import EncoderPlan, TrainingRecord
from dragon_baseline.learners.encoder.recipe import FEWEST_EPOCHS, Recipe
from dragon_baseline.learners.encoder.schedule import RecordedSchedule, Schedule
from dragon_baseline.learners.encoder.training import Training
from dragon_baseline.learners.focus import Focus
from dragon_baseline.log import logger
from dragon_baseline.metrics.validation import Validator
from dragon_baseline.runtime.clock import Clock
from dragon_baseline.runtime.device import Device, use_threads
from dragon_baseline.task.cases import count_characters
from dragon_baseline.task.numbers import Numbers
from dragon_baseline.task.sampling import sample, shuffle, split_off_outsized
from dragon_baseline.text.options import choose_operations

READER_CHARACTERS = 2_000_000  # of the training split, to learn the focus and the operations from
# The test split is predicted in parts, so that the deadline can cost no more than the last of them.
TEST_CHUNKS, SMALLEST_CHUNK = 12, 1_000


def fine_tune(
    name: str,
    plan: EncoderPlan,
    backbone: Any,
    tokenizer: Any,
    *,
    job: TrainingSetup,
    device: Device,
    validator: Validator,
    clock: Clock,
    backup: Backup,
) -> Trained:
    recipe = plan.recipe
    use_threads(recipe.threads)
    torch.manual_seed(recipe.seed)
    model = EncoderModel(backbone, tokenizer, _learn_reader(job, recipe), recipe, device)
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
        schedule: Schedule = RecordedSchedule(plan.outcome.stages, validate_again=plan.outcome.tried_average)
    else:
        schedule = _schedule(
            plan, job, train, validation, clock.minus(1.2 * seconds_per_character * job.test_size.characters)
        )
        if schedule.must_stop() and not (backup.state and backup.state.stages):
            raise TooSlow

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
        tried_average=training.tried_average,
        repairs=training.repairs,
        tokens_per_pass=model.network.tokens_per_pass,
        share_of_words_read=round(train.words_read / train.words, 3) if train.words else 1.0,
        cut_tokens=train.cut_tokens + validation.cut_tokens,
        cases_per_second=round(training.epochs * len(train.cases) / max(training.step_seconds, 1e-9), 2),
        tokens_per_second=round(training.tokens / max(training.step_seconds, 1e-9)),
    )
    _report(name, recipe, outcome)
    carried_out = plan.model_copy(update={"outcome": outcome}).model_dump(mode="json")
    chunk = min(max(job.test_size.characters // TEST_CHUNKS, SMALLEST_CHUNK), Trained.chunk_characters)
    return Trained(model, probabilities, carried_out, chunk)


def _learn_reader(job: TrainingSetup, recipe: Recipe) -> Reader:
    target = job.target
    needs_reports = recipe.focus_words or isinstance(target, Numbers)
    ordinary = split_off_outsized(job.train)[0]
    cases = sample(ordinary, characters=READER_CHARACTERS, seed=job.seed, fewest=20) if needs_reports else []
    reports = job.layout.reports(cases)
    operations = choose_operations(reports, target.encode(cases)) if isinstance(target, Numbers) else []
    focus = Focus.fit(target, cases, reports, operations, recipe.focus_words) if recipe.focus_words else None
    return Reader(target, job.layout, operations, focus)


def _schedule(plan: EncoderPlan, job: TrainingSetup, train: Prepared, validation: Prepared, clock: Clock) -> Schedule:
    recipe = plan.recipe
    steps_per_epoch = math.ceil(len(train.examples) / recipe.batch_size)
    # Test reports may be longer than those seen, but a focus reads the same amount of each.
    by_cases = job.test_size.cases / len(train.cases)
    by_text = job.test_size.characters / max(count_characters(train.cases), 1)
    is_capped = recipe.focus_words and not job.target.label_type.is_tags
    return Schedule(
        clock,
        max_steps=math.ceil(recipe.max_epochs * steps_per_epoch * len(job.train) / len(train.cases)),
        steps_per_epoch=steps_per_epoch,
        step_tokens=train.tokens / steps_per_epoch,
        validation_tokens=validation.tokens,
        test_tokens=train.tokens * (by_cases if is_capped else max(by_cases, by_text)),
        seconds_per_token=recipe.layers / plan.speed,
    )


def _report(name: str, recipe: Recipe, outcome: TrainingRecord) -> None:
    if outcome.epochs < min(FEWEST_EPOCHS, recipe.max_epochs) - 0.05 and not outcome.stopped_early:
        logger.warning(
            f"{name}: the time limit allowed {outcome.epochs:.1f} epochs, fewer than {FEWEST_EPOCHS}. "
            "A longer limit should score higher."
        )
    if outcome.share_of_words_read < 1:
        logger.warning(
            f"{name}: to save time it read {min(outcome.share_of_words_read, 0.99):.0%} of the words, "
            "in the passages that a linear model rated highest."
        )
    if outcome.cut_tokens:
        logger.warning(f"{name}: {outcome.cut_tokens} tokens were cut from pairs whose short part fills half a window.")
