"""Keep a suite's test labels hidden: ids that say nothing, and the same test patients in all tasks of one table."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import pairwise
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ValidationError

from dragon_baseline.errors import InputError
from dragon_baseline.files import fingerprint
from dragon_baseline.labelled.records import Labelled, Record
from dragon_baseline.labelled.splits import cross_folds, find_groups, find_strata
from dragon_baseline.log import logger
from dragon_baseline.tables.cells import class_key
from dragon_baseline.tables.table import fold
from dragon_baseline.task.files import SPLIT_FILES, TEST_FILE, read_json
from dragon_baseline.task.suite import Suite, jobs_in

TEST_SHARES = 0.1, 0.4  # the least and the most that a test part taken over from other tasks may be

Trait = tuple[str, str]  # what tells a report or its patient in another task: its text, id or group


class KeyEntry(BaseModel):
    uid: str
    row: int
    id: str | None
    group: str | None
    is_test: bool


class TaskKey(BaseModel):
    """From a task's uids back to the organiser's table. It stays with the ground truth."""

    format_version: Literal[1] = 1
    table: str  # the file's name
    id_column: str | None
    group_column: str | None
    cases: list[KeyEntry] = []


def key_file(suite: Suite, task: str) -> Path:
    return suite.truth_file(task).parent / "keys" / f"{task}.json"


def blind_uids(records: Sequence[Record]) -> dict[str, str]:
    """By row, a uid that is made from the text alone, which participants see anyway."""
    # Copies of one text are numbered in an order that only someone with all the labels can work out.
    secret, _ = fingerprint(record.case.label for record in records)
    copies, uids = Counter[str](), {}
    for record in sorted(records, key=lambda record: fingerprint([secret, record.case.uid])):
        text, _ = fingerprint(record.cells)
        copies[text] += 1
        uids[record.case.uid] = "case-" + fingerprint([text, copies[text]])[0][:16]
    return uids


def ids_follow_labels(labelled: Labelled) -> bool:
    """Whether neighbours by id share a label far more often than chance has it, as in a table that was sorted by it."""
    records, groups = labelled.records, find_groups(labelled.records, labelled.texts)
    strata = find_strata(records, labelled.labels.label_type)
    by_id = sorted(range(len(records)), key=lambda at: (len(records[at].id), records[at].id))
    pairs = [(first, second) for first, second in pairwise(by_id) if groups[first] != groups[second]]
    chance = sum((count / len(records)) ** 2 for count in Counter(strata).values())
    differing = sum(strata[first] != strata[second] for first, second in pairs)
    expected = (1 - chance) * len(pairs)
    return expected >= 10 and differing < 0.4 * expected


def choose_test(labelled: Labelled, suite: Suite, key: TaskKey, seed: int) -> list[Record]:
    """A patient who is in other tasks of the suite stays on the same side, so no labelled file has a test report."""
    records, groups = labelled.records, find_groups(labelled.records, labelled.texts)
    own = {record.case.uid for record in cross_folds(labelled, seed)[0]}
    sides = _sides_elsewhere(records, suite, key)
    votes: dict[int, list[bool]] = defaultdict(list)
    for group, known in zip(groups, sides, strict=True):
        votes[group] += known
    is_test = [
        2 * sum(votes[group]) > len(votes[group]) if votes[group] else record.case.uid in own
        for record, group in zip(records, groups, strict=True)
    ]
    if not TEST_SHARES[0] <= sum(is_test) / len(records) <= TEST_SHARES[1]:
        is_test = [record.case.uid in own for record in records]
    if crossing := sum((not side) in known for side, known in zip(is_test, sides, strict=True)):
        logger.warning(
            f"{crossing:,} reports, or their patients, are in the test part of one task of this suite and labelled in "
            "another, where participants can read them. Import all tasks of a table with the same --group, and first "
            "the one with most labels; or give this task a suite of its own."
        )
    elif shared := sum(map(bool, sides)):
        logger.info(f"{shared:,} reports, or their patients, are in other tasks too, and stay on the same side")
    return [record for record, side in zip(records, is_test, strict=True) if side]


def _sides_elsewhere(records: Sequence[Record], suite: Suite, key: TaskKey) -> list[set[bool]]:
    """For each record, whether other tasks have it in their test part (True), labelled (False), both or not at all."""
    traits = [{_text_trait(record.cells), *_traits(key, record.id, record.group)} for record in records]
    ours, found = set().union(*traits), defaultdict[Trait, set[bool]](set)
    for task, job in {job.task: job for job in jobs_in(suite.folder / "input")}.items():
        shared = [(trait, side) for trait, side in _texts_in(suite.job_folder(job)) if trait in ours]
        other = _read_key(key_file(suite, task))
        # Patient 17 of an unrelated table is someone else.
        if other and (shared or other.table == key.table):
            shared += [(trait, case.is_test) for case in other.cases for trait in _traits(other, case.id, case.group)]
        for trait, side in shared:
            found[trait].add(side)
    return [set().union(*(found.get(trait, ()) for trait in own)) for own in traits]


def _traits(key: TaskKey, report: str | None, group: str | None) -> list[Trait]:
    named = [(key.id_column, report), (key.group_column, group)]
    return [(fold(column), class_key(value)) for column, value in named if column and value and value.strip()]


def _text_trait(parts: Sequence[str]) -> Trait:
    """The same whether a task has the text whole or as words."""
    return "", fingerprint(["".join(fold("".join(parts)).split())])[0]


def _texts_in(job: Path) -> Iterator[tuple[Trait, bool]]:
    for name in SPLIT_FILES:
        cases = read_json(job / name)
        for case in cases if isinstance(cases, list) else []:
            if isinstance(case, dict) and (text := case.get("text") or case.get("text_parts")):
                yield _text_trait([*map(str, text)] if isinstance(text, list) else [str(text)]), name == TEST_FILE


def _read_key(path: Path) -> TaskKey | None:
    try:
        return TaskKey.model_validate(read_json(path)) if path.exists() else None
    except ValidationError:
        raise InputError(f"{path}: damaged, or written by a newer release") from None
