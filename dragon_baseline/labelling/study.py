"""A study on disk: a copy of the table, the fields, and every answer that was ever given, in one SQLite file."""

import hashlib
import json
import sqlite3
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from pydantic import BaseModel

from dragon_baseline.errors import InputError
from dragon_baseline.fields.field import Field
from dragon_baseline.fields.schema import Schema
from dragon_baseline.labelling.changes import Changes
from dragon_baseline.labelling.readings import Draft, Entered, Reading, Step
from dragon_baseline.tables.table import ExactNumber, Row, Table, fold
from dragon_baseline.text.places import BETWEEN_COLUMNS

STUDY_FILE = "study.sqlite"
FORMAT_VERSION = 2
PAGE_ROWS, WAIT_SECONDS = 500, 60
MOST_ROWS = 1_000_000
FIELDS_DRAFT = 0  # in place of a report

TABLES = """
CREATE TABLE about (content TEXT NOT NULL);
-- One report for each distinct text, with the first row that holds it.
CREATE TABLE reports (id INTEGER PRIMARY KEY, row INTEGER NOT NULL, name TEXT NOT NULL, text TEXT NOT NULL);
CREATE TABLE rows (id INTEGER PRIMARY KEY, number INTEGER NOT NULL, report INTEGER, cells TEXT NOT NULL);
CREATE INDEX rows_by_report ON rows (report);
CREATE TABLE shuffled (position INTEGER PRIMARY KEY, report INTEGER NOT NULL);
-- These two only grow. The last entry counts, and the earlier ones are its history.
CREATE TABLE schemas (id INTEGER PRIMARY KEY, reader TEXT NOT NULL, time TEXT NOT NULL, content TEXT NOT NULL);
CREATE TABLE answers (
    id INTEGER PRIMARY KEY, report INTEGER NOT NULL, reader TEXT NOT NULL, step TEXT NOT NULL, content TEXT NOT NULL,
    unsure INTEGER NOT NULL, skipped INTEGER NOT NULL, note TEXT NOT NULL, previous INTEGER NOT NULL, time TEXT NOT NULL
);
CREATE INDEX answers_by_report ON answers (report);
"""
# A new study is made in format 1 too, and then takes this step.
TO_VERSION_2 = """
BEGIN IMMEDIATE;
ALTER TABLE answers ADD COLUMN accepted TEXT NOT NULL DEFAULT 'null';
-- What the answers up to `last_answer` must follow, and the schema file that these fields came from, if any.
ALTER TABLE schemas ADD COLUMN changes TEXT;
ALTER TABLE schemas ADD COLUMN last_answer INTEGER;
ALTER TABLE schemas ADD COLUMN file TEXT;
CREATE TABLE drafts (reader TEXT, report INTEGER, is_second INTEGER, content TEXT, UNIQUE (reader, report, is_second));
CREATE TABLE seen (id INTEGER PRIMARY KEY, reader TEXT NOT NULL, report INTEGER NOT NULL);
CREATE TABLE test_chances (id INTEGER PRIMARY KEY, content TEXT NOT NULL);
PRAGMA user_version = 2;
COMMIT;
"""
ANSWER_COLUMNS = "report, reader, step, content, unsure, skipped, note, previous, accepted, time"


class StudyReport(NamedTuple):
    id: int
    name: str
    text: str


class About(BaseModel):
    """What never changes in a study."""

    id: str
    columns: list[str]
    text_at: list[int]
    id_at: int | None
    group_at: int | None = None  # the patient's column
    fingerprint: str
    rows: int
    reports: int
    test_reports: int  # the first of the shuffled reports, which are never picked to teach a model
    types: dict[int, str] | None = None  # the columns that hold numbers or dates, if the table's file tells


def join_text(cells: Sequence[str]) -> str:
    # SQLite refuses half of a surrogate pair, which JSON can hold.
    return BETWEEN_COLUMNS.join(cells).encode(errors="replace").decode()


def text_key(text: str) -> bytes:
    """The same for copies of a text, whatever their case and spacing."""
    return hashlib.blake2b(fold(text).encode(), digest_size=16).digest()


