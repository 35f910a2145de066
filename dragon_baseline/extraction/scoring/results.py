"""What `dragon evaluate` finds. It holds ids, labels and figures, and no report text."""

from dataclasses import asdict, dataclass, field
from typing import Any

from dragon_baseline.extraction.scoring.findings import Comparison, FindingScores
from dragon_baseline.extraction.scoring.values import ValueScores
from dragon_baseline.tables.schema import FieldType

FORMAT_VERSION = 1

Figures = dict[str, float | None]


@dataclass(frozen=True)
class PhraseScores:
    filled_cells: int  # in the truth
    published: Figures
    always_empty: Figures  # the published figures of an answer that says nothing
    non_empty: Figures  # the published figures where the truth says something
    sound: Figures


@dataclass(frozen=True)
class LunguageScore:
    score: float | None
    precision: float | None
    recall: float | None
    # An encoder finds `left` and `right` almost the same, so these count exact agreement on matched entities.
    same_status: float | None
    same_side: float | None
    only_in_truth: int  # units
    only_in_result: int
    units: dict[str, dict[str, float]]  # the score, precision and recall of each study or patient


@dataclass
class ResultScores:
    file: str
    findings: FindingScores | None = None
    against_first: Comparison | None = None
    phrases: dict[str, PhraseScores] = field(default_factory=dict)
    all_phrases: PhraseScores | None = None
    values: dict[str, ValueScores] = field(default_factory=dict)
    lunguagescore: dict[str, LunguageScore] = field(default_factory=dict)  # single and sequential


@dataclass(frozen=True)
class Evaluation:
    schema: str
    truth: str
    reports: int
    results: list[ResultScores]
    warnings: list[str]
    encoders: list[str] = field(default_factory=list)
    as_package: bool = False
    types: dict[str, FieldType] = field(default_factory=dict)  # of the fields; they are not stored

    def to_json(self) -> dict[str, Any]:
        return {"format_version": FORMAT_VERSION, **{key: own for key, own in asdict(self).items() if key != "types"}}
