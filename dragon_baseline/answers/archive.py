"""A table of reports to answer, and the result that is asked for."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from itertools import count, repeat
from typing import NamedTuple

from dragon_baseline.errors import InputError, errors_at
from dragon_baseline.tables.dates import read_dates
from dragon_baseline.tables.table import Row, Table
from dragon_baseline.tables.writing import unescaped
from dragon_baseline.text.dates import DateOrder, find_date_order

USUAL_ID, ROW = "id", "row"  # without --id, a column `id` names the reports, or else a number


@dataclass(frozen=True)
class ResultOptions:
    review: bool = False
    keep_columns: bool = False
    per: str | None = None
    date: str | None = None
    date_order: DateOrder | None = None
    rules: Sequence[str] = ()

    @property
    def columns(self) -> list[str]:
        return list(filter(None, [self.per, self.date]))

    def check(self) -> None:
        if self.keep_columns and self.per:
            raise InputError("--keep-columns and --per each ask for another kind of result; choose one")
        if not self.per and self.rules:
            raise InputError("--rule goes with --per, which names the patient's column")


class ReportRow(NamedTuple):
    id: str | int
    cells: list[str]  # of the text columns
    row: Row
    patient: str = ""
    date: datetime | None = None
    date_order: DateOrder | None = None  # of the dates in its text


class Archive:
    """Each pass reads the table anew, so that it can be of any length."""

    def __init__(
        self, table: Table, text: Sequence[str], id_column: str | None, options: ResultOptions, *, counts: bool = False
    ) -> None:
        """With `counts`, reports without an id are counted from 1. Otherwise they go by their rows' numbers."""
        options.check()
        self.table, self.options, self._counts = table, options, counts
        self._text_at = list(map(table.find, text))
        self._id_at, self._patient_at = (
            table.find(name) if name else None for name in (id_column or USUAL_ID * table.has(USUAL_ID), options.per)
        )
        self.text_columns = [table.columns[at] for at in self._text_at]
        self.id_column = ROW if self._id_at is None else table.columns[self._id_at]
        self._dates: Iterable[datetime | None] = repeat(None)
        self.date_order = options.date_order
        if self._patient_at is not None:
            self._check_filled(self._patient_at)
        if options.date:
            name, at = options.date, table.find(options.date)
            cells = {f"{table.source}: row {number}, column {name!r}": own[at] for number, own in table.rows()}
            # Only a patient's row needs every report's date.
            given = {place: cell for place, cell in cells.items() if cell.strip() or options.per}
            self._dates = list(map(dict(zip(given, read_dates(given, options.date_order), strict=True)).get, cells))

    def reports(self) -> Iterator[ReportRow]:
        for position, row, date in zip(count(1), self.table.rows(), self._dates, strict=False):
            name = (str(position) if self._counts else row.number) if self._id_at is None else row.cells[self._id_at]
            patient = "" if self._patient_at is None else row.cells[self._patient_at].strip()
            yield ReportRow(name, [row.cells[at] for at in self._text_at], row, patient, date, self.date_order)

    def find_date_order(self, usual: DateOrder | None = None) -> None:
        """From the dates in the reports, unless the user has named it."""
        if not self.date_order:
            with errors_at(self.table.source):
                self.date_order = find_date_order((text for one in self.reports() for text in one.cells), usual)

    def check_ids(self) -> None:
        if self._id_at is not None:
            index_rows(self.table, self.id_column)
        if next(self.table.rows(), None) is None:
            raise InputError(f"{self.table.source}: holds no report")

    def _check_filled(self, at: int) -> None:
        if empty := next((number for number, cells in self.table.rows() if not cells[at].strip()), None):
            raise InputError(f"{self.table.source}: row {empty}: column {self.table.columns[at]!r} is empty")


def index_rows(table: Table, id_column: str) -> dict[str, int]:
    """The number of each report's row, by its id."""
    at, numbers = table.find(id_column), dict[str, int]()
    for number, cells in table.rows():
        if not (name := unescaped(cells[at]).strip()) or numbers.setdefault(name, number) != number:
            cause = f"repeats the id of row {numbers[name]}" if name else "is empty"
            raise InputError(f"{table.source}: row {number}: column {id_column!r} {cause}; --id names another")
    return numbers
