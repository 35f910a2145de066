"""With default settings, a model's figures do not flatter it, and its folder does not name its patients."""

import random
import string
import zipfile

import pandas as pd
import pytest
from sheets import command, read, reports

import dragon_baseline
from dragon_baseline.answers.patients import patient_chance
from dragon_baseline.models.description import read_description
from dragon_baseline.tables.writing import write_rows

SPARSE = ["--learners", "sparse"]
FILLER = [f"{start}{end}" for start in ("ba", "ko", "mi", "tu") for end in string.ascii_lowercase]


def report(chance, finding):
    return f"{' '.join(chance.sample(FILLER, 6))}. {finding}."


def all_stored_bytes(folder):
    files = [file for file in folder.rglob("*") if file.is_file()]
    archives = [zipfile.ZipFile(file) for file in files if file.suffix == ".npz"]
    unpacked = [archive.read(name) for archive in archives for name in archive.namelist()]
    return b"".join([*(file.read_bytes() for file in files), *unpacked]).lower()


def test_a_model_holds_no_name_or_number_of_a_patient(tmp_path):
    chance, rows, secrets = random.Random(0), [], []
    for patient in range(20):
        name, number = "".join(chance.choices(string.ascii_lowercase, k=9)).title(), str(8_000_000 + 7_919 * patient)
        secrets += [name.lower(), name.lower()[:6], number]
        for size in chance.sample(range(5, 60), 4):
            has_cyst = patient % 2
            text = f"Dear {name}, record {number}. " + (
                f"{name} has a cyst of {size} mm." if has_cyst else "All clear."
            )
            spans = [[5, 5 + len(name), "name"]]
            rows.append([patient, text, ["no", "yes"][has_cyst], size if has_cyst else "not stated", spans])
    frame = pd.DataFrame(rows, columns=["patient", "text", "cyst", "size", "names"])
    labels = ["cyst", "size", "names"]
    model = dragon_baseline.fit(frame, tmp_path / "model", text="text", label=labels, learners="sparse")
    stored = all_stored_bytes(model.folder)
    assert b"cyst of" in stored and not [secret for secret in secrets if secret.encode() in stored]
    assert all(score.value > 0.95 for score in model.scores.values())
    assert (tmp_path / "model.suspects.csv").is_file()


def test_suspects_that_someone_has_worked_on_are_kept(tmp_path):
    (tmp_path / "model.suspects.csv").write_text("my notes")
    dragon_baseline.fit(reports(24), tmp_path / "model", text="text", label="cyst", learners="sparse")
    assert (tmp_path / "model.suspects.csv").read_text() == "my notes"
    assert list(read(tmp_path / "model.suspects-2.csv"))[:2] == ["row", "id"]


@pytest.fixture(scope="module")
def picked(tmp_path_factory):
    """Two rounds of `pick` on a pile in which 17% have a cyst. One in ten names it so vaguely that it is a toss-up."""
    chance, folder = random.Random(1), tmp_path_factory.mktemp("picked")
    kinds = chance.choices(["a cyst is seen", "perhaps a cyst", "clear"], [0.12, 0.1, 0.78], k=1_200)
    truth = ["yes" if kind[0] == "a" or (kind[0] == "p" and chance.random() < 0.5) else "no" for kind in kinds]
    pile = pd.DataFrame({"id": range(len(kinds)), "text": [report(chance, kind) for kind in kinds], "cyst": ""})
    rounds = []
    for count in (45, 135):
        pile.to_csv(folder / "pile.csv", index=False)
        flags = "--text", "text", "--label", "cyst", "--count", count
        assert command("pick", folder / "pile.csv", folder / "next.csv", *flags) == 0
        rounds.append(pd.read_csv(folder / "next.csv").assign(cyst=lambda rows: [truth[at] for at in rows.id]))
        pile.loc[rounds[-1].id, "cyst"] = list(rounds[-1].cyst)
    return pd.concat(rounds), pile, truth


@pytest.mark.parametrize("keeps_marks", [True, False])
def test_the_figures_of_picked_labels_hold_for_the_whole_pile(picked, keeps_marks, tmp_path, capsys):
    marked, pile, truth = picked
    assert list(marked.picked_as.value_counts()) == [120, 60]
    frame = marked if keeps_marks else pile
    model = dragon_baseline.fit(frame, tmp_path / "model", text="text", label="cyst", learners="sparse")
    whole = dragon_baseline.validate(model, pile.assign(cyst=truth)).overall.labels[0]
    card = read_description(model.folder).figures[0]
    assert card.score.reports == dragon_baseline.validate(model, frame).overall.reports == 60
    assert card.right.low <= whole.right.value <= card.right.high and card.score.value > 0.95
    assert "leave out the 120 reports that were picked" in (model.folder / "README.md").read_text()


def test_targeted_labels_alone_give_a_model_but_no_figure(picked, tmp_path):
    hard = picked[0].query("picked_as == 'targeted'")
    model = dragon_baseline.fit(hard, tmp_path / "model", text="text", label="cyst", learners="sparse")
    assert (model.score.value, model.score.reports) == (None, 0)
    assert model.predict(["Perhaps a cyst."], review=True).review[0] == "cyst"


