"""Score yes/no fields. A data point is one field of one report."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from dragon_baseline.extraction.method import LEVELS, NO, UNKNOWN, YES
from dragon_baseline.extraction.scoring.statistics import Agreement, Detection, mcnemar
from dragon_baseline.metrics.intervals import Estimate, wilson

Point = tuple[str, str]  # a report's id, and a field
Labels = Mapping[Point, str | None]  # yes, no, unknown or a level of certainty; None for an empty cell


@dataclass(frozen=True)
class FindingScores:
    fields: dict[str, Detection]
    micro: Detection
    unknown_in_truth: int  # data points that are left out
    unknown_in_result: int
    empty_in_truth: int
    empty_in_result: int  # these count as no
    agreement: Agreement  # with unknown as a third label
    agreement_by_field: dict[str, Agreement]
    disagreements: list[dict[str, str]]
    same_level: Estimate | None  # where both sides give a level of certainty


@dataclass(frozen=True)
class Comparison:
    points: int
    only_first_right: int
    only_second_right: int
    mcnemar_p: float
    changes: list[dict[str, str]]


def amounts_to(label: str | None) -> str:
    return LEVELS.get(label, label) if label else NO


def score_findings(truth: Labels, result: Labels, fields: Sequence[str]) -> FindingScores:
    pairs = {point: (amounts_to(label), amounts_to(result[point])) for point, label in truth.items() if label}
    scored = {
        point: (true == YES, given == YES) for point, (true, given) in pairs.items() if UNKNOWN not in (true, given)
    }
    rated = {point: pair for point, pair in pairs.items() if result[point]}
    levels = [label == result[point] for point, label in truth.items() if label in LEVELS and result[point] in LEVELS]
    return FindingScores(
        fields={name: Detection.from_pairs(p for (_, own), p in scored.items() if own == name) for name in fields},
        micro=Detection.from_pairs(scored.values()),
        unknown_in_truth=sum(true == UNKNOWN for true, _ in pairs.values()),
        unknown_in_result=sum(given == UNKNOWN != true for true, given in pairs.values()),
        empty_in_truth=len(truth) - len(pairs),
        empty_in_result=len(pairs) - len(rated),
        agreement=Agreement.from_pairs(list(rated.values())),
        agreement_by_field={
            name: Agreement.from_pairs([pair for (_, own), pair in rated.items() if own == name]) for name in fields
        },
        disagreements=[_listed(point, ("truth", "answer"), own) for point, own in rated.items() if own[0] != own[1]],
        same_level=wilson(sum(levels), len(levels)),
    )


def compare(truth: Labels, first: Labels, second: Labels) -> Comparison:
    """Test on the data points that no side calls unknown, and list every answer that changed."""
    triples = {point: [amounts_to(own[point]) for own in (truth, first, second)] for point in truth if truth[point]}
    known = [triple for triple in triples.values() if UNKNOWN not in triple]
    only_first = sum(true == one != other for true, one, other in known)
    only_second = sum(true == other != one for true, one, other in known)
    changes = [_listed(point, ("truth", "first", "second"), own) for point, own in triples.items() if own[1] != own[2]]
    return Comparison(len(known), only_first, only_second, mcnemar(only_first, only_second), changes)


def _listed(point: Point, sides: Sequence[str], labels: Sequence[str]) -> dict[str, str]:
    return dict(zip(("id", "field", *sides), (*point, *labels), strict=True))
