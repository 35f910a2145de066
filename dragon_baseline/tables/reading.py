"""Open a user's table, by the kind of its file."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from dragon_baseline.errors import InputError
from dragon_baseline.tables.formats.data_sets import HUB_PREFIX, open_data_set
from dragon_baseline.tables.formats.delimited import open_delimited
from dragon_baseline.tables.formats.folders import open_folder
from dragon_baseline.tables.formats.records import open_json
from dragon_baseline.tables.formats.workbooks import open_workbook
from dragon_baseline.tables.redcap import without_unopened_forms
from dragon_baseline.tables.report_cells import join_lines, without_markup
from dragon_baseline.tables.table import Table


@dataclass(frozen=True)
class ReadOptions:
    """What the user says about a file that can be read in two ways."""

    encoding: str | None = None
    sheet: str | None = None
    join_lines: str | None = None  # the column that names the report, where each row is one line of it
    line_number: str | None = None  # the column that orders those lines
    keep_markup: bool = False
    all_rows: bool = False  # also those that look like a second header or a total


def open_table(
    source: str | Path,
    wanted: Sequence[str] = (),
    options: ReadOptions | None = None,
    *,
    text: Sequence[str] = (),
) -> Table:
    """Open a table that should have the `wanted` columns. They tell its header from a title, and its sheet from others.

    `text` names the columns with reports. Warnings are logged both now and while the rows are read.
    """
    options = options or ReadOptions()
    if options.line_number and not options.join_lines:
        raise InputError("--line-number orders the lines that --join-lines joins; pass that too")
    for_lines = list(filter(None, [options.join_lines, options.line_number]))
    table = _open(source, [*wanted, *for_lines], options)
    table = without_unopened_forms(table, wanted, text)
    if options.join_lines:
        table = join_lines(table, options.join_lines, options.line_number, text=text, used=wanted)
    return table if options.keep_markup else without_markup(table, text)


def _open(source: str | Path, wanted: Sequence[str], options: ReadOptions) -> Table:
    if str(source).startswith(HUB_PREFIX):
        return open_data_set(str(source))
    path = Path(source).expanduser()
    if not path.exists():
        raise InputError(f"{path}: no such file or folder. For a Hugging Face data set, write {HUB_PREFIX}OWNER/NAME.")
    try:
        if path.is_dir():
            is_data_set = any((path / name).is_file() for name in ("state.json", "dataset_dict.json"))
            return open_data_set(str(path)) if is_data_set else open_folder(path, options.encoding)
        match path.suffix.lower():
            case ".csv" | ".tsv" | ".tab" | ".txt":
                return open_delimited(path, wanted, options.encoding, all_rows=options.all_rows)
            case ".xlsx" | ".xlsm" | ".xlsb" | ".xls" | ".ods":
                return open_workbook(path, wanted, options.sheet, all_rows=options.all_rows)
            case ".jsonl" | ".ndjson" | ".json":
                return open_json(path, options.encoding)
            case ".parquet":
                return open_data_set(str(path))
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    raise InputError(
        f"{path}: a table is a .csv, .tsv, .xlsx, .xls, .ods, .jsonl, .json or .parquet file, "
        "or the folder that holds your documents"
    )
