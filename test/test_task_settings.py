"""`[tasks.NAME]` in the settings file, and settings as a subclass's attributes, in every way to run a job."""

import runpy
import time
from pathlib import Path

import numpy as np
import pytest
from helpers import ROOT
from suites import command, read, small_suite

from dragon_baseline import DragonBaseline, main
from dragon_baseline.benchmark.run.kit import InstalledKit
from dragon_baseline.cli import benchmark, jobs
from dragon_baseline.errors import InputError
from dragon_baseline.learners.prompt import preview
from dragon_baseline.pipeline import doctor, submission
from dragon_baseline.settings import Settings, load_task_settings

OWN, OTHER = "Task025_anonymisation_ner", "Task001_adhesion_clf"


@pytest.fixture
def suite(tmp_path):
    return small_suite(tmp_path / "suite", [OTHER, OWN], folds=2)


@pytest.fixture
def job(suite):
    return suite.folder / f"input/{OWN}-fold0"


@pytest.fixture
def settings_file(tmp_path, monkeypatch):
    """Writes general settings and one task's, and names the file as the image does."""

    def write(general, own, task=OWN):
        (tmp_path / "settings.toml").write_text(f"{general}\n[tasks.{task}]\n{own}\n")
        monkeypatch.setenv("DRAGON_SETTINGS", str(tmp_path / "settings.toml"))
        return tmp_path / "settings.toml"

    monkeypatch.setattr(jobs, "process_start", time.monotonic)
    return write


@pytest.fixture
def archive(tmp_path, monkeypatch):
    (tmp_path / "archive").mkdir()
    (tmp_path / "archive/config.json").write_text("{}")
    monkeypatch.setattr(submission, "MODEL_ARCHIVE", tmp_path / "archive")
    return str(tmp_path / "archive")


@pytest.fixture
def trained_with(monkeypatch, tmp_path):
    """The settings that a subclass hands to the pipeline for a job."""

    def stop(job, settings, **_):
        raise SystemExit(settings)

    def settings_of(subclass, job):
        with pytest.raises(SystemExit) as stopped:
            subclass(job, tmp_path / "out", tmp_path).process()
        return stopped.value.code

    monkeypatch.setattr(main, "train_and_select", stop)
    return settings_of


def test_a_task_beats_the_file_and_yields_to_a_variable_and_a_flag(settings_file, monkeypatch):
    settings_file("seed = 1\nepochs = 1\nwindow = 64\nlayers = 1", "seed = 2\nepochs = 2\nwindow = 128")
    monkeypatch.setenv("DRAGON_EPOCHS", "3")
    loaded = load_task_settings(window=256)
    own, other = loaded.for_task(OWN), loaded.for_task(OTHER)
    assert (own.seed, own.epochs, own.window, own.layers) == (2, 3, 256, 1)
    assert (other.seed, other.epochs, other.window, other.layers) == (1, 3, 256, 1)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("[tasks.a]\nepoch = 1", r"\[tasks.a\]: unknown setting 'epoch'"),
        ("[tasks.a]\nepochs = -1", r"\[tasks.a\]: setting 'epochs'"),
        ("[tasks]\nepochs = 1", r"go under a line \[tasks.NAME\]"),
        ("tasks = 3", r"go under a line \[tasks.NAME\]"),
    ],
)
def test_a_wrong_table_names_its_place(tmp_path, content, cause):
    (tmp_path / "settings.toml").write_text(content)
    with pytest.raises(InputError, match=f"settings.toml: .*{cause}"):
        load_task_settings(tmp_path / "settings.toml")


@pytest.mark.slow
def test_run_json_shows_the_tasks_own_values(job, tmp_path, settings_file):
    settings_file("seed = 1", 'seed = 2\nlearners = ["sparse"]')
    assert command("run", job, tmp_path / "out").returncode == 0
    plan = read(tmp_path / "out/run.json")["plan"]
    assert (plan["seed"], plan["settings"]) == (2, {"seed": 2, "learners": ["sparse"]})


def test_process_py_follows_the_table_and_an_archive_does_not_replace_its_model(
    suite, tmp_path, settings_file, archive, monkeypatch
):
    file, seen = settings_file('model = "general"', 'model = "own"'), []
    monkeypatch.setattr(submission, "run_job", lambda job, output, settings, **_: seen.append(settings.model))
    for task in (OWN, OTHER):
        submission.process(file, suite.folder / f"input/{task}-fold0", tmp_path / "out")
    assert seen == [["own"], [archive, "general"]]


def test_check_follows_the_table_and_warns_of_a_name_that_is_nearly_the_tasks(job, settings_file):
    settings_file("", 'learners = ["magic"]')
    assert "no learner 'magic'" in command("check", job).stderr
    for typo in ("Task025_anonymization_ner", "Task025"):
        settings_file("", "seed = 1", task=typo)
        assert f"[tasks.{typo}] are not used" in command("check", job).stdout
    settings_file("", "seed = 1", task="Task026_medical_terminology_ner")
    assert "are not used" not in command("check", job).stdout


def test_prompt_follows_the_table(job, settings_file, monkeypatch):
    settings_file('llm = "general"', 'llm = "own"')
    monkeypatch.setattr(preview, "show_prompts", lambda setup, *_: [setup.settings.llm])
    assert command("prompt", job).stdout == "own\n"


