"""From a sheet to a model folder with its card."""

import errno
import json
import os
import shutil
import signal
import subprocess
import sys
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from helpers import dragon
from sheets import SCHEMA, command, read, reports, study

import dragon_baseline
from dragon_baseline import InputError
from dragon_baseline.answers.reading import join_labels
from dragon_baseline.labelled.records import Columns
from dragon_baseline.models import fitting, sparse_folds, training
from dragon_baseline.models.description import read_description
from dragon_baseline.models.folds import Folds
from dragon_baseline.models.sheet import read_label_sets
from dragon_baseline.models.workspace import model_draft
from dragon_baseline.settings import Settings
from dragon_baseline.tables.reading import open_table

RELEASED = Path(__file__).parents[3] / "shared/released"
SPARSE = ["--learners", "sparse"]


def card(folder):
    return (folder / "README.md").read_text()


def test_one_model_learns_every_kind_of_field(study_model):
    texts = study(64).text[60:]
    found = study_model.predict([*texts, " "])
    assert found[["cyst", "side", "size", "weight"]][:4].fillna("").to_numpy().tolist() == [
        ["Ja", "left", 15, ""],
        ["Nee", "left", 22, 121],
        ["Nee", "right", 29, ""],
        ["Ja", "right", 36, 123],
    ]
    ((start, end, name),) = json.loads(found.measured[0])
    assert (texts[60][start:end], name, found.note[4]) == ("15 mm", "measured", "no text")


def test_each_label_is_tested_once_and_the_saved_model_has_them_all(study_model):
    tested = {name: score.reports for name, score in study_model.scores.items()}
    assert tested == {"cyst": 60, "side": 50, "size": 60, "weight": 60, "measured": 60, "fever": 60}
    making = read_description(study_model.folder).parts[0].making
    assert (making.folds, [(one.name, one.reports) for one in making.ingredients]) == (5, [("sparse", 60)])
    for words in ("Cross-fitted", "trained on all labels", "Sensitivity", "Would more labels help", "'fever'"):
        assert words in card(study_model.folder)
    assert f"dragon-kit {dragon_baseline.__version__}" in card(study_model.folder)
    assert "model-labelled" not in card(study_model.folder)


def test_a_wrong_label_is_the_first_suspect_of_its_column(study_model):
    first = read(f"{study_model.folder}.suspects.csv").query("column == 'cyst'").iloc[0]
    assert (first.row, first.label, first.answer) == ("10", "Nee", "Ja")
    assert "cyst" in first.evidence


def test_no_fold_trains_on_a_patient_that_it_tests(tmp_path):
    study().to_csv(tmp_path / "study.csv")
    (label_set,), _ = read_label_sets(
        open_table(tmp_path / "study.csv"), Columns(["text"], ["cyst"], group="patient"), None
    )
    patients = {record.case.uid: record.group for record in label_set.labelled.records}
    folds = Folds.cut(label_set, Settings(), 0).each
    assert sorted(record.case.uid for fold in folds for record in fold.test) == sorted(patients)
    for fold in folds:
        sides = [{patients[case.uid] for case in side} for side in (fold.train, fold.validation, fold.test_cases)]
        assert all(sides)
        assert sum(map(len, sides)) == len(set().union(*sides)) == 30


def test_labels_that_mean_nothing_score_as_chance(tmp_path):
    """A label that reached the model which answers it would lift the score."""
    frame = reports(80).assign(noise=np.random.default_rng(0).choice(["yes", "no"], 80))
    frame["text"] += [f" Seen by {'abcdefghij'[n % 10] * 3}{'klmnopqr'[n // 10] * 3}." for n in range(80)]
    low, high = dragon_baseline.fit(frame, tmp_path, text="text", label="noise", learners="sparse").score.interval
    assert low < 0.5 < high


def test_an_empty_cell_does_not_keep_a_stated_number_from_being_found(tmp_path):
    frame = study()
    frame["weight"] = frame.weight.where(frame.index % 4 == 1, "")  # half of the stated weights were not filled in
    model = dragon_baseline.fit(frame, tmp_path, text="text", label=["size", "weight"], learners="sparse")
    np.testing.assert_array_equal(model.predict(study(64)[60:]).weight, [np.nan, 121, np.nan, 123])
    assert model.scores["weight"].reports == 15


