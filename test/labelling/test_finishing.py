"""The last step: what the sheet holds, and going on after an interruption."""

import json
from functools import partial

import pandas as pd
import pytest
from sources import table_of

from dragon_baseline import load
from dragon_baseline.answers.archive import ResultOptions
from dragon_baseline.fields.schema import Schema
from dragon_baseline.fields.yes_no import YesNo
from dragon_baseline.labelling import finishing, sheet
from dragon_baseline.labelling.creating import create_study
from dragon_baseline.labelling.finishing import FinishOptions, finish
from dragon_baseline.labelling.loop import Loop
from dragon_baseline.labelling.readings import Reading, Step
from dragon_baseline.labelling.study import Study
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


def read_sheet(study):
    return pd.read_excel(study.folder / "labels.xlsx", engine="calamine")


def test_the_model_that_fills_the_sheet_is_the_saved_one_and_finds_a_rare_finding(make_pile):
    pile = make_pile(300, ["effusion"], share=0.05)
    pile.label(30)
    result = finish(pile.study, FinishOptions(SPARSE)).fields["effusion"]
    rows = read_sheet(pile.study).query("effusion_source == 'model'")
    assert (result.problem, len(rows)) == ("", 270)
    assert list(rows.effusion == "yes") == [pile.truth[text]["effusion"] for text in rows.report]
    saved = load(pile.folder / "model").predict([*rows.report, "There is no pleural effusion or pneumothorax."])
    assert list(saved.effusion) == [*rows.effusion, "no"]


def test_a_field_without_labels_is_named_and_the_others_are_answered(make_pile):
    pile = make_pile(100, ["effusion"])
    pile.label(30)
    pile.loop.set_fields(Schema(fields=pile.study.schema.fields | {"empty": YesNo.of("x")}), "Anna")
    fields = finish(pile.study, FinishOptions(SPARSE)).fields
    assert (fields["effusion"].problem, fields["empty"].problem) == ("", "It has 0 labels to learn from, and takes 20.")
    rows = read_sheet(pile.study)
    assert rows.effusion.notna().all() and rows["empty"].isna().all()


def test_with_six_labels_the_sheet_has_those_and_no_guess(make_pile):
    pile = make_pile(100, ["effusion"])
    pile.label(6)
    assert "It has 5 labels" in finish(pile.study, FinishOptions(SPARSE)).fields["effusion"].problem
    rows = read_sheet(pile.study)
    assert (len(rows), list(rows.dropna(subset="effusion").effusion_source)) == (100, ["person"] * 6)


def test_a_result_of_version_1_gives_the_score_of_the_model_that_answered(tmp_path):
    score = {"metric": "F1", "estimate": {"value": 0.8, "low": 0.5, "high": 0.9}, "reports": 20, "found": 6}
    fields = {"a": {"quick": score, "full": None, "answered_by": "quick"}, "b": {"answered_by": None}}
    about = {
        "format_version": 1,
        "time": "",
        "last_answer": 1,
        "last_schema": 1,
        "sheet": "labels.xlsx",
        "warnings": [],
    }
    (tmp_path / finishing.RESULT_FILE).write_text(json.dumps(about | {"fields": fields}))
    one, other = finishing.read_finished(tmp_path).fields.values()
    assert (one.score.estimate.value, one.problem, other.problem) == (0.8, "", "It had too few labels.")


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
    assert list(rows)[2:6] == ["effusion", "effusion_confidence", "effusion_evidence", "effusion_source"]
    assert "review" in rows
    found = rows.query("effusion == 'yes' and effusion_source == 'model'").effusion_evidence
    assert len(found) and found.str.contains("effusion").mean() > 0.8
    assert list(patients.effusion) == list(rows.groupby("patient", sort=False).effusion.max())
    assert "<mark>" in (tmp_path / "page.html").read_text()
    assert not list(study.folder.glob("*.partial")) and not (study.folder / finishing.TRAINED_FILE).exists()
