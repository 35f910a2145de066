"""A leaderboard of several sets of predictions. It holds scores, and never a report, a label or a uid."""

import math
import zlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import groupby
from pathlib import Path

import numpy as np

from dragon_baseline.benchmark.records import JobRecord, describe_loss
from dragon_baseline.benchmark.scoring.predictions import doubts_about, read_predictions
from dragon_baseline.benchmark.scoring.results import Results, open_results
from dragon_baseline.benchmark.scoring.scores import score_job
from dragon_baseline.benchmark.scoring.truth import Truth, read_truth, tasks_with_truth
from dragon_baseline.benchmark.untrusted import BadOutput
from dragon_baseline.errors import InputError
from dragon_baseline.log import collect_warnings, collected_warnings, log_progress, logger
from dragon_baseline.metrics.intervals import LEVEL, Estimate, bootstrap, percentile_interval
from dragon_baseline.metrics.resampled import Scorer, resampled_scorer
from dragon_baseline.task.labels import Metric
from dragon_baseline.task.suite import JobName, Suite, jobs_in, select_jobs

FEW_CASES = 30
ROUNDING = 1e-12


@dataclass(frozen=True)
class Gap(Estimate):
    """An entry's score less the leader's."""

    p_value: float

    @property
    def is_clear(self) -> bool:
        return self.p_value < 1 - LEVEL


@dataclass(frozen=True)
class TaskFacts:
    name: str
    metric: Metric
    cases: int
    folds: list[int]
    is_undefined: bool  # An AUC is undefined if the ground truth has only one class, and then counts as 0.


@dataclass(frozen=True)
class LeaderboardEntry:
    name: str
    ran: list[str]  # each image or kit that its records name, with the digest
    tasks: dict[str, Estimate] = field(default_factory=dict)  # the mean of the folds, if all have a score
    jobs: dict[str, float] = field(default_factory=dict)
    failures: dict[str, str] = field(default_factory=dict)  # the cause, by job
    lost_learners: dict[str, list[str]] = field(default_factory=dict)  # by job, of those that answered without one
    rank: int | None = None  # only with a score for every job, as are the three below
    overall: Estimate | None = None
    fold_deviation: float | None = None
    gap: Gap | None = None

    def lost_a_learner_in(self, task: TaskFacts) -> bool:
        return any(str(JobName(task.name, fold)) in self.lost_learners for fold in task.folds)


@dataclass(frozen=True)
class Leaderboard:
    tasks: list[TaskFacts]
    entries: list[LeaderboardEntry]  # the best first, and those with a failed job last
    resamples: int
    seed: int
    warnings: list[str]

    @property
    def ranked(self) -> list[LeaderboardEntry]:
        return [entry for entry in self.entries if entry.rank]

    @property
    def job_count(self) -> int:
        return sum(len(task.folds) for task in self.tasks)


def jobs_to_compare(
    suite: Suite, folders: Sequence[Path], *, tasks: Sequence[str], folds: Sequence[int]
) -> list[JobName]:
    """The jobs that were asked for, or else those that any entry has run."""
    names = tasks_with_truth(suite)
    run: set[JobName] = set()
    for folder in folders:
        if not (own := {job for job in open_results(folder).jobs() if job.task in names}):
            raise InputError(f"{folder}: holds no folder <task>-fold<k> for a task of the suite")
        run |= own
    run_tasks, run_folds = {job.task for job in run}, {job.fold for job in run}
    # The suite says which jobs there are, so that one entry's stray folder does not fail all others.
    known = [job for job in jobs_in(suite.folder / "input") if job.task in names]
    known = known or [JobName(name, fold) for name in names for fold in sorted({*folds} or run_folds)]
    asked = select_jobs(known, tasks=tasks, folds=folds)
    jobs = [job for job in asked if (tasks or job.task in run_tasks) and (folds or job.fold in run_folds)]
    if not jobs:
        raise InputError("No entry has run any of these jobs")
    if len(jobs) < len(asked):
        logger.warning(f"No entry has run {len(asked) - len(jobs)} of the {len(asked)} jobs, so those are left out.")
    return jobs


@collect_warnings()
def compare(
    suite: Suite, folders: Mapping[str, Path], jobs: Sequence[JobName], *, resamples: int, seed: int
) -> Leaderboard:
    results = {name: open_results(folder) for name, folder in folders.items()}
    records = {name: [record for job in jobs if (record := own.record(job))] for name, own in results.items()}
    _warn_of_unlike_runs(records)
    entries = [
        LeaderboardEntry(name, sorted({f"{r.algorithm.name} {r.algorithm.digest}" for r in records[name]}))
        for name in folders
    ]
    totals = {name: np.zeros(resamples) for name in folders}  # each resample's sum over tasks
    tasks: list[TaskFacts] = []
    for task, grouped in groupby(jobs, key=lambda job: job.task):
        own = list(grouped)
        log_progress(task, jobs.index(own[0]) / len(jobs))
        truth = read_truth(suite, task)
        folds = [job.fold for job in own]
        tasks.append(TaskFacts(task, truth.scoring.metric, len(truth.labels), folds, truth.undefined_share == 1))
        if truth.caveat:
            logger.warning(f"{task}: {truth.caveat}")
        scorers = [(entry, _score_folds(entry, results[entry.name], own, truth)) for entry in entries]
        complete = [(entry, scored) for entry, scored in scorers if len(scored) == len(own)]
        flat = [scorer for _, scored in complete for scorer in scored]
        task_seed = [seed, zlib.crc32(task.encode(errors="replace"))]
        scores = bootstrap(flat, len(truth.labels), resamples=resamples, seed=task_seed)
        for (entry, _), resampled in zip(complete, scores.reshape(-1, len(own), resamples).mean(axis=1), strict=True):
            entry.tasks[task] = percentile_interval(float(np.mean([entry.jobs[str(job)] for job in own])), resampled)
            totals[entry.name] += resampled
    for entry in entries:
        if lost := sorted({name for names in entry.lost_learners.values() for name in names}):
            logger.warning(f"{entry.name} {describe_loss(lost)} in {len(entry.lost_learners)} of {len(jobs)} jobs.")
    if small := sum(task.cases < FEW_CASES for task in tasks):
        logger.warning(f"Intervals tend to be too narrow below {FEW_CASES} test cases, as in {small} of the tasks.")
    means = {name: total / len(tasks) for name, total in totals.items()}
    return Leaderboard(tasks, _rank(entries, tasks, means), resamples, seed, collected_warnings())


