"""JSON Lines and JSON lists, with the exports of doccano and Label Studio, and other records of typed values."""

import datetime
import decimal
import json
from collections.abc import Callable, Iterable, Iterator, Mapping
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from dragon_baseline.errors import InputError, errors_at
from dragon_baseline.files import find_encoding, read_lines, read_text
from dragon_baseline.tables.table import ExactNumber, Row, StoredDate, Table, WholeNumber
from dragon_baseline.task.checks import MAX_NESTING, check_nesting
from dragon_baseline.task.files import MAX_FILE_BYTES

COLUMN_SEARCH_RECORDS = 10_000

Records = Iterable[tuple[int, Mapping[str, Any]]]


def open_json(path: Path, encoding: str | None) -> Table:
    known = encoding or find_encoding(path)
    with path.open(encoding=known, errors="replace") as file:
        is_list = file.read(4096).lstrip("\ufeff \t\r\n").startswith("[")

    def read() -> Records:
        if is_list:
            values = enumerate(_parse(read_text(path, most_bytes=MAX_FILE_BYTES, encoding=known), str(path)), start=1)
            return ((number, _record(value, f"{path}: record {number}")) for number, value in values)
        lines = ((number, line) for number, line in enumerate(read_lines(path, known), start=1) if line.strip())
        return ((n, _record(_parse(line, f"{path}: line {n}"), f"{path}: line {n}")) for n, line in lines)

    return table_of_records(str(path), read)


def table_of_records(source: str, read: Callable[[], Records], columns: list[str] | None = None) -> Table:
    names = columns or list({key: 0 for _, record in islice(read(), COLUMN_SEARCH_RECORDS) for key in record})
    if not names:
        raise InputError(f"{source}: the table is empty")

    def rows() -> Iterator[Row]:
        return (Row(number, [as_cell(record.get(name)) for name in names]) for number, record in read())

    return Table(source, [name.strip() for name in names], rows)


def as_cell(value: Any) -> str:
    """A typed value as a person would write it in a CSV file."""
    match value:
        case str():
            return value
        case np.generic() | np.ndarray():
            return as_cell(float(str(value)) if isinstance(value, np.floating) else value.tolist())
        case float():
            return (
                ""
                if value != value
                else WholeNumber(int(value))
                if value.is_integer()
                else ExactNumber(f"{value:.15g}")
            )
        case decimal.Decimal():
            return ExactNumber(value)
        case datetime.datetime():
            return StoredDate(value.isoformat(sep=" ").removesuffix(" 00:00:00"))
        case datetime.date():
            return StoredDate(value)
        case int() if not isinstance(value, bool):
            return WholeNumber(value)
        case list() | tuple() | dict() | set():
            return json.dumps(sorted(value) if isinstance(value, set) else value, ensure_ascii=False, default=as_cell)
    return "" if value is None else str(value)


def _parse(text: str, place: str) -> Any:
    try:  # numbers stay text, or the id 1.10 would become 1.1
        return json.loads(text, parse_float=ExactNumber, parse_int=str)
    except json.JSONDecodeError as error:
        raise InputError(f"{place}: broken JSON: {error}") from None
    except RecursionError:
        raise InputError(f"{place}: nested deeper than the limit of {MAX_NESTING}") from None


def _record(value: Any, place: str) -> dict[str, Any]:
    if not isinstance(value, dict):
        raise InputError(f"{place}: expected an object")
    with errors_at(place):
        check_nesting(value)
    return _label_studio_task(value) if isinstance(value.get("data"), dict) else value


def _label_studio_task(task: dict[str, Any]) -> dict[str, Any]:
    """Label Studio keeps the text one level down. Each of its questions with choices becomes a column."""
    record = task.pop("data") | task
    if record.get("annotations") == []:  # nobody opened it
        record["annotations"] = None
    match record.get("annotations"):
        case [{"result": list(results)} as annotation] if not annotation.get("was_cancelled"):
            for result in results:
                match result:
                    case {"from_name": str(name), "value": {"choices": list(choices)}}:
                        record.setdefault(name, "; ".join(map(str, choices)))
    return record
