"""Read a result back, as labels to learn from or as answers to score."""

import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace

from dragon_baseline.answers.answer import MODEL, PERSON
from dragon_baseline.answers.archive import ROW, USUAL_ID, index_rows
from dragon_baseline.answers.table import CONFIDENCE, NOTE, PREDICTED, SOURCE
from dragon_baseline.errors import InputError
from dragon_baseline.fields.columns import NOT_STATED
from dragon_baseline.fields.inference import NO_ITEMS
from dragon_baseline.fields.offsets import read_span_column
from dragon_baseline.fields.rows import PHRASE
from dragon_baseline.fields.schema import CERTAINTY, EVIDENCE, STATUS
from dragon_baseline.log import logger
from dragon_baseline.tables.table import Row, Table, fold, warn_of_rows
from dragon_baseline.tables.writing import unescaped

UNIT, OFFSETS = "unit", "offsets"  # these end the names of columns in a study's sheet
WAS_READ = ("ok", "incomplete")  # in the status column of `extract`


def find_sources(table: Table, column: str) -> Callable[[Sequence[str]], str] | None:
    """If the kit wrote this column: a function from a row's cells to who answered it, which is empty if nobody did."""
    name = column.removesuffix(PREDICTED)
    if name == column and table.has(name + PREDICTED):
        return None
    if table.has(f"{name}_{SOURCE}") and table.has(f"{name}_{CONFIDENCE}"):
        source_at = table.find(f"{name}_{SOURCE}")
        return lambda cells: fold(cells[source_at])
    # Results of earlier releases do not name their sources.
    if table.has(STATUS) and (table.has(name + EVIDENCE) or table.has(name + CERTAINTY)):
        status_at = table.find(STATUS)
        return lambda cells: MODEL * (cells[status_at] in WAS_READ)
    at = table.find(column)
    return (lambda cells: MODEL * bool(cells[at])) if name != column else None


def find_model_labelled(table: Table, column: str) -> set[int]:
    """The rows in which a model gave this column's answer."""
    source_of = find_sources(table, column)
    return {number for number, cells in table.rows() if source_of(cells) not in ("", PERSON)} if source_of else set()


def with_not_stated(table: Table, names: Iterable[str]) -> Table:
    """In a result, an empty cell that has a source says that the report does not state it."""
    sources = {table.find(name): own for name in names if (own := find_sources(table, name))}

    def read() -> Iterator[Row]:
        for number, cells in table.rows():
            silent = {at for at, source_of in sources.items() if not cells[at].strip() and source_of(cells)}
            yield Row(number, [NOT_STATED if at in silent else cell for at, cell in enumerate(cells)])

    return replace(table, read=read) if sources else table


def as_given(table: Table, names: Sequence[str], text: Sequence[str]) -> Table:
    """A study's sheet has a number's unit and a phrase's place in columns of their own. Put those in the cells."""
    text_at = list(map(table.find, text))
    units, places = (
        {
            table.find(name): table.find(f"{name}_{detail}")
            for name in names
            if table.has(f"{name}_{detail}") and find_sources(table, name)
        }
        for detail in (UNIT, OFFSETS)
    )

    def read() -> Iterator[Row]:
        for number, cells in table.rows():
            whole = "\n\n".join(cells[at] for at in text_at)
            new = {at: f"{cells[at]} {cells[own]}".strip() for at, own in units.items() if cells[at][-1:].isdigit()}
            new |= {at: _at_places(table.columns[at], cells[at], cells[own], whole) for at, own in places.items()}
            yield Row(number, [new.get(at, cell) for at, cell in enumerate(cells)])

    return with_not_stated(replace(table, read=read) if units or places else table, names)


