"""The Python interface, and the tutorial."""

import gc
import json
import pickle
import re
import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from language_models import T5_MODEL
from sheets import command, reports, study
from sklearn.base import clone
from sklearn.model_selection import cross_val_score

import dragon_baseline
from dragon_baseline import InputError, ReportClassifier

TUTORIAL = Path(__file__).parents[2] / "docs/tutorial.md"


def test_lists_of_texts_are_taken_and_nothing_is_printed(tmp_path, capfd):
    frame = reports(30)
    model = dragon_baseline.fit(list(frame.text), tmp_path, label=frame.cyst == "Ja", learners="sparse")
    result = model.predict(text for text in ["A cyst of 5 mm.", None])
    assert (result.label[0].lower(), result.note[1]) == ("true", "no text")
    assert capfd.readouterr() == ("", "")
    with pytest.raises(InputError, match="not one text"):
        model.predict("A cyst.")
    with pytest.raises(InputError, match="label takes as many values"):
        dragon_baseline.fit(list(frame.text), tmp_path / "other", label=[True])


def test_a_text_in_html_gets_the_answer_of_its_plain_text(cyst_model):
    result = cyst_model.predict(["A cyst of 5 mm.", "<html><body><p>A <b>cy</b>st of 5 mm.</p></body></html>"])
    pd.testing.assert_series_equal(result.loc[0], result.loc[1], check_names=False)


def test_probabilities_sum_to_one_and_agree_with_the_answers(study_model):
    texts = pd.Series([*study(63).text[60:], ""], index=list("abcd"))
    chances, result = study_model.predict_proba(texts), study_model.predict(texts, evidence=False)
    assert chances.loc["d"].isna().all()
    for label in ("cyst", "side"):
        own = chances[label][:3]
        np.testing.assert_allclose(own.sum(axis=1), 1)
        np.testing.assert_allclose(own.max(axis=1), result[f"{label}_confidence"][:3], atol=1e-4)
        assert list(own.idxmax(axis=1)) == list(result[label][:3])


@pytest.mark.slow
def test_the_classifier_works_in_scikit_learn():
    frame, classifier = study(48), ReportClassifier(learners="sparse")
    assert list(cross_val_score(classifier, frame[["text"]], frame.cyst == "Ja", cv=2, scoring="roc_auc")) == [1, 1]
    classes = frame.side.map({"left": "A", "right": "a", "both": "?"})
    fitted = clone(classifier).fit(frame.text, classes)
    folder, pickled = fitted.model_.folder, pickle.dumps(fitted)
    del fitted
    gc.collect()
    assert not folder.exists()
    assert list(pickle.loads(pickled).predict(frame.text[:6])) == list(classes[:6])
    # Released pickles name the class in this way.
    assert pickle.loads(b"cdragon_baseline.api\nReportClassifier\n.") is ReportClassifier


@pytest.mark.slow
def test_extract_keeps_the_index_and_gives_labels_that_fit_knows_for_a_models(tmp_path):
    (schema := tmp_path / "schema.toml").write_text(
        '[fields.side]\ntype = "choice"\ndescription = "the side"\nchoices = ["left", "right"]'
    )
    texts = pd.Series([f"Visit {n}. Side: {['left', 'right'][n % 2]}." for n in range(20)] + [None], range(5, 26))
    small = {
        "retrieval_model": "sentence-transformers/all-MiniLM-L6-v2",
        "inference_model": "cross-encoder/nli-deberta-v3-xsmall",
        "reading_model": T5_MODEL,
    }
    result = dragon_baseline.extract(texts, schema, **small)
    assert list(result.index) == list(texts.index)
    assert list(result.side.fillna("")) == ["left", "right"] * 10 + [""]
    model = dragon_baseline.fit(
        result.assign(text=texts), tmp_path / "m", text="text", schema=schema, learners="sparse"
    )
    assert "side are model-labelled" in (model.folder / "README.md").read_text()


@pytest.mark.slow
def test_the_tutorial_runs(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("DRAGON_LEARNERS", "sparse")  # to be quick
    for language, code in re.findall(r"```(bash|python)\n(.*?)```", TUTORIAL.read_text(), re.DOTALL):
        if language == "python":
            exec(code, {})
        for line in code.replace("\\\n", "").splitlines() if language == "bash" else []:
            if line.startswith("dragon "):
                assert command(*shlex.split(line, comments=True)[1:]) == 0, line
    validation = json.loads(Path("validation.json").read_text())
    assert all(label["score"]["value"] > 0.9 for own in validation["subgroups"] for label in own["labels"])
    patients = pd.read_excel("patients.xlsx", engine="calamine")
    assert sorted(patients.patient) == sorted(set(pd.read_csv("example/archive.csv").patient))
    assert "effusion_confidence" in capsys.readouterr().out


def test_rows_for_patients(study_model):
    result = study_model.predict(study(66)[60:], per="patient", date="date", rules={"size": "earliest"})
    assert result[["patient", "reports", "cyst", "cyst_report", "size"]].iloc[0].tolist() == ["p30", 2, "Ja", "60", 22]
