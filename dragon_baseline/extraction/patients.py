"""`extract --per`: one row for each patient, from the rows of their reports."""

from collections.abc import Iterable, Iterator, Sequence

from dragon_baseline.errors import InputError
from dragon_baseline.extraction.extractor import Row
from dragon_baseline.extraction.method import NO, UNKNOWN, YES
from dragon_baseline.extraction.reports import ClinicalReport
from dragon_baseline.log import logger
from dragon_baseline.tables.per_patient import PatientLabel, PatientReport, Rule, choose_rules, per_patient
from dragon_baseline.tables.schema import CERTAINTY, EVIDENCE, PROBABILITY, FieldType, Schema

USUAL_RULES = {FieldType.YES_NO: Rule.ANY, FieldType.CHOICE: Rule.LATEST, FieldType.NUMBER: Rule.LARGEST}


class PatientSummary:
    """Checks the rules when it is made, so that a wrong one is refused before any report is read."""

    def __init__(self, schema: Schema, column: str, rules: Sequence[str], *, has_dates: bool) -> None:
        labels = [
            PatientLabel(
                name,
                USUAL_RULES[field.type],
                ranks=(NO, YES) if field.type is FieldType.YES_NO else field.choices,
                is_number=field.type is FieldType.NUMBER,
            )
            for name, field in schema.fields.items()
            if field.type in USUAL_RULES
        ]
        if not labels:
            raise InputError("--per needs a yes/no, choice or number field, and the schema has none")
        if lists := schema.named(FieldType.PHRASES, FieldType.ROWS):
            logger.warning(f"--per leaves out the fields that hold lists: {', '.join(lists)}")
        self._column, self._yes_no = column, schema.named(FieldType.YES_NO)
        self._labels = choose_rules(labels, rules, has_dates=has_dates)

    def __call__(
        self, columns: Sequence[str], reports: Sequence[ClinicalReport], rows: Iterable[Row]
    ) -> tuple[list[str], Iterator[list]]:
        endings = (CERTAINTY, PROBABILITY, EVIDENCE)
        labels = [
            label._replace(extras=[label.name + ending for ending in endings if label.name + ending in columns])
            for label in self._labels
        ]
        answered = (
            PatientReport(report.patient, report.id, report.date, self._without_unknown(row))
            for report, row in zip(reports, rows, strict=True)
        )
        return per_patient(self._column, labels, answered)

    def _without_unknown(self, row: Row) -> Row:
        return {column: value for column, value in row.items() if column not in self._yes_no or value != UNKNOWN}
