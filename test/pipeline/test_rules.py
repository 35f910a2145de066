"""The rules that hold for every run."""

import json
import os
import pickle
import re
import subprocess
import sys
import time
from dataclasses import replace
from pathlib import Path

import psutil
import pytest
from helpers import make_job, run, synthetic_job, write_job

import dragon_baseline
from dragon_baseline.errors import InputError, LearnerLost
from dragon_baseline.learners import LEARNERS
from dragon_baseline.learners.plan import read_plan
from dragon_baseline.pipeline.preparation import prepare
from dragon_baseline.settings import Settings
from dragon_baseline.task.labels import LabelType

pytestmark = pytest.mark.slow

PACKAGE = Path(dragon_baseline.__file__).parent
JOB = synthetic_job("worst_finding", cases=100)


@pytest.fixture(scope="module")
def sparse_alone(tmp_path_factory):
    return run(JOB, tmp_path_factory.mktemp("sparse"), learners=["sparse"])[0]


def statuses(record):
    return {candidate["name"]: candidate["status"] for candidate in record["candidates"]}


def test_of_the_test_split_a_learner_knows_only_the_size():
    other = replace(JOB, test=[replace(case, parts=["x" * len(case.parts[0])]) for case in JOB.test])
    first, second = (pickle.dumps(prepare(job, Settings(), None)) for job in (JOB, other))
    assert first == second


@pytest.mark.parametrize(
    ("fault", "status", "cause"),
    [
        ("Hangs", "timed out", "did not finish in time"),
        ("Segfaults", "failed", "killed by signal 11"),
        ("QuotesAReport", "failed", "KeyError at pipeline/worker.py"),
    ],
)
def test_a_faulty_learner_costs_only_its_own_candidate(
    tmp_path, monkeypatch, capfd, sparse_alone, logged_warnings, fault, status, cause
):
    monkeypatch.setitem(LEARNERS, "encoder", f"faulty_learners:{fault}")
    predictions, record = run(JOB, tmp_path, time_limit=20 if fault == "Hangs" else 600, strict=False)
    assert predictions == sparse_alone
    assert statuses(record) == {"sparse": "finished", "faulty": status}
    assert cause in record["warnings"][-1]
    assert list(record.items())[1] == ("lost_learners", ["encoder"])
    assert logged_warnings()[-1].startswith("LEARNER LOST: encoder")
    assert JOB.train[0].parts[0][:15] not in json.dumps(record) + "".join(capfd.readouterr())
    assert [child for child in psutil.Process().children() if "worker" in " ".join(child.cmdline())] == []


def test_strict_makes_a_lost_learner_an_error_and_debug_shows_why(tmp_path, monkeypatch, capfd, logged_warnings):
    monkeypatch.setitem(LEARNERS, "encoder", "faulty_learners:QuotesAReport")
    with pytest.raises(LearnerLost, match=r"encoder \(faulty: KeyError"):
        run(JOB, tmp_path, debug=True)
    assert "MAY HOLD REPORT TEXT" in logged_warnings()[0]
    shown = capfd.readouterr().err
    assert "Traceback" in shown and JOB.train[0].parts[0][:15] in shown
    assert "debug" not in read_plan(tmp_path / "run.json").settings


def test_in_the_image_a_language_model_that_cannot_be_loaded_costs_only_its_candidate(tmp_path, sparse_alone):
    settings = {"learners": ["sparse", "prompt"], "llm": str(tmp_path / "missing"), "drop_bad_models": True}
    predictions, record = run(JOB, tmp_path, strict=False, **settings)
    assert (predictions, record["lost_learners"]) == (sparse_alone, ["prompt"])


def test_a_hang_in_the_first_learner_leaves_time_for_the_next(tmp_path, monkeypatch, sparse_alone):
    monkeypatch.setitem(LEARNERS, "encoder", LEARNERS["sparse"])
    monkeypatch.setitem(LEARNERS, "sparse", "faulty_learners:Hangs")
    predictions, record = run(JOB, tmp_path, time_limit=20, strict=False)
    assert statuses(record) == {"faulty": "timed out", "sparse": "finished"}
    assert len(predictions) == len(sparse_alone)


@pytest.mark.parametrize("task", ["effusion", "lesion_sizes", "numbered_ner"])
def test_in_the_image_predictions_are_valid_when_every_learner_fails(tmp_path, monkeypatch, task):
    monkeypatch.setitem(LEARNERS, "sparse", "faulty_learners:IsKilled")
    job = synthetic_job(task, cases=40)
    predictions, record = run(job, tmp_path, learners=["sparse"], strict=False, drop_bad_models=True)
    assert len(predictions) == 8
    assert "every case gets the same answer" in record["warnings"][-1]


