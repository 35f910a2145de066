import os
import shutil
import subprocess
from pathlib import Path

import pytest
from suites import SLIM_IMAGE, command, platform_input, podman, read

pytestmark = pytest.mark.container

IMAGE = "localhost/dragon-evaluation-test"


def test_the_exported_evaluation_container_scores_both_layouts(tmp_path, constant_image):
    suite, entry, truth = tmp_path / "suite", tmp_path / "entry", tmp_path / "truth"
    command("synth", suite, "--cases", 40, "--length", 0, "--folds", "0,1")
    assert (
        command("benchmark", suite, entry, "--image", constant_image, "--container-command", "podman").returncode == 0
    )
    script = Path(__file__).parents[2] / "evaluation/export.sh"
    words = [script, suite, "--output", tmp_path, "--", "--network=host", f"--build-arg=BASE_IMAGE={SLIM_IMAGE}"]
    subprocess.run(words, check=True, env={**os.environ, "ENGINE": "podman", "IMAGE": IMAGE})
    checked = command("check-image", tmp_path / "dragon-evaluation.tar.gz", "--no-run")
    print(checked.stdout)
    assert checked.returncode == 0
    shutil.unpack_archive(tmp_path / "ground-truth.tar.gz", truth, filter="data")

    run = ["run", "--rm", "--pull=never", "--network=none", "--cap-drop=ALL", "--read-only", "--memory=8g"]
    assert "torch" not in podman(*run, "--entrypoint=python", IMAGE, "-m", "pip", "list")
    truth_mount = f"{truth}:/opt/ml/input/data/ground_truth:ro"
    words = ["podman", *run, f"--volume={entry}:/input:ro", f"--volume={truth_mount}", IMAGE]
    refused = subprocess.run(words, capture_output=True, text=True)
    assert (refused.returncode, "chmod a+rx" in refused.stderr) == (2, True)
    entry.chmod(0o755)
    for folder in (entry, platform_input(entry, tmp_path / "platform")):
        output = tmp_path / f"output-{folder.name}"
        output.mkdir()
        output.chmod(0o777)
        mounts = [f"{folder}:/input:ro", truth_mount, f"{output}:/output"]
        podman(*run, *(f"--volume={mount}" for mount in mounts), IMAGE)
        assert read(output / "metrics.json") == read(entry / "metrics.json")
