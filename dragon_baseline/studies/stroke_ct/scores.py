"""Yes/no fields as Wihl et al. score them. A data point is one field of one report, and all count as independent."""

from collections.abc import Mapping, Sequence
from dataclasses import astuple, dataclass
from itertools import starmap
from typing import Self

from scipy.stats import binomtest

from dragon_baseline.fields.yes_no import LEVELS, NO, UNKNOWN
from dragon_baseline.metrics.intervals import Estimate
from dragon_baseline.metrics.slots import kappa
from dragon_baseline.scoring.rates import Rates
from dragon_baseline.studies.formulas import harmonic_mean, mean

Point = tuple[str, str]  # a report's id, and a field
Ratings = Mapping[Point, str | None]  # yes, no, unknown or a level of certainty; None for an empty cell


@dataclass(frozen=True)
class Detection:
    """The intervals are Wilson's. That of F1 is the F1 of the two lower and of the two upper bounds."""

    precision: Estimate | None
    recall: Estimate | None
    f1_of_bounds: Estimate | None

    @classmethod
    def of(cls, rates: Rates) -> Self:
        found = rates.true_positives
        precision, recall = wilson(found, found + rates.false_positives), wilson(found, rates.labelled)
        ends = zip(*(astuple(side or Estimate(0, 0, 1)) for side in (precision, recall)), strict=True)
        return cls(precision, recall, Estimate(*starmap(harmonic_mean, ends)) if precision or recall else None)


@dataclass(frozen=True)
class RaterAgreement:
    """With unknown as a third label."""

    points: int
    observed: float | None
    by_chance: float | None
    kappa: float | None

    @classmethod
    def of(cls, pairs: Sequence[tuple[str, str]]) -> Self:
        if not pairs:
            return cls(0, None, None, None)
        first, second = zip(*pairs, strict=True)
        by_chance = sum(first.count(label) * second.count(label) for label in set(first)) / len(pairs) ** 2
        cohen = None if by_chance == 1 else kappa(first, second, linear=False)
        return cls(len(pairs), mean(one == other for one, other in pairs), by_chance, cohen)


@dataclass(frozen=True)
class FindingScores:
    unknown_in_truth: int  # data points that are left out
    unknown_in_result: int
    empty_in_truth: int
    empty_in_result: int  # these count as no
    agreement: RaterAgreement
    agreement_by_field: dict[str, RaterAgreement]
    disagreements: list[dict[str, str]]
    same_level: Estimate | None  # where both sides give a level of certainty


@dataclass(frozen=True)
class Comparison:
    points: int
    only_first_right: int
    only_second_right: int
    mcnemar_p: float
    changes: list[dict[str, str]]


def wilson(successes: int, trials: int) -> Estimate | None:
    return (
        Estimate(successes / trials, *map(float, binomtest(successes, trials).proportion_ci(method="wilson")))
        if trials
        else None
    )


def mcnemar(only_first_right: int, only_second_right: int) -> float:
    """The exact two-sided p."""
    discordant = only_first_right + only_second_right
    return float(binomtest(only_first_right, discordant).pvalue) if discordant else 1.0


def amounts_to(label: str | None) -> str:
    return LEVELS.get(label, label) if label else NO


def score_findings(truth: Ratings, result: Ratings, fields: Sequence[str]) -> FindingScores:
    pairs = {point: (amounts_to(label), amounts_to(result[point])) for point, label in truth.items() if label}
    rated = {point: pair for point, pair in pairs.items() if result[point]}
    levels = [label == result[point] for point, label in truth.items() if label in LEVELS and result[point] in LEVELS]
    return FindingScores(
        unknown_in_truth=sum(true == UNKNOWN for true, _ in pairs.values()),
        unknown_in_result=sum(given == UNKNOWN != true for true, given in pairs.values()),
        empty_in_truth=len(truth) - len(pairs),
        empty_in_result=len(pairs) - len(rated),
        agreement=RaterAgreement.of(list(rated.values())),
        agreement_by_field={
            name: RaterAgreement.of([pair for (_, own), pair in rated.items() if own == name]) for name in fields
        },
        disagreements=[_listed(point, ("truth", "answer"), own) for point, own in rated.items() if own[0] != own[1]],
        same_level=wilson(sum(levels), len(levels)),
    )


def compare(truth: Ratings, first: Ratings, second: Ratings) -> Comparison:
    """Test on the data points that no side calls unknown, and list every answer that changed."""
    triples = {point: [amounts_to(own[point]) for own in (truth, first, second)] for point in truth if truth[point]}
    known = [triple for triple in triples.values() if UNKNOWN not in triple]
    only_first = sum(true == one != other for true, one, other in known)
    only_second = sum(true == other != one for true, one, other in known)
    changes = [_listed(point, ("truth", "first", "second"), own) for point, own in triples.items() if own[1] != own[2]]
    return Comparison(len(known), only_first, only_second, mcnemar(only_first, only_second), changes)


def _listed(point: Point, sides: Sequence[str], labels: Sequence[str]) -> dict[str, str]:
    return dict(zip(("id", "field", *sides), (*point, *labels), strict=True))
