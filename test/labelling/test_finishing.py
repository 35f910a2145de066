"""The last step: which model answers, what the sheet holds, and going on after an interruption."""

from functools import partial

import pandas as pd
import pytest
from sources import table_of

from dragon_baseline.answers.archive import ResultOptions
from dragon_baseline.fields.schema import Schema
from dragon_baseline.fields.yes_no import YesNo
from dragon_baseline.labelling import finishing, sheet
from dragon_baseline.labelling.finishing import FinishOptions, finish
from dragon_baseline.labelling.learner import Guess
from dragon_baseline.labelling.loop import Loop
from dragon_baseline.labelling.study import Reading, Step, Study, create_study
from dragon_baseline.labelling.trainer import Trainer
from dragon_baseline.models.description import read_description
from dragon_baseline.pages.answers import write_answers_page
from dragon_baseline.settings import Settings

SPARSE = Settings(learners=["sparse"])


@pytest.fixture
def make_study(tmp_path, invented):
    """120 reports of 60 patients. The first 80 have a label, and so have the test reports."""

    def make(name):
        truth = invented(120)
        create_study(
            tmp_path / name,
            table_of(["patient", "text"], [[f"p{at // 2}", text] for at, text in enumerate(truth)]),
            ["text"],
            seed=0,
        )
        loop = Loop(study := Study(tmp_path / name))
        loop.set_fields(Schema(fields={"effusion": YesNo.of("A pleural effusion")}), "reader")
        for report, values in enumerate(truth.values(), start=1):
            if report <= 80 or report in study.test_reports:
                loop.answer(Reading(report, "reader", Step.LABEL, {"effusion": values["effusion"]}))
        return study

    return make


@pytest.mark.parametrize("better", ["quick", "full"])
def test_the_other_labels_choose_the_model_and_the_test_reports_only_score_it(make_study, monkeypatch, better):
    """One model is made worse on the training labels. It is not chosen, though it is flawless on the test reports."""
    study = make_study("study")
    if better == "full":
        cross_fit = Trainer.cross_fit
        monkeypatch.setattr(Trainer, "cross_fit", lambda *given: dict.fromkeys(cross_fit(*given), Guess(True, 1)))
    else:
        train = finishing.train_full_model
        monkeypatch.setattr(
            finishing, "train_full_model", lambda *given: {"effusion": dict.fromkeys(train(*given)["effusion"], True)}
        )
    result = finish(study, FinishOptions(SPARSE)).fields["effusion"]
    assert (result.answered_by, result.full.estimate.value, result.quick.estimate.value) == (better, 1, 1)
    assert result.full.estimate == read_description(study.folder / "model").figures[0].findings.f1


def test_it_goes_on_after_an_interruption_and_writes_patients_and_a_page(make_study, monkeypatch, tmp_path):
    study, asked = make_study("study"), []
    options = FinishOptions(
        SPARSE, ResultOptions(review=True, per="patient"), partial(write_answers_page, tmp_path / "page.html")
    )
    work = sheet.StudySource.work

    def interrupted(source, reports):
        asked.append(reports[0].row.number)
        if len(asked) == 2:
            raise KeyboardInterrupt
        return work(source, reports)

    monkeypatch.setattr(sheet.StudySource, "chunk_size", 50)
    monkeypatch.setattr(sheet.StudySource, "work", interrupted)
    with pytest.raises(KeyboardInterrupt):
        finish(study, options)
    trained = read_description(study.folder / "model").name
    finish(study, options)
    assert (asked, read_description(study.folder / "model").name) == ([2, 52, 52, 102], trained)
    rows, patients = (
        pd.read_excel(study.folder / f"{name}.xlsx", engine="calamine") for name in ("labels", "patients")
    )
    assert list(rows)[2:7] == ["effusion", "effusion_confidence", "effusion_evidence", "effusion_source", "review"]
    found = rows.query("effusion == 'yes' and effusion_source == 'model'").effusion_evidence
    assert len(found) and found.str.contains("effusion").mean() > 0.8
    assert list(patients.effusion) == list(rows.groupby("patient", sort=False).effusion.max())
    assert "<mark>" in (tmp_path / "page.html").read_text()
    assert not list(study.folder.glob("*.partial")) and not (study.folder / finishing.TRAINED_FILE).exists()
