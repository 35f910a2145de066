"""A saved model's answers, and the kinds of result."""

import json
import re
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from language_models import faulty_server
from sheets import command, read, reports, study

import dragon_baseline
from dragon_baseline import InputError
from dragon_baseline.answers.applying import write_result
from dragon_baseline.answers.archive import ResultOptions
from dragon_baseline.models import predicting
from dragon_baseline.models.confidence import Prediction
from dragon_baseline.models.ensemble import Ensemble
from dragon_baseline.models.evidence import find_evidence
from dragon_baseline.models.predicting import prepare_predicting
from dragon_baseline.models.replacing import replace_entities
from dragon_baseline.models.saved_model import SavedModel
from dragon_baseline.pipeline.selection import Blend
from dragon_baseline.settings import Settings
from dragon_baseline.tables.reading import open_table

SCRIPT = "<script>document.title = 'ran'</script>"


@pytest.fixture
def archive(tmp_path, monkeypatch):
    """Six new reports of three patients, in `new.csv` of the working folder."""
    monkeypatch.chdir(tmp_path)
    frame = study(66)[60:].reset_index(drop=True)
    frame.to_csv("new.csv", index=False)
    return frame


def assert_quotes_fit(frame, result):
    quoted = result.filter(like="evidence").dropna()
    assert len(quoted)
    for index, evidence, start, end in quoted.itertuples():
        assert frame.text[index][start:end] == evidence


def test_answers_are_spelled_as_the_user_did_and_rest_on_the_right_passage(cyst_model):
    frame = reports(70)[60:].copy()
    frame.loc[5] = None
    result = dragon_baseline.predict(cyst_model.folder, frame)
    assert list(result.index) == list(frame.index)
    assert list(result.cyst[:-1]) == list(frame.cyst[:-1])
    assert result.note[5] == "no text"
    assert result.cyst_evidence[result.cyst == "Ja"].str.contains("cyst").all()
    assert_quotes_fit(frame, result)
    assert (cyst_model.score.value, cyst_model.score.reports) == (1, 60)
    assert "stand with 3 patients or more" in (cyst_model.folder / "README.md").read_text()


def test_in_a_report_of_one_sentence_the_evidence_is_the_word_that_decides(cyst_model):
    text = "As on the last visit the left lobe of the liver holds one cyst that needs no further work at this time"
    assert list(cyst_model.predict(pd.DataFrame({"text": [text]})).cyst_evidence) == ["cyst"]


@pytest.mark.parametrize("label", ["size", "spans"])
@pytest.mark.slow
def test_the_evidence_of_a_number_or_an_entity_is_itself(tmp_path, label):
    model = dragon_baseline.fit(reports(), tmp_path / "model", text="text", label=label, learners="sparse")
    frame = pd.DataFrame(
        {"text": ["Patie\u0308nt \U0001f600.\r\nThe heart is normal. A cyst of 23 mm. The bones too."]}
    )
    result = model.predict(frame)
    assert (result.iloc[0, 0], list(result.filter(regex="evidence$").iloc[0])) == (
        23 if label == "size" else "size",
        ["23 mm"],
    )
    assert 0.5 < result.filter(like="confidence").iloc[0, 0] < 1
    assert_quotes_fit(frame, result)


def test_a_list_and_two_text_columns(tmp_path):
    frame = reports().assign(reason="Pain", seen=lambda rows: np.where(rows.cyst == "Ja", "cyst; bones", "bones"))
    model = dragon_baseline.fit(frame, tmp_path / "m", text=["reason", "text"], label="seen", learners="sparse")
    result = model.predict(frame[:2].rename(columns={"text": "body"}), text=["reason", "body"])
    assert list(result.seen) == ["bones; cyst", "bones"]
    assert result.cyst_evidence_column.iloc[0] == "body"
    assert "cyst" in result.cyst_evidence.iloc[0]


def test_a_slow_model_is_only_asked_for_evidence_where_the_fast_one_disagrees(cyst_model):
    (part,) = SavedModel(cyst_model.folder, Settings()).parts
    sparse, asked = part.ensemble.models["sparse"], []

    class Counted:
        def predict_proba(self, cases):
            asked.extend(case.parts[0] for case in cases)
            return sparse.predict_proba(cases)

    both = Ensemble(
        part.ensemble.target, Blend({"sparse": 0.5, "slow": 0.5}, 1.0), {"sparse": sparse, "slow": Counted()}
    )
    texts = [["Visit 1. A cyst of 9 mm."], ["Visit 2. A scar of 9 mm."]]
    found = find_evidence(both, part.texts, texts, [[Prediction(True, 0.9)]] * 2, [(0, 0), (1, 0)])
    assert "cyst" in texts[0][0][found[0, 0].start : found[0, 0].end]
    assert asked
    assert not any("Visit 1" in text or "cyst" in text for text in asked)


