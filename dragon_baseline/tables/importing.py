"""Write a labelled table as a task of a suite."""

import re
import shutil
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from dragon_baseline.errors import InputError
from dragon_baseline.files import prepare_output, write_json
from dragon_baseline.tables.labelled import Labelled, Record
from dragon_baseline.tables.progress import fingerprint
from dragon_baseline.tables.splits import split
from dragon_baseline.task.files import CONFIGURATION_FILE, SPLIT_FILES, read_json
from dragon_baseline.task.suite import JobName, Suite
from dragon_baseline.task.table import choose_scoring


def import_task(labelled: Labelled, suite: Suite, name: str, *, seed: int) -> list[JobName]:
    """A job for each fold. Other tasks in the suite stay as they are."""
    if not re.fullmatch(r"\w[\w.-]{0,99}", name):
        raise InputError(f"{name!r} cannot name a task; give --task a name of letters, digits, _ and -")
    _check_ids(labelled.records)
    folds, test = split(labelled, seed)
    jobs = [JobName(name, fold) for fold in range(len(folds))]
    if any(path.exists() for path in [suite.truth_file(name), *map(suite.job_folder, jobs)]):
        raise InputError(f"{suite.folder}: it has a task {name!r} already; name another with --task")
    suite.scoring(name)  # a broken scoring.json is refused before anything is written
    prepare_output(suite.folder)
    with tempfile.TemporaryDirectory(dir=suite.folder, prefix=".import-") as scratch:
        draft = Suite(Path(scratch))
        for job in jobs:
            train = [record for fold, records in enumerate(folds) if fold != job.fold for record in records]
            _write_job(draft.job_folder(job), job, labelled, (train, folds[job.fold], test), seed)
        (suite.folder / "input").mkdir(exist_ok=True)
        for job in jobs:
            shutil.move(draft.job_folder(job), suite.job_folder(job))
    labels = labelled.labels
    scoring = choose_scoring(name, labels.label_type, [r.case.label for f in folds for r in f], metric=labels.metric)
    entries = read_json(suite.scoring_file) if suite.scoring_file.exists() else {}
    entry = {"metric": scoring.metric} | ({"epsilon": scoring.epsilon} if scoring.epsilon else {})
    write_json(suite.scoring_file, entries | {name: entry}, indent=1)
    write_json(suite.truth_file(name), _cases(labelled, test, with_labels=True))
    return jobs


def _check_ids(records: Sequence[Record]) -> None:
    rows: dict[str, str] = {}
    for record in records:
        if not record.id.strip():
            raise InputError(f"Row {record.case.uid} has no id")
        if (first := rows.setdefault(record.id, record.case.uid)) != record.case.uid:
            raise InputError(f"Rows {first} and {record.case.uid} have the same id. If it is a patient's, use --group.")


def _write_job(folder: Path, job: JobName, labelled: Labelled, parts: Sequence[Sequence[Record]], seed: int) -> None:
    configuration = {
        "jobid": 10 * seed + job.fold,
        "task_name": job.task,
        "input_name": _input_name(labelled),
        "label_name": labelled.labels.label_type.label_name,
        "recommended_truncation_side": "left",
        "version": "1.0",
    }
    write_json(folder / CONFIGURATION_FILE, configuration, indent=1)
    for name, records in zip(SPLIT_FILES, parts, strict=True):
        write_json(folder / name, _cases(labelled, records, with_labels=name != SPLIT_FILES[-1]))


def _input_name(labelled: Labelled) -> str:
    return "text_parts" if labelled.texts.is_pair or labelled.texts.as_words else "text"


def _cases(labelled: Labelled, records: Sequence[Record], *, with_labels: bool) -> list[dict[str, Any]]:
    """Sorted by a hash of the text, since the order of a table's rows often gives their labels away."""
    input_name, label_name = _input_name(labelled), labelled.labels.label_type.label_name
    return [
        {"uid": record.id, input_name: record.case.parts[0] if input_name == "text" else record.case.parts}
        | ({label_name: record.case.label} if with_labels else {})
        for record in sorted(records, key=lambda record: fingerprint(record.cells))
    ]
