"""A study on disk: a copy of the table, the fields, and every answer that was ever given, in one SQLite file."""

import hashlib
import json
import random
import sqlite3
import uuid
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from datetime import UTC, datetime
from enum import StrEnum
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from pydantic import BaseModel

from dragon_baseline.drafts import replacing
from dragon_baseline.errors import InputError
from dragon_baseline.fields.schema import Schema
from dragon_baseline.files import make_private, prepare_output
from dragon_baseline.labelled.patients import choose_group
from dragon_baseline.labelled.splits import link_reports
from dragon_baseline.labelling.values import Values
from dragon_baseline.tables.table import ExactNumber, Row, Table, fold

STUDY_FILE = "study.sqlite"
FORMAT_VERSION = 1
PAGE_ROWS, WAIT_SECONDS = 500, 60
MOST_ROWS = 1_000_000
TEST_SHARE, MOST_TEST_REPORTS = 0.2, 2_000
MOST_COMPARED_CHARACTERS = 30_000_000
BETWEEN_COLUMNS = "\n\n"

TABLES = f"""
PRAGMA user_version = {FORMAT_VERSION};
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
ANSWER_COLUMNS = "report, reader, step, content, unsure, skipped, note, previous, time"


class Step(StrEnum):
    """Where an answer was given."""

    TABLE = "table"
    LABEL = "label"
    CHECK = "check"
    SECOND = "second"  # a blind second reading, which leaves the report's own answer as it is
    SETTLE = "settle"


@dataclass(frozen=True, slots=True)
class Reading:
    """One reader's answers to the fields of one report."""

    report: int
    reader: str
    step: Step
    values: Values = field(default_factory=dict)
    unsure: bool = False
    skipped: bool = False
    note: str = ""
    previous: int = 0  # the report's own answer at that moment, or 0
    time: str = ""
    id: int = 0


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
    test_reports: int  # the first of the shuffled reports, which no model ever trains on


def create_study(
    folder: Path,
    table: Table,
    text: Sequence[str],
    id_column: str | None = None,
    group: str | None = None,
    *,
    seed: int | None = None,
) -> None:
    """The study appears whole or not at all."""
    text_at = [table.find(name) for name in text]
    id_at = table.find(id_column or "id") if id_column or table.has("id") else None
    group = choose_group(table, group, text)
    group_at = table.find(group) if group else None
    if folder.exists() and (not folder.is_dir() or any(not path.name.startswith(".") for path in folder.iterdir())):
        raise InputError(f"{folder}: it exists and is not a study; name a new folder")
    prepare_output(folder, private=True)
    make_private(folder)
    with replacing(folder / STUDY_FILE, private=True) as draft, closing(sqlite3.connect(draft)) as database:
        database.executescript(TABLES)
        known: dict[bytes, int] = {}
        patients = []
        digest, rows = _digest(table, text_at), 0
        for rows, (number, cells) in enumerate(table.rows(), start=1):
            if rows > MOST_ROWS:
                raise InputError(f"{table.source}: over the limit of {MOST_ROWS:,} rows for a study")
            whole, stored, report = join_text([cells[at] for at in text_at]), _store(cells), None
            digest.update(stored.encode())
            if whole.strip() and (report := known.get(key := text_key(whole))) is None:
                report = known[key] = len(known) + 1
                name = f"Row {number}" if id_at is None or not cells[id_at].strip() else join_text([cells[id_at]])
                patients.append("" if group_at is None else cells[group_at])
                database.execute("INSERT INTO reports VALUES (?, ?, ?, ?)", (report, rows, name, whole))
            database.execute("INSERT INTO rows VALUES (?, ?, ?, ?)", (rows, number, report, stored))
        if not known:
            raise InputError(f"{table.source}: no row has text in {', '.join(text)}")
        test, others = _set_aside(_link(database, patients), seed)
        database.executemany("INSERT INTO shuffled VALUES (?, ?)", enumerate([*test, *others]))
        about = About(
            id=uuid.uuid4().hex,
            columns=table.columns,
            text_at=text_at,
            id_at=id_at,
            group_at=group_at,
            fingerprint=digest.hexdigest(),
            rows=rows,
            reports=len(known),
            test_reports=len(test),
        )
        database.execute("INSERT INTO about VALUES (?)", [about.model_dump_json()])
        database.commit()


def _link(database: sqlite3.Connection, patients: Sequence[str]) -> list[int]:
    """In a very large study, a near copy of a test report is hardly ever among the few that get a label."""
    is_small = database.execute("SELECT sum(length(text)) FROM reports").fetchone()[0] <= MOST_COMPARED_CHARACTERS
    texts = [text for (text,) in database.execute("SELECT text FROM reports ORDER BY id")] if is_small else []
    return link_reports(texts or [""] * len(patients), patients).tolist()


