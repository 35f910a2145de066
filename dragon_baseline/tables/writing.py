"""Write rows as CSV, Excel or JSON Lines: whole or not at all, and with text that stays text."""

import csv
import json
import re
from collections.abc import Iterable, Sequence
from datetime import date, datetime
from pathlib import Path

from dragon_baseline.drafts import claim, replacing, scratch_folder
from dragon_baseline.errors import InputError, needs_extra
from dragon_baseline.files import prepare_output
from dragon_baseline.tables.table import warn_of_rows

SUFFIXES, PAGE_SUFFIXES = (".csv", ".tsv", ".xlsx", ".jsonl"), (".html", ".htm")
EXCEL_ROWS, EXCEL_CELL = 1_048_575, 32_767
CUT_MARK = " [cut to fit in Excel]"
# What a spreadsheet would compute. A plain number, or a sign alone such as `+`, is no formula.
FORMULA = re.compile(r"\s*(?![-+]?[\d.,]*$|[-+/]+$)[=+@-]")

Cell = str | int | float | bool | date | list | None  # a list is written as JSON


def check_destination(
    path: Path, inputs: Iterable[str | Path], suffixes: Sequence[str] = SUFFIXES, *, overwrite: bool
) -> None:
    """Find out before the work, and not after it, that the file cannot or must not be written."""
    if path.suffix.lower() not in suffixes:
        raise InputError(f"{path}: the name must end in {' or '.join(suffixes)}")
    if path.exists() and any(Path(source).exists() and path.samefile(source) for source in inputs):
        raise InputError(f"{path}: this is the input, which is never overwritten; choose another name")
    if path.is_dir():
        raise InputError(f"{path}: this is a folder")
    if path.suffix.lower() == ".xlsx":
        with needs_extra("tables"):
            import xlsxwriter  # noqa: F401
    prepare_output(path.parent)
    claim(path, overwrite=overwrite)


def write_rows(path: Path, columns: Sequence[str], rows: Iterable[Sequence[Cell]]) -> None:
    with replacing(path, private=True) as draft:
        match path.suffix.lower():
            case ".xlsx":
                _write_workbook(draft, columns, rows)
            case ".jsonl":
                # Half of a surrogate pair becomes its JSON escape.
                with draft.open("w", encoding="utf-8", errors="backslashreplace") as file:
                    for row in rows:
                        print(
                            json.dumps(dict(zip(columns, row, strict=True)), ensure_ascii=False, default=str), file=file
                        )
            case suffix:
                # Without the byte order mark, Excel garbles every accent.
                with draft.open("w", encoding="utf-8-sig", errors="replace", newline="") as file:
                    writer = csv.writer(file, delimiter="\t" if suffix == ".tsv" else ",")
                    writer.writerow(map(_as_text, columns))
                    writer.writerows(map(_as_text, map(_flat, row)) for row in rows)


def unescaped(cell: str) -> str:
    """Take off the apostrophe that keeps a spreadsheet from computing the cell."""
    return cell[1:] if cell.startswith("'") and FORMULA.match(cell[1:]) else cell


def _flat(value: Cell) -> Cell:
    return json.dumps(value, ensure_ascii=False) if isinstance(value, list) else value


def _as_text(value: Cell) -> Cell:
    return f"'{value}" if isinstance(value, str) and FORMULA.match(value) else value


def _write_workbook(path: Path, columns: Sequence[str], rows: Iterable[Sequence[Cell]]) -> None:
    with needs_extra("tables"):
        import xlsxwriter
    cut = []
    # The library's scratch files hold report text, so they stay beside the result.
    with (
        scratch_folder(path.parent) as scratch,
        xlsxwriter.Workbook(path, {"constant_memory": True, "tmpdir": str(scratch), "use_zip64": True}) as book,
    ):
        sheet, bold = book.add_worksheet(), book.add_format({"bold": True})
        day, moment = (book.add_format({"num_format": own}) for own in ("yyyy-mm-dd", "yyyy-mm-dd hh:mm:ss"))
        sheet.freeze_panes(1, 0)
        for position, name in enumerate(columns):
            sheet.set_column(position, position, 60 if name.endswith("evidence") else max(len(name) + 2, 12))
            sheet.write_string(0, position, name, bold)
        for number, row in enumerate(rows, start=1):
            if number > EXCEL_ROWS:
                raise InputError(f"Excel holds {EXCEL_ROWS:,} rows; write a .csv file")
            for position, value in enumerate(map(_flat, row)):
                if isinstance(value, str):
                    units = value.encode("utf-16-le", "replace")  # Excel counts an emoji as two
                    if len(units) > 2 * EXCEL_CELL:
                        units = units[: 2 * (EXCEL_CELL - len(CUT_MARK))] + CUT_MARK.encode("utf-16-le")
                        cut.append(number + 1)
                    sheet.write_string(number, position, units.decode("utf-16-le", "ignore"))
                elif isinstance(value, date):
                    sheet.write_datetime(number, position, value, moment if isinstance(value, datetime) else day)
                elif value is not None:
                    sheet.write(number, position, value)
    problem = f"of the result have a cell cut at Excel's {EXCEL_CELL:,} characters, which .csv and .jsonl keep whole"
    warn_of_rows(sorted(set(cut)), problem)
