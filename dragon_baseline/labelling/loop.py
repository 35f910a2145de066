"""The labelling loop: which report a reader gets next, what is shown with it, and what becomes of the answer."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from enum import StrEnum
from itertools import chain

from dragon_baseline.errors import InputError
from dragon_baseline.fields.columns import LabelOptions
from dragon_baseline.fields.schema import Schema
from dragon_baseline.labelling.checking import next_for_second_reader
from dragon_baseline.labelling.columns import take_over
from dragon_baseline.labelling.learner import offer_help
from dragon_baseline.labelling.study import Reading, Step, Study
from dragon_baseline.labelling.trainer import Advice, Assessment, advise_from_words
from dragon_baseline.labelling.values import Values, check_types, fits
from dragon_baseline.tables.table import plain

TEST_EVERY = 5  # reports


class Stream(StrEnum):
    """Which reports a reader wants."""

    MIXED = "mixed"
    TEST = "test"
    SECOND = "second"


class Conflict(Exception):
    """The report was answered elsewhere since this reader saw it."""

    def __init__(self, answer: Reading) -> None:
        super().__init__()
        self.answer = answer


@dataclass(frozen=True)
class View:
    """A report as a reader sees it."""

    id: int
    name: str
    text: str
    columns: list[tuple[str, int]]  # each text column with its length
    copies: int
    is_test: bool
    answer: Reading | None
    history: list[Reading]
    suggestions: Values
    guesses: list[str]
    passages: dict[str, tuple[int, int]]


class Loop:
    """It trains nothing itself. Whoever runs a `Trainer` hands its results to `advice` and `review`."""

    def __init__(self, study: Study, options: LabelOptions | None = None) -> None:
        self.study, self._options = study, options or LabelOptions()
        self.advice, self.review = Advice(), Assessment()

    @property
    def schema(self) -> Schema:
        if self.study.schema is None:
            raise InputError("Say what to label first")
        return self.study.schema

    def set_fields(self, schema: Schema, reader: str) -> None:
        """Fields may come and go, but no change may leave an answer that its field could not have."""
        study = self.study
        check_types(schema)
        if taken := [name for name in schema.fields if plain(name) in map(plain, study.text_columns)]:
            raise InputError(f"The field {taken[0]!r} has the name of a text column; choose another")
        earlier = study.schema.fields if study.schema else {}
        for answer in chain(study.answers.values(), study.second_answers.values()):
            for name, value in answer.values.items():
                if (field := schema.fields.get(name)) and not fits(field, value):
                    raise InputError(
                        f"The field {name!r} has answers that do not fit this type or these choices. "
                        "Change those answers first, or add a field with another name."
                    )
        changed = [
            name
            for name, field in schema.fields.items()
            if name not in earlier or (field.type, field.choices) != (earlier[name].type, earlier[name].choices)
        ]
        if schema.model_dump_json() != (study.schema and study.schema.model_dump_json()):
            study.save(take_over(study, schema, changed, self._options), schema, reader)

    def next_report(self, reader: str, stream: Stream = Stream.MIXED) -> View | None:
        """None when nothing is left."""
        study = self.study
        if stream is Stream.SECOND:
            report = next_for_second_reader(study, reader)
            return self.view(report, blind=True) if report else None
        tests = iter(study.test_reports)
        if stream is Stream.TEST:
            candidates: Iterator[int] = tests
        else:
            asked = [report in study.test_reports for report, a in study.answers.items() if a.step is not Step.TABLE]
            is_due = sum(asked) < (len(asked) + 1) // TEST_EVERY
            others = (report for report in study.shuffled if report not in study.test_reports)
            candidates = chain(tests if is_due else (), self._current_advice().queue, others, tests)
        report = next((report for report in candidates if not study.is_done(report)), None)
        return self.view(report) if report else None

    def view(self, report: int, *, blind: bool = False) -> View:
        """A test report never has suggestions. A blind view hides the first reading too."""
        study = self.study
        _, name, text = study.report(report)
        is_test = report in study.test_reports
        advice = Advice() if blind or is_test else self._current_advice()
        offered = advice.help.get(report) or offer_help(advice.models, [text])[0]
        history = [] if blind else [answer for answer in study.history(report) if answer.step is not Step.SECOND]
        columns = list(zip(study.text_columns, map(len, study.text_cells(report)), strict=True))
        answer = (study.second_answers if blind else study.answers).get(report)
        return View(report, name, text, columns, study.copies(report), is_test, answer, history, *offered)

    def answer(self, answer: Reading) -> None:
        """It is on disk when this returns. `answer.previous` names the answer that the reader saw, or is 0."""
        study, fields = self.study, self.schema.fields
        characters = len(study.report(answer.report).text)
        for name, value in answer.values.items():
            if name not in fields or not fits(fields[name], value, characters):
                raise InputError(
                    f"The answer does not fit the field {name!r}. If the fields were changed, reload the page."
                )
        own = study.answers.get(answer.report)
        is_second = answer.step is Step.SECOND
        latest = study.second_answers.get(answer.report) if is_second else own
        if own and not is_second:  # The answers to fields that were removed stay, in case those come back.
            answer = replace(answer, values={n: v for n, v in own.values.items() if n not in fields} | answer.values)
        if missing := [name for name in fields if name not in answer.values and not (answer.unsure or answer.skipped)]:
            raise InputError(f"The field {missing[0]!r} has no answer. If it is new, reload the page.")
        if latest and replace(latest, id=0, time="", previous=answer.previous) == answer:
            return  # sent again, as after a lost connection
        if latest and latest.id != answer.previous:
            raise Conflict(latest)
        if is_second and own is None:
            raise InputError("This report has no first reading yet")
        study.save([replace(answer, previous=own.id if own else 0)])

    def _current_advice(self) -> Advice:
        advice = self.advice
        if advice.schema != self.study.last_schema:
            advice = self.advice = advise_from_words(self.study, self.schema.fields)
        return advice
