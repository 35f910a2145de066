"""Read a job's four input files."""

import json
from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from dragon_baseline.errors import InputError
from dragon_baseline.task.cases import Case, Job, Task
from dragon_baseline.task.checks import MAX_NESTING, check_label, check_nesting, check_parts, check_uid
from dragon_baseline.task.labels import LABEL_TYPES_BY_NAME

CONFIGURATION_FILE = "nlp-task-configuration.json"
TRAIN_FILE = "nlp-training-dataset.json"
VALIDATION_FILE = "nlp-validation-dataset.json"
TEST_FILE = "nlp-test-dataset.json"
SPLIT_FILES = (TRAIN_FILE, VALIDATION_FILE, TEST_FILE)

MAX_FILE_BYTES = 2 * 1024**3
MAX_CASES = 1_000_000


def read_job(folder: Path, *, drop_bad_cases: bool = False) -> Job:
    """Read and check a job. `drop_bad_cases` is for the image, where nobody can mend the data."""
    task = read_job_task(folder)
    records = {name: read_json(folder / name) for name in SPLIT_FILES}
    return build_job(task, records, drop_bad_cases=drop_bad_cases)


def read_job_task(folder: Path) -> Task:
    if not folder.is_dir():
        raise InputError(f"{folder}: no such folder")
    return read_task(folder / CONFIGURATION_FILE)


def read_json(path: Path) -> Any:
    try:
        if path.stat().st_size > MAX_FILE_BYTES:
            raise InputError(f"larger than the limit of {MAX_FILE_BYTES // 1024**3} GiB")
        return json.loads(path.read_bytes())
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    except UnicodeDecodeError as error:
        raise InputError(f"{path}: byte {error.start} is not UTF-8; save the file as UTF-8") from None
    except json.JSONDecodeError as error:
        raise InputError(f"{path}: broken JSON: {error}") from None
    except RecursionError:
        raise InputError(f"{path}: nested deeper than the limit of {MAX_NESTING}") from None
    except ValueError as error:
        raise InputError(f"{path}: {error}") from None


def read_task(path: Path) -> Task:
    content = read_json(path)
    if not isinstance(content, dict):
        raise InputError(f"{path}: expected one object")
    for key, kind in {"task_name": str, "jobid": int, "input_name": str, "label_name": str}.items():
        if not isinstance(content.get(key), kind):
            raise InputError(f"{path}: {key!r} must be {'an integer' if kind is int else 'a string'}")
    if content["label_name"] not in LABEL_TYPES_BY_NAME:
        known = ", ".join(LABEL_TYPES_BY_NAME)
        raise InputError(f"{path}: 'label_name' is {content['label_name']!r}, but must be one of {known}")
    label_type = LABEL_TYPES_BY_NAME[content["label_name"]]
    return Task(content["task_name"], content["jobid"], content["input_name"], label_type)


def build_job(task: Task, records: Mapping[str, Any], *, drop_bad_cases: bool = False) -> Job:
    """Check the content of the three data sets, given by file name."""
    reader = CaseReader(task, drop_bad_cases=drop_bad_cases)
    train = reader.labelled(records[TRAIN_FILE], TRAIN_FILE)
    if not train:
        raise InputError(f"{TRAIN_FILE}: holds no usable case")
    validation = reader.labelled(records[VALIDATION_FILE], VALIDATION_FILE)
    return Job(task, train, validation, reader.unlabelled(records[TEST_FILE], TEST_FILE), reader.warnings)


class CaseReader:
    """Turns the records of one task into cases."""

    def __init__(self, task: Task, *, drop_bad_cases: bool = False) -> None:
        self.task = task
        self.drop_bad_cases = drop_bad_cases
        self.warnings: list[str] = []
        self._slots: int | None = None

    def labelled(self, records: Any, source: str) -> list[Case]:
        return self._read(records, source, with_labels=True)

    def unlabelled(self, records: Any, source: str) -> list[Case]:
        return self._read(records, source, with_labels=False)

    def _read(self, records: Any, source: str, *, with_labels: bool) -> list[Case]:
        if not isinstance(records, list):
            raise InputError(f"{source}: expected a list of cases")
        if len(records) > MAX_CASES:
            raise InputError(f"{source}: {len(records):,} cases, over the limit of {MAX_CASES:,}")
        label_type = self.task.label_type
        if with_labels and label_type.has_slots and self._slots is None:
            # The majority decides, so that the message names the odd case and not all the others.
            labels = (record.get(label_type.label_name) for record in records if isinstance(record, dict))
            lengths = Counter(len(label) for label in labels if isinstance(label, list))
            self._slots = max(lengths, key=lengths.__getitem__, default=None)
        cases: dict[str, Case] = {}
        faults = []
        for position, record in enumerate(records):
            place = f"{source}: case {position + 1}"
            try:
                uid = check_uid(record)
                place += f", uid {uid[:200]!r}"
                if uid in cases:
                    raise InputError("the uid is repeated")
                for key in record.keys() - {self.task.input_name, label_type.label_name}:
                    check_nesting(record[key], depth=2)
                parts = check_parts(record, self.task.input_name, label_type)
                label = check_label(record, label_type, len(parts)) if with_labels else None
                if label is not None and label_type.has_slots and len(label) != self._slots:
                    raise InputError(f"the label has {len(label)} slots where others have {self._slots}")
                cases[uid] = Case(uid, parts, label, position)
            except InputError as fault:
                if not (with_labels and self.drop_bad_cases):  # every test case needs an answer
                    raise InputError(f"{place}: {fault}") from None
                faults.append(f"{place}: {fault}")
        if faults:
            self.warnings.append(f"Dropped {len(faults)} of {len(records)} cases. The first: {faults[0]}")
        return list(cases.values())
