"""A job from start to end: check, measure, plan, train, choose on validation, write and verify."""

import math
import time
from dataclasses import replace
from pathlib import Path

from dragon_baseline.errors import InputError, LearnerLost
from dragon_baseline.files import prepare_output, write_json
from dragon_baseline.learners.plan import Plan
from dragon_baseline.log import collect_warnings, collected_warnings, logger
from dragon_baseline.metrics.validation import Validator
from dragon_baseline.pipeline.candidate import Candidate
from dragon_baseline.pipeline.child import Child
from dragon_baseline.pipeline.outcome import RUN_FILE, Outcome
from dragon_baseline.pipeline.preparation import make_requests, prepare, time_to_finish
from dragon_baseline.pipeline.selection import select
from dragon_baseline.pipeline.supervisor import supervise
from dragon_baseline.runtime.clock import Clock
from dragon_baseline.settings import Settings
from dragon_baseline.task.cases import Job
from dragon_baseline.task.predictions import PREDICTIONS_FILE, verify_predictions, write_predictions
from dragon_baseline.task.sampling import Size, split_off_outsized


@collect_warnings()
def run_job(job: Job, output: Path, settings: Settings, *, started: float, recorded: Plan | None = None) -> Outcome:
    """Write the predictions and `run.json`. `started` is when the time limit began, on the monotonic clock."""
    prepare_output(output, private=True)
    outcome = train_and_select(job, settings, started=started, recorded=recorded)
    write_predictions(output / PREDICTIONS_FILE, job, outcome.predictions)
    verify_predictions(output / PREDICTIONS_FILE, job)
    write_json(output / RUN_FILE, outcome.record(collected_warnings(), time.monotonic() - started), indent=1)
    logger.info(f"Wrote {len(job.test)} predictions to {output / PREDICTIONS_FILE}")
    outcome.report_losses()
    return outcome


def solve(
    job: Job,
    settings: Settings,
    *,
    started: float,
    recorded: Plan | None = None,
    models_folder: Path | None = None,
) -> Outcome:
    """Train for a model that is kept. Its blend answers every test case alike, so the score is the model's own."""
    outcome = train_and_select(
        job,
        settings,
        started=started,
        recorded=recorded,
        models_folder=models_folder,
        blend_partial=False,
        allow_constant=True,
    )
    outcome.report_losses()
    return outcome


def train_and_select(
    job: Job,
    settings: Settings,
    *,
    started: float,
    recorded: Plan | None = None,
    models_folder: Path | None = None,
    blend_partial: bool = True,
    allow_constant: bool = False,
) -> Outcome:
    if settings.described_hardware:
        raise InputError("The setting described_hardware is only for `dragon plan`")
    # A run that is repeated must not be cut short where the first one just made it.
    unhurried = recorded and recorded.carried_out and "time_limit" not in settings.model_fields_set
    setup, plan = prepare(job, settings, recorded)
    clock = Clock(math.inf if unhurried else started + setup.settings.time_limit - time_to_finish(job, setup))
    test = job.test
    if blend_partial:  # a huge report goes last, so that it only gets the time that the others leave
        ordinary, outsized = split_off_outsized(test)
        test, setup = [*ordinary, *outsized], replace(setup, test_size=Size.of(ordinary))
    children = supervise(make_requests(setup, test, recorded, models_folder=models_folder), clock)
    candidates = [candidate for child in children for candidate in child.candidates.values()]

    usable = [candidate for candidate in candidates if candidate.has_answers]
    if models_folder:  # a model that was not saved in time is of no use later
        usable = [candidate for candidate in usable if (models_folder / candidate.name).is_dir()]
    if not blend_partial:
        usable = [candidate for candidate in usable if candidate.status == "finished"] or usable[:1]
    # Only in the image, where one failed job fails all the others, is a constant answer better than an error.
    if not usable and not (allow_constant or settings.drop_bad_models):
        causes = [f"{c.name}: {c.problem}" for c in candidates if c.problem] or collected_warnings()[-1:]
        raise LearnerLost(f"No candidate finished, so there are no predictions ({'; '.join(causes) or 'none began'}).")
    if not usable:
        logger.warning("No candidate finished, so every case gets the same answer.")
    validator = Validator(setup.target, setup.validation)
    blend, answers = select(validator, usable, test)
    by_case = dict(zip(map(id, test), answers, strict=True))
    predictions = [by_case[id(case)] for case in job.test]
    lost = [child.request.learner for child in children if _is_lost(child, usable)]
    outcome = Outcome(setup, plan, candidates, validator, blend, predictions, lost)
    logger.info(outcome.summary())
    return outcome


@collect_warnings()
def plan_job(job: Job, settings: Settings, *, started: float) -> Plan:
    """Measure and plan as a run would, without training."""
    setup, plan = prepare(job, settings, None)
    clock = Clock(started + settings.time_limit - time_to_finish(job, setup))
    children = supervise(make_requests(setup, [], None, plan_only=True), clock)
    learners = {child.request.learner: child.plans for child in children if not child.candidates}
    return plan.model_copy(update={"learners": learners, "warnings": collected_warnings()})


def _is_lost(child: Child, usable: list[Candidate]) -> bool:
    learner = child.request.learner
    # Prompting is meant to give up when it is too slow or trails the others.
    gave_way = learner == "prompt" and usable and all(c.status == "skipped" for c in child.candidates.values())
    return not gave_way and all(candidate.learner != learner for candidate in usable)
