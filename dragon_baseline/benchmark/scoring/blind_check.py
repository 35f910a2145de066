"""Check predictions against their job alone, as a participant must, who has no ground truth."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from dragon_baseline.benchmark.scoring.predictions import doubts_about, parse_predictions, read_predictions
from dragon_baseline.benchmark.scoring.results import is_zip, open_results
from dragon_baseline.benchmark.scoring.truth import PredictionForm
from dragon_baseline.benchmark.untrusted import BadOutput, read_untrusted
from dragon_baseline.errors import InputError
from dragon_baseline.task.files import CONFIGURATION_FILE, read_job
from dragon_baseline.task.predictions import PREDICTIONS_FILE
from dragon_baseline.task.suite import JOB_NAME, JobName, Suite


@dataclass(frozen=True)
class CheckedJob:
    name: str
    cases: int
    problem: str | None = None
    warnings: list[str] = field(default_factory=list)


def check_results(source: Path, path: Path, *, tasks: Sequence[str], folds: Sequence[int]) -> Iterator[CheckedJob]:
    """`source` is a job or a suite. `path` holds a folder for each job, or is one job's file or the folder with it."""
    file = path / PREDICTIONS_FILE if path.is_dir() else path
    is_one_file = file.is_file() and not is_zip(file)
    if (source / CONFIGURATION_FILE).exists():
        match = JOB_NAME.fullmatch(source.resolve().name)
        if not (is_one_file or match):
            raise InputError(f"{file}: no such file" if not is_zip(path) else f"{source}: name it <task>-fold<k>")
        folders = {JobName(match[1], int(match[2])) if match else source.resolve().name: source}
    else:
        suite = Suite(source)
        folders = {job: suite.job_folder(job) for job in suite.jobs(tasks=tasks, folds=folds)}
        if is_one_file and len(folders) > 1:
            raise InputError(
                f"{file} is for one job, and {source} has {len(folders)}; name that job's folder in input/"
            )

    results = None if is_one_file else open_results(path)
    for job, folder in folders.items():
        form = PredictionForm.of_job(read_job(folder, drop_bad_cases=True))
        try:
            if results and isinstance(job, JobName):
                predictions = read_predictions(results, job, form, strict=True)
            else:
                predictions = parse_predictions(read_untrusted(file.resolve(), form.most_bytes), form, strict=True)
        except BadOutput as error:
            yield CheckedJob(str(job), len(form.lengths), str(error))
        else:
            yield CheckedJob(str(job), len(form.lengths), warnings=list(doubts_about(predictions, form)))
