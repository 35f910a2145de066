"""Training on a table, saving, and answering with evidence."""

import json
import os
import re
import shlex
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import dragon
from language_models import faulty_server

import dragon_baseline
from dragon_baseline import InputError
from dragon_baseline.models import predicting
from dragon_baseline.models.confidence import Calibration, Prediction
from dragon_baseline.models.saved_model import SavedModel
from dragon_baseline.settings import Settings
from dragon_baseline.tables.reading import open_table

TUTORIAL = Path(__file__).parents[2] / "docs/tutorial.md"
SCRIPT = "<script>document.title = 'ran'</script>"


def reports(count=60):
    rows = []
    for number in range(count):
        size, has_cyst = 5 + 7 * number % 41, number % 3 == 0
        finding = f"A {'cyst' if has_cyst else 'scar'} of {size} mm."
        text = f"Visit {100 + number}.\nThe heart is normal. {finding} The bones are intact."
        start = text.index(f"{size} mm")
        rows.append([text, "Ja" if has_cyst else "Nee", f"{size} mm", [[start, start + len(f"{size} mm"), "size"]]])
    return pd.DataFrame(rows, columns=["text", "cyst", "size", "spans"], index=range(1000, 1000 + count))


@pytest.fixture(scope="module")
def cyst_model(tmp_path_factory):
    return dragon_baseline.fit(reports(), tmp_path_factory.mktemp("cyst"), text="text", label="cyst", learners="sparse")


def assert_quotes_fit(frame, result):
    quoted = result.dropna(subset="evidence")
    assert len(quoted)
    for index, row in quoted.iterrows():
        assert frame.text[index][row.evidence_start : row.evidence_end] == row.evidence


def test_answers_are_spelled_as_the_user_did_and_rest_on_the_right_passage(cyst_model):
    frame = reports(70)[60:].copy()
    frame.loc[5] = None
    result = dragon_baseline.predict(cyst_model.folder, frame)
    assert list(result.index) == list(frame.index)
    assert list(result.cyst[:-1]) == list(frame.cyst[:-1])
    assert result.note[5] == "no text"
    assert result.evidence[result.cyst == "Ja"].str.contains("cyst").all()
    assert_quotes_fit(frame, result)
    assert (cyst_model.score.value, cyst_model.score.reports) == (1, 12)
    assert "whole examples" in (cyst_model.folder / "README.md").read_text()


def test_in_a_report_of_one_sentence_the_evidence_is_the_word_that_decides(cyst_model):
    text = "As on the last visit the left lobe of the liver holds one cyst that needs no further work at this time"
    assert list(cyst_model.predict(pd.DataFrame({"text": [text]})).evidence) == ["cyst"]


@pytest.mark.parametrize("label", ["size", "spans"])
def test_the_evidence_of_a_number_or_an_entity_is_itself(tmp_path, label):
    model = dragon_baseline.fit(reports(), tmp_path / "model", text="text", label=label, learners="sparse")
    frame = pd.DataFrame(
        {"text": ["Patie\u0308nt \U0001f600.\r\nThe heart is normal. A cyst of 23 mm. The bones too."]}
    )
    result = model.predict(frame)
    assert (result.iloc[0, 0], list(result.evidence)) == (23 if label == "size" else "size", ["23 mm"])
    assert 0.5 < result.confidence[0] < 1
    assert_quotes_fit(frame, result)


def test_a_list_and_two_text_columns(tmp_path):
    frame = reports().assign(reason="Pain", seen=lambda rows: np.where(rows.cyst == "Ja", "cyst; bones", "bones"))
    model = dragon_baseline.fit(frame, tmp_path / "m", text=["reason", "text"], label="seen", learners="sparse")
    result = model.predict(frame[:2].rename(columns={"text": "body"}), text=["reason", "body"])
    assert list(result.seen) == ["bones; cyst", "bones"]
    assert result.cyst_evidence_column.iloc[0] == "body"
    assert "cyst" in result.cyst_evidence.iloc[0]


def test_a_number_that_a_report_does_not_give_stays_empty(tmp_path):
    frame = reports().assign(weight=[60 + number if number % 2 else None for number in range(60)])
    frame["text"] += [f" She weighs {weight:g} kg." * (weight > 0) for weight in frame.weight]
    model = dragon_baseline.fit(frame, tmp_path / "m", text="text", label=["size", "weight"], learners="sparse")
    result = model.predict(frame[:4])
    np.testing.assert_array_equal(result.weight, frame.weight[:4])
    assert list(result.weight_evidence.fillna("")) == ["", "61 kg", "", "63 kg"]
    assert model.score.share_right == 1


def test_overconfidence_is_calibrated_away():
    answers = [Prediction(1.0, 0.99, number % 10 < 7) for number in range(200)]
    assert Calibration.fit(answers).apply(answers[0]).confidence == pytest.approx(0.7, abs=0.03)
    flawless = [Prediction(True, 0.9999, True)] * 48
    assert 0.97 < Calibration.fit(flawless, shifts=False).apply(flawless[0]).confidence < 0.99


