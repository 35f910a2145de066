"""The labelling loop: which report a reader gets next, what is shown with it, and what becomes of the answer."""

import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from enum import StrEnum
from functools import cached_property
from itertools import chain

from dragon_baseline.errors import InputError
from dragon_baseline.fields.columns import LabelOptions
from dragon_baseline.fields.field import Field
from dragon_baseline.fields.schema import Schema
from dragon_baseline.labelling.changes import Changes, merge_file
from dragon_baseline.labelling.checking import can_read_blind, for_second_reader
from dragon_baseline.labelling.columns import take_over
from dragon_baseline.labelling.learner import offer_help
from dragon_baseline.labelling.readings import Draft, Reading, Step
from dragon_baseline.labelling.sampling import draw
from dragon_baseline.labelling.study import Study
from dragon_baseline.labelling.trainer import Advice, Assessment, advise_from_words
from dragon_baseline.labelling.values import Values, fits
from dragon_baseline.tables.table import fold, plain
from dragon_baseline.text.dates import find_date_order

# At first every fifth report is a test report. Once the model has had time to learn, every second one is.
TEST_EVERY, LEARNING_REPORTS = 5, 50
ORDER_SAMPLE = 1_000  # reports
HOLD_SECONDS = 4 * 3600  # that a report stays with the reader who got it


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
    draft: Draft | None
    suggestions: Values
    guesses: list[str]
    passages: dict[str, tuple[int, int]]


def _units(field: Field) -> set[tuple[str, str]]:
    return {(name, own.unit) for name, own in field.columns.items() if own.unit}


