"""Parquet files, and Hugging Face data sets on disk or on the Hub."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from dragon_baseline.errors import InputError, needs_extra
from dragon_baseline.tables.formats.records import table_of_records
from dragon_baseline.tables.table import Table

HUB_PREFIX = "hf:"  # hf:OWNER/NAME, or hf:OWNER/NAME:SPLIT


def open_data_set(source: str) -> Table:
    with needs_extra("datasets"):
        import datasets
    datasets.disable_progress_bars()
    is_remote = source.startswith(HUB_PREFIX)
    name, _, split = source.removeprefix(HUB_PREFIX).partition(":")
    try:
        if Path(source).is_file():  # load_dataset would count the use with a call to the Hub
            data = datasets.IterableDataset.from_parquet(source, batch_size=1000)
        else:
            data = datasets.load_dataset(name) if is_remote else datasets.load_from_disk(source)
    except (OSError, ValueError, RuntimeError) as error:
        raise InputError(f"{source}: cannot be read: {' '.join(str(error).split())[:200]}") from None
    if isinstance(data, dict):
        if split not in data and (split or len(data) != 1):
            mark = ":" if is_remote else "/"
            raise InputError(f"{source}: it has the splits {', '.join(data)}; add one to its name, after {mark!r}")
        data = data[split or next(iter(data))]
    # Such a data set stores a class as a number, and its name in the column's description.
    coded = {name: kind.names for name, kind in (data.features or {}).items() if isinstance(kind, datasets.ClassLabel)}

    def read() -> Iterator[tuple[int, dict[str, Any]]]:
        for number, record in enumerate(data, start=1):
            named = {key: names[record[key]] if record[key] not in (None, -1) else None for key, names in coded.items()}
            yield number, record | named

    return table_of_records(source, read, data.column_names)