def test_a_partly_labelled_table_that_was_never_picked_from_counts_whole(picked, tmp_path):
    _, pile, truth = picked
    frame = pile.assign(cyst=[*truth[:90], *[""] * (len(truth) - 90)])
    model = dragon_baseline.fit(frame, tmp_path / "model", text="text", label="cyst", learners="sparse")
    assert model.score.reports == 90


def test_false_alarms_do_not_add_up_over_a_patients_reports(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    chance = random.Random(2)
    findings = {"a cyst": 1.0, "maybe a cyst": 0.7, "clear": 0.0}
    kinds = chance.choices(list(findings), [0.15, 0.2, 0.65], k=200)
    rows = [[at // 2, report(chance, own), int(chance.random() < findings[own])] for at, own in enumerate(kinds)]
    write_rows(tmp_path / "train.csv", ["patient", "text", "cyst"], rows)
    assert command("fit", "train.csv", "model", "--text", "text", "--label", "cyst", *SPARSE) == 0
    tested = read_description(tmp_path / "model").figures[0].patients
    assert (tested.patients, tested.reports_each) == (100, 2)
    assert tested.rates.labelled == len({patient for patient, _, label in rows if label})
    assert "Which patients it finds and misses" in capsys.readouterr().out

    # Each patient has one vague report, or one plain one, among nine that are clear.
    kinds = [own for first in ["maybe a cyst"] * 40 + ["a cyst"] * 10 for own in [first, *["clear"] * 9]]
    rows = [[f"r{at}", f"p{at // 10}", report(chance, own)] for at, own in enumerate(kinds)]
    results = []
    for order in (rows, rows[::-1]):
        write_rows(tmp_path / "new.csv", ["id", "patient", "text"], order)
        assert command("predict", "model", "new.csv", "out.csv", "--per", "patient", "--review", "--no-evidence") == 0
        results.append(read("out.csv").set_index("patient").sort_index())
    assert results[0].equals(results[1])
    flagged = {int(patient[1:]) for patient in results[0].query("cyst == '1'").index}
    assert flagged >= set(range(40, 50)) and len(flagged) <= 12
    printed = capsys.readouterr().out
    assert "Patients" in printed and f"{len(flagged) / 50:.1%}" in printed
    assert command("predict", "model", "new.csv", "each.csv", "--no-evidence") == 0
    alarms = set(read("each.csv").query("cyst == '1'").id) - {f"r{10 * patient}" for patient in flagged}
    assert len(alarms) > 15 and alarms <= set("; ".join(results[0].review).split("; "))


def test_a_patients_chance_is_that_of_a_single_report_and_does_not_grow_with_copies():
    assert patient_chance([0.3]) == pytest.approx(0.3) == patient_chance([0.3] * 10)
    assert patient_chance([0.72, *[0.001] * 9]) < 0.5 < patient_chance([0.99, *[0.001] * 9])


def test_a_table_gives_the_same_answers_however_it_was_saved(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    frame = reports(24).drop(columns="spans").assign(patient=[f"{number // 2:03}" for number in range(24)])
    frame["text"] += " Oedème; “fin”."
    frame.to_csv("plain.csv", index=False)
    frame.to_csv("excel.csv", index=False, sep=";", encoding="cp1252", lineterminator="\r\n")
    frame.to_csv("unicode.txt", index=False, sep="\t", encoding="utf-16")
    frame.to_excel("book.xlsx", index=False, startrow=2)
    frame.to_excel("book.ods", index=False)
    results = set()
    for table in ("plain.csv", "excel.csv", "unicode.txt", "book.xlsx", "book.ods"):
        assert command("fit", table, "model", "--text", "text", "--label", "cyst", "--overwrite", *SPARSE) == 0
        assert command("predict", "model", table, "out.csv", "--per", "patient") == 0
        assert command("validate", "model", table, "--json", "figures.json") == 0
        figures = pd.read_json("figures.json", typ="series").overall
        results.add((read("out.csv").drop(columns="cyst_report").to_csv(), str(figures)))
    assert len(results) == 1 and "001" in results.pop()[0]


def test_hundreds_of_classes_are_learned_from_a_few_rows_each(tmp_path):
    chance = random.Random(3)
    names = [chance.sample(FILLER, 3) for _ in range(150)]
    rows = [(" ".join([*chance.sample(own, 3), f"visit {at}"]), f"C{at % 150}") for at, own in enumerate(names * 5)]
    frame, plan = pd.DataFrame(rows, columns=["text", "code"]), tmp_path / "plan.json"
    frame.to_csv(tmp_path / "codes.csv")
    plan.write_text('{"seed": 0, "parts": [{"columns": ["code"], "sparse": {"most_cases": 750, "quick": true}}]}')
    flags = "--text", "text", "--label", "code", "--plan", plan
    assert command("fit", tmp_path / "codes.csv", tmp_path / "model", *flags, *SPARSE) == 0
    part = read_description(tmp_path / "model").parts[0]
    assert part.score.value > 0.9 and [(one.name, one.reports) for one in part.making.ingredients] == [("sparse", 750)]
