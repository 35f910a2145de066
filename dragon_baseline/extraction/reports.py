"""A report as the readers get it: in parts, with their headings."""

import json
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from typing import Self

from dragon_baseline.answers.archive import ReportRow
from dragon_baseline.text.dates import DateOrder
from dragon_baseline.text.sections import Section, split_sections


@dataclass(frozen=True)
class ClinicalReport:
    id: str
    parts: Sequence[tuple[str, str]]  # a heading, which may be empty, and a text
    patient: str = ""
    date: datetime | None = None
    date_order: DateOrder | None = None

    @classmethod
    def of(cls, report: ReportRow, columns: Sequence[str]) -> Self:
        cells = dict(zip(columns, report.cells, strict=True))
        parts = [part for name, cell in cells.items() for part in _parts(name, cell, is_alone=len(cells) == 1)]
        return cls(str(report.id).strip(), parts, report.patient, report.date, report.date_order)

    @property
    def key(self) -> object:
        """All that its answers depend on."""
        return self.id, self.parts, self.patient, str(self.date)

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


def _parts(column: str, cell: str, *, is_alone: bool) -> list[tuple[str, str]]:
    """A cell is a text, or a JSON object from headings to texts."""
    if cell.lstrip().startswith("{"):
        with suppress(ValueError, RecursionError):
            sections = json.loads(cell)
            if all(isinstance(text, str | None) for text in sections.values()):
                return [(heading.strip(" :"), text) for heading, text in sections.items() if text]
    return [("" if is_alone else column, cell)] if cell.strip() else []