def test_kept_columns_stay_as_they_are_beside_the_answers(study_model, archive, capsys):
    assert command("predict", study_model.folder, "new.csv", "kept.csv", "--keep-columns") == 0
    result = read("kept.csv")
    pd.testing.assert_frame_equal(result[list(archive)], read("new.csv"))
    assert list(result.cyst_predicted) == list(archive.cyst)
    assert list(result.weight_predicted) == ["", "121", "", "123", "", "125"]
    assert re.search(r"cyst +Ja +2 +33.3%", capsys.readouterr().out)
    assert command("predict", study_model.folder, "kept.csv", "twice.csv", "--keep-columns") == 2
    assert "'cyst_predicted' already" in capsys.readouterr().err


def test_one_row_for_each_patient_names_the_report_that_decided(study_model, archive):
    flags = "--per", "patient", "--date", "date", "--rule", "Size=earliest"
    assert command("predict", study_model.folder, "new.csv", "patients.csv", *flags) == 0
    result = read("patients.csv").set_index("patient")
    assert list(result.cyst) == ["Ja", "Ja", "Nee"]
    assert list(result.cyst_report) == ["r60", "r63", "r64"]
    assert list(result.loc["p30", ["reports", "size", "size_rule", "size_date"]]) == [
        "2",
        "22",
        "earliest",
        "2024-07-27",
    ]
    assert list(result.loc["p30", ["weight", "weight_evidence", "side_report"]]) == ["121", "121 kg", "r60"]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--per patient", "name the dates with --date"),
        ("--per patient --date date --rule size=any", "not yes or no"),
        ("--per patient --date date --rule height=any", "the labels are"),
        ("--per patient --date side", "row 2, column 'side': not a whole date"),
        ("--per patient --keep-columns", "choose one"),
        ("--rule cyst=any", "goes with --per"),
    ],
)
def test_a_result_that_cannot_be_made_is_refused(study_model, archive, capsys, flags, message):
    assert command("predict", study_model.folder, "new.csv", "result.csv", *flags.split()) == 2
    assert message in capsys.readouterr().err
    assert not Path("result.csv").exists()


def test_review_marks_the_answers_under_the_threshold(cyst_model, archive):
    folder = shutil.copytree(cyst_model.folder, Path("model"))
    frame = pd.DataFrame({"text": [archive.text[0], "The heart is normal. A scar or a cyst."], "patient": "p"})
    sure, unsure = cyst_model.predict(frame).cyst_confidence
    saved = json.loads((folder / "model.json").read_text())
    saved["parts"][0]["figures"][0]["review"]["threshold"] = (sure + unsure) / 2
    (folder / "model.json").write_text(json.dumps(saved))
    assert list(dragon_baseline.predict(folder, frame, review=True).review.fillna("")) == ["", "cyst"]
    frame.to_csv("two.csv", index=False)
    assert command("predict", folder, "two.csv", "patients.csv", "--review", "--per", "patient") == 0
    assert list(read("patients.csv").review) == ["3"]


def test_entities_are_replaced_by_their_type(study_model, archive, capsys):
    assert command("predict", study_model.folder, "new.csv", "replaced.csv", "--replace") == 0
    result = read("replaced.csv")
    assert list(result) == ["id", "text", "entities", "note"]
    assert result.text[0] == archive.text[0].replace("15 mm", "[measured]")
    assert "not anonymous" in capsys.readouterr().out
    overlapping = [(4, 12, "name"), (8, 17, "place"), (9, 11, "x")]
    assert replace_entities("Dr. Van Dijk Road.", overlapping) == "Dr. [name]."


@pytest.mark.parametrize(
    ("found", "rest", "replaced"),
    [
        ("Orla Quillfeather", "Orla or QUILLFEATHER's or O. Quillfeather", "[x] or [x]'s or [x]"),
        ("RENÉ VAN DIJK", "Van harte, Renés broer en rene van  dijk", "Van harte, [x] broer en [x]"),
        ("Dr. Long", "Long zag de long, Dr. Longo niet", "[x] zag de long, Dr. Longo niet"),
        ("jan jansen", "Jan en JANSEN in januari", "[x] en [x] in januari"),
        ("1234-567", "nr1234567 or 123 45 67, not 12345678", "nr[x] or [x], not 12345678"),
        ("45", "a cyst of 45 mm", "a cyst of 45 mm"),
    ],
)
def test_what_is_found_once_is_replaced_all_through_the_report(found, rest, replaced):
    assert replace_entities(f"{found}; {rest}", [(0, len(found), "x")]) == f"[x]; {replaced}"


