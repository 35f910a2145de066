"""Excel and OpenDocument workbooks. A sheet is held in memory, as its format asks."""

import re
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import ParseError
from xml.parsers.expat import ExpatError

from dragon_baseline.errors import InputError, errors_at, needs_extra
from dragon_baseline.log import logger
from dragon_baseline.tables.formats.cell_formats import has_padded_xls_numbers, padded_numbers
from dragon_baseline.tables.formats.records import as_cell
from dragon_baseline.tables.formats.sheet_layout import OpenDocumentScan, SheetLayout, check_excel_sheet
from dragon_baseline.tables.headers import SAMPLE_ROWS, find_header, table_under
from dragon_baseline.tables.table import Row, Table, fold, name_key, warn_of_rows
from dragon_baseline.task.target import list_names

DAMAGE = (zipfile.BadZipFile, zlib.error, ParseError, ExpatError, KeyError, StopIteration, ValueError)
MAX_UNPACKED_BYTES = 4 * 1024**3
CARRIAGE_RETURN = re.compile(r"(?:_x000[dD]_|\r)+\n?")
ROUNDED = 1e15  # Excel keeps 15 digits of a number


def open_workbook(path: Path, wanted: Sequence[str], sheet: str | None, *, all_rows: bool) -> Table:
    with errors_at(str(path)):
        sheets, hidden = _load(path, sheet)
    tops = {name: [row.cells for row in islice(_rows(*own), SAMPLE_ROWS)] for name, own in sheets.items()}
    headers = {name: header for name, top in tops.items() if (header := find_header(top, wanted)).width}
    chosen = max(headers, key=lambda name: headers[name].matches, default=None)
    complete = [name for name, header in headers.items() if header.matches == len(set(map(name_key, wanted)))]
    if hidden and not complete:
        logger.warning(f"{path}: hidden sheets are only read if --sheet names them: {list_names(hidden)}.")
    if chosen is None:
        raise InputError(f"{path}: the table is empty")
    if wanted and len(complete) > 1:
        raise InputError(f"{path}: the sheets {list_names(complete)} all have these columns; choose with --sheet")
    if has_padded_xls_numbers(path):
        logger.warning(f"{path}: it shows numbers with leading zeros, which .xls does not give. Save it as .xlsx.")
    cells, layout = sheets[chosen]
    layout.shown |= padded_numbers(path, chosen)
    read = partial(_rows, cells, layout)
    return table_under(headers[chosen], tops[chosen], str(path), read, wanted=wanted, all_rows=all_rows)


def _load(path: Path, asked: str | None) -> tuple[dict[str, tuple[Any, SheetLayout]], list[str]]:
    """The sheet that is asked for, or else the visible ones. Also the names of those that are left out as hidden."""
    with needs_extra("tables"):
        import python_calamine as calamine
    try:
        scanned = _scan(path)
        with calamine.CalamineWorkbook.from_path(path) as book:
            visible = [own.name for own in book.sheets_metadata if own.visible == calamine.SheetVisibleEnum.Visible]
            names = visible if asked is None else [name for name in book.sheet_names if fold(name) == fold(asked)]
            if asked is not None and not names:
                raise InputError(f"no sheet is named {asked!r}; there are {list_names(book.sheet_names)}")
            sheets = {name: _load_sheet(path, book, scanned.get(name) or SheetLayout(name)) for name in names}
            return sheets, [name for name in book.sheet_names if asked is None and name not in visible]
    except calamine.PasswordError:
        raise InputError("it has a password; save a copy without one") from None
    except InputError:
        raise
    except (calamine.CalamineError, *DAMAGE):
        raise InputError("not a workbook, or a damaged one") from None


def _scan(path: Path) -> dict[str, SheetLayout]:
    if not zipfile.is_zipfile(path):
        return {}
    with zipfile.ZipFile(path) as archive:
        if sum(part.file_size for part in archive.infolist()) > MAX_UNPACKED_BYTES:
            raise InputError("unpacks to more than the limit of 4 GiB; save it as CSV")
        if "content.xml" not in archive.namelist():
            return {}
        is_locked = b"encryption-data" in archive.read("META-INF/manifest.xml")
        return {} if is_locked else OpenDocumentScan(archive).sheets


def _load_sheet(path: Path, book: Any, layout: SheetLayout) -> tuple[Any, SheetLayout]:
    suffix = path.suffix.lower()
    if suffix in (".xlsx", ".xlsm"):
        with zipfile.ZipFile(path) as archive:
            check_excel_sheet(archive, layout.name)
    # The merged cells of OpenDocument come from the scan, as the library cannot give them.
    cells = book.get_sheet_by_name(layout.name, load_merged_cells=suffix != ".ods")
    if suffix != ".ods":
        layout.merged = cells.merged_cell_ranges
    return cells, layout


def _rows(sheet: Any, layout: SheetLayout) -> Iterator[Row]:
    """Cells as the sheet shows them. A cell that is merged over several rows holds for each of them."""
    if not sheet.height:
        return
    # The library gives the rows from the top of the sheet, but the columns from the first that is in use.
    left = sheet.start[1]
    last_rows = {(top, first - left): bottom for (top, first), (bottom, _) in layout.merged}
    held: dict[int, tuple[int, str]] = {}  # by column: the last row of a merged cell, and its content
    rounded = []
    for index, values in enumerate(sheet.iter_rows()):
        if values.count("") == len(values) and all(index > last for last, _ in held.values()):
            yield Row(index + 1, [])
            continue
        cells = [CARRIAGE_RETURN.sub("\n", value) if isinstance(value, str) else as_cell(value) for value in values]
        for at, value in enumerate(values):
            cells[at] = layout.shown.get((index, left + at), cells[at])
            if (index, at) in last_rows:
                held[at] = last_rows[index, at], cells[at]
            elif at in held and index <= held[at][0]:
                cells[at] = held[at][1]
            if isinstance(value, int | float) and abs(value) >= ROUNDED:
                rounded.append(index + 1)
        yield Row(index + 1, cells)
    warn_of_rows(rounded, "hold a number of over 15 digits, which Excel has rounded. If it is an id, export it as text")