def _at_places(name: str, quotes: str, offsets: str, text: str) -> str:
    """Phrases that someone has edited since no longer fit their places, and go by their words."""
    with suppress(ValueError, TypeError, InputError):
        pairs = zip(json.loads(quotes), json.loads(offsets), strict=True)
        cell = json.dumps([{"start": start, "end": end, "label": name, "text": quote} for quote, (start, end) in pairs])
        read_span_column(name, {0: cell}, {0: text})
        return cell
    return quotes


def join_rows(reports: Table, things: Table, name: str, id_column: str | None) -> Table:
    """The reports with a further column, in which each has its lines of a long table as JSON.

    A line with only an id says that the report has none. Without any such line, so does being left out.
    """
    key = id_column or USUAL_ID
    if not (reports.has(key) and things.has(key)):
        raise InputError(f"{things.source}: name the column that ties these rows to the reports, with --id")
    if reports.has(name):
        raise InputError(f"{reports.source}: it has a column {name!r}, and {things.source} would replace it; keep one")
    ids, key_at, listed = index_rows(reports, key), things.find(key), dict[str, list[dict[str, str]]]()
    lines = [
        (number, unescaped(cells[key_at]).strip(), dict(zip(things.columns, cells, strict=True)))
        for number, cells in things.rows()
    ]
    is_ours, has_empty = all(map(things.has, (PHRASE, SOURCE, "thing"))), False
    for number, report, cells in lines:
        if not report:
            raise InputError(f"{things.source}: row {number}: column {key!r} is empty; give each row its report's id")
        said = {own: unescaped(cell) for own, cell in cells.items() if cell.strip() and own != things.columns[key_at]}
        is_thing = "thing" in said if is_ours else any(fold(cell) not in NO_ITEMS for cell in said.values())
        has_empty |= not is_thing
        if SOURCE in said or not is_ours:
            listed.setdefault(report, []).extend([said] * is_thing)
    warn_of_rows([number for number, report, _ in lines if report not in ids], f"of {things.source} have no report")
    if absent := len(ids.keys() - listed.keys()):
        meaning = "not labelled" if has_empty else "having none. If they were not read, remove them"
        logger.info(f"{absent:,} reports have no line in {things.source}, and count as {meaning}.")
    cells_of = {row: json.dumps(listed[own]) if own in listed else "[]" * (not has_empty) for own, row in ids.items()}

    def read() -> Iterator[Row]:
        return (Row(number, [*cells, cells_of[number]]) for number, cells in reports.rows())

    return Table(reports.source, [*reports.columns, name], read)


def join_labels(reports: Table, labels: Table, id_column: str | None) -> Table:
    """The rows of `labels`, each with the other columns of its report."""
    by_row = not id_column and not labels.has(USUAL_ID) and labels.has(ROW) and (labels.has(STATUS) or labels.has(NOTE))
    key = id_column or USUAL_ID
    if not by_row and not (id_column or (labels.has(key) and reports.has(key))):
        raise InputError(f"{labels.source}: name the column that ties these labels to the reports, with --id")
    wanted, rows = index_rows(labels, ROW if by_row else key), list(labels.rows())
    key_at, counts = None if by_row else reports.find(key), labels.has(STATUS)  # `extract` counts its reports from 1
    others = [at for at, name in enumerate(reports.columns) if not labels.has(name)]
    found: dict[int, list[str]] = {}
    for position, (number, cells) in enumerate(reports.rows(), start=1):
        if row := wanted.get(str(position if counts else number) if key_at is None else cells[key_at].strip()):
            if row in found:
                raise InputError(f"{reports.source}: row {number} repeats an id, so its label fits two reports")
            found[row] = [cells[at] for at in others]
    if not found:
        raise InputError(f"{labels.source}: none of its ids is in {reports.source}")
    warn_of_rows([number for number, _ in rows if number not in found], f"of {labels.source} have no report")
    joined = [Row(number, cells + found[number]) for number, cells in rows if number in found]
    return Table(labels.source, [*labels.columns, *(reports.columns[at] for at in others)], lambda: joined)
