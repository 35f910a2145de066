"""Seeded, stratified splits that keep a patient's reports, and copies of a text, on one side."""

import warnings
from collections import Counter
from collections.abc import Hashable, Sequence
from functools import lru_cache

import numpy as np
from scipy.cluster.hierarchy import DisjointSet
from sklearn.model_selection import StratifiedGroupKFold

from dragon_baseline.errors import InputError
from dragon_baseline.labelled.near_copies import find_near_copies
from dragon_baseline.labelled.records import Labelled, Record
from dragon_baseline.labelled.texts import Texts
from dragon_baseline.tables.cells import class_key
from dragon_baseline.tables.table import fold
from dragon_baseline.task.labels import LabelType
from dragon_baseline.task.spans import find_spans

FOLDS = 5  # the test part is a fifth, and the rest is cut into five folds
LARGEST_CHAIN = 8  # of reports that near copies link, or templated reports would become one group

_near_copies = lru_cache(maxsize=1)(find_near_copies)  # a command asks for the groups several times


def split(labelled: Labelled, seed: int) -> tuple[list[list[Record]], list[Record]]:
    """The five folds for training and validation, and the test part."""
    test = cross_folds(labelled, seed)[0]
    return fold_rest(labelled, test, seed), test


def cross_folds(labelled: Labelled, seed: int) -> list[list[Record]]:
    """All records in five parts."""
    return fold_rest(labelled, [], seed)


def fold_rest(labelled: Labelled, test: Sequence[Record], seed: int) -> list[list[Record]]:
    """The records outside the test part, in five parts."""
    records, held_out = labelled.records, {record.case.uid for record in test}
    groups, strata = find_groups(labelled.records, labelled.texts), find_strata(records, labelled.labels.label_type)
    members = np.flatnonzero([record.case.uid not in held_out for record in records])
    if len(set(groups)) < 2 * FOLDS or len(set(groups[members])) < FOLDS:
        raise InputError(
            f"The reports form {len(set(groups))} groups, by --group and by repeated texts, "
            f"and it takes {2 * FOLDS} to split them honestly"
        )
    return [[records[index] for index in fold] for fold in _stratify(members, groups, strata, seed)]


def _stratify(members: np.ndarray, groups: np.ndarray, strata: np.ndarray, seed: int) -> list[np.ndarray]:
    counts = np.bincount(strata[members])
    # Strata that are too small to be spread over the folds count as one.
    pooled = np.where(counts[strata[members]] >= FOLDS, strata[members], -1)
    splitter = StratifiedGroupKFold(FOLDS, shuffle=True, random_state=seed)
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        parts = [members[part] for _, part in splitter.split(members, pooled, groups[members])]
    if not all(map(len, parts)):
        raise InputError("A few groups hold nearly all reports, so they cannot be split honestly")
    # The largest group always lands in the first part. The part that is held out should be a usual one.
    return sorted(parts, key=lambda part: np.bincount(groups[part]).max() > 0.25 * len(part))


def find_groups(records: Sequence[Record], read_as: Texts) -> np.ndarray:
    """In a pair, the report counts without its question."""
    texts = [max(record.cells, key=len) if read_as.is_pair else " ".join(record.cells) for record in records]
    return link_reports(texts, [record.group for record in records])


def link_reports(texts: Sequence[str], patients: Sequence[str]) -> np.ndarray:
    """A number for each report, which it shares with its patient's other reports and with its copies."""
    linked, first = DisjointSet(range(len(texts))), dict[tuple[str, str], int]()
    for index, (text, patient) in enumerate(zip(texts, patients, strict=True)):
        for key in [("text", fold(text)), ("patient", class_key(patient))]:
            if key[1]:
                linked.merge(index, first.setdefault(key, index))
    distinct = {text: index for (kind, text), index in first.items() if kind == "text"}
    places = list(distinct.values())
    for text_at, copy_at in _near_copies(tuple(distinct)):
        one, other = places[text_at], places[copy_at]
        # Two known patients are two, however alike their reports are.
        are_known = all(patients[index].strip() for index in (one, other))
        if not are_known and linked.subset_size(one) + linked.subset_size(other) <= LARGEST_CHAIN:
            linked.merge(one, other)
    numbers: dict[int, int] = {}
    return np.array([numbers.setdefault(linked[index], len(numbers)) for index in range(len(texts))], dtype=int)


def find_strata(records: Sequence[Record], label_type: LabelType) -> np.ndarray:
    """A report goes by the rarest thing in its label, and a number by its quartile or by its absence."""
    labels = [record.case.label for record in records]
    if label_type.is_number:
        stated = [[value for value in label_type.to_slots(label) if value is not None] for label in labels]
        sizes = np.array([np.mean(own) if own else np.nan for own in stated])
        quartiles = np.nanquantile(sizes, [0.25, 0.5, 0.75]) if any(stated) else np.zeros(3)
        return np.where(np.isnan(sizes), 4, np.searchsorted(quartiles, sizes))
    held: list[list[Hashable]] = [
        [span.type for span in find_spans(label)] if label_type.is_tags else [*enumerate(label_type.to_slots(label))]
        for label in labels
    ]
    counts = Counter(thing for things in held for thing in things)
    rarest = [str(min(things, key=counts.__getitem__, default="")) for things in held]
    return np.unique(rarest, return_inverse=True)[1]
