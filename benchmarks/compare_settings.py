"""Tell whether one set of settings, or one checkout, scores higher than another. No test split is read.

    python benchmarks/compare_settings.py SUITE --first a.toml --second b.toml --tasks 202,206

A task's training and validation cases are cut into folds. Each fold in turn is scored, after training and choosing on
the others. Both sides get the same folds and seeds. The interval resamples the scored cases, so it leaves out the
chance in training itself: trust a gain that shows on several tasks.
"""

import json
import math
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Annotated, NamedTuple

import numpy as np
import typer
from sklearn.model_selection import GroupKFold

from dragon_baseline import metrics
from dragon_baseline.errors import InputError, exit_on_error
from dragon_baseline.files import write_json
from dragon_baseline.metrics.intervals import bootstrap, percentile_interval
from dragon_baseline.metrics.resampled import resampled_scorer
from dragon_baseline.task.cases import Job, labels_of
from dragon_baseline.task.files import CONFIGURATION_FILE, SPLIT_FILES, read_job
from dragon_baseline.task.labels import Label, Scoring
from dragon_baseline.task.predictions import PREDICTIONS_FILE
from dragon_baseline.task.suite import Suite
from dragon_baseline.task.table import choose_scoring

THIS_CHECKOUT = Path(__file__).resolve().parents[1]


class Side(NamedTuple):
    settings: Path | None
    checkout: Path


def cut_folds(job: Job, folds: int, seed: int = 0) -> Iterator[Job]:
    """Jobs whose test splits keep their labels. The next fold is the validation split. Equal texts share a fold."""
    cases = [replace(case, uid=str(at)) for at, case in enumerate(job.train + job.validation)]
    groups = np.unique([json.dumps(case.parts) for case in cases], return_inverse=True)[1]
    if groups.max() < folds - 1:
        raise InputError(f"{job.task.name} has too few different texts for {folds} folds")
    splits = GroupKFold(folds, shuffle=True, random_state=seed).split(cases, groups=groups)
    parts = [[cases[at] for at in held_out] for _, held_out in splits]
    for fold in range(folds):
        test, validation, *train = parts[fold:] + parts[:fold]
        yield Job(replace(job.task, jobid=seed * folds + fold), [c for part in train for c in part], validation, test)


def predict(job: Job, scoring: Scoring, side: Side) -> list[Label]:
    """Through `dragon run`, so that any release can be a side."""
    task, label_name = job.task, job.task.label_type.label_name
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        names = {"task_name": task.name, "input_name": "text_parts", "label_name": label_name}
        write_json(folder / CONFIGURATION_FILE, {"jobid": task.jobid, **names})
        for name, cases in zip(SPLIT_FILES, (job.train, job.validation, job.test), strict=True):
            labels = [{} if cases is job.test else {label_name: case.label} for case in cases]
            records = [{"uid": c.uid, "text_parts": c.parts, **own} for c, own in zip(cases, labels, strict=True)]
            write_json(folder / name, records)
        options = {"metric": scoring.metric, "epsilon": scoring.epsilon, "settings": side.settings}
        command = [sys.executable, "-m", "dragon_baseline", "run", scratch, scratch]
        command += [f"--{name}={value}" for name, value in options.items() if value]
        ended = subprocess.run(command, cwd=side.checkout, capture_output=True, text=True)
        if ended.returncode:
            raise InputError(f"{task.name}: {ended.stderr.strip()}")
        for candidate in json.loads((folder / "run.json").read_text())["candidates"]:
            if candidate["status"] != "finished":
                print(f"Warning: {task.name}: {candidate['name']} {candidate['status']}: {candidate['problem']}")
        answers = {own["uid"]: own[task.label_type] for own in json.loads((folder / PREDICTIONS_FILE).read_text())}
    return [answers[case.uid] for case in job.test]


def paired_scores(scoring: Scoring, job: Job, sides: Sequence[Sequence[Label]], seed: Sequence[int]) -> np.ndarray:
    """Shaped [sides, 1 + resamples]: the score on one fold, and then its resamples. All NaN if it is undefined."""
    truth = labels_of(job.test)
    scores = [metrics.score(scoring, truth, own) for own in sides]
    if any(map(math.isnan, scores)):
        return np.full((len(sides), 1), np.nan)
    scorers = [resampled_scorer(scoring, truth, own) for own in sides]
    return np.column_stack([scores, bootstrap(scorers, len(truth), seed=seed)])


def describe(name: str, scores: np.ndarray) -> str:
    first, second = scores
    gain = percentile_interval(second[0] - first[0], second[1:] - first[1:])
    return f"{name:<45} {first[0]:.3f}  {second[0]:.3f}   {gain.value:+.3f} ({gain.low:+.3f} to {gain.high:+.3f})"


def main(
    suite: Path,
    first: Annotated[Path | None, typer.Option(resolve_path=True, help="A settings file; else the defaults.")] = None,
    second: Annotated[Path | None, typer.Option(resolve_path=True, help="The other side's settings.")] = None,
    first_checkout: Annotated[Path, typer.Option(help="Run the first side with the code there.")] = THIS_CHECKOUT,
    tasks: Annotated[str, typer.Option(help="Names or parts of them, with commas; else all.")] = "",
    folds: Annotated[int, typer.Option(min=3)] = 5,
    seed: Annotated[int, typer.Option(min=0)] = 0,
) -> None:
    if not (first_checkout / "dragon_baseline").is_dir():
        raise InputError(f"{first_checkout}: not a checkout of the kit")
    sides, source = [Side(first, first_checkout), Side(second, THIS_CHECKOUT)], Suite(suite)
    jobs = {job.task: job for job in source.jobs(tasks=tasks.split(",") if tasks else [])}
    print(f"{'Task':<45} First  Second  Second minus first (95% interval)")
    by_task = []
    for number, (task, name) in enumerate(jobs.items()):
        job = read_job(source.job_folder(name))
        scoring = choose_scoring(task, job.task.label_type, labels_of(job.train), **source.scoring(task).model_dump())
        by_fold = [
            paired_scores(scoring, fold, [predict(fold, scoring, side) for side in sides], [seed, number, at])
            for at, fold in enumerate(cut_folds(job, folds, seed))
        ]
        if not (defined := [scores for scores in by_fold if not np.isnan(scores[0, 0])]):
            raise InputError(f"{task}: the metric is undefined on every fold")
        by_task.append(np.mean(defined, axis=0))
        print(describe(task, by_task[-1]) + f", on {len(defined)} folds" * (len(defined) < folds), flush=True)
    print(describe("Mean", np.mean(by_task, axis=0)))


if __name__ == "__main__":
    with exit_on_error():
        typer.run(main)
