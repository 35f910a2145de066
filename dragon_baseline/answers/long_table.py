"""A field of rows as a table of its own, with a line for each thing."""

import re
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path

from dragon_baseline.answers.answer import Answer, Answered, Output, Source
from dragon_baseline.answers.archive import Archive
from dragon_baseline.answers.linking import UNCERTAIN, link_things
from dragon_baseline.answers.table import CONFIDENCE, NOTE, REVIEW, SOURCE, ResultTable, answer_cells, unique_names
from dragon_baseline.errors import InputError
from dragon_baseline.fields.field import Kind
from dragon_baseline.fields.rows import PHRASE, has_things
from dragon_baseline.tables.table import fold
from dragon_baseline.tables.writing import Cell

NO_ANSWER = "no answer"  # in the note of a report that nobody has read


class LongTable(ResultTable):
    """A report without things gets one empty line. With patients and dates, a thing keeps its number over time."""

    def __init__(self, source: Source, archive: Archive, name: str) -> None:
        super().__init__(source, archive)
        if name not in (named := [own.name for own in source.outputs if has_things(own.field)]):
            raise InputError(f"{name!r} is no field of rows; there are {', '.join(named) or 'none'}")
        self._at = [own.name for own in source.outputs].index(name)
        self._field, options = source.outputs[self._at].field, archive.options
        self._is_linked = bool(options.per and options.date)
        self._cells = [Output(*column, [CONFIDENCE, "evidence"]) for column in self._field.columns.items()]
        self.own = [archive.id_column, *(archive.table.columns[archive.table.find(own)] for own in options.columns)]

    @property
    def columns(self) -> list[str]:
        about = ["thing", *["link"] * self._is_linked, PHRASE, CONFIDENCE]
        cells = ([own.name, *(f"{own.name}_{detail}" for detail in own.details)] for own in self._cells)
        return unique_names([*self.own, *about, *chain(*cells), SOURCE, *[REVIEW] * self.archive.options.review, NOTE])

    def combine(self, answered: Iterable[Answered]) -> Iterator[Answered]:
        """Each patient's reports follow each other in time, if things are linked."""
        if not self._is_linked:
            yield from answered
            return
        patients: dict[str, list[Answered]] = {}
        for report, answers, _ in answered:  # The texts are let go, as an archive may not fit in memory.
            slim = report._replace(cells=[], row=report.row._replace(cells=[]))
            patients.setdefault(fold(report.patient), []).append(Answered(slim, answers))
        for own in patients.values():
            own.sort(key=lambda one: (one.report.date, str(one.report.id)))
            rows: list[list] = [answer.value if (answer := one.answers[self._at]) else [] for one in own]
            for one, links in zip(own, link_things(self._field, rows), strict=True):
                yield one._replace(notes={"links": links})

    def rows(self, answered: Answered) -> list[list[Cell]]:
        report, answer, options = answered.report, answered.answers[self._at], self.archive.options
        when = report.date and report.date.isoformat(" ").removesuffix(" 00:00:00")
        own: list[Cell] = [report.id, *[report.patient] * bool(options.per), *[when] * bool(options.date)]
        if not (answer and answer.value):
            review = [self.outputs[self._at].name if answer and answer.needs_review else None] * options.review
            last = [answer and answer.source, *review, None if answer else NO_ANSWER]
            return [[*own, *[None] * (len(self.columns) - len(own) - len(last)), *last]]
        links, lines = answered.notes.get("links"), []
        for at, row in enumerate(answer.value):
            thing = answer.items[at] if answer.items else Answer(row, needs_review=answer.needs_review)
            cells = thing.items or [Answer(row.get(one.name, one.field.nothing)) for one in self._cells]
            link = list(links[at]) if isinstance(links, list) else [at + 1]
            review = [self.outputs[self._at].name if thing.needs_review or UNCERTAIN in link else None] * options.review
            spelled = chain(*map(_cell, self._cells, cells))
            lines.append([*own, *link, row[PHRASE], thing.confidence, *spelled, answer.source, *review, None])
        return lines


def _cell(column: Output, answer: Answer) -> list[Cell]:
    value, *details = answer_cells(column, answer)
    return ["; ".join(answer.value) or None if column.field.kind is Kind.ENTITIES else value, *details]


def long_tables(result: Path, source: Source, archive: Archive) -> dict[Path, ResultTable]:
    """Beside `result.csv`, the field `nodules` gets `result.nodules.csv`."""
    names = [own.name for own in source.outputs if has_things(own.field)]
    stems = unique_names(re.sub(r"\W+", "-", name.lower())[:80] for name in names)
    return {
        result.with_name(f"{result.stem}.{stem}{result.suffix}"): LongTable(source, archive, name)
        for stem, name in zip(stems, names, strict=True)
    }