def test_short_of_time_one_fold_is_tested_and_the_plan_repeats_that(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    study().to_csv("study.csv")
    flags = ["--text", "text", "--label", "side"]
    with monkeypatch.context() as hurried:
        hurried.setattr(sparse_folds, "FINAL_COST", 1e9)
        hurried.setattr(sparse_folds, "LEAST_FINAL_COST", 1e9)
        assert command("fit", "study.csv", "first", *flags, *SPARSE, "--seed", 3) == 0
    assert "time allowed 1 of five folds" in card(Path("first"))
    assert "sparse could only be trained on a part" in card(Path("first"))
    assert dragon_baseline.predict("first", study(61)[60:]).side[60] == "left"
    assert command("fit", "study.csv", "again", *flags, "--plan", "first/run.json") == 0
    first, again = (read_description(Path(name)).parts for name in ("first", "again"))
    assert first == again
    assert command("fit", "study.csv", "other", "--text", "text", "--label", "cyst", "--plan", "first/run.json") == 2


@pytest.mark.slow
@pytest.mark.skipif(not RELEASED.is_dir(), reason="needs ../shared/released")
def test_the_plan_of_a_released_model_is_followed(tmp_path):
    model = RELEASED / "models/grade-sparse"
    flags = "--text", "text", "--label", "grade", "--id", "id", "--plan", model / "run.json"
    assert command("fit", RELEASED / "labelled.csv", tmp_path, *flags) == 0
    released = pd.read_json(model.with_suffix(".jsonl"), lines=True, dtype=False)
    again = dragon_baseline.load(tmp_path)
    assert list(again.predict(read(RELEASED / "new.csv")).grade) == list(released.grade)
    assert again.score.value == dragon_baseline.load(model).score.value


def test_the_result_of_extract_is_joined_to_its_reports_and_the_card_says_so(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    frame = study()
    frame[["text"]].to_csv("reports.csv", index=False)
    result = frame[["weight"]].replace("not stated", "").assign(row=frame.index + 1, weight_evidence="", status="ok")
    result.loc[1, ["weight", "status"]] = "", "failed"
    result[::-1].to_csv("extracted.csv", index=False)
    Path("schema.toml").write_text(SCHEMA)
    flags = "--text", "text", "--labels", "extracted.csv", "--schema", "schema.toml"
    assert command("fit", "reports.csv", "model", *flags, *SPARSE) == 0
    assert "weight are model-labelled" in card(Path("model"))
    model = dragon_baseline.load("model")
    assert (model.score.reports, model.score.share_right) == (59, 1)


@pytest.mark.parametrize(
    ("report_ids", "label_ids", "message"),
    [
        ("ab", "aa", "row 3: column 'id' repeats the id of row 2"),
        ("aa", "a", "fits two reports"),
        ("a", "b", "none of its ids"),
    ],
)
def test_labels_that_cannot_be_joined_are_refused(tmp_path, report_ids, label_ids, message):
    pd.DataFrame({"id": list(report_ids), "text": "A cyst."}).to_csv(tmp_path / "reports.csv", index=False)
    pd.DataFrame({"id": list(label_ids), "cyst": "yes"}).to_csv(tmp_path / "labels.csv", index=False)
    with pytest.raises(InputError, match=message):
        join_labels(open_table(tmp_path / "reports.csv"), open_table(tmp_path / "labels.csv"), None)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "--label, or with --schema"),
        ({"label": ["cyst", "fever"]}, "'fever'.* one class"),
        ({"label": "cyst", "metric": "rsmape"}, "cannot score any"),
        ({"schema": "stroke-ct"}, "name it with --labels"),
    ],
)
def test_a_request_that_cannot_work_is_refused_before_training(tmp_path, options, message):
    with pytest.raises(InputError, match=message):
        dragon_baseline.fit(study(), tmp_path / "model", text="text", **options)
    assert not list(tmp_path.iterdir())


