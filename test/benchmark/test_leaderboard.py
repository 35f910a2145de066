import json
import shutil
from datetime import UTC, datetime

import pytest
from suites import SECRET, command, edit, read, small_suite, write_entry

from dragon_baseline.benchmark.records import AlgorithmIdentity, JobRecord
from dragon_baseline.task.predictions import PREDICTIONS_FILE


@pytest.fixture
def suite(tmp_path):
    return small_suite(tmp_path / "suite", ["a", "b"], folds=2, cases=60)


def erring(every):
    return lambda number, job: (number + ((number + job.fold) % every == 0)) % 2


def compare(suite, *arguments):
    file = suite.folder / "board.json"
    result = command("compare", suite.folder, *arguments, "--json", file, "--resamples", 500)
    assert (result.returncode, result.stderr) == (0, "")
    return result.stdout, {entry["name"]: entry for entry in read(file)["entries"]}


def test_entries_are_ranked_by_the_official_score_and_tested_against_the_leader(suite, tmp_path):
    errors = {"poor": 3, "near": 13, "best": 15, "twin": 15}
    folders = [write_entry(suite, tmp_path / name, erring(every)) for name, every in errors.items()]
    shown, entries = compare(suite, *folders)
    assert {name: entry["rank"] for name, entry in entries.items()} == {"best": 1, "twin": 1, "near": 3, "poor": 4}
    assert entries["twin"]["gap"]["p_value"] == 1
    assert entries["poor"]["gap"]["p_value"] < 0.01 < 0.05 < entries["near"]["gap"]["p_value"]
    assert "cannot tell best from twin or near" in shown

    command("score", suite.folder, tmp_path / "near", "--output", tmp_path / "metrics.json")
    official, near = read(tmp_path / "metrics.json")["aggregates"]["overall"], entries["near"]
    assert (near["overall"]["value"], near["fold_deviation"]) == (official["mean"], official["std"])
    assert near["overall"]["low"] < official["mean"] < near["overall"]["high"]
    assert compare(suite, tmp_path / "near")[1]["near"]["overall"] == near["overall"]


def test_a_failed_job_leaves_its_entry_unranked_however_good_the_rest(suite, tmp_path):
    poor, broken, short = (
        write_entry(suite, tmp_path / name, erring(every))
        for name, every in (("poor", 3), ("broken", 99), ("short", 99))
    )
    edit(broken / "a-fold1" / PREDICTIONS_FILE, lambda records: records[0].update(uid=SECRET))
    shutil.rmtree(short / "b-fold1")
    (poor / "a-fold7").mkdir()
    shown, entries = compare(suite, broken, short, poor)
    assert [(name, entry["rank"]) for name, entry in entries.items()] == [
        ("poor", 1),
        ("broken", None),
        ("short", None),
    ]
    assert (entries["broken"]["overall"], list(entries["broken"]["tasks"])) == (None, ["b"])
    assert entries["short"]["failures"] == {"b-fold1": "it has not run"}
    assert "1 of 4 jobs" in shown
    assert SECRET not in shown
    assert command("compare", suite.folder, broken).returncode == 1


def test_jobs_that_nobody_ran_are_left_out_with_a_warning(suite, tmp_path):
    folders = [write_entry(suite, tmp_path / team / "out", erring(5)) for team in "xy"]
    for job in tmp_path.glob("?/out/b-*"):
        shutil.rmtree(job)
    shown, entries = compare(suite, *folders)
    assert {name: list(entry["tasks"]) for name, entry in entries.items()} == {"x/out": ["a"], "y/out": ["a"]}
    assert "No entry has run 2 of the 4 jobs" in shown


def test_records_of_unlike_runs_give_warnings(suite, tmp_path):
    def record(folder, digest, train, timeout):
        ran = AlgorithmIdentity(name="image", digest=digest, settings={"timeout": timeout, "memory_bytes": 1})
        times = {"started": datetime.now(UTC), "ended": datetime.now(UTC), "seconds": 0}
        JobRecord(
            job=folder.name, status="finished", algorithm=ran, inputs={"t": train}, fingerprint="", **times
        ).write(folder)

    x, y = (write_entry(suite, tmp_path / name, erring(5)) for name in "xy")
    record(x / "a-fold0", "1", "old", 60)
    record(x / "a-fold1", "2", "old", 60)
    record(y / "a-fold0", "3", "new", 600)
    shown, entries = compare(suite, x, y)
    assert entries["x"]["ran"] == ["image 1", "image 2"]
    assert all(text in shown for text in ("x did not all run the same code", "y ran on other input", "the same limits"))


def test_a_job_that_lost_a_learner_is_marked_in_the_tables_the_json_and_the_page(suite, tmp_path):
    whole, weakened = (write_entry(suite, tmp_path / name, erring(5)) for name in ("whole", "weakened"))
    (weakened / "a-fold1/run.json").write_text(json.dumps({"lost_learners": ["encoder", SECRET]}))
    (whole / "a-fold0/run.json").write_text('{"format_version": 1}')  # as older versions wrote it
    (whole / "a-fold1/run.json").write_text("[")
    shown, entries = compare(suite, whole, weakened, "--html", tmp_path / "board.html")
    page, scored = (tmp_path / "board.html").read_text(), command("score", suite.folder, weakened).stdout
    assert entries["weakened"]["lost_learners"] == {"a-fold1": ["encoder", "other"]}
    assert entries["whole"]["lost_learners"] == {}
    assert [line.split()[1] for line in shown.splitlines() if "lost a learner in 1 of 4 jobs" in line] == ["weakened"]
    assert [line.split()[0] for line in shown.splitlines() if line.rstrip().endswith("*")] == ["a"]
    assert page.count("lost a learner in 1 of 4 jobs") == 1
    assert [line.split()[0] for line in scored.splitlines() if "lost" in line] == ["a-fold1", "Mean"]
    assert SECRET not in shown + page + scored


def test_the_interval_of_a_gap_stays_within_what_the_metric_allows(tmp_path):
    suite = small_suite(tmp_path / "suite", ["a"])
    best = write_entry(suite, tmp_path / "best", lambda number, job: number % 2)
    worst = write_entry(suite, tmp_path / "worst", lambda number, job: (number + (number > 0)) % 2)
    gap = compare(suite, best, worst)[1]["worst"]["gap"]
    assert gap["low"] == -1 < gap["value"] < gap["high"]
