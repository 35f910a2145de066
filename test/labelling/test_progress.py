"""What Progress says of a field, for a reader who follows the page."""

import random

import pytest
from sources import table_of

from dragon_baseline.fields.choice import Choice
from dragon_baseline.fields.schema import Schema
from dragon_baseline.fields.yes_no import YesNo
from dragon_baseline.labelling.creating import create_study
from dragon_baseline.labelling.loop import Loop
from dragon_baseline.labelling.readings import Reading, Step
from dragon_baseline.labelling.study import Study
from dragon_baseline.labelling.trainer import Trainer

EFFUSION = YesNo.of("A pleural effusion")


@pytest.fixture
def progress(tmp_path):
    """After so many answers. `truth` has the answer for each text."""

    def label(truth, count, field=EFFUSION, **columns):
        rows = [list(row) for row in zip(truth, *columns.values(), strict=True)]
        create_study(tmp_path / "study", table_of(["text", *columns], rows), ["text"], seed=0)
        loop = Loop(study := Study(tmp_path / "study"))
        loop.set_fields(Schema(fields={"effusion": field}), "Anna")
        trainer = Trainer(study)
        for done in range(count):
            if done % 20 == 0:
                loop.advice, loop.review = trainer.advise(), trainer.review()
            view = loop.next_report("Anna")
            loop.answer(Reading(view.id, "Anna", Step.LABEL, {"effusion": truth[view.text]}))
        trainer.advise()
        curve, verdict = trainer.review().progress["effusion"]
        return curve[-1], verdict

    return label


@pytest.fixture
def effusions(invented):
    return lambda *given: {text: values["effusion"] for text, values in invented(*given).items()}


def test_a_rare_finding_has_a_score_after_100_answers(progress, effusions):
    (_, score), verdict = progress(effusions(1000, 0.05), 100)
    assert score.found >= 8 and score.constant < 0.2 < score.estimate.low < 0.9 < score.estimate.value < 1
    assert verdict.how_good.startswith("It finds") and "of its yeses" in verdict.how_good
    assert verdict.next_step.startswith("Label about") and "confident noes" in verdict.caveat


def test_always_giving_the_usual_choice_earns_nothing(progress, effusions):
    chance = random.Random(0)
    truth = {text: "present" if chance.random() < 0.15 else "absent" for text in effusions(400)}
    (_, score), verdict = progress(truth, 160, Choice.of("Something else", choices=["absent", "present"]))
    assert score.estimate.value < 0.4
    assert "other than absent" in verdict.how_good and "no better than" in verdict.next_step


def test_noise_is_not_rising(progress, effusions):
    chance = random.Random(0)
    _, verdict = progress({text: chance.random() < 0.5 for text in effusions(400)}, 150)
    assert "no better than" in verdict.next_step


def test_a_field_that_is_always_yes_has_no_score(progress, effusions):
    _, verdict = progress(dict.fromkeys(effusions(100), True), 50)
    assert not verdict.has_score and "labels are yes" in verdict.how_good


def test_knowing_the_patient_earns_nothing(progress, effusions):
    chance = random.Random(0)
    names = ["".join(chance.choices("bcdfghklmnpr", k=8)) for _ in range(60)]
    tosses = {name: chance.random() < 0.5 for name in names}
    patients = [name for name in names for _ in range(6)]
    truth = {f"Patient {name}. {text}": tosses[name] for name, text in zip(patients, effusions(360), strict=True)}
    (_, score), verdict = progress(truth, 200, patient_id=patients)
    assert score.estimate.value < 0.75 and "no better than" in verdict.next_step


def test_every_label_of_the_table_teaches(progress, effusions):
    truth = effusions(600)
    cells = [("yes" if own else "no") if at < 200 else "" for at, own in enumerate(truth.values())]
    (labels, score), _ = progress(truth, 20, effusion=cells)
    assert (labels, score.reports) == (216, 4)
