"""The study's folder: who can read it, and what is kept in it."""

import json
import shutil
import sqlite3
import threading
import webbrowser
from collections import Counter
from contextlib import closing
from pathlib import Path

import pytest
from typer.testing import CliRunner

from dragon_baseline.cli import app
from dragon_baseline.labelling import study as studies
from dragon_baseline.labelling.server import Server
from dragon_baseline.labelling.sheet import write_own_labels
from dragon_baseline.labelling.study import STUDY_FILE, Study
from dragon_baseline.labelling.trainer import Trainer
from dragon_baseline.labelling.workspace import Workspace

RELEASED = Path(__file__).parents[3] / "shared/released/ac2e780/study"


def journal_mode(folder, wanted=""):
    with closing(sqlite3.connect(folder / STUDY_FILE)) as database:
        return database.execute(f"PRAGMA journal_mode{wanted}").fetchone()[0]


def test_a_sheet_that_someone_corrected_is_not_replaced(make_pile):
    pile = make_pile(30)
    pile.label(2)
    first = write_own_labels(pile.study, pile.folder / "labels")
    assert write_own_labels(pile.study, pile.folder / "labels") == first
    assert (pile.folder.stat().st_mode & 0o777, first.stat().st_mode & 0o777) == (0o700, 0o600)
    first.write_text("corrected")
    assert [write_own_labels(pile.study, pile.folder / "labels").name for _ in range(2)] == ["labels-2.xlsx"] * 2
    assert first.read_text() == "corrected"


def test_a_study_with_a_write_ahead_log_gives_it_up_and_keeps_its_answers(make_pile):
    pile = make_pile(30)
    pile.label(3)
    pile.study.close()
    assert [journal_mode(pile.folder), journal_mode(pile.folder, "=WAL")] == ["delete", "wal"]
    with closing(Study(pile.folder)) as study:
        assert study.answers == pile.study.answers
    assert journal_mode(pile.folder) == "delete"


@pytest.mark.skipif(not RELEASED.is_dir(), reason="needs ../shared/released")
def test_a_released_study_opens_whole(tmp_path):
    shutil.copyfile(RELEASED / STUDY_FILE, tmp_path / STUDY_FILE)
    with closing(sqlite3.connect(tmp_path / STUDY_FILE)) as database:
        rows = database.execute("SELECT id, reader, content, note FROM answers")
        stored = {number: (reader, json.loads(content), note) for number, reader, content, note in rows}
    with closing(Study(tmp_path)) as study:
        history = [answer for report in study.answers for answer in study.history(report)]
        assert Counter(answer.step for answer in history) == {"table": 80, "label": 30, "second": 1}
        assert {answer.id: (answer.reader, answer.values, answer.note) for answer in history} == stored
        assert len(study.second_answers) == 1
        assert (len(list(study.reports())), len(list(study.rows()))) == (study.about.reports, study.about.rows)
        trainer = Trainer(study)
        trainer.advise()
        assert trainer.review().progress.keys() == study.schema.fields.keys()
        assert write_own_labels(study, tmp_path / "own").is_file()


def test_an_answer_is_saved_while_another_process_reads_all_reports(make_pile, monkeypatch):
    monkeypatch.setattr(studies, "PAGE_ROWS", 7)
    monkeypatch.setattr(studies, "WAIT_SECONDS", 0)
    pile = make_pile(30)
    with closing(Study(pile.folder)) as other:
        reports, rows = other.reports(), other.rows()
        next(reports), next(rows)
        pile.label(1)
        assert [report.id for report in reports] == list(range(2, 31))
        assert len(list(rows)) == 29


@pytest.mark.slow
def test_the_browser_gets_the_token_through_a_private_file(tmp_path, monkeypatch, browser_page):
    opened, was_opened, page = [], threading.Event(), tmp_path / "open.html"

    def look_at_the_page(server):
        assert was_opened.wait(30)
        assert (opened, page.stat().st_mode & 0o777) == ([page.as_uri()], 0o600)
        browser_page.route("http://127.0.0.1:*/", lambda route: route.fulfill(body="The study"))
        browser_page.goto(opened[0])
        browser_page.wait_for_url(server.link)

    monkeypatch.setattr(webbrowser, "open", lambda link: (opened.append(link), was_opened.set()))
    monkeypatch.setattr(Server, "serve_forever", look_at_the_page)
    monkeypatch.setattr(Workspace, "train", lambda _: None)
    assert CliRunner().invoke(app, ["label", "--demo", str(tmp_path)], catch_exceptions=False).exit_code == 0
    assert opened and not page.exists()
