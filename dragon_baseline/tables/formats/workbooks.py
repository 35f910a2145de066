"""Excel and OpenDocument workbooks. A sheet is held in memory, as its format asks."""

import re
import zipfile
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

from dragon_baseline.errors import InputError, needs_extra
from dragon_baseline.log import logger
from dragon_baseline.tables.formats.cell_formats import hidden_features, padded_numbers
from dragon_baseline.tables.formats.records import as_cell
from dragon_baseline.tables.headers import SAMPLE_ROWS, find_header, table_under
from dragon_baseline.tables.table import Row, Table, fold, name_key, warn_of_rows
from dragon_baseline.task.target import list_names

MAX_UNPACKED_BYTES = 4 * 1024**3
CARRIAGE_RETURN = re.compile(r"(?:_x000[dD]_|\r)+\n?")
ROUNDED = 1e15  # Excel keeps 15 digits of a number


def open_workbook(path: Path, wanted: Sequence[str], sheet: str | None, *, all_rows: bool) -> Table:
    with needs_extra("tables"):
        import python_calamine as calamine
    try:
        if zipfile.is_zipfile(path):
            with zipfile.ZipFile(path) as archive:
                if sum(part.file_size for part in archive.infolist()) > MAX_UNPACKED_BYTES:
                    raise InputError(f"{path}: unpacks to more than the limit of 4 GiB; save it as CSV")
        with calamine.CalamineWorkbook.from_path(path) as book:
            names = [name for name in book.sheet_names if sheet is None or fold(name) == fold(sheet)]
            if not names:
                raise InputError(f"{path}: no sheet is named {sheet!r}; there are {list_names(book.sheet_names)}")
            sheets = {name: book.get_sheet_by_name(name) for name in names}
    except calamine.PasswordError:
        raise InputError(f"{path}: it has a password; save a copy without one") from None
    except (calamine.CalamineError, zipfile.BadZipFile):
        raise InputError(f"{path}: not a workbook, or a damaged one") from None
    tops = {name: [row.cells for row in islice(_rows(own, {}), SAMPLE_ROWS)] for name, own in sheets.items()}
    headers = {name: header for name, top in tops.items() if (header := find_header(top, wanted)).width}
    if not headers:
        raise InputError(f"{path}: the table is empty")
    chosen = max(headers, key=lambda name: headers[name].matches)
    complete = [name for name, header in headers.items() if header.matches == len(set(map(name_key, wanted)))]
    if wanted and len(complete) > 1:
        raise InputError(f"{path}: the sheets {list_names(complete)} all have these columns; choose with --sheet")
    for feature in hidden_features(path):
        logger.warning(f"{path}: it has {feature}, which are only read from .xlsx. Save it as that.")
    read = partial(_rows, sheets[chosen], padded_numbers(path, chosen))
    return table_under(headers[chosen], tops[chosen], str(path), read, wanted=wanted, all_rows=all_rows)


def _rows(sheet: Any, shown: Mapping[tuple[int, int], str]) -> Iterator[Row]:
    """Cells as the sheet shows them. A cell that is merged over several rows holds for each of them."""
    if not sheet.height:
        return
    # The library gives the rows from the top of the sheet, but the columns from the first that is in use.
    left = sheet.start[1]
    last_rows = {(top, first - left): bottom for (top, first), (bottom, _) in sheet.merged_cell_ranges or []}
    held: dict[int, tuple[int, str]] = {}  # by column: the last row of a merged cell, and its content
    rounded = []
    for index, values in enumerate(sheet.iter_rows()):
        cells = [CARRIAGE_RETURN.sub("\n", value) if isinstance(value, str) else as_cell(value) for value in values]
        for at, value in enumerate(values):
            cells[at] = shown.get((index, left + at), cells[at])
            if (index, at) in last_rows:
                held[at] = last_rows[index, at], cells[at]
            elif at in held and index <= held[at][0]:
                cells[at] = held[at][1]
            if isinstance(value, int | float) and abs(value) >= ROUNDED:
                rounded.append(index + 1)
        yield Row(index + 1, cells)
    warn_of_rows(rounded, "hold a number of over 15 digits, which Excel has rounded. If it is an id, export it as text")
