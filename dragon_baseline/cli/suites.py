"""Commands for a suite of jobs: synth, check-predictions and score."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option, Typer

from dragon_baseline.benchmark.records import JobRecord, describe_loss
from dragon_baseline.benchmark.scoring.blind_check import check_results
from dragon_baseline.benchmark.scoring.scores import JobScore, jobs_to_score, official_metrics, score_jobs
from dragon_baseline.cli import options
from dragon_baseline.cli.display import print_lines, print_table
from dragon_baseline.files import prepare_output, write_json
from dragon_baseline.synthetic.suite import write_suite
from dragon_baseline.synthetic.tasks import choose_tasks
from dragon_baseline.synthetic.writer import Language
from dragon_baseline.task.suite import JobName, Suite

commands = Typer()


@commands.command()
def synth(
    folder: Annotated[Path, Argument(metavar="SUITE", help="Folder to write the suite to.")],
    cases: Annotated[int, Option(min=10, max=1_000_000, help="Cases for each task, over all three splits.")] = 400,
    language: Annotated[Language, Option(case_sensitive=False, help="The language of the reports.")] = Language.ENGLISH,
    like_dragon: Annotated[bool, Option("--like-dragon", help="Imitate DRAGON's 28 tasks, in Dutch.")] = False,
    tasks: options.Tasks = None,
    folds: options.Folds = None,
    length: Annotated[float, Option(min=0, max=1000, help="Scales the amount of irrelevant text.")] = 1.0,
    seed: Annotated[int, Option(min=0, help="The same seed gives the same suite.")] = 0,
) -> None:
    """Write a synthetic suite, with a task of each label type."""
    chosen = choose_tasks(language, like_dragon=like_dragon, names=options.listed(tasks))
    prepare_output(folder)
    jobs = write_suite(
        Suite(folder), chosen, cases=cases, folds=options.listed_folds(folds) or [0], length=length, seed=seed
    )
    print_lines(f"Wrote {len(jobs)} jobs to {folder}")


@commands.command()
def check_predictions(
    source: Annotated[Path, Argument(metavar="JOB_OR_SUITE", help="The input that the predictions are for.")],
    predictions: Annotated[Path, Argument(help="One job's file, or a folder or a .zip with a folder for each job.")],
    tasks: options.Tasks = None,
    folds: options.Folds = None,
) -> None:
    """Check that predictions have the right form. It needs no ground truth."""
    has_failed = False
    for checked in check_results(source, predictions, tasks=options.listed(tasks), folds=options.listed_folds(folds)):
        verdict = f"not valid: {checked.problem}" if checked.problem else f"valid, for all {checked.cases:,} test cases"
        print_lines(f"{checked.name}: {verdict}", *(f"  Warning: {warning}" for warning in checked.warnings))
        has_failed |= bool(checked.problem)
    if has_failed:
        raise Exit(1)


@commands.command()
def score(
    folder: options.SuiteFolder,
    predictions: Annotated[Path, Argument(help="A folder or a .zip with a folder <task>-fold<k> for each job.")],
    tasks: options.Tasks = None,
    folds: options.Folds = None,
    output: Annotated[Path | None, Option(metavar="FILE", help="Write the official metrics.json.")] = None,
) -> None:
    """Score predictions against a suite's ground truth."""
    suite = Suite(folder)
    jobs = jobs_to_score(suite, predictions, tasks=options.listed(tasks), folds=options.listed_folds(folds))
    if output:
        prepare_output(output.parent)
    report(score_jobs(suite, predictions, jobs), output, {})


def report(scores: Sequence[JobScore], metrics_file: Path | None, runs: dict[JobName, JobRecord]) -> None:
    """A failed job is never averaged away: with one there is no mean, no metrics file, and exit code 1."""
    header = ["Job", "Metric", "Score", "Seconds", "Peak GB", "Note"]
    rows = [_row(result, runs.get(result.job)) for result in scores]
    problems = [result.problem for result in scores if result.problem]
    official = official_metrics(scores)
    if not problems:
        mean = official["aggregates"]["overall"]["mean"]
        lost = sum(bool(result.lost_learners) for result in scores)
        note = f"{lost} of {len(scores)} jobs lost a learner" if lost else ""
        rows.append(["Mean", "", "undefined" if math.isnan(mean) else f"{mean:.3f}", "", "", note])
    used = [column for column in range(len(header)) if any(row[column] for row in rows)]
    print_table([header[column] for column in used], [[row[column] for column in used] for row in rows])
    warnings = dict.fromkeys(f"Warning: {warning}" for result in scores for warning in result.warnings)
    if problems or warnings:
        print_lines("", *problems, *warnings)
    if problems:
        raise Exit(1)
    if metrics_file:
        write_json(metrics_file, official, indent=2, allow_nan=True)


def _row(result: JobScore, run: JobRecord | None) -> list[str]:
    score = "failed" if result.problem else "undefined" if result.is_undefined else f"{result.score:.3f}"
    seconds, memory = (
        f"{run.seconds:.1f}" if run else "",
        f"{run.peak_bytes / 1e9:.2f}" if run and run.peak_bytes else "",
    )
    note = describe_loss(result.lost_learners) if result.lost_learners else ""
    return [str(result.job), result.scoring.metric, score, seconds, memory, note]
