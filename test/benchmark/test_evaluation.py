import os
import re
import shutil
import subprocess
import sys
from importlib.metadata import requires
from pathlib import Path

import pytest
from suites import SECRET, command, edit, platform_input, read, small_suite, write_entry

from dragon_baseline.benchmark.evaluation import evaluate, find_truth
from dragon_baseline.benchmark.scoring.scores import official_metrics
from dragon_baseline.errors import InputError
from dragon_baseline.task.predictions import PREDICTIONS_FILE


@pytest.fixture
def suite(tmp_path):
    return small_suite(tmp_path / "suite", ["a", "b"], folds=2)


@pytest.fixture
def entry(suite, tmp_path):
    return write_entry(suite, tmp_path / "entry", lambda number, job: number % (3 + job.fold + ord(job.task) % 4))


@pytest.fixture
def expected(suite, entry):
    command("score", suite.folder, entry, "--output", entry / "metrics.json")
    return read(entry / "metrics.json")


def run(suite, folder, **variables):
    arguments = [f"--predictions-path={folder}", f"--output-file={folder / 'metrics.json'}"]
    environment = {**os.environ, "DRAGON_GROUND_TRUTH": str(suite.folder), **variables}
    program = [sys.executable, "-m", "dragon_baseline.benchmark.evaluation"]
    return subprocess.run([*program, *arguments], capture_output=True, text=True, env=environment)


@pytest.mark.slow
def test_the_platforms_layout_scores_as_the_plain_one_with_only_the_containers_libraries(
    suite, entry, expected, tmp_path
):
    folder = platform_input(entry, tmp_path / "input")
    result = run(suite, folder, PYTHONPROFILEIMPORTTIME="1")
    assert result.returncode == 0
    assert read(folder / "metrics.json") == expected == official_metrics(evaluate(suite, entry))

    def names(lines):
        return {re.split(r"[^\w-]", line)[0].lower().replace("-", "_") for line in lines}

    listed = (Path(__file__).parents[2] / "evaluation/requirements.txt").read_text().splitlines()
    imported = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    assert "sklearn" in imported
    # scikit-learn uses these two if it finds them.
    assert imported & names(requires("dragon-kit")) - {"pandas", "rich"} <= names(listed)
    assert "torch" not in imported


def test_without_configurations_the_uids_tell_the_task(suite, entry, expected, tmp_path):
    folder = platform_input(entry, tmp_path / "input", key="interface")
    edit(folder / "predictions.json", lambda jobs: [job["inputs"][0].update(value=None) for job in jobs])
    assert official_metrics(evaluate(suite, folder))["aggregates"] == expected["aggregates"]


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda jobs: jobs.pop(), "it is not in predictions.json"),
        (lambda jobs: jobs[0].update(status="Failed"), "it did not succeed"),
        (lambda jobs: jobs[0].update(outputs=[]), "it has no output nlp-predictions-dataset"),
        (
            lambda jobs: jobs[0]["outputs"][0]["socket"].update(relative_path="../../x"),
            "its output lies outside its folder",
        ),
    ],
)
def test_a_job_without_output_fails(suite, entry, tmp_path, change, cause):
    folder = platform_input(entry, tmp_path / "input")
    edit(folder / "predictions.json", change)
    assert [result.problem for result in evaluate(suite, folder) if result.problem] == [cause]


def test_a_job_that_is_listed_twice_is_refused(suite, entry, tmp_path):
    folder = platform_input(entry, tmp_path / "input")
    edit(folder / "predictions.json", lambda jobs: jobs.append({**jobs[0], "pk": "other"}))
    with pytest.raises(InputError, match="are both"):
        evaluate(suite, folder)


@pytest.mark.slow
def test_a_failure_ends_with_one_line_and_no_metrics(suite, entry, tmp_path):
    edit(entry / "b-fold1" / PREDICTIONS_FILE, lambda records: records[2].update(uid=SECRET))
    folder = platform_input(entry, tmp_path / "input")
    result = run(suite, folder)
    assert result.returncode == 1
    assert result.stderr == "1 of 4 jobs failed. The first is b-fold1: the uid of case 3 is not in the test split\n"
    assert SECRET not in result.stdout
    assert not (folder / "metrics.json").exists()


def test_ground_truth_and_its_metrics_are_found_in_either_layout(suite, tmp_path):
    suite.scoring_file.write_text('{"a": {"metric": "mean_auc"}}')
    bare = shutil.copytree(suite.folder / "ground-truth", tmp_path / "bare")
    shutil.copy(suite.scoring_file, bare)
    (bare / "._a.json").write_bytes(b"\0")
    entry = write_entry(suite, tmp_path / "entry", lambda number, job: 0.5)
    for folder in (suite.folder, suite.folder / "ground-truth", bare):
        scores = evaluate(find_truth([tmp_path / "missing", folder]), entry, folds=[0])
        assert [result.scoring.metric for result in scores] == ["mean_auc", "auc"]
