"""Suites on the cluster of one node that `make test-slurm` starts."""

import os
import signal
import subprocess

import pytest
from suites import command, containers_of, edit, read, records_in, small_suite, started, wait_until

from dragon_baseline.task.files import TRAIN_FILE

pytestmark = [
    pytest.mark.slurm,
    pytest.mark.skipif("ONE_NODE_SLURM" not in os.environ, reason="these cancel jobs, so they need our own cluster"),
]


def slurm(*words):
    return subprocess.run(words, capture_output=True, text=True, check=True).stdout


def test_the_kit_runs_as_an_array_and_only_the_failed_job_is_repeated(tmp_path):
    suite, out = small_suite(tmp_path / "a suite", ["a", "b", "c"]), tmp_path / "the output"
    broken = suite.folder / "input/b-fold0" / TRAIN_FILE
    edit(broken, lambda cases: cases[0].pop("text"))
    cluster = ["--slurm", "--slurm-partition", "other", "--slurm-gpus", 1, "--slurm-time", 9, "--cpus", 2]
    arguments = ["benchmark", suite.folder, out, "--learners", "sparse", *cluster, "--slurm-option", "comment=a $b"]
    result = command(*arguments)
    print(result.stdout)
    first = records_in(out)
    assert result.returncode == 1
    assert [record["exit_code"] for record in first.values()] == [0, 2, 0]
    assert "'text' is missing" in result.stdout
    assert [record["slurm_job"].partition("_")[2] for record in first.values()] == ["0", "1", "2"]
    assert {record["gpu"] for record in first.values()} == {"0", "1"}
    asked = slurm("scontrol", "show", "job", first["a"]["slurm_job"])
    assert all(part in asked for part in ("Partition=other", "TimeLimit=00:09:00", "gpu:1", "CPUs/Task=2", "a $b"))

    edit(broken, lambda cases: cases.pop(0))
    assert command(*arguments).returncode == 0
    assert [name for name, record in records_in(out).items() if record != first[name]] == ["b"]
    assert read(out / "metrics.json")["aggregates"]["overall"]["mean"] == 1


def test_an_image_runs_blind_on_the_node_and_a_cancelled_job_fails_alone(tmp_path, constant_image):
    suite, out = small_suite(tmp_path / "suite", ["crash", "hang", "look"]), tmp_path / "out"
    with started("benchmark", suite.folder, out, "--slurm", "--image", constant_image) as process:
        wait_until(lambda: len(records_in(out)) == 2 and containers_of(out))
        slurm("scancel", read(out / "slurm/submitted.json")["jobs"]["hang-fold0"]["id"])
        print(process.communicate(timeout=180)[0])
    assert process.returncode == 1
    problems = [record["problem"] for record in records_in(out).values()]
    assert problems == ["it ended with exit code 1", "Slurm ended it as CANCELLED", None]
    assert read(out / "look-fold0/log.txt")["interfaces"] == ["lo"]
    assert not containers_of(out)


def test_after_a_kill_the_queued_jobs_are_awaited_and_ctrl_c_cancels_them(tmp_path, constant_image):
    suite, out = small_suite(tmp_path / "suite", ["good", "hang", "waiting"]), tmp_path / "out"
    arguments = ["benchmark", suite.folder, out, "--slurm", "--image", constant_image, "--jobs", 1]
    with started(*arguments):
        wait_until(lambda: records_in(out) and containers_of(out))
    queued = slurm("squeue", "--noheader", "--array", "--format=%i")
    assert "Slurm may still be running" in command("benchmark", suite.folder, out, "--learners", "sparse").stderr
    with started(*arguments) as process:
        assert process.stdout.readline().startswith("1 of 3 jobs finished in an earlier run")
        assert process.stdout.readline() == "2 jobs of an earlier run are still in the queue\n"
        assert slurm("squeue", "--noheader", "--array", "--format=%i") == queued
        process.send_signal(signal.SIGINT)
        assert process.wait(120) == 130
    assert slurm("squeue", "--noheader") == ""
    assert list(records_in(out)) == ["good"]
    assert not containers_of(out)


def test_what_slurm_refuses_gives_one_line(tmp_path):
    suite = small_suite(tmp_path / "suite", ["a", "b"])
    result = command("benchmark", suite.folder, tmp_path / "out", "--slurm", "--slurm-partition", "none")
    assert (result.returncode, len(result.stderr.splitlines())) == (2, 1)
    assert "invalid partition" in result.stderr
