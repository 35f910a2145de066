"""How common each label is among new reports, corrected for the model's errors."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from dragon_baseline.metrics.intervals import Estimate, percentile_interval
from dragon_baseline.models.description import Description
from dragon_baseline.models.figures import LabelFigures, Rates
from dragon_baseline.models.saved_model import Finding
from dragon_baseline.tables.labels import Kind

DRAWS = 4_000
LEAST_SKILL = 0.1  # sensitivity + specificity - 1; the correction divides by it
ALIKE = 1.5  # the most that patients' mean numbers of reports may differ by, as a factor


class Prevalence(NamedTuple):
    label: str
    answer: str
    answered: int  # how many reports, or patients, got this answer
    share: float
    corrected: Estimate | None  # None where the model is too weak, or too little tested, to correct for


def estimate_prevalence(description: Description, answered: Iterable[Sequence[Finding]]) -> list[Prevalence]:
    """For yes and for each class. `answered` has the findings of each report."""
    if description.is_first_format:
        return []
    counts: Counter[tuple[int, int, object]] = Counter()
    counted = {at for at, part in enumerate(description.parts) if part.labels.kind not in (Kind.NUMBER, Kind.ENTITIES)}
    total = 0
    for findings in answered:
        total += 1
        for part in counted:
            own = (finding for finding in findings if finding.part == part)
            counts.update((part, slot, finding.answer) for slot, finding in enumerate(own))
    return [
        Prevalence(figures.name, rates.name, count, count / total, correct(count, total, rates))
        for (part, slot), figures in zip(description.slots, description.figures, strict=True)
        if part in counted and total
        for rates in figures.classes
        for count in [counts[part, slot, rates.name]]
    ]


def patient_prevalence(
    figures: LabelFigures, answers: Sequence[object], reports: int, *, is_any: bool
) -> list[Prevalence]:
    """`answers` has one label's answer for each patient. Errors depend on the number of reports, and on the rule."""
    counts = Counter(answer for answer in answers if answer is not None)
    if not (total := counts.total()) or figures.kind in (Kind.NUMBER, Kind.ENTITIES):
        return []
    alike = _rates_of_like_patients(figures, reports / len(answers)) if is_any else None
    return [
        Prevalence(figures.name, rates.name, count, count / total, correct(count, total, alike) if alike else None)
        for rates in figures.classes
        for count in [counts[rates.name]]
    ]


def _rates_of_like_patients(figures: LabelFigures, reports_each: float) -> Rates | None:
    if figures.patients and 1 / ALIKE <= figures.patients.reports_each / reports_each <= ALIKE:
        return figures.patients.rates
    return figures.classes[0] if reports_each <= ALIKE else None


def correct(count: int, total: int, rates: Rates) -> Estimate | None:
    """Rogan and Gladen's estimate. Its interval allows for chance in the count, the sensitivity and the specificity."""
    if not (rates.sensitivity and rates.specificity):
        return None
    beta = np.random.default_rng(0).beta
    # Jeffreys' prior, as a rate without a single error is still uncertain.
    share = beta(count + 0.5, total - count + 0.5, DRAWS)
    sensitivity = beta(rates.true_positives + 0.5, rates.false_negatives + 0.5, DRAWS)
    specificity = beta((rates.true_negatives or 0) + 0.5, rates.false_positives + 0.5, DRAWS)
    skill = rates.sensitivity.value + rates.specificity.value - 1
    if min(skill, np.quantile(sensitivity + specificity - 1, 0.025)) < LEAST_SKILL:
        return None
    drawn = (share + specificity - 1) / np.maximum(sensitivity + specificity - 1, 1e-6)
    value = (count / total + rates.specificity.value - 1) / skill
    return percentile_interval(min(max(value, 0.0), 1.0), drawn.clip(0, 1))