@pytest.mark.slow
@pytest.mark.parametrize("learner", ["encoder", "prompt"])
def test_a_moved_model_answers_the_same_offline_with_an_empty_cache(learner, tmp_path, request, monkeypatch):
    pretrained = request.getfixturevalue("stump" if learner == "prompt" else "small_model")
    pretrained = shutil.copytree(pretrained, tmp_path / "pretrained")
    settings = {
        "encoder": {"model": str(pretrained), "probe": False, "epochs": 1, "learners": "sparse,encoder"},
        "prompt": {"llm": str(pretrained), "examples": 1, "llm_tuning": False, "learners": "prompt"},
    }
    cut = Folds.cut  # Two folds take the same path as five, and each costs a process.
    monkeypatch.setattr(Folds, "cut", lambda *given, **named: replace(own := cut(*given, **named), each=own.each[:2]))
    frame = reports(24)
    options = {"text": "text", "label": "cyst", "strict": True}
    model = dragon_baseline.fit(frame, tmp_path / "first", **options, **settings[learner])
    making = read_description(model.folder).parts[0].making
    has_all_labels = {one.name: one.reports == 24 for one in making.ingredients}
    expected = {"encoder": (2, {"sparse": True, "encoder-1": True}), "prompt": (1, {"prompt": False})}
    assert (making.folds, has_all_labels) == expected[learner]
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
    np.testing.assert_allclose(after.cyst_probability, before.cyst_probability, atol=1e-4)


def test_a_model_is_not_overwritten_unasked_and_a_damaged_or_newer_one_is_refused(cyst_model, tmp_path):
    folder = shutil.copytree(cyst_model.folder, tmp_path / "model")
    fitting.check_model_folder(folder, overwrite=True)
    with pytest.raises(InputError, match="holds a model already"):
        dragon_baseline.fit(reports(), folder, text="text", label="cyst")
    (folder / "notes.txt").touch()
    with pytest.raises(InputError, match=r"notes\.txt .* would be lost"):
        dragon_baseline.fit(reports(), folder, text="text", label="cyst", overwrite=True)
    for damaged in ("reports.npz", "part-1/sparse/classes.npz"):
        (folder / damaged).write_text("")
        with pytest.raises(InputError, match="missing or damaged"):
            dragon_baseline.predict(folder, reports())
    (folder / "model.json").write_text('{"format_version": 4}')
    with pytest.raises(InputError, match="newer release"):
        dragon_baseline.load(folder)


@pytest.mark.slow
@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
def test_a_fit_that_is_ended_leaves_no_working_folder(tmp_path, number):
    code = (
        "import sys, time, pathlib; from dragon_baseline.models.workspace import model_draft\n"
        "with model_draft(pathlib.Path(sys.argv[1])) as draft:\n"
        "    (draft / 'words').write_text('patient data'); print(flush=True); time.sleep(600)"
    )
    with subprocess.Popen([sys.executable, "-c", code, tmp_path / "first"], stdout=subprocess.PIPE) as process:
        try:
            process.stdout.readline()
            with pytest.raises(InputError, match="another fit is writing"), model_draft(tmp_path / "first"):
                pass
            assert len(list(tmp_path.rglob("words"))) == 1
        finally:
            process.send_signal(number)
    assert bool(list(tmp_path.iterdir())) == (number == signal.SIGKILL)
    (tmp_path / ".second-k3_x9a0z/model").mkdir(parents=True)  # as the first release left it
    with model_draft(tmp_path / "second"):
        pass
    assert [path.name for path in tmp_path.iterdir()] == ["second"]


def test_a_full_disk_is_named_and_the_old_model_stays(cyst_model, tmp_path, monkeypatch):
    def fail(*_, **__):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    folder = shutil.copytree(cyst_model.folder, tmp_path / "model")
    monkeypatch.setattr(np, "savez", fail)
    with pytest.raises(InputError, match="the disk is full"):
        dragon_baseline.fit(reports(), folder, text="text", label="cyst", learners="sparse", overwrite=True)
    assert list(tmp_path.iterdir()) == [folder]
    assert card(folder) == card(cyst_model.folder)


def test_a_fold_has_no_say_in_which_candidates_answer_it(monkeypatch):
    """The encoder only helps in the first fold. So it takes no part in that fold's answers."""
    best = iter([np.array([0.0, 1.0]), *[np.array([1.0, 0.0])] * 4])
    monkeypatch.setattr(training, "Validator", lambda *_: SimpleNamespace(weigh=lambda _: next(best)))
    run = training.FoldRun(SimpleNamespace(setup=SimpleNamespace(target=None)), {"sparse": None, "encoder-1": None})
    trainer = training.PartTrainer(SimpleNamespace(each=[SimpleNamespace(test_cases=[])] * 5), None, None, None)
    assert ["encoder-1" in weights for weights in trainer._weigh([run] * 5)] == [False, True, True, True, True, True]
