"""What `dragon evaluate` finds. It holds ids, labels and figures, and no report text."""

from dataclasses import dataclass, field
from typing import Any

from pydantic_core import to_jsonable_python

from dragon_baseline.fields.field import Kind
from dragon_baseline.scoring.figures import LabelFigures
from dragon_baseline.scoring.rates import Rates
from dragon_baseline.scoring.subgroups import Subgroup
from dragon_baseline.studies.case_report.figures import PhraseScores
from dragon_baseline.studies.lunguage.scoring.score import LunguageScore
from dragon_baseline.studies.stroke_ct.scores import Comparison, Detection, FindingScores

FORMAT_VERSION = 1


@dataclass
class ResultScores:
    file: str
    overall: Subgroup | None = None
    subgroups: list[Subgroup] = field(default_factory=list)
    micro: Rates | None = None  # of all yes/no fields together
    findings: FindingScores | None = None
    against_first: Comparison | None = None
    phrases: dict[str, PhraseScores] = field(default_factory=dict)
    all_phrases: PhraseScores | None = None
    lunguagescore: dict[str, LunguageScore] = field(default_factory=dict)  # single and sequential

    @property
    def labels(self) -> list[LabelFigures]:
        return self.overall.labels if self.overall else []

    @property
    def yes_no_rates(self) -> dict[str, Rates]:
        return {own.name: own.findings for own in self.labels if own.kind is Kind.YES_NO and own.findings}

    def model_dump(self) -> dict[str, Any]:
        content = to_jsonable_python(self)
        del content["micro"]
        if self.micro:
            content["findings"]["fields"] = {name: _counts(rates) for name, rates in self.yes_no_rates.items()}
            content["findings"]["micro"] = _counts(self.micro)
        others = (own for own in self.labels if own.kind is not Kind.YES_NO and own.name not in self.phrases)
        return content | {"values": to_jsonable_python({own.name: _values(own) for own in others})}


@dataclass(frozen=True)
class Evaluation:
    schema: str
    truth: str
    reports: int
    results: list[ResultScores]
    warnings: list[str]
    encoders: list[str] = field(default_factory=list)
    as_package: bool = False

    def model_dump(self) -> dict[str, Any]:
        """The content of `dragon evaluate --json`."""
        return {"format_version": FORMAT_VERSION, **vars(self), "results": [own.model_dump() for own in self.results]}


def _counts(rates: Rates) -> Any:
    counts = rates.true_positives, rates.false_positives, rates.false_negatives, rates.true_negatives
    figures = {"precision": rates.ppv, "recall": rates.sensitivity, "f1": rates.f1, "stroke_ct": Detection.of(rates)}
    return to_jsonable_python(dict(zip(("tp", "fp", "fn", "tn"), counts, strict=True)) | figures)


def _values(figures: LabelFigures) -> dict[str, Any]:
    assert figures.findings
    return {
        "same_cell": figures.right,
        "precision": figures.findings.ppv,
        "recall": figures.findings.sensitivity,
        "kappa": figures.kappa and figures.kappa.value,
        "mean_absolute_error": figures.mean_error,
    }
