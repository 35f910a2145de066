"""The result of `predict --per`: a row for each patient, with the reports to check and how common each answer is."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from dragon_baseline.models.prevalence import Prevalence, patient_prevalence
from dragon_baseline.models.results import REVIEW, ResultLayout
from dragon_baseline.tables.labels import Kind
from dragon_baseline.tables.per_patient import (
    PatientLabel,
    PatientReport,
    Rule,
    find_answers,
    per_patient,
    unique_names,
)
from dragon_baseline.tables.table import fold
from dragon_baseline.tables.writing import Value


class PatientResult:
    def __init__(
        self, layout: ResultLayout, column: str, labels: Sequence[PatientLabel], reports: Iterable[PatientReport]
    ) -> None:
        self._layout, self._labels, self._answers_at = layout, labels, find_answers(labels)
        self._doubtful: dict[str, list[str]] = defaultdict(list)  # the ids of reports, by patient
        self._yeses: dict[tuple[str, str], list[str]] = defaultdict(list)  # by patient and label
        self.columns, rows = per_patient(column, labels, self._noting(reports) if layout.review else reports)
        self.rows = list(rows)
        if layout.review:
            self.columns = unique_names([*self.columns, REVIEW])
            self.rows = [[*row, self._to_review(row)] for row in self.rows]

    def prevalence(self) -> list[Prevalence]:
        figures = [own for own in self._layout.description.figures if own.kind is not Kind.ENTITIES]
        reports = sum(int(row[1] or 0) for row in self.rows)
        return [
            found
            for own, label, at in zip(figures, self._labels, self._answers_at, strict=False)
            for found in patient_prevalence(own, [row[at] for row in self.rows], reports, is_any=label.rule is Rule.ANY)
        ]

    def _noting(self, reports: Iterable[PatientReport]) -> Iterator[PatientReport]:
        review = self._layout.columns([])[list(self._layout.names).index(REVIEW)]
        for report in reports:
            if report.cells[review]:
                self._doubtful[fold(report.patient)].append(str(report.id))
            for label in self._labels:
                if label.rule is Rule.ANY and report.cells[label.name] == label.ranks[1]:
                    self._yeses[fold(report.patient), label.name].append(str(report.id))
            yield report

    def _to_review(self, row: Sequence[Value]) -> str | None:
        """The doubtful reports, and those whose yes was too weak to count."""
        patient = fold(str(row[0]))
        overruled = [
            report
            for label, at in zip(self._labels, self._answers_at, strict=True)
            if label.rule is Rule.ANY and row[at] == label.ranks[0]
            for report in self._yeses.get((patient, label.name), [])
        ]
        return "; ".join(sorted({*self._doubtful.get(patient, []), *overruled})) or None