class Loop:
    """It trains nothing itself. Whoever runs a `Trainer` hands its results to `advice` and `review`."""

    def __init__(self, study: Study, options: LabelOptions | None = None) -> None:
        self.study, self._options = study, options or LabelOptions()
        self.advice, self.review = Advice(), Assessment()
        self._held: dict[tuple[str, Stream], tuple[int, float]] = {}  # the report that each reader got, and when

    @property
    def schema(self) -> Schema:
        if self.study.schema is None:
            raise InputError("Say what to label first")
        return self.study.schema

    @cached_property
    def typing_options(self) -> LabelOptions:
        """A date that a reader types has the order of those in the reports, if they show one."""
        with suppress(InputError):
            texts = (self.study.report(report).text for report in self.study.shuffled[:ORDER_SAMPLE])
            return LabelOptions(date_order=self._options.date_order or find_date_order(texts))
        return LabelOptions()

    def use_file(self, file: Schema, reader: str) -> None:
        """Take what is new in a schema file. What was made or changed on the page stays."""
        last, changes = self.study.last_file()
        if last is None or last.model_dump() != file.model_dump():
            self.set_fields(merge_file(self.study.schema, last, file, changes), reader, file=file)

    def set_fields(
        self, schema: Schema, reader: str, changes: Changes | None = None, file: Schema | None = None
    ) -> None:
        """Fields may come and go, but no change may leave an answer that its field could not have."""
        study = self.study
        if taken := [name for name in schema.fields if plain(name) in map(plain, study.text_columns)]:
            raise InputError(f"The field {taken[0]!r} has the name of a text column; choose another")
        changes = (changes or Changes()).with_units(study.latest_fields(), schema)
        schema, earlier = changes.of_schema(study.latest_fields(), schema), study.schema.fields if study.schema else {}
        latest = {changes.name(name): field for name, field in study.latest_fields().items()}
        for answer in map(changes.of_reading, chain(study.answers.values(), study.second_answers.values())):
            for name, value in answer.values.items():
                if (field := schema.fields.get(name)) and value and _units(field) != _units(latest.get(name, field)):
                    raise InputError(f"The field {name!r} has answers, so the units of its columns cannot change.")
                if field and not fits(field, value):
                    raise InputError(
                        f"The field {name!r} has answers that do not fit this type, these choices or these columns. "
                        "Change those answers first, or add a field with another name."
                    )
        changed = [
            name
            for name, field in schema.fields.items()
            if name not in earlier or (field.type, field.choices) != (earlier[name].type, earlier[name].choices)
        ]
        if file or schema.model_dump_json() != (study.schema and study.schema.model_dump_json()):
            study.save_fields(schema, reader, changes, take_over(study, schema, changed, self._options, changes), file)

    def next_report(self, reader: str, stream: Stream = Stream.MIXED) -> View | None:
        """The report that this reader was on, or else one that nobody else is on. None when nothing is left."""
        study, own, is_second = self.study, (fold(reader), stream), stream is Stream.SECOND
        since = time.monotonic() - HOLD_SECONDS
        taken = {report for (who, _), (report, when) in self._held.items() if who != own[0] and when > since}

        def is_open(report: int) -> bool:
            if is_second:
                return can_read_blind(study, reader, report)
            return not study.is_done(report) and (stream is Stream.MIXED or report in study.test_reports)

        begun = filter(None, [self._held.get(own, (0, 0))[0], *study.drafts(reader, is_second=is_second)])
        candidates = chain(begun, for_second_reader(study, reader) if is_second else self._candidates(stream, taken))
        if not (report := next((one for one in candidates if one not in taken and is_open(one)), None)):
            return None
        self._held[own] = report, time.monotonic()
        return self.view(report, reader, blind=is_second)

    def _candidates(self, stream: Stream, taken: set[int]) -> Iterator[int]:
        study = self.study
        tests = draw(study, self.review.priorities)
        if stream is Stream.TEST:
            return tests
        asked = taken | {report for report, answer in study.answers.items() if answer.step is not Step.TABLE}
        wanted = max((len(asked) + 1) // TEST_EVERY, (len(asked) + 1 - LEARNING_REPORTS) // 2)
        is_due = len(asked & study.test_reports.keys()) < wanted
        others = (report for report in study.shuffled if report not in study.test_reports)
        return chain(tests if is_due else (), self._current_advice().queue, others, tests)

    def view(self, report: int, reader: str, *, blind: bool = False) -> View:
        """A test report never has suggestions. A blind view hides the first reading too."""
        study = self.study
        _, name, text = study.report(report)
        is_test = report in study.test_reports
        advice = Advice() if blind or is_test else self._current_advice()
        offered = advice.help.get(report) or offer_help(advice.models, [text])[0]
        history = [] if blind else [answer for answer in study.history(report) if answer.step is not Step.SECOND]
        columns = list(zip(study.text_columns, map(len, study.text_cells(report)), strict=True))
        answer = (study.second_answers if blind else study.answers).get(report)
        if not blind:
            study.mark_seen(reader, [report])
        draft = self._draft(report, reader, blind=blind)
        return View(report, name, text, columns, study.copies(report), is_test, answer, history, draft, *offered)

    def _draft(self, report: int, reader: str, *, blind: bool) -> Draft | None:
        """Without the values that no longer fit the fields."""
        if not (stored := self.study.drafts(reader, is_second=blind).get(report)):
            return None
        draft, fields = Draft.model_validate_json(stored), self.schema.fields
        draft.values = {name: own for name, own in draft.values.items() if name in fields and fits(fields[name], own)}
        return draft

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
        if latest and replace(latest, previous=answer.previous) == answer:
            if not answer.skipped:
                study.keep_draft(answer.reader, answer.report, None, is_second=is_second)
            return  # nothing has changed, as when it is sent again after a lost connection
        if latest and latest.id != answer.previous:
            raise Conflict(latest)
        if is_second and not latest and not can_read_blind(study, answer.reader, answer.report):
            raise InputError("A second reading needs a first one that you have not seen")
        study.save([replace(answer, previous=own.id if own else 0)])
        self._held = {key: held for key, held in self._held.items() if held[0] != answer.report}

    def _current_advice(self) -> Advice:
        advice = self.advice
        if advice.schema != self.study.last_schema:
            advice = self.advice = advise_from_words(self.study, self.schema.fields)
        return advice
