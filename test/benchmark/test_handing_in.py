"""What a participant does with predictions: check them without a ground truth, and hand them in as a zip file."""

import shutil
import zipfile

import pytest
from suites import KEY, command, edit, read, small_suite, write_entry

from dragon_baseline.files import write_json
from dragon_baseline.task.labels import LABEL_TYPES_BY_NAME
from dragon_baseline.task.predictions import PREDICTIONS_FILE
from dragon_baseline.task.suite import Suite


@pytest.fixture
def suite(tmp_path):
    return small_suite(tmp_path / "suite", ["a", "b"])


@pytest.fixture
def entry(suite, tmp_path):
    return write_entry(suite, tmp_path / "entry", lambda number, job: number % 3 / 2)


def zipped(entry, rename=lambda name: name, compression=zipfile.ZIP_DEFLATED, more=()):
    path = entry.with_name("team.zip")
    with zipfile.ZipFile(path, "w", compression) as archive:
        for file in sorted(entry.glob("*/*")):
            archive.writestr(rename(file.relative_to(entry).as_posix()), file.read_bytes())
        for name in more:
            archive.writestr(name, "\0")
    return path


def test_predictions_of_every_label_type_are_checked_against_the_task_alone(tmp_path):
    suite, entry = Suite(tmp_path / "suite"), tmp_path / "entry"
    command("synth", suite.folder, "--cases", 30, "--length", 0)
    for job in suite.jobs():
        cases = read(suite.truth_file(job.task))
        (name,) = cases[0].keys() & LABEL_TYPES_BY_NAME.keys()
        answers = [{"uid": case["uid"], name.removesuffix("_target"): case[name]} for case in cases]
        write_json(entry / str(job) / PREDICTIONS_FILE, answers)
    shutil.rmtree(suite.folder / "ground-truth")
    result = command("check-predictions", suite.folder, entry)
    assert (result.returncode, result.stdout.count("valid, for all 9 test cases")) == (0, 9)
    assert "dragon check-predictions" in command("score", suite.folder, entry).stderr

    (tags,) = entry.glob(f"*findings_ner*/{PREDICTIONS_FILE}")
    edit(tags, lambda cases: cases[0]["named_entity_recognition"].pop())
    (classes,) = entry.glob(f"*entailment*/{PREDICTIONS_FILE}")
    edit(classes, lambda cases: cases[0].update(single_label_multi_class_classification="maybe"))
    result = command("check-predictions", suite.folder, entry)
    assert (result.returncode, result.stdout.count("not valid")) == (1, 1)
    assert "tags, one for each word" in result.stdout
    assert "Warning: 1 of 9 predicted classes are in no label" in result.stdout


def test_one_job_is_checked_against_a_file_its_folder_or_all_results(suite, entry, tmp_path):
    job, file = suite.folder / "input/a-fold0", entry / "a-fold0" / PREDICTIONS_FILE
    unnamed = shutil.copytree(job, tmp_path / "input")
    (tmp_path / "link.json").symlink_to(file)
    pairs = [(job, file), (job, file.parent), (job, entry), (job, zipped(entry)), (unnamed, tmp_path / "link.json")]
    assert [command("check-predictions", *pair).returncode for pair in pairs] == [0] * 5
    assert command("check-predictions", suite.folder, file, "--tasks", "a").returncode == 0
    assert "is for one job" in command("check-predictions", suite.folder, file).stderr
    assert "no such" in command("check-predictions", unnamed, tmp_path / "missing.json").stderr
    assert "another task" in command("check-predictions", suite.folder / "input/b-fold0", file).stdout
    edit(file, lambda cases: cases[3].update({KEY: float("nan")}))
    assert "holds NaN" in command("check-predictions", job, file).stdout


@pytest.mark.parametrize(
    "how",
    [
        {},
        {"compression": zipfile.ZIP_STORED},
        {"rename": lambda name: f"my results/final/{name}", "more": [f"__MACOSX/a-fold0/{PREDICTIONS_FILE}"]},
        {"rename": lambda name: name.replace("/", "\\"), "more": ["notes.txt", "a-fold0/log.txt"]},
    ],
)
def test_a_zip_file_scores_as_its_folder_does(suite, entry, tmp_path, how):
    (entry / "a-fold0/run.json").write_text('{"lost_learners": ["encoder"]}')
    path = zipped(entry, **how)
    assert command("score", suite.folder, path) == command("score", suite.folder, entry)
    assert command("compare", suite.folder, entry, path, "--json", tmp_path / "board.json").returncode == 0
    first, second = read(tmp_path / "board.json")["entries"]
    assert second == {**first, "name": "team", "gap": second["gap"]}


def cut_short(path):
    path.write_bytes(path.read_bytes()[:-30])
    return path


def with_a_changed_digit(path):
    path.write_bytes(path.read_bytes().replace(b"0.5", b"0.6", 1))
    return path


def with_a_password(path):
    content = bytearray(path.read_bytes())
    content[content.index(b"PK\x01\x02") + 8] |= 1  # the first file's flags in the directory
    path.write_bytes(content)
    return path


@pytest.mark.parametrize(
    ("make", "code", "cause"),
    [
        (lambda entry: cut_short(zipped(entry)), 2, "cut short or damaged"),
        (lambda entry: zipped(entry, more=[f"old/a-fold0/{PREDICTIONS_FILE}"]), 2, "twice"),
        (lambda entry: zipped(entry, lambda name: name.replace("/", "_")), 2, "holds no folder <task>-fold<k>"),
        (lambda entry: shutil.make_archive(entry, "gztar", entry), 2, "expected a folder or a .zip"),
        (lambda entry: with_a_changed_digit(zipped(entry, compression=zipfile.ZIP_STORED)), 1, "is damaged"),
        (lambda entry: with_a_password(zipped(entry)), 1, "has a password"),
        (lambda entry: zipped(entry, compression=zipfile.ZIP_BZIP2), 1, "unusual compression"),
    ],
)
def test_a_zip_file_that_cannot_be_read_gets_its_cause(suite, entry, make, code, cause):
    result = command("score", suite.folder, make(entry))
    assert result.returncode == code
    assert cause in result.stdout + result.stderr


def test_a_file_that_unpacks_beyond_the_limit_fails_only_its_job(suite, entry):
    (entry / "a-fold0" / PREDICTIONS_FILE).write_bytes(b" " * (64 * 2**20 + 1))
    result = command("score", suite.folder, zipped(entry))
    assert "limit of 64 MiB" in result.stdout
    assert result.stdout.count("failed") == 1
