"""A job from start to end: check, measure, plan, train, choose on validation, write and verify."""

import math
import time
from pathlib import Path

from dragon_baseline.files import prepare_output, write_json
from dragon_baseline.learners.plan import Plan
from dragon_baseline.log import collect_warnings, collected_warnings, logger
from dragon_baseline.metrics.validation import Validator
from dragon_baseline.pipeline.outcome import RUN_FILE, Outcome
from dragon_baseline.pipeline.preparation import make_requests, prepare, time_to_finish
from dragon_baseline.pipeline.selection import choose_blend
from dragon_baseline.pipeline.supervisor import supervise
from dragon_baseline.runtime.clock import Clock
from dragon_baseline.settings import Settings
from dragon_baseline.task.cases import Job
from dragon_baseline.task.predictions import PREDICTIONS_FILE, verify_predictions, write_predictions


@collect_warnings()
def run_job(job: Job, output: Path, settings: Settings, *, started: float, recorded: Plan | None = None) -> Outcome:
    """Write the predictions and `run.json`. `started` is when the time limit began, on the monotonic clock."""
    prepare_output(output)
    outcome = solve(job, settings, started=started, recorded=recorded)
    write_predictions(output / PREDICTIONS_FILE, job, outcome.predictions)
    verify_predictions(output / PREDICTIONS_FILE, job)
    write_json(output / RUN_FILE, outcome.record(collected_warnings(), time.monotonic() - started), indent=1)
    logger.info(f"Wrote {len(job.test)} predictions to {output / PREDICTIONS_FILE}")
    return outcome


def solve(
    job: Job,
    settings: Settings,
    *,
    started: float,
    recorded: Plan | None = None,
    models_folder: Path | None = None,
) -> Outcome:
    # A run that is repeated must not be cut short where the first one just made it.
    unhurried = recorded and recorded.carried_out and "time_limit" not in settings.model_fields_set
    setup, plan = prepare(job, settings, recorded)
    limit = setup.settings.time_limit
    clock = Clock(math.inf if unhurried else started + limit - time_to_finish(job, setup))
    candidates = supervise(make_requests(setup, job.test, recorded, models_folder=models_folder), clock)

    validator = Validator(setup.target, setup.validation)
    usable = [c for c in candidates if c.status == "finished"] or [c for c in candidates if c.status == "partial"][:1]
    if models_folder:  # one that time ran out on while it was being saved is of no use later
        usable = [candidate for candidate in usable if (models_folder / candidate.name).is_dir()]
    if not usable:
        logger.warning("No candidate finished, so every case gets the same answer.")
    blend = choose_blend(validator, {candidate.name: candidate.validation_probabilities for candidate in usable})
    predictions = blend.predict(setup.target, {c.name: c.test_probabilities for c in usable}, job.test)
    outcome = Outcome(setup, plan, candidates, validator, blend, predictions)
    logger.info(outcome.summary())
    return outcome


@collect_warnings()
def plan_job(job: Job, settings: Settings, *, started: float) -> Plan:
    """Measure and plan as a run would, without training."""
    setup, plan = prepare(job, settings, None)
    clock = Clock(started + settings.time_limit - time_to_finish(job, setup))
    results = supervise(make_requests(setup, [], None, plan_only=True), clock)
    learners = {result[0]: result[1] for result in results if isinstance(result, tuple)}  # the others are failures
    return plan.model_copy(update={"learners": learners, "warnings": collected_warnings()})
