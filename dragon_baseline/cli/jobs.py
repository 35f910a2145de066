"""Commands for one job: check, plan, prompt and run."""

import statistics
import time
from dataclasses import replace
from pathlib import Path
from pkgutil import resolve_name
from typing import Annotated, Literal

from typer import Argument, Option, Typer

from dragon_baseline.answers.archive import Archive, ResultOptions
from dragon_baseline.cli import options
from dragon_baseline.cli.display import print_lines, print_table, show_messages
from dragon_baseline.cli.tables import reads_table
from dragon_baseline.errors import InputError, printable
from dragon_baseline.extraction.reports import ClinicalReport
from dragon_baseline.learners.plan import read_plan
from dragon_baseline.log import collect_warnings, collected_warnings
from dragon_baseline.pipeline.overview import describe_plan
from dragon_baseline.pipeline.preparation import check_each_task, open_job, prepare
from dragon_baseline.pipeline.run import plan_job, run_job
from dragon_baseline.runtime.clock import process_start
from dragon_baseline.tables.reading import ReadOptions, open_table
from dragon_baseline.task.cases import Case, Job
from dragon_baseline.task.files import CONFIGURATION_FILE
from dragon_baseline.task.suite import Suite
from dragon_baseline.text.explaining import explain
from dragon_baseline.text.report import Report

commands = Typer()


@commands.command()
@reads_table
@options.takes_settings()
@collect_warnings()
def check(
    folder: Annotated[Path, Argument(metavar="JOB", help="Folder with the four input files. With --text, a table.")],
    flags: options.SettingFlags,
    reading: ReadOptions,
    show: Annotated[
        str | None,
        Option(metavar="ID", help="Print how this report is read, by its uid, id or row. It holds report text."),
    ] = None,
    text: Annotated[
        list[str] | None, Option(metavar="COL", help="With --show: column with the reports. Can repeat.")
    ] = None,
    id_name: options.IdColumn = None,
) -> None:
    """Check a job's files and describe the data, or show how a report is read."""
    if text and show is not None:
        table = open_table(folder, [*text, *filter(None, [id_name])], reading, text=text)
        return _show_row(Archive(table, text, id_name, ResultOptions()), show)
    if text or id_name or (show is not None and folder.is_file()):
        raise InputError("To see how a report of a table is read, pass both --text COL and --show ID")
    job, chosen = open_job(folder, flags.load_by_task(drop_bad_cases=False))
    setup, _ = prepare(job, chosen, None)
    target, layout = setup.target, setup.layout
    if show is not None:
        (report,) = layout.reports([_find_case(job, show, folder)])
        return print_lines(*(line for own in (report, *report.other_texts) for line in explain(own)))
    epsilon = f", epsilon {target.scoring.epsilon:g}" if target.scoring.epsilon else ""
    print_lines(f"{job.task.name}: {job.task.label_type}, scored by {target.scoring.metric}{epsilon}\n")
    splits = {"training": job.train, "validation": job.validation, "test": job.test}
    print_table(["Split", "Cases", "Median words", "Most words"], ([n, *_sizes(c)] for n, c in splits.items()))
    print_lines("", *target.describe())
    if layout.header or layout.repeated:
        print(f"Boilerplate: a header of {len(layout.header)} words, and {len(layout.repeated)} other passages")
    for warning in collected_warnings():
        print_lines(f"Warning: {warning}")
    return print("The job is valid.")


def _show_row(archive: Archive, name: str) -> None:
    row = next((own for own in archive.reports() if str(own.id).strip() == name.strip()), None)
    if row is None:
        raise InputError(f"{archive.table.source}: no report has the {archive.id_column} {name!r}")
    for heading, text in ClinicalReport.of(row, archive.text_columns).parts:
        print_lines(*explain(replace(Report.from_text(text), heading=heading)))


def _find_case(job: Job, uid: str | None, folder: Path) -> Case:
    """Without a uid, the first test case."""
    found = next((one for one in [*job.test, *job.validation, *job.train] if uid in (None, one.uid)), None)
    if found is None:
        raise InputError(f"{folder}: no case has the uid {uid!r}")
    return found


