"""The command that ranks several sets of predictions."""

import os
import re
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option, Typer

from dragon_baseline.benchmark.scoring import leaderboard
from dragon_baseline.benchmark.scoring.leaderboard import Leaderboard, LeaderboardEntry, TaskFacts
from dragon_baseline.benchmark.untrusted import one_line
from dragon_baseline.cli import options
from dragon_baseline.cli.display import print_lines, print_table, show_messages
from dragon_baseline.errors import InputError
from dragon_baseline.files import prepare_output, write_json
from dragon_baseline.log import collect_warnings
from dragon_baseline.pages.leaderboard import conclusion, interval, loss_note, p_value, write_leaderboard
from dragon_baseline.task.suite import Suite

FORMAT_VERSION = 1
MOST_COLUMNS, MOST_FAILURES = 8, 10  # in the terminal; the page has them all

commands = Typer()


@commands.command()
@collect_warnings()
def compare(
    folder: options.SuiteFolder,
    predictions: Annotated[list[Path], Argument(help="For each entry, a folder or a .zip with its jobs' folders.")],
    tasks: options.Tasks = None,
    folds: options.Folds = None,
    name: Annotated[
        list[str] | None,
        Option("--name", metavar="NAME", help="A name for each entry, in order.  [default: its folder]"),
    ] = None,
    html: Annotated[Path | None, Option(metavar="FILE", help="Write a page with plots.")] = None,
    json_file: Annotated[Path | None, Option("--json", metavar="FILE", help="Write all figures.")] = None,
    resamples: Annotated[int, Option(min=100, max=100_000, metavar="N", help="Resamples of the bootstrap.")] = 2000,
    seed: Annotated[int, Option(min=0, metavar="N", help="The seed of the bootstrap.")] = 0,
) -> None:
    """Rank sets of predictions, with intervals and a paired test against the leader."""
    names = [one_line(own, 200) for own in name or _names(predictions)]
    if len(names) != len(predictions) or len(set(names)) < len(names):
        raise InputError("Each entry needs a name of its own; give --name once for each folder")
    for file in filter(None, (html, json_file)):
        if file.is_dir():
            raise InputError(f"{file}: is a folder; name a file")
        prepare_output(file.parent)
    suite, entries = Suite(folder), dict(zip(names, predictions, strict=True))
    with show_messages():
        jobs = leaderboard.jobs_to_compare(
            suite, predictions, tasks=options.listed(tasks), folds=options.listed_folds(folds)
        )
        board = leaderboard.compare(suite, entries, jobs, resamples=resamples, seed=seed)
    _print(board)
    if json_file:
        write_json(json_file, {"format_version": FORMAT_VERSION, **asdict(board)}, indent=1)
    if html:
        write_leaderboard(html, board, folder.resolve().name)
        print_lines(f"\nWrote {html}")
    if not board.ranked:
        raise Exit(1)


def _names(folders: list[Path]) -> list[str]:
    """As few of the paths' last parts as tell them apart, and without `.zip` if that does too."""
    paths = [Path(os.path.abspath(folder)) for folder in folders]  # noqa: PTH100 (a link keeps its own name)
    for length in range(1, max(len(path.parts) for path in paths) + 1):
        names = [str(Path(*path.parts[-length:])) for path in paths]
        if len(set(names)) == len(names):
            break
    short = [re.sub(r"(?i)\.zip$", "", name) for name in names]
    return short if len(set(short)) == len(short) else names


def _print(board: Leaderboard) -> None:
    shown = board.entries[:MOST_COLUMNS]
    rows = [[task.name, task.metric, *(_task_score(entry, task) for entry in shown)] for task in board.tasks]
    print_table(["Task", "Metric", *(entry.name for entry in shown)], rows)
    if any(entry.lost_learners for entry in shown):
        print("* A job lost a learner, and the other learners answered.")
    if len(shown) < len(board.entries):
        print_lines(f"These are the first {len(shown)} entries; --html and --json have all.")
    for entry in board.entries:
        if entry.failures:
            print_lines(f"\n{entry.name} failed:")
        for job, cause in list(entry.failures.items())[:MOST_FAILURES]:
            print_lines(f"  {job}: {cause}")
        if len(entry.failures) > MOST_FAILURES:
            print_lines(f"  and {len(entry.failures) - MOST_FAILURES} more")
    print()
    header = ["Rank", "Entry", "Score", "95% interval", "Gap to the leader", "p"]
    rows = [_row(entry, board) for entry in board.entries]
    if any(entry.lost_learners for entry in board.entries):
        header.append("Note")
        for row, entry in zip(rows, board.entries, strict=True):
            row.append(loss_note(entry, board))
    print_table(header, rows)
    print_lines(f"\n{conclusion(board)}")


def _task_score(entry: LeaderboardEntry, task: TaskFacts) -> str:
    if task.name not in entry.tasks:
        return "failed"
    mark = "*" if entry.lost_a_learner_in(task) else ""
    return ("undefined" if task.is_undefined else f"{entry.tasks[task.name].value:.3f}") + mark


def _row(entry: LeaderboardEntry, board: Leaderboard) -> list[str]:
    if entry.overall is None:
        return ["-", entry.name, "failed", f"{len(entry.failures)} of {board.job_count} jobs", "", ""]
    gap = [f"{entry.gap.value:+.3f} ({interval(entry.gap, '+')})", p_value(entry.gap)] if entry.gap else ["", ""]
    return [str(entry.rank), entry.name, f"{entry.overall.value:.3f}", interval(entry.overall), *gap]