@pytest.mark.parametrize(
    ("change", "warning"),
    [
        (lambda text: text, None),
        (
            lambda text: "Het hart is niet vergroot en er zit een cyste in de lever",
            "language",
        ),
        (lambda text: text * 3, "much longer"),
        (lambda text: "A cyst.", "much shorter"),
        (lambda text: text.replace("heart", "liver").replace("bones", "kidneys"), "many words"),
    ],
)
def test_reports_of_another_kind_get_a_warning(cyst_model, logged_warnings, change, warning):
    cyst_model.predict(reports(70)[60:].text.map(change), evidence=False)
    assert [warning in line for line in logged_warnings()] == ([True] if warning else [])


@pytest.mark.slow
def test_when_a_server_fails_finished_rows_are_kept_and_a_rerun_resumes(tmp_path, monkeypatch):
    monkeypatch.setattr(predicting, "LARGEST_CHUNK", predicting.FIRST_CHUNK)
    frame, failing = reports(48), set()
    frame.to_csv(tmp_path / "new.csv")

    def answer(message):
        return 500 if re.findall(r"Visit (\d+)", message)[-1:] in [[n] for n in failing] else "yes"

    def predict():
        model = SavedModel(tmp_path / "model", Settings(llm_url=url))
        table = prepare_predicting(model, open_table(tmp_path / "new.csv"), ResultOptions(), evidence=False)
        write_result(tmp_path / "result.csv", table)

    with faulty_server(answer) as (url, sent):
        settings = {"learners": "prompt", "llm": "any", "llm_url": url, "examples": 1}
        dragon_baseline.fit(frame, tmp_path / "model", text="text", label="cyst", **settings)
        with pytest.raises(InputError, match="--llm-url"):
            dragon_baseline.predict(tmp_path / "model", frame)
        failing = set(map(str, range(120, 148)))
        with pytest.raises(InputError, match="in a row got no answer"):
            predict()
        assert not (tmp_path / "result.csv").exists()
        failing = {"147"}
        sent.clear()
        predict()
    assert not any("Visit 100" in request["messages"][-1]["content"] for request in sent)
    result = pd.read_csv(tmp_path / "result.csv")
    assert list(result.row) == list(range(2, 50))
    assert list(result.note.notna()) == list(result.cyst.isna()) == [False] * 47 + [True]


@pytest.mark.slow
def test_ids_come_back_exactly_and_labels_stay_text_everywhere(tmp_path, monkeypatch, capsys, browser_page):
    monkeypatch.chdir(tmp_path)
    frame = reports().assign(id=["007", "7", "1.10", "9007199254740993", *(f"{SCRIPT}{n}" for n in range(56))])
    frame["text"] += f" {SCRIPT}"
    frame[SCRIPT] = [f"<b>{'cyst' if (n % 3 == 0) != (n % 7 == 0) else 'scar'}\x1b[2J|" for n in range(60)]
    frame.to_csv("table.csv")
    flags = "--text", "text", "--label", SCRIPT, "--type", "yes-no", "--id", "id", "--learners", "sparse"
    assert command("fit", "table.csv", "model", *flags, "--html", "fit.html") == 0
    assert command("predict", "model", "table.csv", "result.xlsx", "--html", "check.html") == 0
    assert command("validate", "model", "table.csv", "--by", SCRIPT, "--html", "validation.html") == 0
    result = pd.read_excel("result.xlsx", dtype={"id": str}, engine="calamine")
    assert list(result.id) == list(frame.id)
    card = Path("model/README.md").read_text()
    assert "&lt;b&gt;cyst" in card
    assert "<" not in card
    assert "\x1b" not in card + capsys.readouterr().out

    for page in ("validation.html", "fit.html", "check.html"):
        browser_page.goto((tmp_path / page).as_uri())
        assert browser_page.locator("script, b").count() == 0
        assert SCRIPT in browser_page.locator("td").first.inner_text()
        if page != "validation.html":
            assert SCRIPT in browser_page.locator(".report").first.inner_text()
            assert "holds report text" in browser_page.locator(".notice").first.inner_text()
        if page == "fit.html":
            counts = browser_page.locator(".matrix td").all_inner_texts()
            assert sum(int(count) for count in counts if count.isdigit()) == 60
    sure = [float(meter.get_attribute("value")) for meter in browser_page.locator("meter").all()]
    assert sure == sorted(sure)
    assert sorted(browser_page.locator(".card mark").all_inner_texts()) == sorted(result[f"{SCRIPT}_evidence"].dropna())