@commands.command()
@options.trains
def plan(
    folder: Annotated[Path, Argument(metavar="JOB_OR_SUITE", help="Folder with the four input files, or a suite.")],
    flags: options.SettingFlags,
    tasks: options.Tasks = None,
    hardware: Annotated[
        Literal["T4", "A10G"] | None,
        Option(case_sensitive=False, help="Plan for a T4 or an A10G, and not for this machine."),
    ] = None,
) -> None:
    """Print a job's plan as JSON, with reasons and expected times, or a line for each task of a suite."""
    if (folder / "input").is_dir() and not (folder / CONFIGURATION_FILE).exists():
        _plan_suite(Suite(folder), options.listed(tasks), flags, hardware)
    elif tasks:
        raise InputError("--tasks works only with a suite")
    else:
        job, chosen = open_job(folder, flags.load_by_task(described_hardware=hardware))
        print(plan_job(job, chosen, started=process_start()).model_dump_json(indent=2))


def _plan_suite(suite: Suite, tasks: list[str], flags: options.SettingFlags, hardware: str | None) -> None:
    """A task's first fold stands for all of them. Each line is printed when it is known, as planning times a model."""
    all_settings = flags.load_by_task()
    all_settings.check_names({job.task for job in suite.jobs()})
    check_each_task(all_settings)
    first_folds = {job.task: job for job in reversed(suite.jobs(tasks=tasks))}
    width = max(map(len, first_folds))
    for task, name in sorted(first_folds.items()):
        scoring = suite.scoring(task).model_dump(exclude_none=True)  # as `dragon benchmark` passes it
        given, started = scoring | flags.values | {"described_hardware": hardware}, time.monotonic()
        job, chosen = open_job(suite.job_folder(name), flags.load_by_task(**given))
        planned, own = plan_job(job, chosen, started=started), all_settings.tables.get(job.task.name, {})
        print_lines(f"{task:<{width}}  {describe_plan(planned, chosen, own)}")
        for warning in planned.warnings:
            print_lines(f"Warning: {task}: {warning}")


@commands.command()
@options.takes_settings("llm", "llm_url", "guideline")
def prompt(
    folder: options.JobFolder,
    flags: options.SettingFlags,
    case: Annotated[
        str | None, Option(metavar="UID", help="The case, from any split.  [default: the first test case]")
    ] = None,
    examples: Annotated[
        int | None, Option(metavar="N", help="How many examples the prompt holds.  [default: 4]")
    ] = None,
    plan: Annotated[Path | None, Option(metavar="FILE", help="A run.json, to see that run's prompt.")] = None,
) -> None:
    """Print the exact prompt for one case. It holds report text."""
    job, chosen = open_job(folder, flags.load_by_task(examples=examples))
    recorded = read_plan(plan) if plan else None
    shown = _find_case(job, case, folder)
    prompted = next(iter(recorded.learners.get("prompt", {}).values()), None) if recorded else None
    if recorded and not prompted:
        raise InputError(f"{plan}: no candidate of the learner prompt finished in that run")
    setup, _ = prepare(job, chosen, recorded)
    show_prompts = resolve_name("dragon_baseline.learners.prompt.preview:show_prompts")  # other commands start faster
    prompts = list(show_prompts(setup, shown, prompted))
    for number, text in enumerate(prompts, start=1):
        heading = f"----- Prompt {number} of {len(prompts)} -----\n" if len(prompts) > 1 else ""
        print(heading + "\r\n".join(map(printable, text.split("\r\n"))))  # Windows line breaks are harmless.


@commands.command()
@options.trains
def run(
    folder: options.JobFolder,
    output: Annotated[Path, Argument(help="Folder for the predictions and run.json.")],
    flags: options.SettingFlags,
    plan: options.PlanFile = None,
) -> None:
    """Train on a job, choose on validation, and predict its test split."""
    started = process_start()
    all_settings = flags.load_by_task()
    recorded = read_plan(plan) if plan else None
    job, chosen = open_job(folder, all_settings)
    with show_messages():
        run_job(job, output, chosen, started=started, recorded=recorded)


def _sizes(cases: list[Case]) -> list[str]:
    words = [sum(len(part.split()) for part in case.parts) for case in cases] or [0]
    return [f"{len(cases):,}", f"{statistics.median(words):,.0f}", f"{max(words):,}"]
