"""Score a submission as Grand Challenge's evaluation container, and write metrics.json.

The platform lists the jobs in `predictions.json`, which says where the output of each lies.
"""

import argparse
import contextlib
import math
import os
import sys
from collections.abc import Sequence
from itertools import count
from pathlib import Path
from typing import Any

from pydantic import AliasChoices, BaseModel, Field, TypeAdapter, ValidationError

from dragon_baseline.benchmark.scoring.predictions import check_predictions
from dragon_baseline.benchmark.scoring.scores import JobScore, jobs_to_score, official_metrics, score_job, score_jobs
from dragon_baseline.benchmark.scoring.truth import Truth, read_truth, tasks_with_truth
from dragon_baseline.benchmark.untrusted import BadOutput, parse_untrusted, read_untrusted
from dragon_baseline.errors import InputError, exit_on_error
from dragon_baseline.files import write_json
from dragon_baseline.task.files import read_json
from dragon_baseline.task.suite import JobName, Suite, select_jobs

LIST_FILE = "predictions.json"
CONFIGURATION_SLUG, PREDICTIONS_SLUG = "nlp-task-configuration", "nlp-predictions-dataset"
# Where the platform unpacks an archive, and where the organisers' own image has its copy.
TRUTH_FOLDERS = (Path("/opt/ml/input/data/ground_truth"), Path("/opt/app/ground-truth"))


class BareTruth(Suite):
    """A folder with the ground-truth files directly in it."""

    def truth_file(self, task: str) -> Path:
        return self.folder / f"{task}.json"


class Socket(BaseModel):
    slug: str
    relative_path: str = ""


class SocketValue(BaseModel):
    socket: Socket = Field(validation_alias=AliasChoices("socket", "interface"))
    value: Any = None  # None if it is stored as a file


class PlatformJob(BaseModel):
    pk: str = Field(pattern=r"^[\w-]+$")
    status: str = "Succeeded"
    inputs: list[SocketValue] = []
    outputs: list[SocketValue] = []

    def configured_name(self) -> JobName | None:
        value = next((own.value for own in self.inputs if own.socket.slug == CONFIGURATION_SLUG), None)
        if value is None:
            return None
        try:
            return JobName(str(value["task_name"]), int(value["jobid"]) % 10)
        except (KeyError, TypeError, ValueError):
            raise InputError(f"{LIST_FILE}: job {self.pk}: its configuration lacks 'task_name' or 'jobid'") from None

    def read_output(self, folder: Path, most_bytes: int) -> Any:
        if self.status != "Succeeded":
            raise BadOutput("it did not succeed")
        # A phase may have given the socket another name.
        outputs = [own for own in self.outputs if own.socket.slug == PREDICTIONS_SLUG] or self.outputs
        if len(outputs) != 1:
            raise BadOutput(f"it has no output {PREDICTIONS_SLUG}")
        path = folder / self.pk / "output" / outputs[0].socket.relative_path
        if not path.parent.resolve().is_relative_to(folder.resolve() / self.pk):
            raise BadOutput("its output lies outside its folder")
        if outputs[0].value is not None and not path.is_file():
            return outputs[0].value
        return parse_untrusted(read_untrusted(path, most_bytes))

    def task_by_uids(self, folder: Path, truths: dict[str, Truth]) -> str:
        try:
            records = self.read_output(folder, max(truth.form.most_bytes for truth in truths.values()))
        except BadOutput as error:
            raise BadOutput(f"job {self.pk}: {error}") from None
        records = [record for record in records if isinstance(record, dict)] if isinstance(records, list) else []
        uids = {str(uid) for record in records if isinstance(uid := record.get("uid"), str | int)}
        tasks = [task for task, truth in truths.items() if truth.labels.keys() == uids]
        if len(tasks) > 1:
            tasks = [task for task in tasks if truths[task].label_type.value in records[0]]
        if len(tasks) != 1:
            raise BadOutput(f"job {self.pk}: it has no configuration, and its uids are those of {len(tasks)} tasks")
        return tasks[0]


def read_platform_jobs(folder: Path, truths: dict[str, Truth]) -> dict[JobName, PlatformJob]:
    """Where the platform does not pass a job's configuration on, its uids tell the task, and the folds are counted."""
    try:
        listed = TypeAdapter(list[PlatformJob]).validate_python(read_json(folder / LIST_FILE))
    except ValidationError as error:
        fault = error.errors()[0]
        place = ".".join(map(str, fault["loc"])) or "the file"
        raise InputError(f"{folder / LIST_FILE}: {place}: {fault['msg']}") from None
    jobs: dict[JobName, PlatformJob] = {}
    for job in sorted(listed, key=lambda job: (job.configured_name() is None, job.pk)):
        if (name := job.configured_name()) is None:
            task = job.task_by_uids(folder, truths)
            name = next(JobName(task, fold) for fold in count() if JobName(task, fold) not in jobs)
        if name in jobs:
            raise InputError(f"{LIST_FILE}: the jobs {jobs[name].pk} and {job.pk} are both {name}")
        jobs[name] = job
    return jobs


