"""Commands for a suite of jobs: synth and score."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option, Typer

from dragon_baseline.benchmark.records import JobRecord
from dragon_baseline.benchmark.scoring.scores import JobScore, jobs_to_score, official_metrics, score_jobs
from dragon_baseline.cli import options
from dragon_baseline.cli.display import print_table
from dragon_baseline.files import prepare_output, write_json
from dragon_baseline.synthetic.suite import write_suite
from dragon_baseline.synthetic.tasks import choose_tasks
from dragon_baseline.synthetic.writer import Language
from dragon_baseline.task.suite import JobName, Suite

commands = Typer()


@commands.command()
def synth(
    folder: options.SuiteFolder,
    cases: Annotated[int, Option(min=10, max=1_000_000, help="For each task, over all three splits.")] = 400,
    language: Annotated[Language, Option(case_sensitive=False)] = Language.ENGLISH,
    like_dragon: Annotated[bool, Option("--like-dragon", help="Imitate DRAGON's 28 tasks, in Dutch.")] = False,
    tasks: options.Tasks = None,
    folds: options.Folds = None,
    length: Annotated[float, Option(min=0, max=1000, help="Scales the amount of irrelevant text.")] = 1.0,
    seed: Annotated[int, Option(min=0)] = 0,
) -> None:
    """Write a synthetic suite, with a task of each label type."""
    chosen = choose_tasks(language, like_dragon=like_dragon, names=options.listed(tasks))
    prepare_output(folder)
    jobs = write_suite(
        Suite(folder), chosen, cases=cases, folds=options.listed_folds(folds) or [0], length=length, seed=seed
    )
    print(f"Wrote {len(jobs)} jobs to {folder}")


@commands.command()
def score(
    folder: options.SuiteFolder,
    predictions: Annotated[Path, Argument(help="Holds a folder <task>-fold<k> for each job.")],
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
    rows = []
    for result in scores:
        run = runs.get(result.job)
        costs = [f"{run.seconds:.1f}", f"{run.peak_bytes / 1e9:.2f}" if run.peak_bytes else ""] if run else []
        rows.append(
            [str(result.job), result.scoring.metric, "failed" if result.problem else f"{result.score:.3f}", *costs]
        )
    problems = [result.problem for result in scores if result.problem]
    official = official_metrics(scores)
    mean = [] if problems else [["Mean", "", f"{official['aggregates']['overall']['mean']:.3f}"]]
    header = ["Job", "Metric", "Score", "Seconds", "Peak GB"]
    columns = 5 if any(run.peak_bytes for run in runs.values()) else 4 if runs else 3
    print_table(header[:columns], [row[:columns] for row in rows + mean])
    if problems:
        print("", *problems, sep="\n")
        raise Exit(1)
    if metrics_file:
        write_json(metrics_file, official, indent=2, allow_nan=True)
