"""A task's ground truth, without its reports."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from dragon_baseline.errors import InputError
from dragon_baseline.task.checks import check_label, check_uid
from dragon_baseline.task.files import read_json
from dragon_baseline.task.labels import LABEL_TYPES_BY_NAME, Label, LabelType, Scoring
from dragon_baseline.task.suite import Suite
from dragon_baseline.task.table import choose_scoring


@dataclass(frozen=True)
class Truth:
    label_type: LabelType
    scoring: Scoring
    labels: dict[str, Label]  # by uid
    file_bytes: int = 0

    @cached_property
    def names(self) -> set[str]:
        return names_in(list(self.labels.values()))


def names_in(labels: list[Label]) -> set[str]:
    """The classes or tags that occur in labels of one type."""
    while labels and isinstance(labels[0], list):
        labels = [item for label in labels for item in label]
    return set(labels) if labels and isinstance(labels[0], str) else set()


def tasks_with_truth(suite: Suite) -> list[str]:
    # An archive made on macOS holds a hidden twin of each file.
    files = suite.truth_file("*").parent.glob("[!.]*.json")
    if not (tasks := sorted(path.stem for path in files if path != suite.scoring_file)):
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
