"""What answers find and miss: sensitivity, specificity, predictive values and F1."""

from collections import Counter
from collections.abc import Callable, Sequence
from functools import partial
from itertools import chain, groupby
from operator import eq

import numpy as np
from pydantic import BaseModel

from dragon_baseline.answers.answer import MODEL
from dragon_baseline.answers.patients import patient_chance
from dragon_baseline.fields.columns import NOT_STATED
from dragon_baseline.fields.field import Field, Kind, Matches, Value
from dragon_baseline.fields.rows import Rows
from dragon_baseline.metrics.intervals import Estimate
from dragon_baseline.scoring.pairs import Pair
from dragon_baseline.scoring.scores import item_type, match_type, proportion
from dragon_baseline.tables.cells import class_key

MOST_CLASSES = 100
ALL, THINGS = "all", "things"


class Rates(BaseModel):
    """One class against all others, or one type of entity."""

    name: str
    true_positives: int
    false_positives: int
    false_negatives: int
    true_negatives: int | None  # entities have none
    sensitivity: Estimate | None
    specificity: Estimate | None
    ppv: Estimate | None
    npv: Estimate | None
    f1: Estimate | None

    @property
    def labelled(self) -> int:
        return self.true_positives + self.false_negatives


class PatientRates(BaseModel):
    """Of a yes or no for each patient, as `predict --per` gives it. A patient has it if any report has."""

    patients: int
    reports_each: float
    rates: Rates


def rate(name: str, is_true: np.ndarray, is_said: np.ndarray, patients: np.ndarray) -> Rates:
    def right_among(members: np.ndarray) -> Estimate | None:
        return proportion((is_true == is_said)[members], patients[members])

    # F1 is 2J / (1 + J), where J is a plain proportion. Its interval so stays between 0 and 1.
    overlap = right_among(is_true | is_said)
    return Rates(
        name=name,
        true_positives=int((is_true & is_said).sum()),
        false_positives=int((~is_true & is_said).sum()),
        false_negatives=int((is_true & ~is_said).sum()),
        true_negatives=int((~is_true & ~is_said).sum()),
        sensitivity=right_among(is_true),
        specificity=right_among(~is_true),
        ppv=right_among(is_said),
        npv=right_among(~is_said),
        f1=overlap and Estimate(*(2 * end / (1 + end) for end in (overlap.value, overlap.low, overlap.high))),
    )


def rate_matches(name: str, matches: Sequence[Matches], patients: np.ndarray) -> Rates:
    """From each report's things. What neither side names cannot be counted, so there are no true negatives."""
    counts = np.array(matches, dtype=int).reshape(-1)
    outcomes = np.repeat(np.arange(len(counts)), counts)  # each is a report's position, times three, plus its column
    rates = rate(name, outcomes % 3 != 2, outcomes % 3 != 1, patients[outcomes // 3])
    return rates.model_copy(update={"true_negatives": None, "specificity": None, "npv": None})


def rate_findings(field: Field, pairs: Sequence[Pair], patients: np.ndarray) -> Rates:
    """Of all that a field finds. A report that holds nothing by both accounts earns nothing.

    A wrong value is both a miss and a false alarm.
    """
    if field.kind is Kind.YES_NO:
        return rate(str(field.spell(True)), *_sides(pairs, bool), patients)
    return rate_matches(ALL, [field.match(pair.truth, pair.answer.value) for pair in pairs], patients)


def rate_classes(field: Field, pairs: Sequence[Pair], patients: np.ndarray) -> list[Rates]:
    """For yes or no the rates of yes, for classes and entities those of each, and for a value of its being stated."""
    if field.kind is Kind.YES_NO:
        return [rate_findings(field, pairs, patients)]
    if field.kind in (Kind.NUMBER, Kind.DATE):
        is_true, is_said = _sides(pairs, lambda value: value is not None)
        return [] if is_true.all() else [rate("stated", is_true, is_said, patients)]
    if field.kind is Kind.CLASSES:
        counts = Counter(pair.truth for pair in pairs)
        values = list(dict.fromkeys([*(own for own in field.choices if class_key(own) != NOT_STATED), *counts]))
        shown = set(sorted(values, key=lambda value: -counts[value])[:MOST_CLASSES])
        return [rate(str(field.spell(v)), *_sides(pairs, partial(eq, v)), patients) for v in values if v in shown]
    sides = [(pair.truth, pair.answer.value) for pair in pairs]
    if isinstance(field, Rows) and field.columns:
        paired = [len(field.pair(*own)) for own in sides]
        counts_of = [Matches(n, len(true) - n, len(given) - n) for n, (true, given) in zip(paired, sides, strict=True)]
        return [rate_matches(THINGS, counts_of, patients)]
    types = Counter(item_type(item) for own in sides for item in chain(*own))

    def matches(name: str) -> list[Matches]:
        return [match_type(field, name, *own) for own in sides]

    return [
        rate_matches(name, matches(name), patients) for name, _ in types.most_common(MOST_CLASSES) if len(types) > 1
    ]


def rate_patients(field: Field, pairs: Sequence[Pair], patients: np.ndarray) -> PatientRates | None:
    """For a yes or no with confidences, where patients have several reports."""
    each = [
        [pair._replace(rank=None) for _, pair in own]
        for _, own in groupby(zip(patients, pairs, strict=True), lambda one: one[0])
    ]
    if field.kind is not Kind.YES_NO or len(each) == len(pairs) or any(pair.chance is None for pair in pairs):
        return None
    if any(pair.answer.source != MODEL for pair in pairs):  # only a fitted model's confidences are combined so
        return None
    is_true = np.array([any(pair.truth for pair in own) for own in each])
    is_said = np.array([patient_chance([pair.chance or 0.0 for pair in own]) >= 0.5 for own in each])
    rates = rate(str(field.spell(True)), is_true, is_said, np.arange(len(each)))
    return PatientRates(patients=len(each), reports_each=len(pairs) / len(each), rates=rates)


def _sides(pairs: Sequence[Pair], test: Callable[[Value], bool]) -> tuple[np.ndarray, np.ndarray]:
    is_true, is_said = np.array([(test(one.truth), test(one.answer.value)) for one in pairs], bool).reshape(-1, 2).T
    return is_true, is_said
