"""A saved model, scored on another table."""

import json
from pathlib import Path

import pytest
from sheets import command, read, reports, study

import dragon_baseline
from dragon_baseline import InputError

RELEASED = Path(__file__).parents[1] / "released/8902946"


def elsewhere():
    """New reports, labelled in other words and units. In the south, two cysts are not in the text."""
    frame = study(90)[60:].reset_index(drop=True).assign(hospital=["north", "North ", "south"] * 10)
    frame["cyst"] = frame.cyst.map({"Ja": "1", "Nee": "0"})
    frame.loc[[2, 5], "cyst"] = "1"
    frame["size"] = [f"{int(size.split()[0]) / 10} cm" for size in frame["size"]]
    frame.loc[0, "side"], frame.loc[1, "side"] = "middle", ""
    return frame


def test_every_kind_of_label_is_scored_for_each_subgroup(study_model, tmp_path, capsys):
    elsewhere().to_csv(tmp_path / "other.csv")
    flags = "--by", "hospital", "--group", "patient", "--json", tmp_path / "figures.json"
    assert command("validate", study_model.folder, tmp_path / "other.csv", *flags) == 0
    saved = json.loads((tmp_path / "figures.json").read_text())
    labels = {own["name"]: own for own in saved["overall"]["labels"]}
    assert {name: own["right"]["value"] for name, own in labels.items()} == pytest.approx(
        {"cyst": 28 / 30, "side": 28 / 29, "size": 1, "weight": 1, "measured": 1, "fever": 1}
    )
    found = {own["value"]: own["labels"][0]["classes"][0]["sensitivity"]["value"] for own in saved["subgroups"]}
    assert found == {"north": 1, "south": 0}
    assert [line for line in saved["warnings"] if "never saw" in line and "'middle'" in line]
    assert "By hospital" in capsys.readouterr().out


def test_training_reports_and_missing_columns_are_named(study_model):
    validation = dragon_baseline.validate(study_model, study(62)[58:][["text", "cyst"]])
    assert [own.name for own in validation.overall.labels] == ["cyst"]
    assert any("2 rows have the text of a training report" in line for line in validation.warnings)
    assert any("no column 'side'" in line for line in validation.warnings)


@pytest.mark.parametrize(
    ("frame", "options", "message"),
    [
        (reports().assign(cyst="perhaps"), {}, "row 1 is not 'Nee' or 'Ja'"),
        (reports().drop(columns="cyst"), {}, "Give other names with --label"),
        (reports().assign(cyst=""), {}, "no row has both"),
        (reports(), {"by": "text"}, "over the limit of 50"),
    ],
)
def test_a_table_that_cannot_be_scored_is_refused(cyst_model, frame, options, message):
    with pytest.raises(InputError, match=message):
        dragon_baseline.validate(cyst_model, frame, **options)


@pytest.mark.parametrize("folder", sorted(RELEASED.glob("models/*-sparse")), ids=lambda folder: folder.name)
def test_a_released_model_agrees_with_its_own_answers(folder):
    model, frame = dragon_baseline.load(folder), read(RELEASED / "new.csv")
    answers, columns = model.predict(frame), json.loads((folder / "model.json").read_text())["labels"]["columns"]
    if "type" in answers:
        spans = answers.dropna(subset="type")[["evidence_start", "evidence_end", "type"]].astype(object)
        answers = spans.groupby(level=0).apply(lambda own: own.to_numpy().tolist()).to_frame(columns[0])
    validation = dragon_baseline.validate(model, frame.join(answers[columns]))
    assert {own.right.value for own in validation.overall.labels} == {1}