def test_doctor_tries_each_tasks_models_once(settings_file, monkeypatch):
    settings_file('model = "a"', 'model = "b,a"\nllm = "c"')
    monkeypatch.setattr(doctor, "_try_out", lambda subject, settings: doctor.Diagnosis(subject, True, "tried"))
    tried = [line for line in command("doctor").stdout.splitlines() if line.endswith("tried")]
    assert tried == [f"ok     {subject}: tried" for subject in ("Encoder a", "Encoder b", "Language model c")]


@pytest.mark.slow
def test_a_suite_is_planned_with_a_line_for_each_task(suite, settings_file):
    settings_file('learners = ["sparse"]', "time_limit = 600")
    assert command("plan", suite.folder).stdout.splitlines() == [
        f"{OTHER}       auc in 900 s; sparse (20 cases)",
        f"{OWN}  auc in 600 s; sparse (20 cases); its own time_limit=600.0",
    ]


def test_a_change_to_one_table_repeats_only_that_tasks_jobs(suite, settings_file):
    def identities(own):
        kit = InstalledKit.configured({}, load_task_settings(settings_file("", own)), None, None, None)
        return [kit.identity(suite, job) for job in suite.jobs(folds=[0])]

    assert [a == b for a, b in zip(identities("seed = 1"), identities("seed = 2"), strict=True)] == [True, False]


@pytest.mark.parametrize(
    ("task", "own", "cause"),
    [
        ("Task025_anonymization_ner", "seed = 1", f"Did you mean {OWN}?"),
        (OWN, 'learners = ["magic"]', f"[tasks.{OWN}]: There is no learner"),
    ],
)
def test_a_wrong_table_stops_a_suite_and_the_build_before_any_job(
    suite, tmp_path, settings_file, monkeypatch, capsys, task, own, cause
):
    settings_file("", own, task=task)
    monkeypatch.delenv("DRAGON_STRICT")
    monkeypatch.setattr(benchmark, "run_suite", None)
    for result in (command("plan", suite.folder), command("benchmark", suite.folder, tmp_path / "out")):
        assert (result.returncode, cause in result.stderr) == (2, True)
    with pytest.raises(SystemExit):
        submission.check_settings()
    assert cause in capsys.readouterr().err


def test_the_build_refuses_in_a_table_what_it_refuses_elsewhere(settings_file, monkeypatch, capsys):
    monkeypatch.delenv("DRAGON_STRICT")
    settings_file("", "time_limit = 600")
    submission.check_settings()
    assert f"{OWN} gets 600 s" in capsys.readouterr().out
    settings_file("", "debug = true")
    with pytest.raises(SystemExit):
        submission.check_settings()
    assert "not for a submitted image" in capsys.readouterr().err


def test_the_build_fetches_each_tasks_models_once(tmp_path, settings_file):
    list_models = runpy.run_path(str(ROOT / "scripts/image/list_models.py"))["main"]
    settings_file('model = "org/a"', 'model = ["org/b@v1", "org/a"]\nllm = "org/c"')
    list_models(tmp_path, tmp_path / "lists")
    assert (tmp_path / "lists/fetch.txt").read_text() == "encoder org/a\nencoder org/b@v1\nllm org/c"
    settings_file('learners = ["sparse"]', 'learners = ["encoder"]')
    with pytest.raises(SystemExit, match=rf"{OWN}\] name no model"):
        list_models(tmp_path, tmp_path / "other")


def test_a_subclass_follows_the_table_the_archive_and_its_own_attributes(job, settings_file, archive, trained_with):
    class Submission(DragonBaseline):
        lora = True

        def __init__(self, *paths):
            super().__init__(*paths)
            self.model_name = "mine"
            self.seed, self.max_encoders, self.guideline_folder = np.int64(3), 2, Path("rules")
            self.time_limit /= 2

    settings_file("time_limit = 100", "time_limit = 600\nseed = 1\nwindow = 64")
    used = trained_with(Submission, job)
    assert (used.lora, used.seed, used.max_encoders, used.guideline_folder) == (True, 3, 2, "rules")
    assert (used.model, used.time_limit, used.window) == ([archive, "mine"], 300, 64)


def test_every_setting_works_as_an_attribute(job, monkeypatch, trained_with):
    monkeypatch.delenv("DRAGON_STRICT")
    choices = {"metric": "auc", "device": "cpu", "precision": "fp32", "described_hardware": "T4"}
    texts = dict.fromkeys(["llm", "reading_model", "guideline", "guideline_folder"], "a")
    texts["llm_url"] = "http://localhost:1/v1"
    usual = {name: value for name, value in Settings().model_dump().items() if value is not None}
    switches = {name: True for name, own in Settings.model_fields.items() if own.annotation == bool | None}
    values = dict.fromkeys(Settings.model_fields, 128) | usual | switches | choices | texts
    used = trained_with(type("Submission", (DragonBaseline,), values), job)
    assert used.model_dump(exclude_unset=True) == values


def test_a_subclasss_own_objects_are_no_settings_but_a_wrong_value_is_an_error(job, trained_with):
    class Submission(DragonBaseline):
        model = object()

        def metric(self):
            """A method of the participant's own."""

    assert trained_with(Submission, job).model_fields_set == {"strict"}
    Submission.max_encoders = 0
    with pytest.raises(InputError, match="max_encoders"):
        trained_with(Submission, job)
