"""Build the image with Podman on a stand-in base and model, and run it as the platform would."""

import json
import os
import re
import shutil
import subprocess
import tarfile
import time
from dataclasses import replace
from pathlib import Path

import pytest
from helpers import synthetic_job, write_job

pytestmark = pytest.mark.container

ROOT = Path(__file__).parents[2]
IMAGE = "localhost/dragon-kit-test"
REAL_JOB = ROOT.parent / "shared/data/real/input/Task209_nubes_negation_ml_ner-fold0"
LIMITS = [
    *("--ulimit=nofile=4096:4096", "--ulimit=nproc=4096:4096", "--pull=never"),
    *("--rm", "--network=none", "--memory=15g", "--memory-swap=15g", "--shm-size=64m", "--pids-limit=256"),
    *("--cap-drop=ALL", "--security-opt=no-new-privileges", "--read-only", f"--ulimit=data={15 * 2**30}:{15 * 2**30}"),
]
ON_CPU = "--env=DRAGON_DEVICE=cpu"  # The settings ask for a GPU, as the submitted ones do.


def call(*command, cwd="/", image=IMAGE):
    environment = {**os.environ, "ENGINE": "podman", "IMAGE": image}
    return subprocess.run(list(map(str, command)), capture_output=True, text=True, cwd=cwd, env=environment)


def succeed(*command, **options):
    result = call(*command, **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def build(root=ROOT, image=IMAGE):
    arguments = (
        "--build-arg=BASE_IMAGE=localhost/dragon-kit-stand-in",
        "--build-arg=SETTINGS=test/container/settings.toml",
    )
    return succeed(root / "build.sh", "--network=host", *arguments, image=image)


@pytest.fixture(scope="module", autouse=True)
def image():
    build()


def output_volume(tmp_path):
    output = tmp_path / "output"
    output.mkdir()
    output.chmod(0o777)
    return f"--volume={output}:/output"


def run_job(folder, tmp_path, *options, image=IMAGE):
    volumes = f"--volume={folder}:/mnt/job:ro", output_volume(tmp_path)
    result = call("podman", "run", *LIMITS, ON_CPU, *volumes, *options, image)
    assert (result.returncode, result.stderr) == (0, ""), result.stdout
    record = json.loads((tmp_path / "output/run.json").read_text())
    assert any(c["learner"] == "encoder" and c["status"] == "finished" for c in record["candidates"]), result.stdout
    return record


def test_a_job_of_each_label_type_passes_under_the_platforms_limits():
    shown = succeed(ROOT / "test.sh", "--no-build", "--cases", "60", "--time-limit", "image")
    print(shown)
    assert re.search("trained and predicted in (fp32|bf16) on cpu", shown)
    assert shown.count(": passed in") == 9
    assert "Mean" in shown
    assert "No GPU was found" in shown


@pytest.mark.parametrize("is_subclass", [False, True])
def test_with_no_gpu_a_job_ends_with_code_2_and_says_what_to_choose(tmp_path, is_subclass):
    (tmp_path / "process.py").write_text("from dragon_baseline import DragonBaseline\nDragonBaseline().process()\n")
    own = [f"--volume={tmp_path / 'process.py'}:/opt/app/process.py:ro"] * is_subclass
    folder = write_job(synthetic_job("effusion", cases=40), tmp_path / "job")
    result = call("podman", "run", *LIMITS, f"--volume={folder}:/input:ro", output_volume(tmp_path), *own, IMAGE)
    (line,) = result.stderr.splitlines()
    assert result.returncode == 2
    assert "On Grand Challenge, choose a GPU" in line


def test_a_task_has_its_own_settings_and_the_record_has_the_models_commit(tmp_path):
    job = synthetic_job("effusion", cases=40)
    folder = write_job(replace(job, task=replace(job.task, name="Task001_adhesion_clf")), tmp_path / "job")
    plan = run_job(folder, tmp_path, f"--volume={folder}:/input:ro")["plan"]
    commit = succeed("podman", "run", *LIMITS, "--entrypoint=sh", IMAGE, "-c", "cat models/*/*/revision.txt")
    assert plan["seed"] == 5
    assert re.fullmatch("[0-9a-f]{40}", commit)
    assert commit in json.dumps(plan["learners"]["encoder"])


UNKNOWING_TOKENIZER = (
    "import glob, transformers; words = ['[PAD]', '[UNK]', '[CLS]', '[SEP]', '[MASK]', '[a]', '[b]', '[c]']; "
    "transformers.BertTokenizer(vocab=dict(zip(words, range(8)))).save_pretrained(glob.glob('models/*/*')[0])"
)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ("ENV USE_HUB_KERNELS=1", "USE_HUB_KERNELS is 1"),
        ("USER root\nRUN truncate -s 1M models/*/*/model.safetensors\nUSER user", "cannot be loaded"),
        (f'USER root\nRUN python -c "{UNKNOWING_TOKENIZER}"\nUSER user', "reads every word as [UNK]"),
    ],
)
def test_a_broken_image_fails_the_rehearsal_with_its_cause(tmp_path, change, cause):
    (tmp_path / "Dockerfile").write_text(f"FROM {IMAGE}\n{change}\n")
    succeed("podman", "build", "--network=host", f"--tag={IMAGE}-broken", tmp_path)
    result = call(ROOT / "test.sh", "--no-build", image=f"{IMAGE}-broken")
    assert result.returncode == 1
    assert any(line.startswith("FAILED") and cause in line for line in result.stdout.splitlines()), result.stdout


