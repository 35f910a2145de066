"""Score a suite's predictions as the organisers' scorer does, without ever printing a report or a label."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from dragon_baseline import metrics
from dragon_baseline.errors import InputError
from dragon_baseline.task.checks import check_label, check_uid
from dragon_baseline.task.files import read_json
from dragon_baseline.task.labels import LABEL_TYPES_BY_NAME, Label, LabelType, Scoring
from dragon_baseline.task.predictions import PREDICTIONS_FILE
from dragon_baseline.task.suite import JobName, Suite, jobs_in, select_jobs
from dragon_baseline.task.table import choose_scoring

SCORER_VERSION = "0.2.11"  # of dragon-eval, whose figures and layout these are


@dataclass(frozen=True)
class Truth:
    label_type: LabelType
    scoring: Scoring
    labels: dict[str, Label]  # by uid


@dataclass(frozen=True)
class JobScore:
    job: JobName
    scoring: Scoring
    score: float  # NaN if it is undefined, or if there is a problem
    problem: str | None = None


def jobs_to_score(suite: Suite, predictions: Path, *, tasks: Sequence[str], folds: Sequence[int]) -> list[JobName]:
    """Every task with ground truth, in each fold that was asked for or that has predictions."""
    names = sorted(path.stem for path in suite.truth_file("*").parent.glob("*.json"))
    if not names:
        raise InputError(f"{suite.folder}: not a suite, as it has no files ground-truth/<task>.json")
    found = sorted({*folds} or {job.fold for job in jobs_in(predictions) if job.task in names})
    if not found:
        raise InputError(f"{predictions}: holds no folder <task>-fold<k> for a task of the suite")
    return select_jobs([JobName(name, fold) for name in names for fold in found], tasks=tasks, folds=())


def score_jobs(suite: Suite, predictions: Path, jobs: Sequence[JobName]) -> list[JobScore]:
    truths = {task: read_truth(suite, task) for task in sorted({job.task for job in jobs})}
    scores = []
    for job in jobs:
        truth = truths[job.task]
        try:
            predicted = _read_predictions(predictions / str(job) / PREDICTIONS_FILE, truth)
        except InputError as error:
            scores.append(JobScore(job, truth.scoring, math.nan, str(error)))
        else:
            score = metrics.score(truth.scoring, list(truth.labels.values()), predicted)
            scores.append(JobScore(job, truth.scoring, score))
    return scores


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


def read_truth(suite: Suite, task: str) -> Truth:
    path = suite.truth_file(task)
    records = _by_uid(path)
    label_type = next((LABEL_TYPES_BY_NAME[k] for r in records.values() for k in r if k in LABEL_TYPES_BY_NAME), None)
    if label_type is None:
        raise InputError(f"{path}: holds no labels")
    labels = {}
    for uid, record in records.items():
        try:
            labels[uid] = check_label(record, label_type, words=None)
        except InputError as error:
            raise InputError(f"{path}: uid {uid!r}: {error}") from None
    entry = suite.scoring(task)
    scoring = choose_scoring(task, label_type, list(labels.values()), metric=entry.metric, epsilon=entry.epsilon)
    return Truth(label_type, scoring, labels)


def _by_uid(path: Path) -> dict[str, dict[str, Any]]:
    records = read_json(path)
    if not isinstance(records, list):
        raise InputError(f"{path}: expected a list of cases")
    try:
        by_uid = {check_uid(record): record for record in records}
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    if len(by_uid) < len(records):
        raise InputError(f"{path}: a uid is repeated")
    return by_uid


def _read_predictions(path: Path, truth: Truth) -> list[Label]:
    records, label_type = _by_uid(path), truth.label_type
    if odd := sorted(records.keys() ^ truth.labels.keys()):
        raise InputError(f"{path}: uid {odd[0]!r} is {'not in the test split' if odd[0] in records else 'missing'}")
    predictions = []
    for uid, label in truth.labels.items():
        try:
            if label_type.value not in records[uid]:
                raise InputError(f"{label_type.value!r} is missing")
            predictions.append(_check_prediction(records[uid][label_type.value], label, label_type))
        except InputError as error:
            raise InputError(f"{path}: uid {uid!r}: {error}") from None
    return predictions


def _check_prediction(value: Any, label: Label, label_type: LabelType) -> Label:
    """A prediction has the form of a label, except that a binary one is a score."""
    if label_type.is_binary:
        slots = value if isinstance(value, list) == label_type.has_slots else None
        if slots is None or not all(isinstance(s, int | float) and abs(s) < 1e300 for s in label_type.to_slots(slots)):
            raise InputError("expected a finite number for each slot")
    else:
        words = len(label) if label_type.is_tags else None
        value = check_label({label_type.label_name: value}, label_type, words=words)
    if label_type.has_slots and len(value) != len(label):
        raise InputError(f"{len(value)} slots where the task has {len(label)}")
    return value
