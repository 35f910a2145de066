"""Write predictions in the strict form that the organisers ask for, and verify them."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from dragon_baseline.files import write_json
from dragon_baseline.task.cases import Job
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
        if not _is_valid(by_uid[case.uid], label_type, len(case.parts) if label_type.is_tags else slots):
            raise ValueError(f"{path}: uid {case.uid!r}: not a valid prediction for {label_type.value}")


def _is_valid(value: Any, label_type: LabelType, length: int) -> bool:
    items = value if label_type.is_tags or label_type.has_slots else [value]
    if not isinstance(items, list) or len(items) != length:
        return False
    if label_type.is_binary:
        return all(isinstance(item, float) and 0 <= item <= 1 for item in items)
    if label_type.is_number:
        return all(isinstance(item, float) and math.isfinite(item) for item in items)
    if label_type is LabelType.MULTI_TAGS:
        return all(isinstance(tags, list) and tags and all(isinstance(tag, str) for tag in tags) for tags in items)
    return all(isinstance(item, str) for item in items)
