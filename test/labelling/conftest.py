import random
import subprocess
import sys
from contextlib import ExitStack, closing

import pytest
from playwright.sync_api import expect
from reader import PATIENCE

from dragon_baseline.fields.schema import Schema
from dragon_baseline.labelling.creating import create_study
from dragon_baseline.labelling.loop import Loop
from dragon_baseline.labelling.readings import Reading, Step
from dragon_baseline.labelling.study import Study
from dragon_baseline.tables.table import Row, Table

FIELDS = {
    "effusion": {"type": "yes/no", "description": "A pleural effusion"},
    "wear": {"type": "choice", "choices": ["mild", "severe"], "description": "Wear of the spine"},
    "size": {"type": "number", "unit": "mm", "description": "Of the nodule"},
    "devices": {"type": "phrases", "description": "A pacemaker or drain"},
}


def invent(count, share=0.3):
    """Texts with their true values for FIELDS."""
    chance, reports = random.Random(0), {}
    for number in range(count):
        effusion, wear = chance.random() < share, chance.choice(["mild", "severe", None])
        size, device = (
            chance.randint(4, 40) if chance.random() < 0.8 else None,
            chance.choice(["pacemaker", "drain", None]),
        )
        sentences = [
            "There is a pleural effusion." if effusion else chance.choice(["No pleural effusion.", "Clear lungs."]),
            wear and f"The spine shows {wear} wear.",
            size and f"A nodule measures {size} mm.",
            device and f"The {device} is in place.",
            f"Compared with {chance.randint(2, 30)} weeks ago.",
        ]
        text = f"Scan {number} \N{LUNGS}. " + " ".join(filter(None, chance.sample(sentences, len(sentences))))
        spans = [[text.index(device), text.index(device) + len(device)]] if device else []
        reports[text] = {"effusion": effusion, "wear": wear, "size": size, "devices": spans}
    return reports


class Pile:
    """Invented reports in a study, and a reader who knows the truth."""

    def __init__(self, folder, count=200, fields=FIELDS, share=0.3):
        self.truth, self.folder = invent(count, share), folder
        rows = [Row(number, [text]) for number, text in enumerate(self.truth, start=2)]
        create_study(folder, Table("pile", ["report"], lambda: rows), ["report"], seed=0)
        self.study = Study(folder)
        self.loop = Loop(self.study)
        self.loop.set_fields(Schema.model_validate({"fields": {name: FIELDS[name] for name in fields}}), "Anna")

    def values(self, report):
        return {name: self.truth[self.study.report(report).text][name] for name in self.study.schema.fields}

    def answer(self, report, reader="Anna", step=Step.LABEL, **changes):
        earlier = (self.study.second_answers if step is Step.SECOND else self.study.answers).get(report)
        self.loop.answer(
            Reading(report, reader, step, self.values(report) | changes, previous=earlier.id if earlier else 0)
        )

    def label(self, count, *stream):
        views = []
        for _ in range(count):
            views.append(self.loop.next_report("Anna", *stream))
            self.answer(views[-1].id)
        return views


@pytest.fixture
def make_pile(tmp_path):
    return lambda *arguments, **options: Pile(tmp_path / "study", *arguments, **options)


@pytest.fixture
def invented():
    return invent


@pytest.fixture
def serve():
    """Starts the real command, and gives its process and its link."""
    started = []

    def start(*arguments, port=0):
        command = [sys.executable, "-m", "dragon_baseline", "label", *map(str, arguments), "--no-browser"]
        process = subprocess.Popen(
            [*command, f"--port={port}", "--reader=Anna"], stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
        )
        started.append(process)
        return process, next(line.split()[1] for line in process.stdout if line.startswith("Open http"))

    yield start
    for process in started:
        process.kill()
        process.wait()
        process.stdout.close()


@pytest.fixture
def tabs(browser):
    """Opens tabs of a reader's own browser, with what a screen of 1366 by 768 leaves for a page."""
    errors, windows = [], {}
    expect.set_options(timeout=60_000)

    def open_tab(link, reader="Anna"):
        if is_new := reader not in windows:
            windows[reader] = stack.enter_context(closing(browser.new_context(viewport={"width": 1366, "height": 640})))
            windows[reader].set_default_timeout(PATIENCE)
            windows[reader].on("weberror", lambda error: errors.append(error.error))
        page = windows[reader].new_page()
        page.goto(link)
        if is_new:
            page.get_by_label("Your name").fill(reader)
            page.keyboard.press("Enter")
        return page

    with ExitStack() as stack:
        yield open_tab
    assert errors == []
