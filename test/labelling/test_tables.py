"""From a user's table to a study, a sheet, or the next rows to label."""

import csv
import sys
from datetime import date, datetime

import openpyxl
import pytest
from typer.testing import CliRunner

from dragon_baseline.answers.answer import Answer
from dragon_baseline.answers.applying import write_result
from dragon_baseline.answers.archive import ResultOptions
from dragon_baseline.cli import app
from dragon_baseline.errors import InputError
from dragon_baseline.fields.number import Number
from dragon_baseline.fields.schema import Schema
from dragon_baseline.labelling.columns import suggest_fields
from dragon_baseline.labelling.creating import create_study
from dragon_baseline.labelling.loop import Loop
from dragon_baseline.labelling.readings import Reading, Step
from dragon_baseline.labelling.sheet import SheetTable, StudySource, open_archive, write_own_labels
from dragon_baseline.labelling.study import Study
from dragon_baseline.tables.reading import open_table
from dragon_baseline.tables.writing import write_rows

COLUMNS = ["id", "report", "Effusion", "wear", "size", "devices"]
ROWS = [
    ["007", "A drain and a Pacemaker. Nodule of 12 mm.", "Ja", "MILD", "1,2 cm", "pacemaker; drain"],
    ["008", "No effusion.", "no", "not stated", "not stated", "none"],
    ["009", "no  EFFUSION.", "yes", "", "", ""],
    ["010", "=1+1", "maybe", "", "", ""],
    ["011", "", "", "", "", ""],
]
SCHEMA = Schema.model_validate(
    {
        "fields": {
            "effusion": {"type": "yes/no", "description": "x"},
            "wear": {"type": "choice", "choices": ["mild", "severe"], "description": "x"},
            "size": {"type": "number", "unit": "mm", "description": "x"},
            "devices": {"type": "phrases", "description": "x"},
        }
    }
)


def read(path):
    table = open_table(path)
    return [dict(zip(table.columns, row.cells, strict=True)) for row in table.rows()]


def dragon(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False).output


def write_sheet(study, path):
    """With a model that answers no to the effusion."""
    source = StudySource(study, lambda reports: [{"effusion": Answer(False, 0.9)} for _ in reports])
    write_result(path, SheetTable(source, open_archive(study, ResultOptions())))
    return path


@pytest.fixture
def study(tmp_path):
    write_rows(tmp_path / "reports.xlsx", COLUMNS, ROWS)
    create_study(tmp_path / "study", open_table(tmp_path / "reports.xlsx"), ["report"])
    return Study(tmp_path / "study")


def test_labels_in_the_table_are_taken_over_and_copies_are_one_report(study, logged_warnings):
    Loop(study).set_fields(SCHEMA, "Anna")
    assert (study.about.rows, study.about.reports, study.copies(2)) == (5, 3, 2)
    assert study.answers[1].values == {"effusion": True, "wear": "mild", "size": 12, "devices": [[2, 7], [14, 23]]}
    assert study.answers[2].values == {"effusion": False, "wear": None, "size": None, "devices": []}
    assert study.answers[2].unsure and "Row 4" in study.answers[2].note
    assert 3 not in study.answers
    assert len(logged_warnings()) == 2 and "no yes/no answer" in logged_warnings()[0]
    assert dict(suggest_fields(study))["Effusion"].choices == ["Ja", "maybe", "no", "yes"]


def test_the_sheet_keeps_every_row_and_says_who_gave_each_cell(study, tmp_path):
    Loop(study).set_fields(SCHEMA, "Anna")
    rows = read(write_sheet(study, tmp_path / "sheet.xlsx"))
    assert [[row["id"], row["report"], row["Effusion_in_table"]] for row in rows] == [row[:3] for row in ROWS]
    assert [(row["effusion"], row["effusion_source"]) for row in rows] == [
        *[("yes", "person"), ("no", "person"), ("no", "person"), ("no", "model"), ("", "")]
    ]
    assert (rows[0]["devices"], rows[0]["size"], rows[1]["size"]) == ('["drain", "Pacemaker"]', "12", "")
    assert len(read(write_own_labels(study, tmp_path / "own"))) == 3


def test_a_models_answers_in_a_finished_sheet_never_pass_for_labels(study, tmp_path, logged_warnings):
    Loop(study).set_fields(SCHEMA, "Anna")
    sheet = write_sheet(study, tmp_path / "sheet.xlsx")
    create_study(tmp_path / "again", open_table(sheet), ["report"])
    again = Study(tmp_path / "again")
    Loop(again).set_fields(SCHEMA, "Anna")
    assert {report: answer.values for report, answer in again.answers.items()} == {
        report: study.answers[report].values for report in (1, 2)
    }
    assert "answered by a model" in logged_warnings()[-1]


def test_without_the_extra_label_says_how_to_install_it(monkeypatch):
    monkeypatch.setitem(sys.modules, "uvicorn", None)
    monkeypatch.delitem(sys.modules, "dragon_baseline.labelling.server", raising=False)
    with pytest.raises(InputError, match=r"pip install '.\[labelling\]'"):
        dragon("label", "--demo")


def test_a_bad_start_leaves_no_study_and_a_study_is_never_used_with_another_table(study, tmp_path):
    other = tmp_path / "other.csv"
    other.write_text("id,report\n1,\n")
    with pytest.raises(InputError, match="no row has text"):
        dragon("label", other, tmp_path / "new", "--text", "report")
    assert not list(tmp_path.glob("new/*"))
    with pytest.raises(InputError, match="is not a study"):
        dragon("label", other, tmp_path, "--text", "report")
    with pytest.raises(InputError, match="made from another table"):
        dragon("label", other, study.folder, "--text", "report")
    assert study.holds(open_table(tmp_path / "reports.xlsx"), ["report"])


