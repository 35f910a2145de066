"""The reports of a user's table."""

import json
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime

from dragon_baseline.errors import InputError
from dragon_baseline.extraction.sections import Section, split_sections
from dragon_baseline.tables.dates import DateOrder, read_dates
from dragon_baseline.tables.table import Table

USUAL_ID, POSITION = "id", "row"  # without --id, a column `id` names the reports, or else their position


@dataclass(frozen=True)
class ClinicalReport:
    id: str
    parts: Sequence[tuple[str, str]]  # a heading, which may be empty, and a text
    patient: str = ""
    date: datetime | None = None

    @property
    def sections(self) -> list[Section]:
        return [section for heading, text in self.parts for section in split_sections(text, heading)]

    @property
    def is_empty(self) -> bool:
        return not any(sign.isalnum() for _, text in self.parts for sign in text)

    def verbatim(self, quote: str) -> str:
        """The quote as the report has it, or nothing. A model also sees the headings that we put before the parts."""
        spellings = [quote, *(quote.removeprefix(f"{heading}: ") for heading, _ in self.parts)]
        return next((own for own in spellings if any(own in text for _, text in self.parts)), "")


@dataclass(frozen=True)
class ReportColumns:
    text: Sequence[str]
    id: str | None = None
    patient: str | None = None
    date: str | None = None
    date_order: DateOrder | None = None

    @property
    def names(self) -> list[str]:
        return [name for name in (*self.text, self.id, self.patient, self.date) if name]


def id_column(table: Table, given: str | None) -> str | None:
    return table.columns[table.find(given or USUAL_ID)] if given or table.has(USUAL_ID) else None


def read_reports(table: Table, columns: ReportColumns) -> list[ClinicalReport]:
    texts = list(dict.fromkeys(map(table.find, columns.text)))
    ids, patients, dates = (
        table.find(name) if name else None for name in (id_column(table, columns.id), columns.patient, columns.date)
    )
    reports, date_cells = [], {}
    rows_by_id: dict[str, int] = {}
    for position, (number, cells) in enumerate(table.rows(), start=1):
        place = f"{table.source}: row {number}"
        for column in (ids, patients):
            if column is not None and not cells[column].strip():
                raise InputError(f"{place}: column {table.columns[column]!r} is empty")
        name = str(position) if ids is None else cells[ids].strip()
        if rows_by_id.setdefault(name, number) != number and ids is not None:
            raise InputError(f"{place}: column {table.columns[ids]!r} repeats the id of row {rows_by_id[name]}")
        if dates is not None:
            date_cells[f"{place}, column {table.columns[dates]!r}"] = cells[dates]
        parts = [part for at in texts for part in _parts(table.columns[at], cells[at], is_alone=len(texts) == 1)]
        reports.append(ClinicalReport(name, parts, "" if patients is None else cells[patients].strip()))
    if not reports:
        raise InputError(f"{table.source}: holds no report")
    if dates is None:
        return reports
    return [
        replace(own, date=date) for own, date in zip(reports, read_dates(date_cells, columns.date_order), strict=True)
    ]


def _parts(column: str, cell: str, *, is_alone: bool) -> list[tuple[str, str]]:
    """A cell is a text, or a JSON object from headings to texts."""
    if cell.lstrip().startswith("{"):
        with suppress(ValueError, RecursionError):
            sections = json.loads(cell)
            if all(isinstance(text, str | None) for text in sections.values()):
                return [(heading.strip(" :"), text) for heading, text in sections.items() if text]
    return [("" if is_alone else column, cell)] if cell.strip() else []