def _score_folds(entry: LeaderboardEntry, results: Results, jobs: Sequence[JobName], truth: Truth) -> list[Scorer]:
    """Note each job's score or failure in the entry, and give a scorer for each job with a score."""
    scorers, doubts = [], []
    for job in jobs:
        try:
            predictions = read_predictions(results, job, truth.form)
        except BadOutput as error:
            entry.failures[str(job)] = error.cause
            continue
        if math.isnan(score := score_job(job, truth, predictions).score):
            entry.failures[str(job)] = f"{truth.scoring.metric} is undefined for these labels and predictions"
            continue
        entry.jobs[str(job)] = score
        if lost := results.lost_learners(job):
            entry.lost_learners[str(job)] = lost
        doubts += [f"{entry.name}, {job}: {doubt}" for doubt in doubts_about(predictions, truth.form)]
        scorers.append(resampled_scorer(truth.scoring, list(truth.labels.values()), predictions, official=True))
    if doubts:  # The folds of a task tend to share a mistake.
        logger.warning(
            doubts[0] + (f" Its other folds have {len(doubts) - 1} more such warnings." if doubts[1:] else "")
        )
    return scorers


def _rank(
    entries: list[LeaderboardEntry], tasks: list[TaskFacts], resampled: dict[str, np.ndarray]
) -> list[LeaderboardEntry]:
    means = {e.name: float(np.mean([task.value for task in e.tasks.values()])) for e in entries if not e.failures}
    best_first = sorted((entry for entry in entries if entry.name in means), key=lambda entry: -means[entry.name])
    ranked = []
    if best_first:
        values = np.array([means[entry.name] for entry in best_first])
        # AUC and F1 run from 0 to 1, and kappa and RSMAPE from -1 to 1.
        widest = float(np.mean([1 if task.metric.endswith(("auc", "f1")) else 2 for task in tasks]))
        gaps = gaps_to_first(values, np.array([resampled[entry.name] for entry in best_first]), widest)
        for entry, gap in zip(best_first, [None, *gaps], strict=True):
            folds = [[entry.jobs[str(JobName(task.name, fold))] for fold in task.folds] for task in tasks]
            rank = 1 + int(np.sum(values > means[entry.name]))
            overall = percentile_interval(means[entry.name], resampled[entry.name])
            deviation = float(np.mean([np.std(scores) for scores in folds]))
            ranked.append(replace(entry, rank=rank, overall=overall, fold_deviation=deviation, gap=gap))
    return ranked + sorted((entry for entry in entries if entry.failures), key=lambda entry: len(entry.failures))


def gaps_to_first(values: np.ndarray, resampled: np.ndarray, widest: float = math.inf) -> list[Gap]:
    """The gap of each later entry to the first. `resampled` is shaped [entries, resamples].

    No interval goes beyond `widest`, the largest gap that the metrics allow.

    The leader is picked after the fact, so a gap is held against the largest one that chance makes between any two
    entries, each in units of its own standard error. This is Westfall and Young's max-T method.
    """
    noise = resampled - resampled.mean(axis=1, keepdims=True)
    largest = np.zeros(resampled.shape[1])
    for index in range(len(values) - 1):
        differences = noise[index + 1 :] - noise[index]
        largest = np.maximum(largest, (np.abs(differences) / _spread(differences)[:, None]).max(axis=0))
    gaps = []
    for gap, spread in zip(values[1:] - values[0], _spread(noise[1:] - noise[0]), strict=True):
        as_large = np.sum(largest >= abs(gap) / spread) if abs(gap) > ROUNDING else len(largest)
        margin = np.quantile(largest, LEVEL) * spread
        low, high = np.clip([gap - margin, gap + margin], -widest, widest)
        gaps.append(Gap(*map(float, (gap, low, high, (as_large + 1) / (len(largest) + 1)))))
    return gaps


def _spread(differences: np.ndarray) -> np.ndarray:
    return np.maximum(differences.std(axis=1), ROUNDING)


def _warn_of_unlike_runs(records: Mapping[str, list[JobRecord]]) -> None:
    """Warn of what would make a ranking unfair, as far as the records show it."""
    inputs: dict[str, dict[str, str]] = {}
    limits = set()
    for name, own in records.items():
        settings = [{key: value for key, value in r.algorithm.settings.items() if key != "scoring"} for r in own]
        if len({record.algorithm.digest for record in own}) > 1 or any(other != settings[0] for other in settings):
            logger.warning(f"The jobs of {name} did not all run the same code with the same settings.")
        limits |= {
            str([s.get("timeout"), s["memory_bytes"], s.get("processes")]) for s in settings if "memory_bytes" in s
        }
        if any(record.inputs and inputs.setdefault(record.job, record.inputs) != record.inputs for record in own):
            logger.warning(f"{name} ran on other input files than an entry before it.")
    if len(limits) > 1:
        logger.warning("The images did not all run under the same limits.")
