"""Score a suite's predictions as the organisers' scorer does, without ever printing a report or a label."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np

from dragon_baseline import metrics
from dragon_baseline.benchmark.scoring.predictions import doubts_about, read_predictions
from dragon_baseline.benchmark.scoring.results import open_results
from dragon_baseline.benchmark.scoring.truth import Truth, read_truth, tasks_with_truth
from dragon_baseline.benchmark.untrusted import BadOutput
from dragon_baseline.errors import InputError
from dragon_baseline.task.labels import Label, Scoring
from dragon_baseline.task.suite import JobName, Suite, select_jobs

SCORER_VERSION = "0.2.11"  # of dragon-eval, whose figures and layout these are


@dataclass(frozen=True)
class JobScore:
    job: JobName
    scoring: Scoring
    score: float  # NaN if it is undefined, or if there is a problem
    problem: str | None = None
    is_undefined: bool = False  # also where the organisers' score counts that as 0
    warnings: list[str] = field(default_factory=list)
    lost_learners: list[str] = field(default_factory=list)


def jobs_to_score(suite: Suite, predictions: Path, *, tasks: Sequence[str], folds: Sequence[int]) -> list[JobName]:
    """Every task with ground truth, in each fold that was asked for or that has predictions."""
    names = tasks_with_truth(suite)
    found = sorted({*folds} or {job.fold for job in open_results(predictions).jobs() if job.task in names})
    if not found:
        raise InputError(f"{predictions}: holds no folder <task>-fold<k> for a task of the suite")
    return select_jobs([JobName(name, fold) for name in names for fold in found], tasks=tasks, folds=())


def score_jobs(suite: Suite, predictions: Path, jobs: Sequence[JobName]) -> list[JobScore]:
    results, scores = open_results(predictions), []
    for task, own in groupby(jobs, key=lambda job: job.task):
        truth = read_truth(suite, task)
        for job in own:
            try:
                scored = score_job(job, truth, read_predictions(results, job, truth.form))
                scores.append(replace(scored, lost_learners=results.lost_learners(job)))
            except BadOutput as error:
                scores.append(JobScore(job, truth.scoring, math.nan, str(error)))
    return scores


def score_job(job: JobName, truth: Truth, predictions: Sequence[Label]) -> JobScore:
    score = metrics.score(truth.scoring, list(truth.labels.values()), predictions, official=True)
    warnings = [f"{job.task}: {truth.caveat}"] if truth.caveat else []
    warnings += [f"{job}: {doubt}" for doubt in doubts_about(predictions, truth.form)]
    return JobScore(job, truth.scoring, score, None, math.isnan(score) or truth.undefined_share == 1, warnings)


def official_metrics(scores: Sequence[JobScore]) -> dict[str, Any]:
    """The content of `metrics.json`. As there, one NaN makes the overall score NaN."""
    by_task: dict[str, dict[str, float]] = defaultdict(dict)
    for result in scores:
        by_task[result.job.task][str(result.job)] = result.score
    aggregates = {
        task: {"mean": float(np.mean(list(folds.values()))), "std": float(np.std(list(folds.values())))}
        for task, folds in by_task.items()
    }
    overall = {name: float(np.mean([task[name] for task in aggregates.values()])) for name in ("mean", "std")}
    return {"case": dict(by_task), "aggregates": {**aggregates, "overall": overall}, "version": SCORER_VERSION}
