"""A saved model as a source of answers."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import starmap
from typing import Any

from dragon_baseline.answers.answer import Answer, Answered, Output, Source
from dragon_baseline.answers.applying import choose_table
from dragon_baseline.answers.archive import Archive, ReportRow, ResultOptions
from dragon_baseline.answers.table import CONFIDENCE, NO_TEXT, NOTE, SOURCE, ResultTable
from dragon_baseline.errors import InputError
from dragon_baseline.extraction.ranking.document import Document
from dragon_baseline.fields.field import Kind
from dragon_baseline.fields.rows import PHRASE, Items
from dragon_baseline.fields.yes_no import YES
from dragon_baseline.log import logger
from dragon_baseline.models.description import Description
from dragon_baseline.models.drift import Drift
from dragon_baseline.models.entity_tables import EntityTable, ReplacedTable
from dragon_baseline.models.findings import Finding, to_answer
from dragon_baseline.models.saved_model import SavedModel
from dragon_baseline.runtime.hardware import count_processes
from dragon_baseline.tables.table import Table
from dragon_baseline.tables.writing import Cell
from dragon_baseline.text.places import Cells, Place

FIRST_CHUNK, LARGEST_CHUNK = 2_000, 100_000  # characters
NO_REPLY = "the language model gave no answer"
PLACE = ("evidence_start", "evidence_end", "evidence_column")


class ModelSource(Source):
    largest_chunk = LARGEST_CHUNK

    def __init__(self, model: SavedModel, text_columns: Sequence[str], *, evidence: bool) -> None:
        self.model = model
        self.description = model.description
        self._text_columns = text_columns
        self._evidence = evidence
        self.notes, self.chunk_size = [NOTE], FIRST_CHUNK
        self._drift = Drift(model.profile)
        # Each output has a part and a slot. A list as a whole has no slot, and comes before its items.
        self.slots: list[tuple[int, int | None]] = [
            (part, own)
            for part, slot in self.description.slots
            for own in [*[None] * (slot == 0 and self.description.parts[part].labels.kind is Kind.LIST), slot]
        ]
        self.outputs = list(starmap(self._output, self.slots))
        for reader in (own.reader for own in self.description.ranked):
            details = [CONFIDENCE, *self._evidence_details(reader.field.kind), SOURCE]
            self.outputs.append(Output(reader.name, reader.field, details, is_calibrated=True))
        self.date_order = self.description.date_order

    def _evidence_details(self, kind: Kind) -> list[str]:
        if kind in (Kind.ENTITIES, Kind.LIST):
            return ["evidence"]
        return ["evidence", *PLACE[: 2 + (len(self._text_columns) > 1)]] * self._evidence

    def _output(self, part: int, slot: int | None) -> Output:
        labels = self.description.parts[part].labels
        if slot is None:
            return Output(labels.columns[0], Items.of(labels.columns[0]), [CONFIDENCE, SOURCE])
        is_yes_no = {own.labels.kind for own in self.description.parts} == {Kind.YES_NO} and not self.description.ranked
        evidence = self._evidence_details(labels.fields[slot][1].kind)
        details = [CONFIDENCE, *["probability"] * is_yes_no, *evidence, SOURCE]
        return Output(*labels.fields[slot], details, is_calibrated=True)

    def open(self) -> list[object]:
        return [[self.description.name, self._evidence]]

    def see(self, report: ReportRow) -> object:
        self._drift.see(report.cells)
        return super().see(report)

    def warnings(self) -> list[str]:
        return self._drift.warnings()

    def copies(self) -> tuple["ModelSource", int]:
        """An encoder keeps the cores or a GPU busy by itself, and a copy of it on each core was slower."""
        used = [one for part in self.description.parts if part.making for one in part.making.ingredients]
        if self.description.is_first_format or any(one.name != "sparse" for one in used):
            return self, 1
        alone = SavedModel(self.model.folder, self.model.settings)
        return ModelSource(alone, self._text_columns, evidence=self._evidence), count_processes(self.model.settings)

    def size_of(self, unit: ReportRow) -> int:
        return 50 + sum(map(len, unit.cells))

    def work(self, units: Sequence[ReportRow]) -> list[Any]:
        written = [at for at, report in enumerate(units) if any(map(str.strip, report.cells))]
        found: list[Any] = (
            self.model.findings([units[at].cells for at in written], evidence=self._evidence) if written else []
        )
        if ranked := self.description.ranked:
            documents = (Document.of(units[at], self.description.texts.columns) for at in written)
            answers = ([part.answer(document) for part in ranked] for document in documents)
            found = [
                None if own is None else {"found": own, "ranked": more}
                for own, more in zip(found, answers, strict=True)
            ]
        return list(map(dict(zip(written, found, strict=True)).get, range(len(units))))

    def restore(self, report: ReportRow, record: Any) -> Answered:
        if record is None:
            note = NO_REPLY if any(map(str.strip, report.cells)) else NO_TEXT
            return Answered(report, [None] * len(self.outputs), {NOTE: note})
        record, ranked = (record["found"], record["ranked"]) if isinstance(record, dict) else (record, [])
        findings = [
            Finding(answer, confidence, place and Place(*place), *part) for answer, confidence, place, *part in record
        ]
        by_part = [[one for one in findings if one.part == part] for part in range(len(self.description.parts))]
        answers = [self._answer(part, slot, by_part[part], report.cells) for part, slot in self.slots]
        return Answered(report, [*answers, *(self._with_place(Answer.from_json(own)) for own in ranked)])

    def _answer(self, at: int, slot: int | None, findings: Sequence[Finding], cells: Cells) -> Answer:
        part = self.description.parts[at]
        if slot is None:
            items = [
                {PHRASE: own.name} for own, one in zip(part.labels.slots, findings, strict=True) if one.answer == YES
            ]
            return Answer(items, round(min(one.confidence for one in findings), 4))
        own = findings if part.labels.kind is Kind.ENTITIES else [findings[slot]]
        answer = to_answer(part.labels, slot, own, cells, part.threshold(slot) or 0.0)
        confidence = answer.confidence or 0.0
        return self._with_place(answer, probability=round(confidence if answer.value else 1 - confidence, 4))

    def _with_place(self, answer: Answer, **details: Cell) -> Answer:
        if place := answer.place:
            details |= zip(PLACE, [place.start, place.end, self._text_columns[place.column]], strict=True)
        return answer._replace(details=details)


def text_columns(description: Description, given: Sequence[str]) -> Sequence[str]:
    own = description.texts.columns
    if given and len(given) != len(own):
        raise InputError(f"The model reads {len(own)} text columns, like {', '.join(own)}, but got {len(given)}")
    return given or own


def with_date(description: Description, table: Table, options: ResultOptions) -> ResultOptions:
    """A model that worked out dates such as `yesterday` finds the reports' own dates where it did in training."""
    if options.date or not description.date_column:
        return options
    if not table.has(description.date_column):
        logger.warning(f"The table has no column {description.date_column!r}, so dates such as `yesterday` are missed.")
        return options
    return replace(options, date=description.date_column)


def prepare_predicting(
    model: SavedModel,
    table: Table,
    options: ResultOptions,
    *,
    text: Sequence[str] = (),
    id_column: str | None = None,
    evidence: bool = True,
    replacing: bool = False,
) -> ResultTable:
    description = model.description
    if options.review and description.is_first_format:
        raise InputError("This model was saved before there were thresholds for --review; fit it again")
    if not id_column and description.id_column and table.has(description.id_column):
        id_column = description.id_column
    archive = Archive(table, text_columns(description, text), id_column, with_date(description, table, options))
    source = ModelSource(model, archive.text_columns, evidence=evidence and not replacing)
    if replacing:
        return ReplacedTable(source, archive)
    has_row_each = description.only_finds_entities and not (options.keep_columns or options.per)
    return (EntityTable if has_row_each else choose_table)(source, archive)
