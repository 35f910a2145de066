"""Write predictions in the strict form that the organisers ask for, and verify them."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from dragon_baseline.files import write_json
from dragon_baseline.task.cases import Case, Job
from dragon_baseline.task.files import read_json
from dragon_baseline.task.labels import Label, LabelType

PREDICTIONS_FILE = "nlp-predictions-dataset.json"


def write_predictions(path: Path, job: Job, predictions: Sequence[Label]) -> None:
    key = job.task.label_type.value
    records = [{"uid": case.uid, key: value} for case, value in zip(job.test, predictions, strict=True)]
    write_json(path, records)


def verify_predictions(path: Path, job: Job) -> None:
    """Read the file back, and raise ValueError on any breach of the strict form."""
    records = read_json(path)
    label_type = job.task.label_type
    keys = {"uid", label_type.value}
    if not isinstance(records, list) or not all(isinstance(r, dict) and r.keys() == keys for r in records):
        raise ValueError(f"{path}: expected a list of objects with the keys 'uid' and {label_type.value!r}")
    by_uid = {record["uid"]: record[label_type.value] for record in records}
    if len(by_uid) != len(records) or by_uid.keys() != {case.uid for case in job.test}:
        raise ValueError(f"{path}: expected each uid of the test split exactly once")
    slots = len(label_type.to_slots(job.train[0].label))
    for case in job.test:
        if not _is_valid(by_uid[case.uid], case, label_type, slots):
            raise ValueError(f"{path}: uid {case.uid!r}: not a valid prediction for {label_type.value}")


def _is_valid(value: Any, case: Case, label_type: LabelType, slots: int) -> bool:
    if label_type.is_tags or label_type.has_slots:
        length = len(case.parts) if label_type.is_tags else slots
        if not isinstance(value, list) or len(value) != length:
            return False
        return all(_is_valid_item(item, label_type) for item in value)
    return _is_valid_item(value, label_type)


def _is_valid_item(item: Any, label_type: LabelType) -> bool:
    if label_type.is_binary:
        return isinstance(item, float) and 0 <= item <= 1
    if label_type.is_number:
        return isinstance(item, float) and math.isfinite(item)
    if label_type is LabelType.MULTI_TAGS:
        return isinstance(item, list) and bool(item) and all(isinstance(tag, str) for tag in item)
    return isinstance(item, str)
