"""Commands for one job: check, plan and run."""

import statistics
from pathlib import Path
from typing import Annotated

from typer import Argument

from dragon_baseline.cli import options
from dragon_baseline.cli.display import open_journal, print_table
from dragon_baseline.journal import QuietJournal
from dragon_baseline.pipeline import plan_job, run_job
from dragon_baseline.planning.clock import process_start
from dragon_baseline.planning.plan import read_plan
from dragon_baseline.planning.settings import load_settings
from dragon_baseline.preparation import prepare
from dragon_baseline.task.cases import Case
from dragon_baseline.task.files import read_job


def check(folder: options.JobFolder) -> None:
    """Check a job's files and describe the data."""
    job, journal = read_job(folder), QuietJournal()
    assignment, _ = prepare(job, load_settings(), journal, None)
    target, layout = assignment.target, assignment.layout
    epsilon = f", epsilon {target.scoring.epsilon:g}" if target.scoring.epsilon else ""
    print(f"{job.task.name}: {job.task.label_type}, scored by {target.scoring.metric}{epsilon}\n")
    splits = {"training": job.train, "validation": job.validation, "test": job.test}
    print_table(["Split", "Cases", "Median words", "Most words"], ([n, *_sizes(c)] for n, c in splits.items()))
    print("", *target.describe(), sep="\n")
    if layout.header or layout.repeated:
        print(f"Boilerplate: a header of {len(layout.header)} words, and {len(layout.repeated)} other passages")
    for warning in journal.warnings:
        print(f"Warning: {warning}")
    print("The job is valid.")


def plan(
    folder: options.JobFolder,
    time_limit: options.TimeLimit = None,
    model: options.Models = None,
    learners: options.Learners = None,
    metric: options.MetricName = None,
    epsilon: options.Epsilon = None,
    settings: options.SettingsFile = None,
) -> None:
    """Print the plan as JSON, with reasons and expected times."""
    chosen = load_settings(
        settings, time_limit=time_limit, model=model, learners=learners, metric=metric, epsilon=epsilon
    )
    job = read_job(folder, drop_bad_cases=chosen.drop_bad_cases)
    print(plan_job(job, chosen, QuietJournal(), started=process_start()).model_dump_json(indent=2))


def run(
    folder: options.JobFolder,
    output: Annotated[Path, Argument(help="Folder for the predictions and run.json.")],
    time_limit: options.TimeLimit = None,
    model: options.Models = None,
    learners: options.Learners = None,
    metric: options.MetricName = None,
    epsilon: options.Epsilon = None,
    settings: options.SettingsFile = None,
    plan: options.PlanFile = None,
) -> None:
    """Train on a job, choose on validation, and predict its test split."""
    started = process_start()
    chosen = load_settings(
        settings, time_limit=time_limit, model=model, learners=learners, metric=metric, epsilon=epsilon
    )
    recorded = read_plan(plan) if plan else None
    job = read_job(folder, drop_bad_cases=chosen.drop_bad_cases)
    with open_journal() as journal:
        run_job(job, output, chosen, journal, started=started, recorded=recorded)


def _sizes(cases: list[Case]) -> list[str]:
    words = [sum(len(part.split()) for part in case.parts) for case in cases] or [0]
    return [f"{len(cases):,}", f"{statistics.median(words):,.0f}", f"{max(words):,}"]
