import hashlib
import os
import signal
import time
from dataclasses import replace
from datetime import UTC, datetime

import psutil
import pytest
from suites import command, edit, read, records_in, small_suite, started, wait_until, write_entry

from dragon_baseline.benchmark.run.audit import audit_suite
from dragon_baseline.benchmark.run.job import JobEnding, JobRequest
from dragon_baseline.benchmark.run.kit import InstalledKit
from dragon_baseline.benchmark.run.runner import claim
from dragon_baseline.benchmark.run.worker import make_slots
from dragon_baseline.drafts import file_digest
from dragon_baseline.errors import InputError
from dragon_baseline.settings import Settings, TaskSettings
from dragon_baseline.task.files import TRAIN_FILE
from dragon_baseline.task.predictions import PREDICTIONS_FILE


@pytest.fixture
def suite(tmp_path):
    return small_suite(tmp_path / "suite", ["a", "b"])


def jobs_of(process, name):
    """The processes that run that job."""
    found = []
    for child in psutil.Process(process.pid).children():
        try:
            found += [child] if "run" in child.cmdline() and child.cmdline()[-1].endswith(f"{name}-fold0") else []
        except psutil.NoSuchProcess:
            continue
    return found


def is_gone(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@pytest.mark.slow
def test_a_killed_run_leaves_no_job_running_and_is_resumed(suite, tmp_path):
    out = tmp_path / "out"
    arguments = ("benchmark", suite.folder, out, "--learners", "sparse", "--strict", "--set", "seed=41")
    with started(*arguments) as process:
        (second,) = wait_until(lambda: jobs_of(process, "b"))
        second.suspend()  # so that it cannot end by itself
        time.sleep(0.2)
    wait_until(lambda: is_gone(second))
    (first,) = records_in(out).values()

    result = command(*arguments)
    assert (result.returncode, result.stderr) == (0, "")
    assert "1 of 2 jobs finished in an earlier run" in result.stdout
    assert records_in(out)["a"] == first
    assert read(out / "metrics.json")["aggregates"]["overall"]["mean"] == 1
    assert read(out / "b-fold0/run.json")["plan"]["settings"]["seed"] == 41
    assert records_in(out)["b"]["algorithm"]["settings"]["strict"] is True
    train = (suite.folder / "input/a-fold0" / TRAIN_FILE).read_bytes()
    assert (first["exit_code"], first["inputs"][TRAIN_FILE]) == (0, hashlib.sha256(train).hexdigest())


@pytest.mark.slow
def test_parallel_jobs_get_a_gpu_each_and_end_at_ctrl_c(suite, tmp_path):
    with started("benchmark", suite.folder, tmp_path / "out", "--gpus", "2,5", "--learners", "sparse") as process:
        jobs = [wait_until(lambda name=name: jobs_of(process, name))[0] for name in "ab"]
        assert {job.environ()["CUDA_VISIBLE_DEVICES"] for job in jobs} == {"2", "5"}
        process.send_signal(signal.SIGINT)
        assert process.communicate(timeout=60)[0] == "Stopped. The same command resumes this run.\n"
    assert process.returncode == 130
    assert all(map(is_gone, jobs))
    assert records_in(tmp_path / "out") == {}


@pytest.mark.slow
def test_a_job_over_its_timeout_fails_and_its_earlier_results_are_gone(suite, tmp_path, monkeypatch):
    (tmp_path / "sitecustomize.py").write_text("import time; time.sleep(600)")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    out = write_entry(suite, tmp_path / "out", lambda number, job: number % 2)
    (out / "metrics.json").write_text("{}")
    result = command("benchmark", suite.folder, out, "--timeout", 1, "--tasks", "a")
    assert result.returncode == 1
    assert "a-fold0 failed: it ran over the time limit of 1 s" in result.stdout
    assert not (out / "metrics.json").exists()
    assert "over the time limit" in command("score", suite.folder, out).stdout


def test_a_finished_job_is_repeated_only_if_something_changed(suite, tmp_path):
    model, job = tmp_path / "model", suite.jobs()[0]
    model.mkdir()
    (model / "config.json").write_text("{}")

    def request(**settings):
        kit = InstalledKit.configured({}, TaskSettings(Settings(model=[str(model)], **settings)), None, None, None)
        return JobRequest(replace(suite), job, audit_suite(suite, [job])[job], kit, tmp_path / "out")

    def finish():
        write_entry(suite, tmp_path / "out", lambda number, job: 0.5)
        request().write_record(
            JobEnding(0), datetime.now(UTC), predictions=file_digest(request().folder / PREDICTIONS_FILE)
        )
        assert request().is_finished()

    finish()
    recoded = replace(request(), algorithm=replace(request().algorithm, code_digest="other"))
    assert (request(epochs=2).is_finished(), request(epochs=2).what_changed()) == (False, "a setting")
    assert (recoded.is_finished(), recoded.what_changed()) == (False, "the image or the kit's code")
    for change, reason in (
        (lambda: edit(suite.job_folder(job) / TRAIN_FILE, list.pop), "their input"),
        (lambda: (model / "config.json").write_text("[]"), "a setting"),
        (lambda: suite.scoring_file.write_text('{"a": {"metric": "mean_auc"}}'), "a setting"),
        (lambda: edit(request().folder / PREDICTIONS_FILE, list.reverse), "their predictions"),
        (lambda: (request().folder / "job.json").write_text("{"), None),
    ):
        finish()
        change()
        assert (request().is_finished(), request().what_changed()) == (False, reason)


def test_a_job_that_lost_a_learner_is_not_called_plainly_finished(suite, tmp_path):
    job, out = suite.jobs()[0], write_entry(suite, tmp_path / "out", lambda number, job: 0.5)
    kit = InstalledKit.configured({}, TaskSettings(Settings()), None, None, None)
    request = JobRequest(suite, job, audit_suite(suite, [job])[job], kit, out)
    (request.folder / "run.json").write_text('{"lost_learners": ["encoder"]}')
    assert request.write_record(JobEnding(0), datetime.now(UTC)).outcome == "finished but lost the learner encoder"
    assert records_in(out)["a"]["lost_learners"] == ["encoder"]


def test_two_benchmarks_cannot_share_a_folder(tmp_path):
    with claim(tmp_path), pytest.raises(InputError, match="another benchmark"), claim(tmp_path, patience=0):
        pass
    with claim(tmp_path, patience=0):
        pass


def test_slots_share_no_core_unless_there_are_too_few(monkeypatch):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: {4, 5, 6, 7, 8}, raising=False)
    monkeypatch.setattr(os, "cpu_count", lambda: 16)
    assert [slot.cores for slot in make_slots(2, [], None)] == [(4, 5), (6, 7)]
    assert [slot.cores for slot in make_slots(2, [], 1)] == [(4,), (5,)]
    assert {slot.cores for slot in make_slots(6, [], None)} == {(4, 5, 6, 7, 8)}


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--jobs 3 --gpus 0,1", "needs 3 GPUs"),
        ("--gpus 0,0", "different GPUs"),
        ("--cpus 9999", "--cpus"),
        ("--timeout nan", "--timeout must be between"),
        ("--memory 4", "only with --image or --slurm"),
        ("--slurm-partition gpu", "only with --slurm"),
        ("--slurm --gpus 0", "--slurm-gpus"),
        ("--image x --settings x.toml", "only with the installed kit"),
        ("--image x --set epochs=many", "setting 'epochs'"),
        ("--image x --container-command runc", "must name podman"),
        ("--image x --container-command /no/such/podman", "check --container-command"),
        ("--image x --model-folder {tmp}", "a job could read it"),
        ("--image x", "No container engine answers"),
    ],
)
def test_options_that_cannot_work_give_one_line(suite, tmp_path, monkeypatch, flags, cause):
    monkeypatch.setenv("DOCKER_HOST", f"unix://{tmp_path}/no.sock")
    result = command("benchmark", suite.folder, tmp_path / "out", *flags.format(tmp=tmp_path).split())
    assert (result.returncode, len(result.stderr.splitlines())) == (2, 1)
    assert cause in result.stderr
    assert not (tmp_path / "out").exists()
