"""Before anything runs, make sure that no job's input gives its answers away."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import combinations, groupby
from pathlib import Path
from typing import Any

from dragon_baseline.benchmark.digests import file_digest
from dragon_baseline.benchmark.truth import read_truth
from dragon_baseline.benchmark.untrusted import printable
from dragon_baseline.errors import InputError
from dragon_baseline.log import log_progress, logger
from dragon_baseline.task.checks import check_uid
from dragon_baseline.task.files import (
    CONFIGURATION_FILE,
    SPLIT_FILES,
    TEST_FILE,
    TRAIN_FILE,
    VALIDATION_FILE,
    read_json,
    read_task,
)
from dragon_baseline.task.labels import LabelType
from dragon_baseline.task.suite import JobName, Suite

INPUT_FILES = (CONFIGURATION_FILE, *SPLIT_FILES)
Records = list[dict[str, Any]]


@dataclass(frozen=True)
class Inputs:
    digests: dict[str, str]  # by file name
    fault: str | None = None  # why they could not be checked; no image may see them then


@dataclass
class Findings:
    """Of all folds of one task, so that a warning is given once."""

    test_uids: set[frozenset[str]] = field(default_factory=set)
    extra_keys: set[str] = field(default_factory=set)
    seen_in_test: set[str] = field(default_factory=set)  # uids of cases whose text is in an earlier split
    seen_in_validation: set[str] = field(default_factory=set)


def audit_suite(suite: Suite, jobs: Sequence[JobName]) -> dict[JobName, Inputs]:
    """A leak is refused, and a doubt gives a warning. A broken file fails only its own job, later."""
    inputs: dict[JobName, Inputs] = {}
    for task, own in groupby(jobs, key=lambda job: job.task):
        findings = Findings()
        for job in own:
            log_progress("Checking the suite", len(inputs) / len(jobs))
            inputs[job] = _audit_job(suite.job_folder(job), findings)
        for warning in _warnings(suite, task, findings):
            logger.warning(f"{task}: {warning}")
    return inputs


def _audit_job(folder: Path, findings: Findings) -> Inputs:
    try:
        digests = {name: file_digest(folder / name) for name in INPUT_FILES}
    except OSError as error:
        return Inputs({}, f"{error.filename}: {error.strerror}")
    try:
        input_name = read_task(folder / CONFIGURATION_FILE).input_name
        splits = {name: _read_records(folder / name) for name in SPLIT_FILES}
    except InputError as error:
        return Inputs(digests, str(error))

    keys = {key for record in splits[TEST_FILE] for key in record} - {"uid", input_name}
    if labels := sorted(key for key in keys if key.endswith("_target") or key in list(LabelType)):
        raise InputError(f"{folder / TEST_FILE}: holds labels; remove {printable(labels[0])!r} from every case")
    uids = {name: {check_uid(record) for record in records} for name, records in splits.items()}
    for first, second in combinations(SPLIT_FILES, 2):
        if shared := uids[first] & uids[second]:
            raise InputError(
                f"{folder}: {first} and {second} share uids ({len(shared)}, such as {min(shared)[:200]!r}); "
                "put each case in one split"
            )

    texts = {name: {check_uid(r): _text_key(r.get(input_name)) for r in records} for name, records in splits.items()}
    known = set(texts[TRAIN_FILE].values())
    findings.seen_in_validation |= {uid for uid, text in texts[VALIDATION_FILE].items() if text and text in known}
    known |= set(texts[VALIDATION_FILE].values())
    findings.seen_in_test |= {uid for uid, text in texts[TEST_FILE].items() if text and text in known}
    findings.extra_keys |= keys
    findings.test_uids.add(frozenset(uids[TEST_FILE]))
    return Inputs(digests)


def _read_records(path: Path) -> Records:
    records = read_json(path)
    if not isinstance(records, list):
        raise InputError(f"{path}: expected a list of cases")
    usable = []
    for number, record in enumerate(records, start=1):
        try:
            check_uid(record)
            usable.append(record)
        except InputError as error:
            if path.name == TEST_FILE:  # in the other splits, a job may drop a bad case
                raise InputError(f"{path}: case {number}: {error}") from None
    return usable


def _text_key(text: object) -> bytes | None:
    """The same for texts that differ only in case and spacing."""
    parts = text if isinstance(text, list) else [text]
    words = " ".join(part for part in parts if isinstance(part, str)).casefold().split()
    return hashlib.sha256(" ".join(words).encode(errors="replace")).digest() if words else None


def _warnings(suite: Suite, task: str, findings: Findings) -> list[str]:
    warnings = [
        f"{split} cases with the same text as a {source} case: {len(uids)}, such as uid {min(uids)[:200]!r}"
        for uids, split, source in (
            (findings.seen_in_test, "test", "training or validation"),
            (findings.seen_in_validation, "validation", "training"),
        )
        if uids
    ]
    if findings.extra_keys:
        keys = printable(", ".join(sorted(findings.extra_keys)), 200)
        warnings.append(f"jobs also see these keys of the test cases, so they must not hint at a label: {keys}")
    try:
        if findings.test_uids - {frozenset(read_truth(suite, task).labels)}:
            warnings.append("a test file and the ground truth have different uids, so that job will fail")
    except InputError as error:
        warnings.append(f"its jobs can run, but cannot be scored: {error}")
    return warnings
