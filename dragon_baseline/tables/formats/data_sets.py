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
    try:
        data = _load(datasets, source)
    except InputError:
        raise
    except (OSError, ValueError, RuntimeError) as error:
        raise InputError(f"{source}: cannot be read: {' '.join(str(error).split())[:200]}") from None
    # Such a data set stores a class as a number, and its name in the column's description.
    coded = {name: kind.names for name, kind in (data.features or {}).items() if isinstance(kind, datasets.ClassLabel)}

    def read() -> Iterator[tuple[int, dict[str, Any]]]:
        for number, record in enumerate(data, start=1):
            named = {key: names[record[key]] if record[key] not in (None, -1) else None for key, names in coded.items()}
            yield number, record | named

    return table_of_records(source, read, data.column_names)


def _load(datasets: Any, source: str) -> Any:
    if Path(source).is_file():  # load_dataset would count the use with a call to the Hub
        return datasets.IterableDataset.from_parquet(source, batch_size=1000)
    name, _, split = source.removeprefix(HUB_PREFIX).partition(":")
    data = datasets.load_dataset(name) if source.startswith(HUB_PREFIX) else datasets.load_from_disk(source)
    if not isinstance(data, dict):
        return data
    if split in data or (not split and len(data) == 1):
        return data[split or next(iter(data))]
    mark = ":" if source.startswith(HUB_PREFIX) else "/"
    raise InputError(f"{source}: it has the splits {', '.join(data)}; add one to its name, after {mark!r}")
