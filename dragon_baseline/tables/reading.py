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
    encoding: str | None = None,
    sheet: str | None = None,
) -> Table:
    options = options or ReadOptions(encoding, sheet)
    encoding, sheet = options.encoding, options.sheet
    if str(source).startswith(HUB_PREFIX):
        return open_data_set(str(source))
    path = Path(source).expanduser()
    if not path.exists():
        raise InputError(f"{path}: no such file or folder. For a Hugging Face data set, write {HUB_PREFIX}OWNER/NAME.")
    try:
        if path.is_dir():
            is_data_set = any((path / name).is_file() for name in ("state.json", "dataset_dict.json"))
            return open_data_set(str(path)) if is_data_set else open_folder(path, encoding)
        match path.suffix.lower():
            case ".csv" | ".tsv" | ".tab" | ".txt":
                return open_delimited(path, wanted, encoding)
            case ".xlsx" | ".xlsm" | ".xlsb" | ".xls" | ".ods":
                return open_workbook(path, wanted, sheet)
            case ".jsonl" | ".ndjson" | ".json":
                return open_json(path, encoding)
            case ".parquet":
                return open_data_set(str(path))
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    raise InputError(f"{path}: a table is a .csv, .tsv, .xlsx, .xls, .ods, .jsonl, .json or .parquet file, or a folder")
