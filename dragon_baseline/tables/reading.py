"""Open a user's table, by the kind of its file."""

from collections.abc import Sequence
from pathlib import Path

from dragon_baseline.errors import InputError
from dragon_baseline.tables.formats.data_sets import HUB_PREFIX, open_data_set
from dragon_baseline.tables.formats.delimited import open_delimited
from dragon_baseline.tables.formats.folders import open_folder
from dragon_baseline.tables.formats.records import open_json
from dragon_baseline.tables.formats.workbooks import open_workbook
from dragon_baseline.tables.table import Table


def open_table(
    source: str | Path, wanted: Sequence[str] = (), *, encoding: str | None = None, sheet: str | None = None
) -> Table:
    """`wanted` names columns that it should have. They tell the header from a title, and the sheet from others."""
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