@pytest.mark.skipif(not REAL_JOB.is_dir(), reason="needs the suite of real tasks beside the repository")
def test_a_real_job_runs_with_input_as_a_symbolic_link(tmp_path):
    (tmp_path / "Dockerfile").write_text(
        f"FROM {IMAGE}\nUSER root\nRUN rmdir /input && ln -s /mnt/job /input\nUSER user\n"
    )
    succeed("podman", "build", "--network=host", f"--tag={IMAGE}-linked", tmp_path)
    folder = shutil.copytree(REAL_JOB, tmp_path / "job")
    (folder / "inputs.json").write_text("[]")
    record = run_job(folder, tmp_path, "--env=DRAGON_TIME_LIMIT=60", image=f"{IMAGE}-linked")
    assert record["selected"]["validation_score"] > 0.5


def test_an_exported_image_loads_again_and_uses_an_exported_model(tmp_path, small_model):
    assert "with no GPU" in succeed(ROOT / "export.sh", "--no-build", "--model", small_model, cwd=tmp_path)
    with tarfile.open(tmp_path / "dragon-kit.tar.gz") as archive:
        (manifest,) = json.load(archive.extractfile("manifest.json"))
        config = json.load(archive.extractfile(manifest["Config"]))
    assert (config["architecture"], config["config"]["User"]) == ("amd64", "user")
    succeed("podman", "untag", IMAGE)
    # Podman 4.3 misreads compressed archives, so gzip unpacks it.
    succeed("bash", "-o", "pipefail", "-c", "gzip -dc dragon-kit.tar.gz | podman load", cwd=tmp_path)

    shutil.unpack_archive(tmp_path / "model.tar.gz", tmp_path / "model", filter="data")
    folder = write_job(synthetic_job("effusion", cases=40), tmp_path / "job")
    cases = json.loads((folder / "nlp-training-dataset.json").read_text())
    (folder / "nlp-training-dataset.json").write_text(json.dumps([*cases, {"uid": "broken"}]))
    record = run_job(
        folder, tmp_path, f"--volume={folder}:/input:ro", f"--volume={tmp_path / 'model'}:/opt/ml/model:ro"
    )
    assert record["plan"]["learners"]["encoder"]["probe"]["recipe"]["model"] == "/opt/ml/model"
    assert "Dropped 1 of 25 cases" in record["warnings"][0]


def test_a_participants_own_subclass_runs_in_the_image(tmp_path):
    (tmp_path / "process.py").write_text("from dragon_baseline import DragonBaseline\nDragonBaseline().process()\n")
    folder = write_job(synthetic_job("knees", cases=40), tmp_path / "job")
    own = f"--volume={tmp_path / 'process.py'}:/opt/app/process.py:ro"
    assert run_job(folder, tmp_path, f"--volume={folder}:/input:ro", own)["plan"]["settings"]["time_limit"] == 40


def test_a_model_in_resources_is_used_and_a_code_change_repeats_no_slow_step(tmp_path, small_model):
    root = shutil.copytree(ROOT, tmp_path / "kit", ignore=shutil.ignore_patterns(".*", "__pycache__"))
    shutil.copytree(small_model, root / "resources/mine")
    (root / "resources/stamp").write_text(str(time.time()))  # or an earlier run's layers would be used
    (root / "test/container/settings.toml").write_text('time_limit = 40\nmodel = "mine"\nmax_encoders = 1\n')
    assert "resources/mine: loads offline" in build(root, f"{IMAGE}-local")
    with (root / "dragon_baseline/pipeline/run.py").open("a") as code:
        code.write("# changed\n")
    started = time.monotonic()
    rebuilt = build(root, f"{IMAGE}-local")
    print(f"Rebuilt in {time.monotonic() - started:.0f} s")
    assert "Each job gets 40 s" in rebuilt
    assert "loads offline" not in rebuilt
    folder = write_job(synthetic_job("effusion", cases=40), tmp_path / "job")
    record = run_job(folder, tmp_path, f"--volume={folder}:/input:ro", image=f"{IMAGE}-local")
    assert record["plan"]["learners"]["encoder"]["probe"]["recipe"]["model"] == "mine"


def test_a_language_model_is_baked_in_and_prompted_offline_with_its_guideline(tmp_path):
    root = shutil.copytree(ROOT, tmp_path / "kit", ignore=shutil.ignore_patterns(".*", "__pycache__"))
    settings = 'time_limit = 90\nlearners = ["prompt"]\nllm = "HuggingFaceTB/SmolLM2-135M-Instruct"\n'
    (root / "test/container/settings.toml").write_text(settings)
    job = synthetic_job("effusion", cases=40, length=0.1)
    (root / f"resources/guidelines/{job.task.name}.txt").write_text("Fluid around a lung is an effusion.")
    build(root, f"{IMAGE}-llm")
    (tmp_path / "output").mkdir()
    (tmp_path / "output").chmod(0o777)
    volumes = f"--volume={write_job(job, tmp_path / 'job')}:/input:ro", f"--volume={tmp_path / 'output'}:/output"
    result = call("podman", "run", *LIMITS, *volumes, f"{IMAGE}-llm")
    print(result.stdout)
    assert (result.returncode, result.stderr) == (0, "")
    assert "and the guideline" in result.stdout
    assert "prompt: finished" in result.stdout
