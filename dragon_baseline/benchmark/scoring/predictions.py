"""Read a job's predictions, and check them against the form of the ground truth."""

from pathlib import Path
from typing import Any

from dragon_baseline.benchmark.records import read_record
from dragon_baseline.benchmark.scoring.truth import Truth, names_in
from dragon_baseline.benchmark.untrusted import MIB, BadOutput, parse_untrusted, read_untrusted
from dragon_baseline.errors import InputError
from dragon_baseline.task.checks import check_label, check_nesting, check_uid
from dragon_baseline.task.classes import as_numbers
from dragon_baseline.task.labels import Label, LabelType
from dragon_baseline.task.predictions import PREDICTIONS_FILE

# Parsing takes up to 25 times a file's size in memory, and kappa takes the square of the number of classes.
MOST_BYTES, MOST_TIMES_THE_TRUTH = 64 * MIB, 10
MOST_UNKNOWN_NAMES, LONGEST_UNKNOWN_NAME = 2_000, 200


def size_limit(truth: Truth | None) -> int:
    return max(MOST_BYTES, MOST_TIMES_THE_TRUTH * truth.file_bytes if truth else 0)


def read_predictions(folder: Path, truth: Truth) -> list[Label]:
    """Read them from a job's folder. If a benchmark left none there, its record says why."""
    path = folder / PREDICTIONS_FILE
    try:
        return check_predictions(parse_untrusted(read_untrusted(path, size_limit(truth))), truth)
    except BadOutput as error:
        if not folder.exists():
            raise BadOutput("it has not run", f"{folder}: no such folder, so that job has no predictions") from None
        if not path.exists() and (record := read_record(folder)) and record.problem:
            raise BadOutput(record.problem, f"{folder} {record.outcome}") from None
        raise BadOutput(f"bad predictions: {error.cause}", f"{path}: {error}") from None


def check_predictions(content: Any, truth: Truth) -> list[Label]:
    """Give the predictions in the order of the ground truth, or raise `BadOutput`."""
    records, key = _by_uid(content, truth), truth.label_type.value
    predictions = []
    for uid, label in truth.labels.items():
        if uid not in records:
            raise BadOutput("a uid is missing", f"uid {uid!r} is missing")
        try:
            if key not in records[uid]:
                raise InputError(f"{key!r} is missing")
            for other in records[uid].keys() - {"uid", key}:
                check_nesting(records[uid][other], depth=2)
            predictions.append(_check_prediction(records[uid][key], label, truth.label_type))
        except InputError as error:
            raise BadOutput(str(error), f"uid {uid!r}: {error}") from None
    unknown = names_in(predictions) - truth.names
    if len(unknown) > MOST_UNKNOWN_NAMES:
        raise BadOutput(f"there are more than {MOST_UNKNOWN_NAMES:,} unknown classes or tags")
    if any(len(name) > LONGEST_UNKNOWN_NAME for name in unknown):
        raise BadOutput(f"an unknown class or tag is longer than {LONGEST_UNKNOWN_NAME} characters")
    return predictions


def check_fresh_output(content: bytes, truth: Truth | None) -> None:
    """A job that has just run is held to more than a file that is only scored: no NaN, and strings for classes."""
    records = parse_untrusted(content, allow_nan=False)
    if truth is None:
        return
    check_predictions(records, truth)
    label_type = truth.label_type
    if label_type in (LabelType.CLASS, LabelType.MULTI_CLASS):
        allowed = {str, int, float} if label_type is LabelType.CLASS and as_numbers(truth.names) else {str}
        if any(type(slot) not in allowed for r in records for slot in label_type.to_slots(r[label_type.value])):
            raise BadOutput("a class must be a string")


def _by_uid(content: Any, truth: Truth) -> dict[str, dict[str, Any]]:
    if not isinstance(content, list):
        raise BadOutput("expected a list of cases")
    records = {}
    for number, record in enumerate(content, start=1):
        try:
            uid = check_uid(record)
        except InputError as error:
            raise BadOutput(f"case {number}: {error}") from None
        if uid not in truth.labels:  # not quoted, as it could be anything
            raise BadOutput(f"the uid of case {number} is not in the test split")
        if uid in records:
            raise BadOutput("a uid is repeated", f"uid {uid!r} is repeated")
        records[uid] = record
    return records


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
