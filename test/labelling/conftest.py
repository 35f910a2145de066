import random

import pytest

from dragon_baseline.fields.schema import Schema
from dragon_baseline.labelling.loop import Loop
from dragon_baseline.labelling.study import Reading, Step, Study, create_study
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
