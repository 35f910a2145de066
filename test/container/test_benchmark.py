"""Other people's images, good and bad, on a real engine."""

import json
import os
import shutil
import signal
import subprocess
import sys

import pytest
from suites import SECRET, build, command, containers_of, podman, read, records_in, small_suite, started, wait_until

from dragon_baseline.benchmark.run.audit import INPUT_FILES
from dragon_baseline.task.files import TEST_FILE

pytestmark = pytest.mark.container

FAULTS = {
    "crash": "exit code 1",
    "hang": "over the time limit of 15 s",
    "memory": "out of its 0.25 GiB of memory",
    "shared_memory": "out of its 0.25 GiB of memory",
    "processes": "exit code 1",
    "many_files": "10,000 files",
    "nothing": "the file is missing",
    "link": "symbolic link",
    "pipe": "not a regular file",
    "oversized": "larger than the limit",
    "nested": "nested deeper",
    "nan": "holds NaN",
    "missing_uid": "a uid is missing",
    "repeated_uid": "a uid is repeated",
    "text_as_uid": "not in the test split",
    "wrong_type": "expected a finite number",
    "broken_input": "could not be checked",
}


def leftovers(out):
    return containers_of(out) | set(out.glob(".running/*"))


def test_each_fault_fails_only_its_own_job(tmp_path, engine, constant_image):
    suite, out = small_suite(tmp_path / "suite", [*FAULTS, "good", "noisy"]), tmp_path / "out"
    (suite.folder / "input/broken_input-fold0" / TEST_FILE).write_text("[")
    limits = ["--memory", 0.25, "--processes", 32, "--timeout", 15, "--jobs", 2]
    result = command("benchmark", suite.folder, out, "--image", constant_image, *limits, *engine)
    assert (result.returncode, result.stderr) == (1, "")
    records = records_in(out)
    problems = {name: record["problem"] for name, record in records.items() if record["status"] == "failed"}
    assert problems.keys() == FAULTS.keys()
    assert {name: problems[name] for name, cause in FAULTS.items() if cause not in problems[name]} == {}
    assert {path.parent.name for path in out.glob("*/nlp-predictions-dataset.json")} == {"good-fold0", "noisy-fold0"}
    assert "Mean" not in result.stdout
    assert not leftovers(out)

    assert SECRET in (out / "crash-fold0/log.txt").read_text()
    assert SECRET not in result.stdout + json.dumps(records) + command("compare", suite.folder, out).stdout
    assert "Resource temporarily unavailable" in (out / "processes-fold0/log.txt").read_text()
    noise = (out / "noisy-fold0/log.txt").read_bytes()
    assert (len(noise) <= 2**20, noise[-8:]) == (True, b"the end\n")
    assert records["good"]["algorithm"]["digest"][7:] == podman("inspect", "--format={{.Id}}", constant_image).strip()


def test_a_job_sees_its_four_files_and_loopback_and_nothing_else(tmp_path, engine, constant_image, monkeypatch):
    suite, out = small_suite(tmp_path / "suite", ["look", "other"]), tmp_path / "out"
    job = suite.folder / "input/look-fold0"
    shutil.copy(suite.truth_file("look"), job / "forgotten.json")
    (job / TEST_FILE).chmod(0o600)
    (tmp_path / "model").mkdir()
    monkeypatch.setenv("no_proxy", "of-the-host")
    options = ["--tasks", "look", "--cpus", 1, "--time-limit", 60, "--model-folder", tmp_path / "model"]
    assert command("benchmark", suite.folder, out, "--image", constant_image, *options, *engine).returncode == 0
    seen = read(out / "look-fold0/log.txt")
    assert seen["interfaces"] == ["lo"]
    assert seen["folders"] == {"/input": sorted(INPUT_FILES), "/output": [], "/tmp": []}
    assert seen["test_keys"] == ["text", "uid"]
    ours = {target: mount["mode"] for target, mount in seen["mounts"].items() if tmp_path.name in mount["source"]}
    assert ours == {"/input": "ro", "/output": "rw", "/opt/ml/model": "ro"}
    assert not any("suite" in mount["source"] for mount in seen["mounts"].values())
    assert (seen["capabilities"], seen["no_new_privileges"], seen["data_limit"]) == (0, True, 15 * 2**30)
    assert seen["cores"] == [min(os.sched_getaffinity(0))]
    assert seen["environment"]["DRAGON_TIME_LIMIT"] == "60.0"
    assert "of-the-host" not in seen["environment"].values()


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL])
def test_no_container_outlives_a_run_and_the_run_resumes(tmp_path, engine, constant_image, ending):
    suite, out = small_suite(tmp_path / "suite", ["good", "slow"]), tmp_path / "out"
    arguments = ("benchmark", suite.folder, out, "--image", constant_image, *engine)
    with started(*arguments) as process:
        wait_until(lambda: records_in(out) and containers_of(out))
        process.send_signal(ending)
        process.wait(60)
    wait_until(lambda: not leftovers(out), 0 if ending == signal.SIGINT else 60)
    before = records_in(out)
    assert list(before) == ["good"]
    assert command(*arguments).returncode == 0
    assert records_in(out)["good"] == before["good"]


