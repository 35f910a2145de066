"""Give a table's numbers and dates their types back, for a sheet that keeps the table's own columns."""

import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from datetime import date, datetime

from dragon_baseline.tables.table import ExactNumber, StoredDate, Table, WholeNumber
from dragon_baseline.tables.writing import Cell

NUMBER, DATE = "number", "date"
TYPED_FILES = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods", ".parquet")
# Only what reads back the same: no leading zeros, and no more digits than Excel keeps.
SPELLINGS = {
    NUMBER: re.compile(r"-?(?=[\d.]{1,15}$)(?:0|[1-9]\d*)(?:\.\d*[1-9])?", re.ASCII),
    DATE: re.compile(r"(?:19|20)\d\d-\d\d-\d\d(?: \d\d:\d\d:\d\d)?", re.ASCII),
}


def is_typed(table: Table) -> bool:
    return table.source.lower().endswith(TYPED_FILES)


def stored_type(cell: str) -> str | None:
    return NUMBER if isinstance(cell, ExactNumber | WholeNumber) else DATE if isinstance(cell, StoredDate) else None


def guess_types(rows: Iterable[Sequence[str]]) -> dict[int, str]:
    """For a file without types: the columns whose cells are all plain numbers, or all dates."""
    left: dict[int, set[str]] = {}
    for cells in rows:
        for at, cell in enumerate(cells):
            if cell:
                left[at] = {kind for kind in left.get(at, SPELLINGS) if SPELLINGS[kind].fullmatch(cell)}
    return {at: kinds.pop() for at, kinds in left.items() if kinds}


def typed(cell: str, kind: str | None) -> Cell:
    if isinstance(cell, ExactNumber):
        return float(cell)
    if kind and SPELLINGS[kind].fullmatch(cell):
        with suppress(ValueError):
            if kind == NUMBER:
                return float(cell) if "." in cell else int(cell)
            return datetime.fromisoformat(cell) if " " in cell else date.fromisoformat(cell)
    return cell
