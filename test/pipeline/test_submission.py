"""A submission that would be crippled fails, and says why."""

import os
import subprocess
from types import SimpleNamespace

import pytest
from helpers import ROOT, run
from suites import command, small_suite

from dragon_baseline import DragonBaseline
from dragon_baseline.benchmark.containers.engine import ContainerLimits, ImageFacts
from dragon_baseline.benchmark.containers.image import Image
from dragon_baseline.benchmark.run.audit import audit_suite
from dragon_baseline.benchmark.run.cleanup import Cleanup
from dragon_baseline.benchmark.run.job import JobRequest
from dragon_baseline.benchmark.run.worker import BenchmarkWorker, WorkerSlot
from dragon_baseline.cli import demo
from dragon_baseline.learners import LEARNERS
from dragon_baseline.pipeline.submission import process
from dragon_baseline.runtime.hardware import has_nvidia_card
from dragon_baseline.task.files import read_job


@pytest.fixture
def suite(tmp_path):
    return small_suite(tmp_path / "suite", ["a"])


@pytest.fixture
def job(suite):
    return suite.job_folder(suite.jobs()[0])


@pytest.fixture
def as_in_the_image(monkeypatch):
    monkeypatch.setenv("DRAGON_STRICT", "false")
    monkeypatch.setenv("DRAGON_DROP_BAD_MODELS", "true")


@pytest.mark.slow
@pytest.mark.skipif(has_nvidia_card(), reason="needs a machine with no GPU")
def test_the_submitted_settings_end_a_job_with_no_gpu_at_once(job, tmp_path, monkeypatch, capsys, as_in_the_image):
    monkeypatch.setitem(LEARNERS, "sparse", "faulty_learners:Hangs")  # so the error cannot have waited for it
    with pytest.raises(SystemExit) as ending:
        process(ROOT / "resources/settings.toml", job, tmp_path / "out")
    shown = capsys.readouterr()
    (line,) = shown.err.splitlines()
    assert ending.value.code == 2
    assert "On Grand Challenge, choose a GPU" in line and "16 GB" in line
    assert "did not finish" not in shown.out
    assert list((tmp_path / "out").iterdir()) == []


@pytest.mark.slow
def test_a_subclass_with_no_gpu_ends_with_code_2_and_one_line(job, tmp_path, monkeypatch, capsys, as_in_the_image):
    class Submission(DragonBaseline):
        learners = ("encoder",)

        def process(self):
            self.load()
            self.train()

    monkeypatch.setitem(LEARNERS, "encoder", "faulty_learners:LacksItsGpu")
    with pytest.raises(SystemExit) as ending:
        Submission(job, tmp_path / "out", tmp_path).process()
    assert (ending.value.code, capsys.readouterr().err) == (2, "Error: Choose a GPU\n")


@pytest.mark.slow
def test_in_the_image_a_gpu_that_breaks_later_costs_only_its_learner(job, tmp_path, monkeypatch, as_in_the_image):
    monkeypatch.setitem(LEARNERS, "encoder", "faulty_learners:LosesItsGpu")
    predictions, record = run(read_job(job), tmp_path / "out", learners=["encoder"])
    assert (len(predictions), record["lost_learners"]) == (20, ["encoder"])


@pytest.mark.slow
def test_outside_the_image_a_run_with_no_finished_candidate_is_an_error(job, tmp_path, monkeypatch):
    monkeypatch.setitem(LEARNERS, "sparse", "faulty_learners:IsKilled")
    result = command("run", job, tmp_path / "out", "--learners", "sparse", "--set", "strict=false")
    (line,) = result.stderr.splitlines()
    assert result.returncode == 1
    assert "No candidate finished" in line and "killed by signal 9" in line
    assert list((tmp_path / "out").iterdir()) == []


@pytest.mark.slow
@pytest.mark.parametrize("has_gpu", [False, True])
def test_a_rehearsal_uses_the_cpu_only_where_there_is_no_gpu_and_says_so(tmp_path, has_gpu):
    # This engine notes how it was called and fails, so the script stops after `dragon doctor`.
    for name, body in {"engine": f'echo "$@" >>{tmp_path}/calls; false', "nvidia-smi": str(has_gpu).lower()}.items():
        (tmp_path / name).write_text(f"#!/bin/sh\n{body}\n")
        (tmp_path / name).chmod(0o755)
    environment = {**os.environ, "ENGINE": str(tmp_path / "engine"), "PATH": f"{tmp_path}:{os.environ['PATH']}"}
    shown = subprocess.run([ROOT / "test.sh", "--no-build"], env=environment, capture_output=True, text=True).stdout
    calls = (tmp_path / "calls").read_text()
    assert "doctor" in calls
    assert ("DRAGON_DEVICE=cpu" in calls, "No GPU was found" in shown) == (not has_gpu, not has_gpu)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("gpu", "given", "told"), [(None, {}, "cpu"), ("0", {}, None), (None, {"DRAGON_DEVICE": "cuda"}, "cuda")]
)
def test_an_image_that_gets_no_gpu_is_told_to_use_the_cpu(suite, tmp_path, gpu, given, told):
    started = []
    engine = SimpleNamespace(
        inspect=lambda name: ImageFacts("digest", name, 0), run=lambda container, _: started.append(container) or 1
    )
    image, (name,) = Image("any", engine, ContainerLimits(), given, None), suite.jobs()
    request = JobRequest(suite, name, audit_suite(suite, [name])[name], image, tmp_path / "out").begin()
    cleanup = Cleanup()
    request.run(BenchmarkWorker(WorkerSlot(gpu), cleanup))
    cleanup.close()
    assert started[0].environment.get("DRAGON_DEVICE") == told


def test_the_demo_does_a_fixed_amount_of_work(monkeypatch):
    def stop(job, output, settings, *, started):
        seen.append(settings)
        raise SystemExit

    seen = []
    monkeypatch.setattr(demo, "run_job", stop)
    monkeypatch.setattr(demo, "CASES", 20)
    command("demo")
    (settings,) = seen
    assert settings.epochs and settings.layers and settings.batch_size and settings.model
    assert (settings.probe, settings.max_encoders) == (False, 1)
    assert settings.time_limit >= 3600
