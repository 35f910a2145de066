"""A job from start to end: check, measure, plan, train, choose on validation, write and verify."""

import math
import time
from pathlib import Path

from dragon_baseline.journal import Journal
from dragon_baseline.outcome import RUN_FILE, Outcome
from dragon_baseline.planning.clock import Clock
from dragon_baseline.planning.plan import Plan
from dragon_baseline.planning.settings import Settings
from dragon_baseline.preparation import make_orders, prepare, prepare_output, time_to_finish
from dragon_baseline.selection.blend import choose_blend
from dragon_baseline.selection.judge import Judge
from dragon_baseline.storage import write_json
from dragon_baseline.supervisor import supervise
from dragon_baseline.task.cases import Job
from dragon_baseline.task.predictions import PREDICTIONS_FILE, verify_predictions, write_predictions


def run_job(
    job: Job, output: Path, settings: Settings, journal: Journal, *, started: float, recorded: Plan | None = None
) -> Outcome:
    """Write the predictions and `run.json`. `started` is when the time limit began, on the monotonic clock."""
    prepare_output(output)
    outcome = solve(job, settings, journal, started=started, recorded=recorded)
    write_predictions(output / PREDICTIONS_FILE, job, outcome.predictions)
    verify_predictions(output / PREDICTIONS_FILE, job)
    write_json(output / RUN_FILE, outcome.record(journal.warnings, time.monotonic() - started), indent=1)
    journal.note(f"Wrote {len(job.test)} predictions to {output / PREDICTIONS_FILE}")
    return outcome


def solve(
    job: Job,
    settings: Settings,
    journal: Journal,
    *,
    started: float,
    recorded: Plan | None = None,
    models_folder: Path | None = None,
) -> Outcome:
    # A run that is repeated must not be cut short where the first one just made it.
    unhurried = recorded and recorded.carried_out and "time_limit" not in settings.model_fields_set
    assignment, plan = prepare(job, settings, journal, recorded)
    limit = assignment.settings.time_limit
    clock = Clock(math.inf if unhurried else started + limit - time_to_finish(job, assignment))
    candidates = supervise(make_orders(assignment, job.test, recorded, models_folder=models_folder), clock, journal)

    judge = Judge(assignment.target, assignment.validation)
    usable = [c for c in candidates if c.status == "finished"] or [c for c in candidates if c.status == "partial"][:1]
    if models_folder:  # one that time ran out on while it was being saved is of no use later
        usable = [candidate for candidate in usable if (models_folder / candidate.name).is_dir()]
    if not usable:
        journal.warn("No candidate finished, so every case gets the same answer.")
    blend = choose_blend(judge, {candidate.name: candidate.validation_beliefs for candidate in usable})
    predictions = blend.predict(assignment.target, {c.name: c.test_beliefs for c in usable}, job.test)
    outcome = Outcome(assignment, plan, candidates, judge, blend, predictions)
    journal.note(outcome.summary())
    return outcome


def plan_job(job: Job, settings: Settings, journal: Journal, *, started: float) -> Plan:
    """Measure and plan as a run would, without training."""
    assignment, plan = prepare(job, settings, journal, None)
    clock = Clock(started + settings.time_limit - time_to_finish(job, assignment))
    results = supervise(make_orders(assignment, [], None, plan_only=True), clock, journal)
    learners = {result[0]: result[1] for result in results if isinstance(result, tuple)}  # the others are failures
    return plan.model_copy(update={"learners": learners, "warnings": journal.warnings})
