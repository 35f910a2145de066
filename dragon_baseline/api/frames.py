"""From data frames and lists of texts to tables, and from results back to data frames."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any, TypeAlias

import pandas as pd

from dragon_baseline.answers.applying import answer_all
from dragon_baseline.answers.table import ResultTable
from dragon_baseline.errors import InputError
from dragon_baseline.tables.formats.records import as_cell
from dragon_baseline.tables.table import Row, Table

Reports: TypeAlias = pd.DataFrame | Iterable[str]  # or a list, an array or a series of texts
INDEX = "the frame's index"  # a column's name that no frame will have


def as_frame(reports: Reports, columns: Sequence[str]) -> pd.DataFrame:
    if isinstance(reports, pd.DataFrame):
        return reports
    if isinstance(reports, str):
        raise InputError("Give a list of texts or a data frame, not one text")
    if len(columns) != 1:
        raise InputError(f"This takes a data frame with the columns {', '.join(columns)}, not a list of texts")
    return (reports if isinstance(reports, pd.Series) else pd.Series(list(reports), dtype=object)).to_frame(columns[0])


def with_columns(frame: pd.DataFrame, **columns: Any) -> pd.DataFrame:
    given = {name: [own] if isinstance(own, str) else list(own) for name, own in columns.items() if own is not None}
    for name, values in given.items():
        if len(values) != len(frame):
            raise InputError(
                f"With a list of {len(frame):,} texts, {name} takes as many values, but got {len(values):,}"
            )
    return frame.assign(**given)


def as_table(frame: pd.DataFrame, name: str = "The data frame", *, indexed: bool = False) -> Table:
    """With the index as its first column, a row that is empty is kept."""

    def read() -> Iterator[Row]:
        for number, values in enumerate(frame.itertuples(index=indexed, name=None), start=1):
            cells = ["" if value is pd.NA or value is pd.NaT else as_cell(value) for value in values]
            yield Row(number, [cells[0].strip() or str(number), *cells[1:]] if indexed else cells)

    return Table(name, [*[INDEX] * indexed, *map(str, frame.columns)], read)


def result_frame(table: ResultTable, frame: pd.DataFrame) -> pd.DataFrame:
    answered = table.combine(answer_all(table.source, table.archive))
    rows = [(one.report.row.number - 1, row) for one in answered for row in table.rows(one)]
    result = pd.DataFrame([row for _, row in rows], columns=table.columns)
    if INDEX in result:
        result = result.drop(columns=INDEX).set_axis(frame.index[[position for position, _ in rows]])
    return result.astype({name: "Int64" for name in result if name.endswith(("evidence_start", "evidence_end"))})
