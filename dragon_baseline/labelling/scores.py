"""The score that the page gives a model on the test reports."""

from collections.abc import Collection
from dataclasses import dataclass

from dragon_baseline.fields.field import Field, is_empty
from dragon_baseline.metrics.intervals import Estimate
from dragon_baseline.scoring.pairs import Pair, by_patient
from dragon_baseline.scoring.rates import rate_findings


@dataclass(frozen=True)
class FieldScore:
    metric: str
    estimate: Estimate | None  # None while neither side has found anything
    reports: int
    found: int  # reports in which either side found something. Only these count.


def score_field(field: Field, pairs: Collection[Pair]) -> FieldScore:
    found = sum(not (is_empty(pair.truth) and is_empty(pair.answer.value)) for pair in pairs)
    return FieldScore("F1", rate_findings(field, *by_patient(pairs)).f1, len(pairs), found)
