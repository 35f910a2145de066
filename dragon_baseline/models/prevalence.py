"""How common each label is among new reports, corrected for the model's errors."""

from collections import Counter
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from dragon_baseline.answers.applying import Applied
from dragon_baseline.answers.patients import PatientTable
from dragon_baseline.fields.field import Rule
from dragon_baseline.metrics.intervals import Estimate, clopper_pearson, percentile_interval
from dragon_baseline.models.description import Description
from dragon_baseline.scoring.figures import LabelFigures
from dragon_baseline.scoring.rates import Rates

DRAWS = 4_000
LEAST_SKILL = 0.1  # sensitivity + specificity - 1; the correction divides by it
ALIKE = 1.5  # the most that patients' mean numbers of reports may differ by, as a factor


class Prevalence(NamedTuple):
    label: str
    answer: str
    answered: int  # how many reports, or patients, got this answer
    share: float
    corrected: Estimate | None  # None where the model is too weak, or too little tested, to correct for


def estimate_prevalence(description: Description, applied: Applied) -> list[Prevalence]:
    """For yes and for each class. A patient's errors depend on their number of reports, and on the rule."""
    table, estimates = applied.table, []
    by_name = {own.name: own for own in description.figures}
    for at, (output, counts) in enumerate(zip(table.outputs, applied.counts, strict=True)):
        spelled = Counter({output.field.spell(value): count for value, count in counts.items()})
        if not (total := counts.total()) or not (figures := by_name.get(output.name)):
            continue
        for rates in figures.classes:
            errors: Rates | None = rates
            if isinstance(table, PatientTable):
                errors = (
                    _rates_of_like_patients(figures, applied.reports / total) if table.rules[at] is Rule.ANY else None
                )
            count = spelled[rates.name]
            estimates.append(
                Prevalence(
                    output.name, rates.name, count, count / total, correct(count, total, errors) if errors else None
                )
            )
    return estimates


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
    sensitivity = _draw(beta, rates.true_positives, rates.false_negatives, rates.sensitivity)
    specificity = _draw(beta, rates.true_negatives or 0, rates.false_positives, rates.specificity)
    skill = rates.sensitivity.value + rates.specificity.value - 1
    if min(skill, np.quantile(sensitivity + specificity - 1, 0.025)) < LEAST_SKILL:
        return None
    drawn = (share + specificity - 1) / np.maximum(sensitivity + specificity - 1, 1e-6)
    value = (count / total + rates.specificity.value - 1) / skill
    return percentile_interval(min(max(value, 0.0), 1.0), drawn.clip(0, 1))


def _draw(beta: Callable[..., np.ndarray], right: int, wrong: int, stated: Estimate) -> np.ndarray:
    """Likely values of a rate. Its counts are worth less as far as its interval was widened for patients and folds."""
    plain = clopper_pearson(right, right + wrong)
    worth = min((plain.high - plain.low) / (stated.high - stated.low), 1) ** 2
    return beta(worth * right + 0.5, worth * wrong + 0.5, DRAWS)
