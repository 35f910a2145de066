"""The code that only a GPU reaches, on the pretend card, with the image's variables and no network."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from helpers import dragon, make_job, on_pretend_gpu, synthetic_job, write_job

from dragon_baseline.task.labels import LabelType

pytestmark = pytest.mark.slow

OF_THE_DEVICE = {"precision", "tokens_per_pass", "expected_seconds", "reasons"}


def test_the_encoder_on_a_t4(small_model, tmp_path):
    command = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", Path(__file__).with_name("scenarios.py")]
    environment = on_pretend_gpu("T4", tmp_path / "card.log", MODEL=small_model)
    environment.pop("PYTEST_XDIST_WORKER", None)
    result = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    assert "skipped" not in result.stdout


def test_an_encoder_that_is_killed_and_then_too_late_still_answers(small_model, tmp_path):
    """The sparse learner only finishes once the encoder trains, so they must have run side by side."""
    script = (
        "from dragon_baseline.learners import LEARNERS; from dragon_baseline.cli import main;"
        "from dragon_baseline.pipeline import supervisor; from faulty_learners import *; end_when_told(supervisor);"
        "LEARNERS.update(sparse='faulty_learners:WaitsForTheEncoder', encoder='faulty_encoder:DiesAndIsLate'); main()"
    )
    job = write_job(synthetic_job("effusion", cases=100), tmp_path / "job")
    variables = {"DRAGON_PROBE": "false", "DRAGON_EPOCHS": "2", "DRAGON_MAX_ENCODERS": "1"}
    environment = on_pretend_gpu("A10G", tmp_path / "card.log", SIGNALS=str(tmp_path), **variables)
    command = [sys.executable, "-c", script, "run", job, tmp_path / "out", "--model", small_model]
    result = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert (result.returncode, result.stderr) == (0, ""), result.stdout

    record = json.loads((tmp_path / "out/run.json").read_text())
    sparse, encoder = record["candidates"]
    assert (sparse["status"], encoder["status"], record["lost_learners"]) == ("finished", "partial", [])
    assert 0 < encoder["answered"] < sparse["answered"]
    assert "encoder-1" in record["selected"]["weights"]
    plan = record["plan"]["learners"]["encoder"]["encoder-1"]
    assert (plan["hardware"]["device"], plan["recipe"]["precision"]) == ("cuda", "bf16")
    (repair,) = plan["outcome"]["repairs"]
    assert "its process died; going on from step" in repair
    assert "network" not in (tmp_path / "card.log").read_text()


def test_a_t4_and_a_cpu_finish_the_same_candidates_by_the_same_recipes(small_model, tmp_path):
    samples = [("cyst", True), ("none", False)]
    job = write_job(make_job(LabelType.BINARY, samples, [*samples, ("cyst", False)]), tmp_path / "job")
    # A cluster's launcher sets WORLD_SIZE and LOCAL_RANK, and there is no other process to wait for.
    variables = {"DRAGON_MAX_ENCODERS": "1", "DRAGON_PRECISION": "fp16", "WORLD_SIZE": "2", "LOCAL_RANK": "0"}
    recipes = {}
    for device, card in {"cuda": "T4", "cpu": ""}.items():
        environment = on_pretend_gpu(card, tmp_path / "card.log", **variables)
        result = dragon("run", job, tmp_path / device, "--model", small_model, env=environment)
        assert result.returncode == 0, result.stderr
        record = json.loads((tmp_path / device / "run.json").read_text())
        assert [c["name"] for c in record["candidates"] if c["status"] == "finished"] == [
            "sparse",
            "probe",
            "encoder-1",
        ]
        plans = record["plan"]["learners"]["encoder"].values()
        assert [plan["hardware"]["device"] for plan in plans] == [device] * 2
        recipes[device] = [
            {key: own for key, own in plan["recipe"].items() if key not in OF_THE_DEVICE} for plan in plans
        ]
    assert recipes["cuda"] == recipes["cpu"]


def test_the_doctor_passes_a_sound_model_and_names_each_fault(small_model, tmp_path):
    broken = shutil.copytree(small_model, tmp_path / "broken")
    with (broken / "model.safetensors").open("r+b") as weights:
        weights.truncate(1_000_000)
    environment = on_pretend_gpu("T4", tmp_path / "card.log")
    result = dragon("doctor", "--model", small_model, "--model", broken, env=environment)
    _, kernels, sound, cut_short = result.stdout.splitlines()
    assert result.returncode == 1
    assert kernels.startswith("ok")
    assert sound.startswith("ok") and "in fp16 on cuda (Pretend T4" in sound
    assert cut_short.startswith("FAILED") and "cannot be loaded" in cut_short

    result = dragon("doctor", env=environment | {"USE_HUB_KERNELS": "1", "DRAGON_LEARNERS": "sparse"})
    assert result.returncode == 1
    assert "FAILED Hub kernels: USE_HUB_KERNELS is 1" in result.stdout