@pytest.fixture
def table(tmp_path, invented):
    """300 reports and their copies. The first 60 have labels, and none of their copies has."""
    truth = invented(300, share=0.08)
    with (tmp_path / "table.csv").open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file)
        writer.writerow(["id", "report", "effusion", "wear", "size"])
        for at, (text, values) in enumerate([*truth.items()] * 2):
            labels = ["", values["wear"] or "not stated", values["size"] or "not stated"]
            writer.writerow([f"{at:04}", text, *(labels if at < 60 else [""] * 3)])
    return tmp_path / "table.csv", truth


def test_pick_starts_from_the_name_of_an_empty_column(table, tmp_path):
    path, truth = table
    dragon("pick", path, tmp_path / "next.xlsx", "--text", "report", "--label", "effusion", "--count", 10)
    rows = read(tmp_path / "next.xlsx")
    marks = [row.pop("picked_as") for row in rows]
    assert marks == ["targeted", "targeted", "random"] * 3 + ["targeted"]
    assert sum(truth[row["report"]]["effusion"] for row, mark in zip(rows, marks, strict=True) if mark != "random") >= 5
    assert all(row in read(path) for row in rows)


def test_pick_learns_from_labels_and_leaves_out_their_copies(table, tmp_path):
    path, truth = table
    command = ["pick", path, tmp_path / "next.csv", "--text", "report", "--label", "wear", "--label", "size"]
    output = dragon(*command, "--count", 999)
    assert "wear (choice): 60 labels; picking by the model's doubt" in output and "size (number): 60 labels" in output
    assert sorted(row["report"] for row in read(tmp_path / "next.csv")) == sorted(list(truth)[60:])
    (tmp_path / "next.csv").write_text("my labels")
    with pytest.raises(InputError, match="it was changed since"):
        dragon(*command)
    with pytest.raises(InputError, match="no column is named 'waer'"):
        dragon(*command, "--overwrite", "--label", "waer")


def test_a_patient_and_an_addendum_are_on_one_side_of_a_study(tmp_path):
    texts = [" ".join(f"w{row}x{word}" for word in range(12)) for row in range(200)]
    rows = [[f"p{row // 4}", text] for row, text in enumerate(texts[:100])]
    rows += [["", text + ending] for text in texts[100:] for ending in ("", " Addendum: discussed with the ward.")]
    write_rows(tmp_path / "reports.csv", ["Patiëntnummer", "report"], rows)

    def sides(group):
        create_study(folder := tmp_path / str(group), open_table(tmp_path / "reports.csv"), ["report"], None, group)
        test = Study(folder).test_reports
        assert 55 <= len(test) <= 60
        spans = [*(range(at, at + 4) for at in range(1, 101, 4)), *(range(at, at + 2) for at in range(101, 301, 2))]
        return {len({report in test for report in span}) for span in spans}

    assert (sides(None), sides("none")) == ({1}, {1, 2})


def test_pick_spreads_its_targeted_rows_over_patients(tmp_path):
    rows = [[f"p{row // 20}", f"{'Effusion' if row < 40 else 'Clear'} w{row}", ""] for row in range(400)]
    write_rows(tmp_path / "reports.csv", ["patient_id", "report", "effusion"], rows)

    def of_the_first_two(*flags):
        given = "--text", "report", "--label", "effusion", "--count", 60
        output = dragon("pick", tmp_path / "reports.csv", tmp_path / "next.csv", *given, *flags)
        assert ("count as one patient's" in output) == (not flags)
        return sum("Effusion" in row["report"] for row in read(tmp_path / "next.csv") if row["picked_as"] != "random")

    assert of_the_first_two() < 10 < of_the_first_two("--group", "none")


def test_a_redcap_form_that_nobody_opened_is_no_label_in_a_study(tmp_path):
    rows = [["Fluid", "1", "2"], ["Clear", "0", "2"], ["Not read", "0", "0"]]
    write_rows(tmp_path / "reports.csv", ["report", "effusion___1", "form_complete"], rows)
    create_study(tmp_path / "study", open_table(tmp_path / "reports.csv"), ["report"])
    field = {"type": "yes/no", "description": "x", "also_called": ["effusion___1"]}
    Loop(study := Study(tmp_path / "study")).set_fields(Schema.model_validate({"fields": {"effusion": field}}), "me")
    assert {report: answer.values["effusion"] for report, answer in study.answers.items()} == {1: True, 2: False}


def test_a_sheet_read_back_has_the_same_phrases_numbers_and_column_types(tmp_path):
    text = "Pas d'épanchement pleural à droite. Un épanchement pleural gauche de 12 mm."
    write_rows(tmp_path / "reports.xlsx", ["report", "age", "day"], [[text, 61, date(2021, 3, 4)]])
    start = text.rindex("épanchement")
    given = {"size": 12, "devices": [[start, start + 19], [start + 12, start + 26]]}

    def study_of(path, unit):
        create_study(tmp_path / unit, open_table(path), ["report"])
        fields = {"size": Number.of("x", unit=unit), "devices": SCHEMA.fields["devices"]}
        Loop(study := Study(tmp_path / unit)).set_fields(Schema(fields=fields), "Anna")
        return study

    Loop(first := study_of(tmp_path / "reports.xlsx", "mm")).answer(Reading(1, "Anna", Step.LABEL, given))
    sheet = write_own_labels(first, tmp_path / "own")
    row = dict(zip(*openpyxl.load_workbook(sheet).active.values, strict=True))
    assert (row["age"], row["day"], row["size"], row["size_unit"]) == (61, datetime(2021, 3, 4), 12, "mm")
    assert study_of(sheet, "cm").answers[1].values == given | {"size": 1.2}
