"""From tables to long tables, with `fit`, `predict`, `validate` and `evaluate`."""

import json
import random
from datetime import date, timedelta

import pandas as pd
import pytest
from sheets import command

import dragon_baseline as dragon
from dragon_baseline.models.description import read_description

SCHEMA = """
[fields.spots]
type = "rows"
description = "each nodule"
columns.size = { type = "number", description = "the diameter", unit = "mm" }
columns.risk = { type = "choice", description = "the risk", choices = ["A", "B"] }
"""
RISKS = {"A": "smooth", "B": "spiculated"}


def invent(count, seed, name="nodule"):
    """No rule knows that a spiculated nodule is of risk B, or that a calcified one does not count."""
    chance, reports, things = random.Random(seed), [], []
    for number in range(count):
        sentences = ["The heart is normal."]
        for lobe in chance.sample(["RUL", "RLL", "LUL", "LLL"], chance.randint(0, 3)):
            size, risk, counts = chance.randint(3, 30), chance.choice("AB"), chance.random() < 0.8
            sentences.append(f"A {RISKS[risk] if counts else 'calcified'} {name} of {size} mm in the {lobe}.")
            things += [{"id": f"r{number}", "phrase": name, "size": f"{size / 10:g} cm", "Risk": risk}] * counts
        reports.append({"id": f"r{number}", "text": " ".join(sentences)})
    return pd.DataFrame(reports), pd.DataFrame(things)


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "schema.toml").write_text(SCHEMA)
    for name, seed in (("old", 0), ("new", 1)):
        reports, things = invent(80, seed)
        reports.to_csv(f"{name}.csv", index=False)
        things.to_csv(f"{name}-spots.csv", index=False, sep=";")
    return tmp_path


def test_rows_are_learned_from_a_second_table_and_written_as_one(folder):
    command("fit", "old.csv", "model", "--text=text", "--schema=schema.toml", "--rows=old-spots.csv", "--html=fit.html")
    (part,) = read_description(folder / "model").ranked
    assert part.making.folds == 5 and part.figures.score.value > 0.95
    assert "spots: risk" in (folder / "model/README.md").read_text()
    command("predict", "model", "new.csv", "out.csv", "--review", "--html=check.html")
    lines, truth = pd.read_csv("out.spots.csv"), invent(80, 1)[1]
    things = lines.dropna(subset="thing")
    assert lines.id.nunique() == 80 and things.risk.tolist() == truth.Risk.tolist()
    assert all(f"{row.size:g} mm" in row.size_evidence for row in things.itertuples())
    assert things.size_confidence.between(0.5, 1).all()

    command("validate", "model", "new.csv", "--rows=spots=new-spots.csv", "--json=validated.json")
    command("evaluate", "new.csv", "out.csv", "--schema=schema.toml", "--rows=new-spots.csv", "--json=scored.json")
    (validated,) = json.loads((folder / "validated.json").read_text())["overall"]["labels"]
    (scored,) = json.loads((folder / "scored.json").read_text())["results"][0]["overall"]["labels"]
    for figures in (validated, scored):
        assert figures["classes"][0]["true_positives"] == len(truth)
        assert [own["right"]["value"] for own in figures["columns"]] == [1, 1]

    # The kit's own long table can be learned from.
    command("fit", "new.csv", "again", "--text=text", "--schema=schema.toml", "--rows=out.spots.csv")
    assert read_description(folder / "again").ranked[0].figures.findings.labelled == len(truth)


