"""Before anything runs, make sure that no job's input gives its answers away."""

import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import combinations, groupby
from pathlib import Path

from dragon_baseline.benchmark.scoring.truth import read_records, read_truth
from dragon_baseline.benchmark.untrusted import one_line
from dragon_baseline.drafts import file_digest
from dragon_baseline.errors import InputError
from dragon_baseline.log import log_progress, logger
from dragon_baseline.task.files import CONFIGURATION_FILE, SPLIT_FILES, TEST_FILE, read_task
from dragon_baseline.task.labels import LabelType
from dragon_baseline.task.suite import JobName, Suite

INPUT_FILES = (CONFIGURATION_FILE, *SPLIT_FILES)


@dataclass(frozen=True)
class JobInputs:
    digests: dict[str, str]  # by file name
    fault: str | None = None  # why they could not be checked; no image may see them then


@dataclass
class AuditFindings:
    """What the folds of one task show together, so that each warning is given once."""

    test_uids: set[frozenset[str]] = field(default_factory=set)
    extra_keys: set[str] = field(default_factory=set)
    seen_in_test: set[str] = field(default_factory=set)  # uids of cases whose text is in an earlier split
    seen_in_validation: set[str] = field(default_factory=set)


def audit_suite(suite: Suite, jobs: Sequence[JobName]) -> dict[JobName, JobInputs]:
    """A leak is refused, and a doubt gives a warning. A broken file fails only its own job, later."""
    inputs: dict[JobName, JobInputs] = {}
    for task, own in groupby(jobs, key=lambda job: job.task):
        findings = AuditFindings()
        for job in own:
            log_progress("Checking the suite", len(inputs) / len(jobs))
            inputs[job] = _audit_job(suite.job_folder(job), findings)
        for warning in _warnings(suite, task, findings):
            logger.warning(f"{task}: {warning}")
    return inputs


def _audit_job(folder: Path, findings: AuditFindings) -> JobInputs:
    try:
        digests = {name: file_digest(folder / name) for name in INPUT_FILES}
    except OSError as error:
        return JobInputs({}, f"{error.filename}: {error.strerror}")
    try:
        input_name = read_task(folder / CONFIGURATION_FILE).input_name
        # A job may drop a bad case from the other splits, but has to answer every test case.
        splits = {name: read_records(folder / name, skip_bad=name != TEST_FILE) for name in SPLIT_FILES}
    except InputError as error:
        return JobInputs(digests, str(error))

    keys = {key for _, record in splits[TEST_FILE] for key in record} - {"uid", input_name}
    if labels := sorted(key for key in keys if key.endswith("_target") or key in list(LabelType)):
        raise InputError(f"{folder / TEST_FILE}: holds labels; remove {one_line(labels[0])!r} from every case")
    texts = {name: {uid: _text_key(case.get(input_name)) for uid, case in cases} for name, cases in splits.items()}
    for first, second in combinations(SPLIT_FILES, 2):
        if shared := texts[first].keys() & texts[second].keys():
            raise InputError(
                f"{folder}: {first} and {second} share uids ({len(shared)}, such as {min(shared)[:200]!r}); "
                "put each case in one split"
            )

    train, validation, test = texts.values()
    known = set(train.values())
    findings.seen_in_validation |= {uid for uid, text in validation.items() if text and text in known}
    known |= set(validation.values())
    findings.seen_in_test |= {uid for uid, text in test.items() if text and text in known}
    findings.extra_keys |= keys
    findings.test_uids.add(frozenset(test))
    return JobInputs(digests)


def _text_key(text: object) -> bytes | None:
    """A digest that is the same for texts that differ only in case and spacing."""
    parts = text if isinstance(text, list) else [text]
    words = " ".join(part for part in parts if isinstance(part, str)).casefold().split()
    return hashlib.sha256(" ".join(words).encode(errors="replace")).digest() if words else None


def _warnings(suite: Suite, task: str, findings: AuditFindings) -> Iterator[str]:
    for uids, split, source in (
        (findings.seen_in_test, "test", "training or validation"),
        (findings.seen_in_validation, "validation", "training"),
    ):
        if uids:
            yield f"{split} cases with the same text as a {source} case: {len(uids)}, such as uid {min(uids)[:200]!r}"
    if findings.extra_keys:
        keys = one_line(", ".join(sorted(findings.extra_keys)), 200)
        yield f"jobs also see these keys of the test cases, so they must not hint at a label: {keys}"
    try:
        if findings.test_uids - {frozenset(read_truth(suite, task).labels)}:
            yield "a test file and the ground truth have different uids, so that job will fail"
    except InputError as error:
        yield f"its jobs can run, but cannot be scored: {error}"