def store_cells(cells: Sequence[str]) -> str:
    """A cell that its file stored as a number goes in a list of its own, to be known as one again."""
    return json.dumps([[cell] if isinstance(cell, ExactNumber) else cell for cell in cells])


def _restore_cells(stored: str) -> list[str]:
    return [ExactNumber(cell[0]) if isinstance(cell, list) else cell for cell in json.loads(stored)]


def start_digest(table: Table, text_at: Sequence[int]) -> "hashlib._Hash":
    return hashlib.sha256(json.dumps([table.columns, text_at]).encode())


def _now() -> str:
    return datetime.now(UTC).isoformat(timespec="seconds")


class Study:
    """An open study. Threads must take turns with it."""

    def __init__(self, folder: Path) -> None:
        self.folder, path = folder, folder / STUDY_FILE
        if not path.is_file():
            raise InputError(f"{folder}: not a study. To start one, run: dragon label REPORTS STUDY --text COL")
        self.answers: dict[int, Reading] = {}  # each report's own, with the latest last
        self.second_answers: dict[int, Reading] = {}
        self.schema: Schema | None = None
        self.from_table: dict[str, set[int]] = defaultdict(set)  # by field, the reports whose label came from there
        self.readers: dict[str, None] = {}  # everyone who has answered on the page
        self._seen: set[tuple[str, int]] = set()
        self._changes: list[tuple[int, Changes]] = []  # each with the last answer before it
        self.last_answer = self.last_schema = self._last_seen = 0
        try:
            self._database = sqlite3.connect(path, WAIT_SECONDS, check_same_thread=False)
            if (version := self._one("PRAGMA user_version")[0]) > FORMAT_VERSION:
                raise InputError(f"{folder}: saved by a newer release, in format {version}")
            # A write-ahead log, which earlier studies have, needs shared memory that a network drive cannot give.
            self._one("PRAGMA journal_mode = DELETE")
            self._database.execute("PRAGMA synchronous = EXTRA")
            if version == 1:
                self._database.executescript(TO_VERSION_2)
            self.about = About.model_validate_json(self._one("SELECT content FROM about")[0])
            self.refresh()
        except sqlite3.Error as error:
            raise InputError(f"{path}: cannot be opened as a study: {error}") from None

    def close(self) -> None:
        self._database.close()

    def refresh(self) -> None:
        """Read what was added since the last time, by this process or another."""
        with self._database:
            self._database.execute("BEGIN")  # so that the answers and the fields are of one moment
            query = "SELECT id, content, changes, last_answer FROM schemas WHERE id > ? ORDER BY id"
            for number, content, changes, last_answer in self._database.execute(query, [self.last_schema]).fetchall():
                self.last_schema, self.schema = number, Schema.model_validate_json(content)
                if changes:
                    self._changes.append((last_answer, Changes.model_validate_json(changes)))
                    self.answers, self.second_answers, self.last_answer = {}, {}, 0
                    self.from_table.clear()
            for answer in self._answers("id > ?", self.last_answer):
                self._take_in(answer)
            query = "SELECT id, reader, report FROM seen WHERE id > ?"
            for number, reader, report in self._database.execute(query, [self._last_seen]):
                self._seen.add((reader, report))
                self._last_seen = number

    def _take_in(self, answer: Reading) -> None:
        latest = self.second_answers if answer.step is Step.SECOND else self.answers
        earlier = latest.pop(answer.report, None)
        answer = replace(answer, credits={name: answer.credit(name, earlier) for name in answer.values})
        latest[answer.report], self.last_answer = answer, answer.id
        for name, credit in answer.credits.items():
            if credit.entered is Entered.TABLE:
                self.from_table[name].add(answer.report)
        if answer.step is not Step.TABLE:
            self.readers[answer.reader] = None
        if answer.step not in (Step.TABLE, Step.SECOND):
            self._seen.add((fold(answer.reader), answer.report))

    def save(self, answers: Iterable[Reading]) -> None:
        """All of it is on disk when this returns, or none of it is."""
        with self._database:
            self._add(answers)
        self.refresh()

    def save_fields(
        self, schema: Schema, reader: str, changes: Changes, answers: Iterable[Reading] = (), file: Schema | None = None
    ) -> None:
        """`answers` have the new names already. `file` is the schema file that led to this."""
        content, of_file = (own and own.model_dump_json(exclude_defaults=True) for own in (schema, file))
        row = reader, _now(), content, changes.model_dump_json() if changes else None, self.last_answer, of_file
        with self._database:
            self._database.execute("INSERT INTO schemas VALUES (NULL, ?, ?, ?, ?, ?, ?)", row)
            self._add(answers)
            for key, draft in self._database.execute("SELECT rowid, content FROM drafts WHERE report > 0").fetchall():
                changed = changes.of_draft(Draft.model_validate_json(draft)).model_dump_json()
                self._database.execute("UPDATE drafts SET content = ? WHERE rowid = ?", (changed, key))
        self.refresh()

    def _add(self, answers: Iterable[Reading]) -> None:
        """A saved answer ends its draft. A skipped one does not."""
        for one in answers:
            row = one.report, one.reader, one.step, json.dumps(one.values), one.unsure, one.skipped, one.note
            query = f"INSERT INTO answers ({ANSWER_COLUMNS}) VALUES (?{', ?' * 9})"
            self._database.execute(query, (*row, one.previous, json.dumps(one.accepted), _now()))
            if not one.skipped:
                self._set_draft(one.reader, one.report, one.step is Step.SECOND, None)

    def latest_fields(self) -> dict[str, Field]:
        """Also those that were removed, whose answers are still in their last unit."""
        fields: dict[str, Field] = {}
        for content, changes in self._database.execute("SELECT content, changes FROM schemas ORDER BY id"):
            renamed = Changes.model_validate_json(changes).names if changes else {}
            fields = {name: own for name, own in fields.items() if name not in renamed}
            fields |= Schema.model_validate_json(content).fields
        return fields

    def last_file(self) -> tuple[Schema | None, list[Changes]]:
        """The schema file that was last given, or else the first fields, and the changes since."""
        found = self._one("SELECT id, file FROM schemas WHERE file IS NOT NULL ORDER BY id DESC")
        if not (found := found or self._one("SELECT id, content FROM schemas ORDER BY id")):
            return None, []
        return Schema.model_validate_json(found[1]), self.changes_since(found[0])

    def changes_since(self, version: int) -> list[Changes]:
        query = "SELECT changes FROM schemas WHERE id > ? AND changes IS NOT NULL ORDER BY id"
        return [Changes.model_validate_json(own) for (own,) in self._database.execute(query, [version])]

    def drafts(self, reader: str, *, is_second: bool = False) -> dict[int, str]:
        """As JSON, by report."""
        query = "SELECT report, content FROM drafts WHERE reader = ? AND is_second = ?"
        return dict(self._database.execute(query, (fold(reader), is_second)))

    def keep_draft(self, reader: str, report: int, content: str | None, *, is_second: bool = False) -> None:
        with self._database:
            self._set_draft(reader, report, is_second, content)

    def _set_draft(self, reader: str, report: int, is_second: bool, content: str | None) -> None:
        key = fold(reader), report, is_second
        self._database.execute("DELETE FROM drafts WHERE (reader, report, is_second) = (?, ?, ?)", key)
        if content:
            self._database.execute("INSERT INTO drafts VALUES (?, ?, ?, ?)", (*key, content))

    def has_seen(self, reader: str, report: int) -> bool:
        """Whether the reader was shown the report with its answers or suggestions, and so cannot read it blind."""
        return (fold(reader), report) in self._seen

    def mark_seen(self, reader: str, reports: Iterable[int]) -> None:
        if new := [(fold(reader), report) for report in reports if not self.has_seen(reader, report)]:
            with self._database:
                self._database.executemany("INSERT INTO seen VALUES (NULL, ?, ?)", new)
            self.refresh()

    def test_chances(self) -> list[float] | None:
        """See `sampling.py`."""
        found = self._one("SELECT content FROM test_chances")
        return json.loads(found[0]) if found else None

    def keep_test_chances(self, chances: Sequence[float]) -> None:
        with self._database:
            self._database.execute("REPLACE INTO test_chances VALUES (1, ?)", [json.dumps(chances)])

    def holds(self, table: Table, text: Sequence[str]) -> bool:
        digest = start_digest(table, [table.find(name) for name in text])
        for _, cells in table.rows():
            digest.update(store_cells(cells).encode())
        return digest.hexdigest() == self.about.fingerprint

    @cached_property
    def shuffled(self) -> list[int]:
        return [report for (report,) in self._database.execute("SELECT report FROM shuffled ORDER BY position")]

    @cached_property
    def test_reports(self) -> dict[int, None]:
        """An ordered set, in random order."""
        return dict.fromkeys(self.shuffled[: self.about.test_reports])

    @property
    def text_columns(self) -> list[str]:
        return [self.about.columns[at] for at in self.about.text_at]

    def is_done(self, report: int) -> bool:
        """Whether the report needs no asking. It needs that again once a field is added."""
        answer = self.answers.get(report)
        if answer is None or self.schema is None:
            return False
        return answer.skipped or answer.unsure or self.schema.fields.keys() <= answer.values.keys()

    def report(self, report: int) -> StudyReport:
        if not 0 < report <= self.about.reports:
            raise InputError(f"There is no report {report}")
        return StudyReport(*self._one("SELECT id, name, text FROM reports WHERE id = ?", report))

    def reports(self) -> Iterator[StudyReport]:
        return map(StudyReport._make, self._in_pages("id, name, text", "reports", self.about.reports))

    def first_row(self, report: int) -> Row:
        query = "SELECT number, cells FROM rows WHERE id = (SELECT row FROM reports WHERE id = ?)"
        number, stored = self._one(query, report)
        return Row(number, _restore_cells(stored))

    def patient(self, report: int) -> str:
        return "" if self.about.group_at is None else self.first_row(report).cells[self.about.group_at]

    @property
    def table(self) -> Table:
        return Table("The study", self.about.columns, lambda: (row for row, _ in self.rows()))

    def text_cells(self, report: int) -> list[str]:
        cells = self.first_row(report).cells
        return [cells[at] for at in self.about.text_at]

    def copies(self, report: int) -> int:
        return self._one("SELECT count(*) FROM rows WHERE report = ?", report)[0]

    def rows(self) -> Iterator[tuple[Row, int | None]]:
        """The table's rows, each with its report. A row without text has none."""
        for number, report, cells in self._in_pages("number, report, cells", "rows", self.about.rows):
            yield Row(number, _restore_cells(cells)), report

    def history(self, report: int) -> list[Reading]:
        return list(self._answers("report = ?", report))

    def _answers(self, condition: str, value: int) -> Iterator[Reading]:
        query = f"SELECT {ANSWER_COLUMNS}, id FROM answers WHERE {condition} ORDER BY id"
        rows = self._database.execute(query, [value])
        for report, reader, step, values, unsure, skipped, note, previous, accepted, time, number in rows:
            given = json.loads(values), bool(unsure), bool(skipped), note, previous, json.loads(accepted)
            reading = Reading(report, reader, Step(step), *given, time, number)
            for last_answer, changes in self._changes:
                reading = changes.of_reading(reading) if number <= last_answer else reading
            yield reading

    def _in_pages(self, columns: str, table: str, count: int) -> Iterator[tuple]:
        """An answer cannot be saved while anyone reads, so a long reading pauses after every few rows."""
        query = f"SELECT {columns} FROM {table} WHERE id > ? ORDER BY id LIMIT {PAGE_ROWS}"
        for done in range(0, count, PAGE_ROWS):
            yield from self._database.execute(query, [done]).fetchall()

    def _one(self, query: str, *values: int) -> tuple:
        with closing(self._database.execute(query, values)) as cursor:
            return cursor.fetchone()
