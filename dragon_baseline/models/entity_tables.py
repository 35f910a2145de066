"""Two results that only a model of entities gives: a row for each entity, and the reports with theirs replaced."""

from dragon_baseline.answers.answer import Answered, Source
from dragon_baseline.answers.archive import Archive
from dragon_baseline.answers.table import CONFIDENCE, NOTE, ResultTable, unique_names
from dragon_baseline.errors import InputError
from dragon_baseline.fields.field import Kind
from dragon_baseline.models.replacing import replace_entities
from dragon_baseline.tables.writing import Cell


class EntityTable(ResultTable):
    """A report without entities gets one empty row."""

    @property
    def columns(self) -> list[str]:
        return unique_names([*self.own, "type", CONFIDENCE, "evidence", "evidence_start", "evidence_end", *self.notes])

    def rows(self, answered: Answered) -> list[list[Cell]]:
        report, (answer,), notes = answered
        rows: list[list[Cell]] = []
        for one in answer.items if answer else []:
            start, end, name = one.value
            review = [self.outputs[0].name if one.needs_review else None] * self.archive.options.review
            rows.append([report.id, name, one.confidence, one.evidence, start, end, *review, None])
        return rows or [[report.id, *[None] * (len(self.columns) - 2), notes.get(NOTE)]]


class ReplacedTable(ResultTable):
    def __init__(self, source: Source, archive: Archive) -> None:
        super().__init__(source, archive)
        options = archive.options
        if options.keep_columns or options.per:
            raise InputError("--replace, --keep-columns and --per each ask for another kind of result; choose one")
        if options.review or all(output.field.kind is not Kind.ENTITIES for output in self.outputs):
            raise InputError("--replace takes a model that finds entities, and does not go with --review")

    @property
    def columns(self) -> list[str]:
        return unique_names([*self.own, self.archive.text_columns[0], "entities", NOTE])

    def rows(self, answered: Answered) -> list[list[Cell]]:
        report, answers, notes = answered
        if notes:  # a report that was not read must not pass for one without entities
            return [[report.id, None, None, notes[NOTE]]]
        entities = [one.value for answer in answers if answer for one in answer.items]
        return [[report.id, replace_entities(report.cells[0], entities), len(entities), None]]
