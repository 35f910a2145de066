"""Write a labelled table as a task of a suite."""

import re
import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from dragon_baseline.drafts import scratch_folder
from dragon_baseline.errors import InputError
from dragon_baseline.files import fingerprint, make_private, prepare_output, write_json
from dragon_baseline.labelled.blinding import KeyEntry, TaskKey, blind_uids, choose_test, ids_follow_labels, key_file
from dragon_baseline.labelled.records import Labelled, Record
from dragon_baseline.labelled.splits import FOLDS, fold_rest
from dragon_baseline.log import logger
from dragon_baseline.task.files import CONFIGURATION_FILE, SPLIT_FILES, read_json
from dragon_baseline.task.suite import JobName, Suite
from dragon_baseline.task.table import choose_scoring


def import_task(
    labelled: Labelled, suite: Suite, name: str, key: TaskKey, *, seed: int, keep_ids: bool = False
) -> list[JobName]:
    """Write a job for each fold, the ground truth, and `key` with its cases. Other tasks stay as they are."""
    if not re.fullmatch(r"\w[\w.-]{0,99}", name):
        raise InputError(f"{name!r} cannot name a task; give --task a name of letters, digits, _ and -")
    jobs = [JobName(name, fold) for fold in range(FOLDS)]
    if any(path.exists() for path in [suite.truth_file(name), *map(suite.job_folder, jobs)]):
        raise InputError(f"{suite.folder}: it has a task {name!r} already; name another with --task")
    suite.scoring(name)  # a broken scoring.json is refused before anything is written
    uids = _own_ids(labelled) if keep_ids else blind_uids(labelled.records)
    test = choose_test(labelled, suite, key, seed)
    folds = fold_rest(labelled, test, seed)
    prepare_output(suite.folder, private=True)
    labels, input_name = labelled.labels, labelled.texts.input_name

    def cases(records: Sequence[Record], *, with_labels: bool = True) -> list[dict[str, Any]]:
        """Sorted by a hash of the text, since the order of a table's rows often gives their labels away."""
        return [
            {"uid": uids[record.case.uid]}
            | {input_name: record.case.parts[0] if input_name == "text" else record.case.parts}
            | ({labels.label_type.label_name: record.case.label} if with_labels else {})
            for record in sorted(records, key=lambda record: (fingerprint(record.cells), uids[record.case.uid]))
        ]

    with scratch_folder(suite.folder) as scratch:
        for job in jobs:
            configuration = {
                "jobid": 10 * seed + job.fold,
                "task_name": name,
                "input_name": input_name,
                "label_name": labels.label_type.label_name,
                "recommended_truncation_side": "left",
                "version": "1.0",
            }
            write_json(Path(scratch, str(job), CONFIGURATION_FILE), configuration, indent=1)
            train = [record for fold, records in enumerate(folds) if fold != job.fold for record in records]
            parts = cases(train), cases(folds[job.fold]), cases(test, with_labels=False)
            for file, part in zip(SPLIT_FILES, parts, strict=True):
                write_json(Path(scratch, str(job), file), part)
        # A job's own folder stays open, so that a container that mounts it can read it as any user.
        for folder in (suite.folder / "input", suite.truth_file(name).parent):
            folder.mkdir(exist_ok=True)
            make_private(folder)
        for job in jobs:
            shutil.move(Path(scratch, str(job)), suite.job_folder(job))
    scoring = choose_scoring(name, labels.label_type, [r.case.label for f in folds for r in f], metric=labels.metric)
    entries = read_json(suite.scoring_file) if suite.scoring_file.exists() else {}
    entry = {"metric": scoring.metric} | ({"epsilon": scoring.epsilon} if scoring.epsilon else {})
    write_json(suite.scoring_file, entries | {name: entry}, indent=1)
    tested = {record.case.uid for record in test}
    listed = [
        KeyEntry(
            uid=uids[case.uid],
            row=int(case.uid),
            id=report if key.id_column else None,
            group=group or None,
            is_test=case.uid in tested,
        )
        for case, report, group, _ in labelled.records
    ]
    write_json(key_file(suite, name), key.model_copy(update={"cases": listed}).model_dump(), indent=1, private=True)
    write_json(suite.truth_file(name), cases(test), private=True)
    return jobs


def _own_ids(labelled: Labelled) -> dict[str, str]:
    rows: dict[str, str] = {}
    for record in labelled.records:
        if not record.id.strip():
            raise InputError(f"Row {record.case.uid} has no id")
        if (first := rows.setdefault(record.id, record.case.uid)) != record.case.uid:
            raise InputError(f"Rows {first} and {record.case.uid} have the same id. If it is a patient's, use --group.")
    if ids_follow_labels(labelled):
        logger.warning("The order of the ids gives labels away, and participants see them. Import with --hide-ids.")
    return {row: name for name, row in rows.items()}
