"""Small suites, sets of predictions, and commands that run in this process."""

import contextlib
import io
import json
import subprocess
import sys
import time
import uuid
from pathlib import Path
from types import SimpleNamespace

from dragon_baseline.benchmark.containers.image import container_folder
from dragon_baseline.cli import app
from dragon_baseline.errors import exit_on_error
from dragon_baseline.files import write_json
from dragon_baseline.task.files import CONFIGURATION_FILE, TEST_FILE, TRAIN_FILE, VALIDATION_FILE
from dragon_baseline.task.labels import LabelType
from dragon_baseline.task.predictions import PREDICTIONS_FILE
from dragon_baseline.task.suite import JobName, Suite, jobs_in

KEY = LabelType.BINARY.value
SECRET = "Mrs Jansen"  # in every report, and so never in any output
IMAGES = Path(__file__).parent / "container" / "images"
SLIM_IMAGE, CONSTANT_IMAGE = "localhost/dragon-kit-slim", "localhost/dragon-constant"


def small_suite(folder, tasks, *, folds=1, cases=20):
    """Binary tasks, with that many cases in each split. The odd ones are positive."""
    suite = Suite(folder)
    for task in tasks:
        train, validation, test = (
            [
                {
                    "uid": f"{task}-{split}{i}",
                    "text": f"{SECRET}, {split} {i}: {'a' if i % 2 else 'no'} cyst",
                    f"{KEY}_target": i % 2,
                }
                for i in range(cases)
            ]
            for split in ("train", "validation", "test")
        )
        write_json(suite.truth_file(task), test)
        for fold in range(folds):
            job = suite.job_folder(JobName(task, fold))
            configuration = {"jobid": 10 + fold, "task_name": task, "input_name": "text", "label_name": f"{KEY}_target"}
            write_json(job / CONFIGURATION_FILE, configuration)
            write_json(job / TRAIN_FILE, train)
            write_json(job / VALIDATION_FILE, validation)
            write_json(job / TEST_FILE, [{"uid": case["uid"], "text": case["text"]} for case in test])
    return suite


def write_entry(suite, folder, score):
    """Predictions for a small suite. `score` gets a case's number and its job."""
    for job in suite.jobs():
        cases = read(suite.truth_file(job.task))
        records = [{"uid": case["uid"], KEY: score(number, job)} for number, case in enumerate(cases)]
        write_json(folder / str(job) / PREDICTIONS_FILE, records)
    return folder


def read(path):
    return json.loads(path.read_text())


def edit(path, change):
    content = read(path)
    change(content)
    write_json(path, content, allow_nan=True)


def records_in(output):
    return {path.parent.name.removesuffix("-fold0"): read(path) for path in sorted(output.glob("*/job.json"))}


def command(*arguments):
    """As `helpers.dragon`, without the seconds that a new process takes."""
    stdout, stderr = io.StringIO(), io.StringIO()
    with contextlib.redirect_stdout(stdout), contextlib.redirect_stderr(stderr):
        try:
            with exit_on_error():
                app(list(map(str, arguments)), prog_name="dragon")
        except SystemExit as ending:
            return SimpleNamespace(returncode=ending.code, stdout=stdout.getvalue(), stderr=stderr.getvalue())


@contextlib.contextmanager
def started(*arguments):
    """A command in a process of its own, for a test to send signals to."""
    words = [sys.executable, "-m", "dragon_baseline", *map(str, arguments)]
    with subprocess.Popen(words, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True) as process:
        try:
            yield process
        finally:
            process.kill()


def wait_until(condition, seconds=180):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.1)
    return result


def podman(*arguments):
    result = subprocess.run(["podman", *map(str, arguments)], capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def build(dockerfile, tag, *options):
    fixed = ("--pull-never", "--network=host", "--format=docker", "--layers")
    podman("build", *fixed, f"--file={dockerfile}", f"--tag={tag}", *options, dockerfile.parent)
    return tag


def build_constant_image():
    build(IMAGES / "slim.Dockerfile", SLIM_IMAGE)
    return build(IMAGES / "constant.Dockerfile", CONSTANT_IMAGE)


def containers_of(output):
    """Those of a benchmark into that folder, running or not."""
    return {container_folder(folder).name for folder in output.glob("*-fold*")} & {
        *podman("ps", "-a", "--format={{.Names}}").split()
    }


def platform_input(entry, folder, key="socket"):
    """A folder of predictions as Grand Challenge hands them to an evaluation container."""

    def socket(slug, value):
        return {key: {"slug": slug, "relative_path": f"{slug}.json"}, "value": value, "file": None, "image": None}

    listed = []
    for job in reversed(jobs_in(entry)):
        pk = str(uuid.uuid5(uuid.NAMESPACE_OID, str(job)))
        write_json(folder / pk / "output" / PREDICTIONS_FILE, read(entry / str(job) / PREDICTIONS_FILE))
        configuration = socket("nlp-task-configuration", {"jobid": 2010 + job.fold, "task_name": job.task})
        inputs, outputs = [configuration, socket("nlp-test-dataset", None)], [socket("nlp-predictions-dataset", None)]
        listed.append({"pk": pk, "status": "Succeeded", "inputs": inputs, "outputs": outputs})
    write_json(folder / "predictions.json", listed)
    return folder