def find_truth(folders: Sequence[Path]) -> Suite:
    for folder in folders:
        for suite in (Suite(folder), BareTruth(folder)):
            with contextlib.suppress(InputError):
                tasks_with_truth(suite)
                # If this is a suite's own ground-truth folder, then scoring.json lies one level up.
                is_part = folder.name == "ground-truth" and not suite.scoring_file.exists()
                return Suite(folder.parent) if is_part and isinstance(suite, BareTruth) else suite
    raise InputError(f"There is no ground truth <task>.json in {' or '.join(map(str, folders))}")


def evaluate(suite: Suite, folder: Path, *, tasks: Sequence[str] = (), folds: Sequence[int] = ()) -> list[JobScore]:
    """Every task is expected in every fold that was asked for, or else that any task has."""
    if folder.is_dir() and not os.access(folder, os.R_OK | os.X_OK):  # `dragon benchmark` makes a private folder
        raise InputError(f"{folder}: this user may not read the predictions. Allow it with chmod a+rx on their folder.")
    if not (folder / LIST_FILE).exists():
        return score_jobs(suite, folder, jobs_to_score(suite, folder, tasks=tasks, folds=folds))
    truths = {task: read_truth(suite, task) for task in tasks_with_truth(suite)}
    outputs = read_platform_jobs(folder, truths)
    if not tasks and (unknown := sorted({job.task for job in outputs} - truths.keys())):
        raise InputError(f"There is no ground truth for the task {unknown[0]!r}")
    if not outputs:
        raise InputError(f"{folder / LIST_FILE}: lists no job")
    expected = [JobName(task, fold) for task in truths for fold in sorted({*folds} or {job.fold for job in outputs})]
    scores = []
    for job in select_jobs(expected, tasks=tasks, folds=()):
        truth = truths[job.task]
        try:
            if job not in outputs:
                raise BadOutput(f"it is not in {LIST_FILE}")
            content = outputs[job].read_output(folder, truth.form.most_bytes)
            scores.append(score_job(job, truth, check_predictions(content, truth.form)))
        except BadOutput as error:  # Only the cause is given, because the participant may get to see it.
            scores.append(JobScore(job, truth.scoring, math.nan, error.cause))
    return scores


def main() -> None:
    # The options are those of the organisers' scorer. The platform passes none, so variables can stand in.
    parser = argparse.ArgumentParser(prog="evaluation", description=__doc__)
    parser.add_argument("--ground-truth-path", type=Path, default=os.environ.get("DRAGON_GROUND_TRUTH") or None)
    parser.add_argument("--predictions-path", type=Path, default=Path("/input"))
    parser.add_argument("--output-file", type=Path, default=Path("/output/metrics.json"))
    parser.add_argument("--tasks", nargs="+", default=[os.environ.get("DRAGON_TASKS", "")])
    parser.add_argument("--folds", nargs="+", default=[os.environ.get("DRAGON_FOLDS", "")])
    given = parser.parse_args()
    tasks, folds = (
        [item for own in values for item in own.split(",") if item] for values in (given.tasks, given.folds)
    )
    with exit_on_error():
        if not all(fold.isdecimal() for fold in folds):
            raise InputError("Folds are whole numbers, such as 0,1,2")
        suite = find_truth([given.ground_truth_path] if given.ground_truth_path else TRUTH_FOLDERS)
        scores = evaluate(suite, given.predictions_path, tasks=tasks, folds=list(map(int, folds)))
        for result in scores:
            print(f"{result.job}: {f'failed: {result.problem}' if result.problem else f'{result.score:.4f}'}")
        for warning in dict.fromkeys(warning for result in scores for warning in result.warnings):
            print(f"Warning: {warning}")
        if failed := [result for result in scores if result.problem]:
            # The platform shows the last line on stderr.
            sys.exit(f"{len(failed)} of {len(scores)} jobs failed. The first is {failed[0].job}: {failed[0].problem}")
        metrics = official_metrics(scores)
        write_json(given.output_file, metrics, indent=2, allow_nan=True)
        print(f"Mean of {len(scores)} jobs: {metrics['aggregates']['overall']['mean']:.4f}")


if __name__ == "__main__":
    main()