def test_a_job_is_repeated_for_another_image_or_limit_but_not_for_another_name(tmp_path, engine, constant_image):
    suite, out, name = small_suite(tmp_path / "suite", ["good"]), tmp_path / "out", f"{constant_image}-renamed"

    def is_repeated(*options):
        return "[1/1]" in command("benchmark", suite.folder, out, *options, *engine).stdout

    podman("tag", constant_image, name)
    assert is_repeated("--image", constant_image)
    assert not is_repeated("--image", name)
    (tmp_path / "Dockerfile").write_text(f"FROM {constant_image}\nENV VERSION=2\n")
    assert is_repeated("--image", build(tmp_path / "Dockerfile", name))
    assert is_repeated("--image", name, "--memory", 1)
    assert is_repeated("--image", name, "--memory", 1, "--again")
    assert records_in(out)["good"]["attempt"] == 2


@pytest.mark.parametrize("engine", ["api"], indirect=True)  # Podman's command needs the rights that are dropped here
def test_files_that_only_the_images_user_can_touch_are_read_and_removed(tmp_path, engine, constant_image):
    suite, out = small_suite(tmp_path / "suite", ["private_files"]), tmp_path / "out"
    unprivileged = ["setpriv", "--bounding-set=-dac_override,-dac_read_search,-fowner", sys.executable]
    words = [*unprivileged, "-m", "dragon_baseline", "benchmark", suite.folder, out, "--image", constant_image]
    result = subprocess.run(words, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    assert not leftovers(out)


@pytest.mark.skipif(not shutil.which("apptainer"), reason="needs apptainer on the PATH")
def test_apptainer_runs_a_job_blind_whatever_the_site_mounts(tmp_path, constant_image, monkeypatch):
    suite, out, sif = small_suite(tmp_path / "suite", ["hang", "look"]), tmp_path / "out", tmp_path / "image.sif"
    podman("save", "--format=docker-archive", "-o", tmp_path / "image.tar", constant_image)
    subprocess.run(
        ["apptainer", "-s", "build", "--disable-cache", sif, f"docker-archive:{tmp_path}/image.tar"], check=True
    )
    monkeypatch.setenv("APPTAINER_BINDPATH", str(suite.folder))
    monkeypatch.chdir(suite.folder)
    command("benchmark", suite.folder, out, "--image", sif, "--container-command", "apptainer", "--timeout", 10)
    assert [record["problem"] for record in records_in(out).values()] == ["it ran over the time limit of 10 s", None]
    seen = read(out / "look-fold0/log.txt")
    assert (seen["interfaces"], seen["capabilities"], seen["mounts"]["/input"]["mode"]) == (["lo"], 0, "ro")
    assert not any("suite" in mount["source"] for mount in seen["mounts"].values())


def test_a_gpu_that_cannot_be_given_is_never_left_out_silently(tmp_path, engine, constant_image):
    suite = small_suite(tmp_path / "suite", ["good"])
    result = command("benchmark", suite.folder, tmp_path / "out", "--image", constant_image, "--gpus", 99, *engine)
    assert result.returncode == (1 if engine else 2)
    assert ("nvidia.com/gpu=99" if engine else "use --container-command podman") in result.stdout + result.stderr
