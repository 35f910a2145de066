import pytest
from suites import KEY, SECRET, command, edit, read, small_suite

from dragon_baseline.benchmark.run.audit import audit_suite
from dragon_baseline.log import collect_warnings, collected_warnings
from dragon_baseline.task.files import TEST_FILE, TRAIN_FILE, VALIDATION_FILE
from dragon_baseline.task.suite import JobName


@pytest.fixture
def suite(tmp_path):
    return small_suite(tmp_path / "suite", ["a", "b"], folds=2)


@collect_warnings()
def audit(suite):
    return audit_suite(suite, suite.jobs()), collected_warnings()


@pytest.mark.parametrize(
    ("file", "change", "cause"),
    [
        (TEST_FILE, {f"{KEY}_target": True}, "holds labels"),
        (TEST_FILE, {"single_label_regression": 4}, "holds labels"),
        (TRAIN_FILE, {"uid": "b-test3"}, f"{TRAIN_FILE} and {TEST_FILE} share uids (1, such as 'b-test3')"),
        (VALIDATION_FILE, {"uid": "b-test3"}, "share uids"),
        (VALIDATION_FILE, {"uid": "b-train3"}, "share uids"),
    ],
)
def test_a_leak_in_the_last_job_is_refused_before_the_first_runs(suite, tmp_path, file, change, cause):
    edit(suite.job_folder(JobName("b", 1)) / file, lambda cases: cases[-1].update(change))
    result = command("benchmark", suite.folder, tmp_path / "out", "--learners", "sparse")
    assert result.returncode == 2
    assert "b-fold1" in result.stderr
    assert cause in result.stderr
    assert not (tmp_path / "out").exists()


def test_a_shared_text_gives_one_warning_for_all_folds(suite):
    assert audit(suite)[1] == []
    text = read(suite.truth_file("a"))[2]["text"]
    for fold in (0, 1):
        edit(suite.job_folder(JobName("a", fold)) / TRAIN_FILE, lambda cases: cases[0].update(text=f" {text.upper()}"))
    assert audit(suite)[1] == [
        "a: test cases with the same text as a training or validation case: 1, such as uid 'a-test2'"
    ]


def test_other_doubts_give_warnings(suite):
    edit(
        suite.job_folder(JobName("a", 0)) / TEST_FILE,
        lambda cases: cases[0].update(uid="new", ward=SECRET),
    )
    suite.truth_file("b").unlink()
    keys, uids, truth = audit(suite)[1]
    assert keys.endswith("hint at a label: ward")
    assert "different uids" in uids
    assert truth.startswith("b: its jobs can run, but cannot be scored")


def test_a_broken_file_marks_only_its_own_job(suite):
    (suite.job_folder(JobName("a", 1)) / TEST_FILE).write_text(f'[{{"text": "{SECRET}')
    faults = {str(job): own.fault for job, own in audit(suite)[0].items() if own.fault}
    assert list(faults) == ["a-fold1"]
    assert SECRET not in faults["a-fold1"]