@pytest.mark.parametrize("learner", ["sparse", "encoder", "prompt"])
def test_a_moved_model_answers_the_same_offline_with_an_empty_cache(learner, tmp_path, small_model, stump):
    pretrained = shutil.copytree(stump if learner == "prompt" else small_model, tmp_path / "pretrained")
    settings = {
        "encoder": {"model": str(pretrained), "epochs": 1, "max_encoders": 1},
        "prompt": {"llm": str(pretrained), "examples": 1, "llm_tuning": False},
    }
    frame = reports(24)
    model = dragon_baseline.fit(
        frame, tmp_path / "first", text="text", label="cyst", learners=learner, **settings.get(learner, {})
    )
    before = model.predict(frame[:3])
    shutil.rmtree(pretrained)
    moved = shutil.move(model.folder, tmp_path / "moved")
    assert not {".bin", ".pkl", ".pt", ".py"} & {file.suffix for file in moved.rglob("*")}
    frame[:3].to_csv(tmp_path / "new.csv")
    offline = {**os.environ, "HF_HOME": str(tmp_path / "empty"), "HF_HUB_CACHE": str(tmp_path), "HF_HUB_OFFLINE": "1"}
    run = dragon("predict", moved, tmp_path / "new.csv", tmp_path / "after.jsonl", env=offline)
    assert (run.returncode, run.stderr) == (0, "")
    after = pd.read_json(tmp_path / "after.jsonl", lines=True)
    assert list(after.cyst) == list(before.cyst)
    np.testing.assert_allclose(after.probability, before.probability, atol=1e-4)


def test_a_model_is_not_overwritten_unasked_and_a_damaged_or_newer_one_is_refused(cyst_model, tmp_path):
    folder = shutil.copytree(cyst_model.folder, tmp_path / "model")
    with pytest.raises(InputError, match="holds a model already"):
        dragon_baseline.fit(reports(), folder, text="text", label="cyst")
    (folder / "notes.txt").touch()
    with pytest.raises(InputError, match=r"notes\.txt .* would be lost"):
        dragon_baseline.fit(reports(), folder, text="text", label="cyst", overwrite=True)
    (folder / "sparse/classes.npz").write_text("")
    with pytest.raises(InputError, match="missing or damaged"):
        dragon_baseline.predict(folder, reports())
    (folder / "model.json").write_text('{"format_version": 2}')
    with pytest.raises(InputError, match="newer release"):
        dragon_baseline.load(folder)


def test_when_a_server_fails_finished_rows_are_kept_and_a_rerun_resumes(tmp_path, monkeypatch):
    monkeypatch.setattr(predicting, "LARGEST_CHUNK", predicting.FIRST_CHUNK)
    frame, failing = reports(48), set()
    frame.to_csv(tmp_path / "new.csv")

    def answer(message):
        return 500 if re.findall(r"Visit (\d+)", message)[-1:] in [[n] for n in failing] else "yes"

    def predict():
        model = SavedModel(tmp_path / "model", Settings(llm_url=url))
        table, result = open_table(tmp_path / "new.csv"), tmp_path / "result.csv"
        predicting.predict_table(model, table, result, text=["text"], evidence=False)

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


def test_ids_come_back_exactly_and_pages_show_text_as_text(tmp_path, browser_page):
    frame = reports().assign(id=["007", "7", "1.10", "9007199254740993", *(f"{SCRIPT}{n}" for n in range(56))])
    frame["text"] += f" {SCRIPT}"
    frame[SCRIPT] = [f"<b>{'cyst' if (n % 3 == 0) != (n % 7 == 0) else 'none'}" for n in range(60)]
    frame.to_excel(tmp_path / "table.xlsx")
    flags = "--text", "text", "--label", SCRIPT, "--id", "id", "--learners", "sparse", "--html", "fit.html"
    assert dragon("fit", "table.xlsx", "model", *flags, cwd=tmp_path).stderr == ""
    assert dragon("predict", "model", "table.xlsx", "result.xlsx", "--html", "check.html", cwd=tmp_path).stderr == ""
    result = pd.read_excel(tmp_path / "result.xlsx", dtype={"id": str}, engine="calamine")
    assert list(result.id) == list(frame.id)

    for page in ("fit.html", "check.html"):
        browser_page.goto((tmp_path / page).as_uri())
        assert browser_page.locator("script, b").count() == 0
        assert SCRIPT in browser_page.locator(".report").first.inner_text()
        assert "holds report text" in browser_page.locator(".notice").inner_text()
        if page == "fit.html":
            counts = browser_page.locator(".matrix td").all_inner_texts()
            assert sum(int(count) for count in counts if count.isdigit()) == 12
    sure = [float(meter.get_attribute("value")) for meter in browser_page.locator("meter").all()]
    assert sure == sorted(sure)
    assert sorted(browser_page.locator(".card mark").all_inner_texts()) == sorted(result.evidence.dropna())


def test_the_tutorial_runs(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("DRAGON_LEARNERS", "sparse")  # to be quick
    for language, code in re.findall(r"```(sh|python)\n(.*?)```", TUTORIAL.read_text(), re.DOTALL):
        if language == "python":
            exec(code, {})
        for line in code.splitlines() if language == "sh" else []:
            if line.startswith("dragon "):
                run = dragon(*shlex.split(line, comments=True)[1:])
                assert (run.returncode, run.stderr) == (0, ""), line
    assert json.loads(Path("effusion-model/model.json").read_text())["score"]["value"] > 0.85
    assert len(pd.read_excel("answers.xlsx", engine="calamine")) == len(pd.read_csv("example/new.csv"))
    assert "evidence_start" in capsys.readouterr().out
