"""The sheet: the table's own columns, and for each field the answer of a person or else of a model."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from dragon_baseline.answers.answer import PERSON, Answer, Answered, Output, Source
from dragon_baseline.answers.applying import write_result
from dragon_baseline.answers.archive import Archive, ReportRow, ResultOptions
from dragon_baseline.answers.reading import OFFSETS, UNIT
from dragon_baseline.answers.table import USUAL_DETAILS, ResultTable, unique_names
from dragon_baseline.drafts import claim_free_name
from dragon_baseline.fields.columns import NOT_STATED
from dragon_baseline.fields.field import Field, Kind
from dragon_baseline.labelling.columns import NOTES, find_column
from dragon_baseline.labelling.readings import Reading
from dragon_baseline.labelling.study import Study
from dragon_baseline.labelling.values import quote
from dragon_baseline.tables.cell_types import guess_types, typed
from dragon_baseline.tables.table import Table
from dragon_baseline.tables.writing import EXCEL_CELL, Cell
from dragon_baseline.text.places import find_quote

SHEET_NAME, IN_TABLE = "labels", "_in_table"
READER, ENTERED, SECOND = "reader", "entered", "second"
CHUNK = 500  # reports

Guesser = Callable[[Sequence[int]], list[dict[str, Answer]]]  # for each report, its answers by field


class StudySource(Source):
    chunk_size = CHUNK

    def __init__(self, study: Study, guess: Guesser | None = None, basis: object = None) -> None:
        assert study.schema
        self.study, self._guess, self._basis = study, guess, basis
        has_seconds = bool(study.second_answers)
        self.outputs = [Output(name, own, _details(own, has_seconds)) for name, own in study.schema.fields.items()]
        self.notes = [*NOTES, *[f"{SECOND}_{note}" for note in NOTES] * has_seconds]
        self._reports = {row.number: report for row, report in study.rows() if report}

    @property
    def reads_dates(self) -> bool:
        return False  # Its model does, and knows their order.

    def open(self) -> list[object]:
        return [self._basis]

    def work(self, units: Sequence[ReportRow]) -> list[Any]:
        reports = [self._reports.get(unit.row.number, 0) for unit in units]
        wanted = [report for report in dict.fromkeys(reports) if report and self._lacks_a_field(report)]
        guesses = dict(zip(wanted, self._guess(wanted), strict=True)) if self._guess else {}
        return [guesses.get(report, {}) for report in reports]

    def _lacks_a_field(self, report: int) -> bool:
        return report not in self.study.answers or any(
            own.name not in self.study.answers[report].values for own in self.outputs
        )

    def restore(self, report: ReportRow, record: Any) -> Answered:
        number = self._reports.get(report.row.number, 0)
        first, second = self.study.answers.get(number), self.study.second_answers.get(number)
        answers = {name: Answer.from_json(own) for name, own in record.items()}
        answers |= {name: Answer(value, source=PERSON) for name, value in (first.values if first else {}).items()}
        has_phrases = number and any(own.field.kind is Kind.ENTITIES for own in self.outputs)
        text, shown = self.study.report(number).text if has_phrases else "", list[Answer | None]()
        for name, field, *_ in self.outputs:
            if (answer := answers.get(name)) is None:
                shown.append(None)
                continue
            details: dict[str, Cell] = {UNIT: field.unit, OFFSETS: answer.value}
            if first and name in first.credits:
                details |= zip((READER, ENTERED), first.credits[name], strict=True)
            if second and name in second.values:
                value = second.values[name]
                details[SECOND] = NOT_STATED if value is None else field.spell(quote(value, text))
            place = find_quote(report.cells, answer.evidence)
            shown.append(
                answer._replace(
                    value=quote(answer.value, text),
                    place=place,
                    items=answer.items if field.kind is Kind.LIST else (),
                    details=details,
                )
            )
        return Answered(report, shown, dict(zip(self.notes, [*_notes(first), *_notes(second)], strict=False)))


def _details(field: Field, has_seconds: bool) -> list[str]:
    of_type = [*[UNIT] * bool(field.unit), *[OFFSETS] * (field.kind is Kind.ENTITIES)]
    return [*of_type, *USUAL_DETAILS, READER, ENTERED, *[SECOND] * has_seconds]


def _notes(reading: Reading | None) -> list[Cell]:
    if reading is None:
        return [None] * len(NOTES)
    return ["; ".join(reading.readers), "yes" if reading.unsure else None, reading.note or None]


class SheetTable(ResultTable):
    """Here an answer is the label, so it takes its field's name, and the table's own column gives way."""

    def __init__(self, source: StudySource, archive: Archive) -> None:
        super().__init__(source, archive)
        types = source.study.about.types
        self._types = guess_types(row.cells for row, _ in source.study.rows()) if types is None else types
        self.own = []
        added = self.columns
        taken_over = {find_column(source.study, name, field) for name, field, *_ in self.outputs}
        own = [name + IN_TABLE * (at in taken_over or name in added) for at, name in enumerate(archive.table.columns)]
        self.own = [name and unique for name, unique in zip(own, unique_names(own), strict=True)]

    def own_cells(self, report: ReportRow) -> Sequence[Cell]:
        return [typed(cell, self._types.get(at)) for at, cell in enumerate(report.row.cells)]


def open_archive(study: Study, options: ResultOptions, table: Table | None = None) -> Archive:
    id_column = None if study.about.id_at is None else study.about.columns[study.about.id_at]
    return Archive(table or study.table, study.text_columns, id_column, options)


def sheet_path(study: Study, stem: Path) -> Path:
    """A workbook, or CSV if a cell is too long for Excel. A sheet that someone has changed is left as it is."""
    fits_excel = all(len(cell) <= EXCEL_CELL for row, _ in study.rows() for cell in row.cells)
    return claim_free_name(stem.with_name(stem.name + (".xlsx" if fits_excel else ".csv")))


def write_own_labels(study: Study, stem: Path) -> Path:
    """Only the rows that people have answered."""
    labelled = replace(study.table, read=lambda: (row for row, report in study.rows() if report in study.answers))
    table = SheetTable(StudySource(study), open_archive(study, ResultOptions(), labelled))
    write_result(path := sheet_path(study, stem), table)
    return path
