"""Excel and OpenDocument workbooks. A sheet is held in memory, as its format asks."""

import re
import zipfile
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

from dragon_baseline.errors import InputError, needs_extra
from dragon_baseline.tables.formats.records import as_cell
from dragon_baseline.tables.table import HEADER_SEARCH_ROWS, Row, Table, find_header, fold
from dragon_baseline.task.target import list_names

MAX_UNPACKED_BYTES = 4 * 1024**3
CARRIAGE_RETURN = re.compile(r"(?:_x000[dD]_|\r)+\n?")


def open_workbook(path: Path, wanted: Sequence[str], sheet: str | None) -> Table:
    with needs_extra("tables"):
        import python_calamine as calamine
    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            if sum(part.file_size for part in archive.infolist()) > MAX_UNPACKED_BYTES:
                raise InputError(f"{path}: unpacks to more than the limit of 4 GiB; save it as CSV")
    try:
        with calamine.CalamineWorkbook.from_path(path) as book:
            names = [name for name in book.sheet_names if sheet is None or fold(name) == fold(sheet)]
            if not names:
                raise InputError(f"{path}: no sheet is named {sheet!r}; there are {list_names(book.sheet_names)}")
            sheets = {name: book.get_sheet_by_name(name) for name in names}
    except calamine.PasswordError:
        raise InputError(f"{path}: it has a password; save a copy without one") from None
    except calamine.CalamineError:
        raise InputError(f"{path}: not a workbook, or a damaged one") from None
    tops = {name: [row.cells for row in islice(_rows(own), HEADER_SEARCH_ROWS)] for name, own in sheets.items()}
    headers = {name: header for name, top in tops.items() if (header := find_header(top, wanted)).width}
    if not headers:
        raise InputError(f"{path}: the table is empty")
    chosen = max(headers, key=lambda name: headers[name].matches)
    complete = [name for name, header in headers.items() if header.matches == len(set(map(fold, wanted)))]
    if wanted and len(complete) > 1:
        raise InputError(f"{path}: the sheets {list_names(complete)} all have these columns; choose with --sheet")
    header = headers[chosen]
    return Table(str(path), header.names, lambda: islice(_rows(sheets[chosen]), header.position + 1, None))


def _rows(sheet: Any) -> Iterator[Row]:
    for number, values in enumerate(sheet.iter_rows() if sheet.height else [], start=1):
        yield Row(number, [CARRIAGE_RETURN.sub("\n", as_cell(value)) for value in values])