def _set_aside(groups: Sequence[int], seed: int | None) -> tuple[list[int], list[int]]:
    """The test reports and the others, each in random order. A patient is wholly on one side."""
    shuffled = random.Random(seed).sample(range(1, len(groups) + 1), len(groups))
    sizes, last = Counter(groups), {group: report for report, group in enumerate(groups, start=1)}
    room, chosen = min(int(TEST_SHARE * len(groups)), MOST_TEST_REPORTS), set()
    for report in shuffled:
        # Only one report speaks for a patient, or those with many would be drawn more often.
        if last[group := groups[report - 1]] == report and sizes[group] <= room:
            chosen.add(group)
            room -= sizes[group]
    return [r for r in shuffled if groups[r - 1] in chosen], [r for r in shuffled if groups[r - 1] not in chosen]


def join_text(cells: Sequence[str]) -> str:
    # SQLite refuses half of a surrogate pair, which JSON can hold.
    return BETWEEN_COLUMNS.join(cells).encode(errors="replace").decode()


def text_key(text: str) -> bytes:
    """The same for copies of a text, whatever their case and spacing."""
    return hashlib.blake2b(fold(text).encode(), digest_size=16).digest()


def _store(cells: Sequence[str]) -> str:
    """A cell that its file stored as a number goes in a list of its own, to be known as one again."""
    return json.dumps([[cell] if isinstance(cell, ExactNumber) else cell for cell in cells])


def _restore(stored: str) -> list[str]:
    return [ExactNumber(cell[0]) if isinstance(cell, list) else cell for cell in json.loads(stored)]


def _digest(table: Table, text_at: Sequence[int]) -> "hashlib._Hash":
    return hashlib.sha256(json.dumps([table.columns, text_at]).encode())


class Study:
    """An open study. Threads must take turns with it."""

    def __init__(self, folder: Path) -> None:
        self.folder, path = folder, folder / STUDY_FILE
        if not path.is_file():
            raise InputError(f"{folder}: not a study. To start one, run: dragon label REPORTS STUDY --text COL")
        self.answers: dict[int, Reading] = {}  # each report's own, with the latest last
        self.second_answers: dict[int, Reading] = {}
        self.schema: Schema | None = None
        self.last_answer = self.last_schema = 0
        try:
            self._database = sqlite3.connect(path, WAIT_SECONDS, check_same_thread=False)
            if (version := self._one("PRAGMA user_version")[0]) > FORMAT_VERSION:
                raise InputError(f"{folder}: saved by a newer release, in format {version}")
            # A write-ahead log, which earlier studies have, needs shared memory that a network drive cannot give.
            self._one("PRAGMA journal_mode = DELETE")
            self._database.execute("PRAGMA synchronous = EXTRA")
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
            for answer in self._answers("id > ?", self.last_answer):
                latest = self.second_answers if answer.step is Step.SECOND else self.answers
                latest.pop(answer.report, None)
                latest[answer.report], self.last_answer = answer, answer.id
            if found := self._one("SELECT id, content FROM schemas WHERE id > ? ORDER BY id DESC", self.last_schema):
                self.last_schema, self.schema = found[0], Schema.model_validate_json(found[1])

    def save(self, answers: Iterable[Reading], schema: Schema | None = None, reader: str = "") -> None:
        """All of it is on disk when this returns, or none of it is."""
        time = datetime.now(UTC).isoformat(timespec="seconds")
        entries = (
            (a.report, a.reader, a.step, json.dumps(a.values), a.unsure, a.skipped, a.note, a.previous, time)
            for a in answers
        )
        with self._database:
            self._database.executemany(f"INSERT INTO answers ({ANSWER_COLUMNS}) VALUES (?{', ?' * 8})", entries)
            if schema:
                content = schema.model_dump_json(exclude_defaults=True)
                self._database.execute("INSERT INTO schemas VALUES (NULL, ?, ?, ?)", (reader, time, content))
        self.refresh()

    def holds(self, table: Table, text: Sequence[str]) -> bool:
        digest = _digest(table, [table.find(name) for name in text])
        for _, cells in table.rows():
            digest.update(_store(cells).encode())
        return digest.hexdigest() == self.about.fingerprint

    @cached_property
    def shuffled(self) -> list[int]:
        return [report for (report,) in self._database.execute("SELECT report FROM shuffled ORDER BY position")]

    @cached_property
    def test_reports(self) -> dict[int, None]:
        """An ordered set, in the random order in which they are asked."""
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
        return Row(number, _restore(stored))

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
            yield Row(number, _restore(cells)), report

    def history(self, report: int) -> list[Reading]:
        return list(self._answers("report = ?", report))

    def _answers(self, condition: str, value: int) -> Iterator[Reading]:
        query = f"SELECT {ANSWER_COLUMNS}, id FROM answers WHERE {condition} ORDER BY id"
        for report, reader, step, values, unsure, skipped, *rest in self._database.execute(query, [value]):
            yield Reading(report, reader, Step(step), json.loads(values), bool(unsure), bool(skipped), *rest)

    def _in_pages(self, columns: str, table: str, count: int) -> Iterator[tuple]:
        """An answer cannot be saved while anyone reads, so a long reading pauses after every few rows."""
        query = f"SELECT {columns} FROM {table} WHERE id > ? ORDER BY id LIMIT {PAGE_ROWS}"
        for done in range(0, count, PAGE_ROWS):
            yield from self._database.execute(query, [done]).fetchall()

    def _one(self, query: str, *values: int) -> tuple:
        with closing(self._database.execute(query, values)) as cursor:
            return cursor.fetchone()
