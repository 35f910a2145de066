"""A task's ground truth without its reports, and the form that predictions for it must have."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Self

from dragon_baseline.benchmark.untrusted import MIB
from dragon_baseline.errors import InputError
from dragon_baseline.task.cases import Job, count_characters, labels_of
from dragon_baseline.task.checks import check_label, check_uid
from dragon_baseline.task.files import read_json
from dragon_baseline.task.labels import LABEL_TYPES_BY_NAME, Label, LabelType, Metric, Scoring
from dragon_baseline.task.suite import Suite
from dragon_baseline.task.table import choose_scoring

# Parsing takes up to 25 times a file's size in memory.
MOST_BYTES, MOST_TIMES_THE_TRUTH = 64 * MIB, 10


@dataclass(frozen=True)
class PredictionForm:
    label_type: LabelType
    lengths: dict[str, int]  # by uid: the number of words in a tagging task, and else of slots
    names: set[str]  # the classes or tags that occur
    has_all_names: bool  # whether those are all that a model could have learned
    most_bytes: int

    @classmethod
    def of_job(cls, job: Job) -> Self:
        label_type, labels = job.task.label_type, labels_of([*job.train, *job.validation])
        slots = len(label_type.to_slots(labels[0]))
        lengths = {case.uid: len(case.parts) if label_type.is_tags else slots for case in job.test}
        most_bytes = max(MOST_BYTES, MOST_TIMES_THE_TRUTH * count_characters(job.test))
        return cls(label_type, lengths, _names_in(labels), True, most_bytes)


@dataclass(frozen=True)
class Truth:
    label_type: LabelType
    scoring: Scoring
    labels: dict[str, Label]  # by uid
    file_bytes: int = 0

    @cached_property
    def form(self) -> PredictionForm:
        lengths = {uid: len(label) if isinstance(label, list) else 1 for uid, label in self.labels.items()}
        most_bytes = max(MOST_BYTES, MOST_TIMES_THE_TRUTH * self.file_bytes)
        return PredictionForm(self.label_type, lengths, _names_in(list(self.labels.values())), False, most_bytes)

    @cached_property
    def undefined_share(self) -> float:
        """The share of the task's AUCs that are undefined because their labels are all alike."""
        labels = list(self.labels.values())
        if self.scoring.metric is Metric.MEAN_AUC and self.label_type.has_slots:
            return sum(len(set(slot)) == 1 for slot in zip(*labels, strict=False)) / len(labels[0])
        return float(self.label_type.is_binary and len(set(flatten(labels))) == 1)

    @property
    def caveat(self) -> str | None:
        if not self.undefined_share:
            return None
        where = "" if self.undefined_share == 1 else f" for {self.undefined_share:.0%} of the labels"
        return f"AUC is undefined{where}, as the ground truth has only one class. The organisers' score counts it as 0."


def flatten(labels: Sequence[Label]) -> Sequence[Label]:
    """All single values in labels of one type."""
    while labels and isinstance(labels[0], list):
        labels = [item for label in labels for item in label]
    return labels


def _names_in(labels: Sequence[Label]) -> set[str]:
    return {value for value in flatten(labels) if isinstance(value, str)}


def tasks_with_truth(suite: Suite) -> list[str]:
    # An archive made on macOS holds a hidden twin of each file.
    files = suite.truth_file("*").parent.glob("[!.]*.json")
    if not (tasks := sorted(path.stem for path in files if path != suite.scoring_file)):
        if (suite.folder / "input").is_dir():
            raise InputError(
                f"{suite.folder}: has no files ground-truth/<task>.json to score against. "
                "dragon check-predictions checks predictions without them."
            )
        raise InputError(f"{suite.folder}: not a suite, as it has no files ground-truth/<task>.json")
    return tasks


def read_truth(suite: Suite, task: str) -> Truth:
    path = suite.truth_file(task)
    listed = read_records(path)
    if len(records := dict(listed)) < len(listed):
        raise InputError(f"{path}: a uid is repeated")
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
    return Truth(label_type, scoring, labels, path.stat().st_size)


def read_records(path: Path, *, skip_bad: bool = False) -> list[tuple[str, dict[str, Any]]]:
    """The cases of one of a suite's files, each with its uid. `skip_bad` leaves out those that have none."""
    records = read_json(path)
    if not isinstance(records, list):
        raise InputError(f"{path}: expected a list of cases")
    with_uids = []
    for number, record in enumerate(records, start=1):
        try:
            with_uids.append((check_uid(record), record))
        except InputError as error:
            if not skip_bad:
                raise InputError(f"{path}: case {number}: {error}") from None
    return with_uids