def test_a_learner_that_cannot_predict_everything_answers_what_it_can(tmp_path, monkeypatch, sparse_alone):
    monkeypatch.setitem(LEARNERS, "sparse", "faulty_learners:PredictsSlowly")
    many = [replace(case, uid=f"{case.uid}-{copy}") for copy in range(200) for case in JOB.test]
    predictions, record = run(replace(JOB, test=many), tmp_path, learners=["sparse"], time_limit=20)
    assert statuses(record) == {"slow": "partial"}
    assert predictions[:20] == sparse_alone
    assert len(set(predictions[-20:])) == 1


def test_a_huge_report_that_cannot_be_read_leaves_its_neighbours_answered(tmp_path, monkeypatch, sparse_alone):
    monkeypatch.setitem(LEARNERS, "sparse", "faulty_learners:DiesOfLongReports")
    huge = replace(JOB.train[0], uid="huge", parts=["No change. " * 200_000])
    job = replace(JOB, validation=[huge, *JOB.validation], test=[*JOB.test[:3], huge, *JOB.test[3:]])
    predictions, record = run(job, tmp_path, learners=["sparse"], strict=False)
    assert predictions[:3] + predictions[4:] == sparse_alone
    assert record["candidates"][0]["answered"] == len(JOB.test)


def test_an_empty_test_split_gives_an_empty_list(tmp_path):
    assert run(replace(JOB, test=[]), tmp_path, learners=["sparse"])[0] == []


def test_a_learner_does_not_outlive_a_killed_parent(tmp_path):
    script = (
        "from dragon_baseline.learners import LEARNERS; LEARNERS['sparse'] = 'faulty_learners:Hangs';"
        "from dragon_baseline.cli import main; main()"
    )
    command = [sys.executable, "-c", script, "run", write_job(JOB, tmp_path), tmp_path / "out", "--learners", "sparse"]
    with psutil.Popen(
        command, stdout=subprocess.DEVNULL, env={**os.environ, "PYTHONPATH": str(Path(__file__).parents[1])}
    ) as parent:
        while parent.poll() is None and not any(child.num_threads() > 1 for child in parent.children()):
            time.sleep(0.1)
        (child,) = parent.children()
        parent.kill()
    for _ in range(600):
        if not child.is_running() or child.status() == psutil.STATUS_ZOMBIE:
            return
        time.sleep(0.1)
    pytest.fail("the learner is still running")


def test_a_recorded_run_repeats_exactly_and_opens_no_connection(tmp_path, monkeypatch):
    model = "sentence-transformers/all-MiniLM-L6-v2"
    job = synthetic_job("effusion", cases=40, length=0.1)
    first, record = run(job, tmp_path / "first", model=[model], layers=2, epochs=1, max_encoders=2)
    assert statuses(record) == dict.fromkeys(["sparse", "probe", "encoder-1", "encoder-2"], "finished")
    assert record["plan"]["learners"]["encoder"]["encoder-1"]["outcome"]["steps"] > 0

    (tmp_path / "sitecustomize.py").write_text(
        "import os, sys\n"
        "sys.addaudithook(lambda event, _: event in ('socket.connect', 'socket.getaddrinfo') and os._exit(9))"
    )
    monkeypatch.syspath_prepend(tmp_path)
    second, again = run(job, tmp_path / "second", recorded=read_plan(tmp_path / "first" / "run.json"))
    assert statuses(again) == statuses(record)
    assert second == first


def test_a_plan_of_another_task_is_refused(tmp_path):
    plan = prepare(JOB, Settings(), None)[1]
    with pytest.raises(InputError, match="The plan is for the task"):
        run(make_job(LabelType.BINARY, [("a", True)]), tmp_path, recorded=plan)


def test_a_wrongly_edited_plan_is_refused(tmp_path):
    plan = prepare(JOB, Settings(), None)[1]
    plan.learners = {"sparse": {"sparse": {"train_cases": -1}}}
    with pytest.raises(InputError, match="cannot be followed: train_cases"):
        run(JOB, tmp_path, recorded=plan)


def test_no_code_knows_a_task():
    assert [path.name for path in PACKAGE.rglob("*.py") if re.search(r"Task\d{3}", path.read_text())] == []


def test_a_tasks_name_changes_nothing_but_its_metric(tmp_path, sparse_alone):
    renamed = replace(JOB, task=replace(JOB.task, name="Task009_pdac_diagnosis_clf"))
    assert run(renamed, tmp_path, learners=["sparse"])[0] == sparse_alone
