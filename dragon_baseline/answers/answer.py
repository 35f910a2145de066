"""An answer to one field for one report, and whatever gives such answers."""

from abc import abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from dragon_baseline.answers.archive import ReportRow
from dragon_baseline.answers.progress import Worker
from dragon_baseline.fields.field import Field, Value
from dragon_baseline.tables.writing import Cell
from dragon_baseline.text.dates import DateOrder
from dragon_baseline.text.places import Place

MODEL, PERSON = "model", "person"  # sources; `extract` names the reader that answered


class Answer(NamedTuple):
    value: Value
    confidence: float | None = None
    evidence: str = ""
    source: str = MODEL
    needs_review: bool = False
    place: Place | None = None  # of the evidence
    items: Sequence["Answer"] = ()  # for each entity or row, and in those of a row for each column
    details: Mapping[str, Cell] = {}

    @classmethod
    def from_json(cls, stored: Sequence[Any]) -> "Answer":
        one = cls(*stored)
        return one._replace(place=one.place and Place(*one.place), items=list(map(cls.from_json, one.items)))


class Output(NamedTuple):
    """A field as a result has it."""

    name: str
    field: Field
    details: Sequence[str] = ()  # what follows the answer, as NAME_confidence does
    is_calibrated: bool = False


class Answered(NamedTuple):
    report: ReportRow
    answers: Sequence[Answer | None]  # for each output
    notes: Mapping[str, Cell] = {}

    @property
    def confidence(self) -> float:
        """Of its least certain answer."""
        return min((one.confidence for one in self.answers if one and one.confidence is not None), default=1.0)


class Source(Worker[ReportRow]):
    """A saved model, the readers of `extract`, or a study."""

    outputs: Sequence[Output]
    notes: Sequence[str]  # the columns about a whole report
    date_order: DateOrder | None = None  # for reports whose own dates do not show it

    @property
    def reads_dates(self) -> bool:
        return any(output.field.has_dates for output in self.outputs)

    @abstractmethod
    def open(self) -> Sequence[object]:
        """Get ready to work. Gives all that the answers depend on besides the reports, in each form that it has had."""

    def see(self, report: ReportRow) -> object:
        """Each report passes here before the work starts. Gives what its answers depend on."""
        return report.id, report.cells, *[str(report.date), report.date_order] * self.reads_dates

    def warnings(self) -> list[str]:
        """Of the reports that were seen."""
        return []

    @abstractmethod
    def restore(self, report: ReportRow, record: Any) -> Answered:
        """From what `work` gave for the report."""

    def answer(self, reports: Iterable[ReportRow], count: int = 0) -> Iterator[Answered]:
        """With their `count`, many reports are shared out over the cores."""
        for chunk, records in self.work_on(enumerate(reports), count):
            yield from map(self.restore, chunk.values(), records)
