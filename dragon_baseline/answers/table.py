"""The columns and rows of a result."""

from collections.abc import Iterable, Sequence
from itertools import chain, islice, starmap

from dragon_baseline.answers.answer import Answer, Answered, Output, Source
from dragon_baseline.answers.archive import Archive, ReportRow
from dragon_baseline.errors import InputError
from dragon_baseline.tables.writing import Cell

PREDICTED = "_predicted"  # ends the name of an answer that stands beside the user's own columns
CONFIDENCE, SOURCE, REVIEW, NOTE = "confidence", "source", "review", "note"
USUAL_DETAILS = (CONFIDENCE, "evidence", SOURCE)
NO_TEXT = "no text"


class ResultTable:
    """A row for each report: its id or its own columns, then each field's answer and details, then the notes."""

    unit = "reports"

    def __init__(self, source: Source, archive: Archive) -> None:
        """Whatever is wrong with the request is found here, before any model takes its time to load."""
        self.source, self.archive, self.outputs = source, archive, source.outputs
        self.notes = [*[REVIEW] * archive.options.review, *source.notes]
        self.own, self.ending = [archive.id_column], ""
        if archive.options.keep_columns:
            self.own, self.ending = archive.table.columns, PREDICTED
            if taken := [one.name + PREDICTED for one in self.outputs if archive.table.has(one.name + PREDICTED)]:
                raise InputError(f"{archive.table.source}: it has a column {taken[0]!r} already; remove or rename that")

    @property
    def columns(self) -> list[str]:
        """Where two would have one name, the user's own keeps it, and after that an answer."""
        own = list(dict.fromkeys(self.own))
        answers = unique_names([*own, *(one.name + self.ending for one in self.outputs)])[len(own) :]
        details = [[f"{one.name}_{detail}" for detail in one.details] for one in self.outputs]
        others = iter(unique_names([*own, *answers, *chain(*details), *self.notes])[len(own) + len(answers) :])
        each = [[answer, *islice(others, len(names))] for answer, names in zip(answers, details, strict=True)]
        return [*self.own, *chain(*each), *others]

    def combine(self, answered: Iterable[Answered]) -> Iterable[Answered]:
        """What the rows are about."""
        return answered

    def rows(self, answered: Answered) -> list[list[Cell]]:
        report, answers, notes = answered
        pairs = list(zip(self.outputs, answers, strict=True))
        doubtful = "; ".join(output.name for output, answer in pairs if answer and answer.needs_review)
        notes = {REVIEW: doubtful or None, **notes}
        return [[*self.own_cells(report), *chain(*starmap(answer_cells, pairs)), *map(notes.get, self.notes)]]

    def own_cells(self, report: ReportRow) -> Sequence[Cell]:
        return report.row.cells if self.archive.options.keep_columns else [report.id]


def answer_cells(output: Output, answer: Answer | None) -> list[Cell]:
    if answer is None:
        return [None] * (1 + len(output.details))
    usual = dict(zip(USUAL_DETAILS, (answer.confidence, answer.evidence or None, answer.source), strict=True))
    return [output.field.spell(answer.value), *map({**usual, **answer.details}.get, output.details)]


def unique_names(names: Iterable[str]) -> list[str]:
    """A user's column may have a name that is also one of ours. The later one then gets an underscore."""
    unique: dict[str, None] = {}
    for name in names:
        while name in unique:
            name += "_"
        unique[name] = None
    return list(unique)
