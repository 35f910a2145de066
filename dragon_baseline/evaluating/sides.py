"""One table of an evaluation, read by the ids of its reports."""

from collections.abc import Mapping
from functools import cached_property

from dragon_baseline.answers.answer import MODEL, Answer
from dragon_baseline.answers.reading import find_sources, with_not_stated
from dragon_baseline.errors import InputError, errors_at
from dragon_baseline.evaluating.matching import RowsById, find_column, find_confidence
from dragon_baseline.fields.columns import NO_OPTIONS, NOT_STATED, Column, LabelOptions
from dragon_baseline.fields.field import Field, Kind, Value
from dragon_baseline.fields.schema import EVIDENCE
from dragon_baseline.fields.yes_no import NO, UNKNOWN, YES, read_level
from dragon_baseline.log import logger
from dragon_baseline.studies.stroke_ct.scores import Point, Ratings
from dragon_baseline.tables.cells import class_key
from dragon_baseline.tables.table import Table
from dragon_baseline.tables.writing import unescaped
from dragon_baseline.text.quantities import readings


class Side:
    def __init__(
        self, table: Table, rows: RowsById, fields: Mapping[str, Field], options: LabelOptions, *, is_truth: bool
    ) -> None:
        found = {name: find_column(table, name, field, is_truth=is_truth) for name, field in fields.items()}
        self._at = {name: table.find(name) if at is None else at for name, at in found.items()}
        self.table = with_not_stated(table, [table.columns[at] for at in self._at.values()]) if is_truth else table
        self.rows, self._cells, self._is_truth = rows, dict(self.table.rows()), is_truth
        self._options = options if is_truth else NO_OPTIONS
        self.fields, self.values = dict(fields), dict[str, dict[str, Value]]()
        for name in fields:
            with errors_at(f"{table.source}: column {table.columns[self._at[name]]!r}"):
                self._read(name)

    def cells(self, column: str | int) -> dict[str, str]:
        at = self.table.find(column) if isinstance(column, str) else column
        return {report: unescaped(self._cells[row][at]).strip() for report, row in self.rows.items()}

    def _read(self, name: str) -> None:
        field, cells = self.fields[name], {row: own[self._at[name]] for row, own in self._cells.items()}
        if self._is_truth:
            column = Column.of(name, cells, self._options)
        else:  # a result that gives no answer has found nothing
            column = Column(name, {row: unescaped(cell) if cell.strip() else NOT_STATED for row, cell in cells.items()})
        if field.kind is Kind.NUMBER and self._is_truth:
            field = self.fields[name] = field.fitted_to(column)
        values = field.read_labels(column)
        if field.kind is Kind.LIST and all(values.values()):  # no cell says `none`, so an empty one does
            values |= {row: [] for row in column.empty}
        self.values[name] = {report: values[row] for report, row in self.rows.items() if row in values}
        if unlabelled := [row for row in self.rows.values() if row not in column.cells and row not in values]:
            problem = f"Not scored for {name}: {len(unlabelled)} reports that have no label in {self.table.source}."
            has_empty = not set(unlabelled).isdisjoint(column.empty)
            logger.warning(problem + " If an empty cell is an answer, say which with --empty-as." * has_empty)

    def has_offsets(self, name: str) -> bool:
        """Whether phrases are given by their places, and not by their words."""
        values = self.values[name].values() if self.fields[name].kind is Kind.ENTITIES else []
        return any(isinstance(item, list) for value in values for item in value)

    def answers(self, name: str, truth: "Side") -> dict[str, Answer]:
        """With phrases in the form that the truth has."""
        at, values = self._at[name], self.values[name]
        if self.has_offsets(name) and not truth.has_offsets(name):
            values = {report: cell.split("; ") if cell else [] for report, cell in self.cells(name + EVIDENCE).items()}
        elif truth.has_offsets(name) and not self.has_offsets(name) and any(values.values()):
            raise InputError(
                f"{self.table.source} quotes {name}, but {truth.table.source} gives offsets; quote there too"
            )
        confidences = {} if (beside := find_confidence(self.table, at)) is None else self.cells(beside)
        numbers = {report: own[0] for report, cell in confidences.items() if (own := readings(cell)) and own[0] <= 1}
        source_of = find_sources(self.table, self.table.columns[at]) or (lambda _: MODEL)
        return {
            report: Answer(value, numbers.get(report), source=source_of(self._cells[self.rows[report]]))
            for report, value in values.items()
        }

    @cached_property
    def ratings(self) -> Ratings:
        """Of the yes/no fields."""
        ratings: dict[Point, str | None] = {}
        for name in (name for name, field in self.fields.items() if field.kind is Kind.YES_NO):
            for report, cell in self.cells(self._at[name]).items():
                said = {True: YES, False: NO, None: UNKNOWN}[self.values[name].get(report)]
                is_given = cell or (self._is_truth and report in self.values[name])
                is_marked = class_key(cell) in map(class_key, self._options.missing)
                ratings[report, name] = (read_level(cell) or said) if is_given and not is_marked else None
        return ratings