def test_a_tagger_finds_things_that_the_description_does_not_name(folder):
    reports, things = invent(60, 0, name="blob")
    rows = [things[things.id == own].drop(columns="id").to_dict("records") for own in reports.id]
    for text, own in zip(reports.text, rows, strict=True):
        for row in own:
            start = text.index(f"blob of {float(row['size'][:-3]) * 10:.0f} mm")
            row |= {"start": start, "end": start + 4}
    model = dragon.fit(reports.assign(spots=rows), "model", text="text", schema="schema.toml")
    assert read_description(folder / "model").ranked[0].reader.tagger
    lines = model.predict(["A spiculated blob of 44 mm in the RUL. No more.", "Normal."], rows="spots")
    assert (lines.loc[0, "size"], lines.loc[0, "risk"]) == (44, "B") and pd.isna(lines.loc[1, "thing"])


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ("id,size\nr1,big\n", "its column 'size': row 3 has a thing whose cell is not one number"),
        ("id,width\nr1,4\n", "lists a thing with none of phrase, size, risk"),
        ("id,size\nr1,4\n,5\n", "row 3: column 'id' is empty"),
    ],
)
def test_a_bad_long_table_names_its_fault(folder, table, message, capsys):
    (folder / "bad.csv").write_text(table)
    assert command("fit", "old.csv", "model", "--text=text", "--schema=schema.toml", "--rows=bad.csv")
    assert message in capsys.readouterr().err
    assert not (folder / "model").exists()


def test_a_patients_things_keep_their_number(folder):
    command("fit", "old.csv", "model", "--text=text", "--schema=schema.toml", "--rows=old-spots.csv")
    texts = [
        "A smooth nodule of 9 mm in the LLL. A smooth nodule of 7 mm in the RUL.",
        "A smooth nodule of 5 mm in the RUL.",
    ]
    pd.DataFrame({"patient": "P", "day": ["2021-06-01", "2021-01-01"], "text": texts}).to_csv("two.csv", index=False)
    command("predict", "model", "two.csv", "out.csv", "--per=patient", "--date=day")
    lines = pd.read_csv("out.spots.csv")[["day", "thing", "link", "size"]].to_numpy().tolist()
    assert lines == [["2021-01-01", 1, "first", 5], ["2021-06-01", 2, "new", 9], ["2021-06-01", 1, "same", 7]]


def letters(count, seed):
    chance, rows = random.Random(seed), []
    for number in range(count):
        today = date(2021, 1, 1) + timedelta(chance.randrange(700))
        days = [today - timedelta(7 * chance.randint(2, 40)) for _ in range(3)]
        spelled = [
            chance.choice([f"on {own:%d-%m-%y}", f"on {own:%d %B %Y}", f"{(today - own).days // 7} weeks ago"])
            for own in days
        ]
        sentences = [
            f"{event} {when}." for event, when in zip(["Chemo began", "Was scanned", "Fell"], spelled, strict=True)
        ]
        text, has_cyst = " ".join(chance.sample(sentences, 3)), number % 2
        rows.append(
            [
                f"P{number // 2}",
                today,
                text + " A cyst." * has_cyst,
                f"{days[0]:%d/%m/%Y}",
                has_cyst,
                days[0].isoformat(),
            ]
        )
    return pd.DataFrame(rows, columns=["patient", "written", "text", "start", "cyst", "truth"])


def test_a_date_is_learned_beside_other_labels(folder):
    model = dragon.fit(
        letters(60, 0), "model", text="text", label=["start", "cyst"], date="written", learners=["sparse"]
    )
    new = letters(40, 1)
    result = dragon.load("model").predict(new)
    assert result.start.tolist() == new.truth.tolist() and set(model.scores) == {"start", "cyst"}
    assert result.start_evidence.str.startswith("Chemo began").all()
    assert model.predict(new[:1].assign(text="Fell on 3 May 2020.")).start.tolist() == [None]
    for rule, pick in (("earliest", "min"), ("latest", "max")):
        patients = model.predict(new, per="patient", rules={"start": rule})
        assert patients.start.tolist() == new.groupby("patient", sort=False).truth.agg(pick).tolist()
    # These reports do not show their order, so it is that of the training reports.
    assert model.predict(new[:1].assign(text="Chemo began on 03-04-21.")).start.tolist() == ["2021-04-03"]
