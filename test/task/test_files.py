import json

import pytest
from helpers import make_job, write_job

from dragon_baseline.errors import InputError
from dragon_baseline.task import checks, files
from dragon_baseline.task.files import CONFIGURATION_FILE, TEST_FILE, TRAIN_FILE, read_job
from dragon_baseline.task.labels import LabelType as L
from dragon_baseline.task.predictions import verify_predictions, write_predictions

SECRET = "geheim"
GOOD = {
    L.BINARY: (SECRET, True),
    L.CLASS: (SECRET, "a"),
    L.NUMBER: (SECRET, 1.5),
    L.MULTI_NUMBER: (SECRET, [1.0, None]),
    L.TAGS: ([SECRET, "mm"], ["B-x", "I-x"]),
    L.MULTI_TAGS: ([SECRET], [["O"]]),
}


def job_with(tmp_path, label_type, file=TRAIN_FILE, **changes):
    """A good job, in one file of which the first record is changed."""
    folder = write_job(make_job(label_type, [GOOD[label_type]] * 3), tmp_path)
    records = json.loads((folder / file).read_text())
    records[0].update({label_type.label_name if key == "label" else key: value for key, value in changes.items()})
    (folder / file).write_text(json.dumps(records))
    return folder


@pytest.mark.parametrize(
    ("label_type", "changes", "cause"),
    [
        (L.BINARY, {"uid": "train1"}, "uid 'train1': the uid is repeated"),
        (L.BINARY, {"uid": None}, "case 1: 'uid' must be a string"),
        (L.BINARY, {"label": SECRET}, "uid 'train0': a binary label must be"),
        (L.BINARY, {"text": None}, "uid 'train0': 'text' must be a string"),
        (L.BINARY, {"text": "x" * 2_000_001}, "over the limit of 2,000,000"),
        (L.BINARY, {"extra": json.loads("[" * 40 + "]" * 40)}, "nested deeper than the limit"),
        (L.CLASS, {"label": None}, "a class must be a string, found null"),
        (L.NUMBER, {"label": "6,4"}, "must be a number or null"),
        (L.NUMBER, {"label": float("inf")}, "beyond the limit"),
        (L.MULTI_NUMBER, {"label": [1.0]}, "uid 'train0': the label has 1 slots where others have 2"),
        (L.TAGS, {"label": ["O"]}, "uid 'train0': 1 tags for 2 words"),
        (L.TAGS, {"label": [SECRET, "O"]}, "a tag must be"),
        (L.MULTI_TAGS, {"label": ["O"]}, "expected a list"),
    ],
)
def test_a_bad_case_is_named_or_dropped_and_never_quoted(tmp_path, label_type, changes, cause):
    folder = job_with(tmp_path, label_type, **changes)
    with pytest.raises(InputError, match=f"{TRAIN_FILE}: .*{cause}") as raised:
        read_job(folder)
    job = read_job(folder, drop_bad_cases=True)
    assert len(job.train) == 2
    assert "Dropped 1 of 3" in job.warnings[0]
    assert SECRET not in str(raised.value) + job.warnings[0]


def test_a_test_case_is_never_dropped(tmp_path):
    with pytest.raises(InputError, match=TEST_FILE):
        read_job(job_with(tmp_path, L.BINARY, TEST_FILE, uid="test1"), drop_bad_cases=True)


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        (TRAIN_FILE, b'[{"uid": ', "broken JSON"),
        (TRAIN_FILE, b"[" * 1_000_000, "nested deeper"),
        (TRAIN_FILE, b"{}", "expected a list"),
        (TRAIN_FILE, b"[]", "no usable case"),
        (TRAIN_FILE, '["ë"]'.encode("cp1252"), "not UTF-8"),
        (TEST_FILE, None, "No such file"),
        (CONFIGURATION_FILE, b'{"task_name": "t", "jobid": 1, "input_name": "text", "label_name": "x"}', "one of"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_file_is_named(tmp_path, name, content, cause):
    path = job_with(tmp_path, L.BINARY) / name
    path.unlink() if content is None else path.write_bytes(content)
    with pytest.raises(InputError, match=f"{name}.*{cause}"):
        read_job(tmp_path)


@pytest.mark.parametrize(("module", "limit"), [(files, "MAX_CASES"), (files, "MAX_FILE_BYTES"), (checks, "MAX_SLOTS")])
def test_limits_are_enforced(tmp_path, monkeypatch, module, limit):
    monkeypatch.setattr(module, limit, 1)
    with pytest.raises(InputError, match=r"limit|must have 1 to"):
        read_job(job_with(tmp_path, L.MULTI_NUMBER))


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_files_saved_on_windows_read_the_same(tmp_path, encoding):
    clean = read_job(job_with(tmp_path, L.CLASS, text="Patiënt, ±3 mm"))
    for path in tmp_path.iterdir():
        content = json.dumps(json.loads(path.read_text()), ensure_ascii=False, indent=2)
        path.write_text(content, encoding=encoding, newline="\r\n")
    assert read_job(tmp_path) == clean


@pytest.mark.parametrize(
    ("label_type", "given", "read"), [(L.NUMBER, 12, 12.0), (L.BINARY, 0, False), (L.CLASS, 2, "2")]
)
def test_labels_get_one_spelling(tmp_path, label_type, given, read):
    assert repr(read_job(job_with(tmp_path, label_type, label=given)).train[0].label) == repr(read)


@pytest.mark.parametrize(
    ("label_type", "good", "bad"),
    [
        (L.BINARY, 1.0, 1),
        (L.BINARY, 0.0, 1.5),
        (L.CLASS, "2", 2),
        (L.MULTI_NUMBER, [1.0, 2.0], [1.0, None]),
        (L.MULTI_NUMBER, [1.0, 2.0], [1.0]),
        (L.TAGS, ["O", "O"], ["O"]),
        (L.MULTI_TAGS, [["O"]], [[]]),
    ],
)
def test_only_the_strict_form_passes_verification(tmp_path, label_type, good, bad):
    job, path = make_job(label_type, [GOOD[label_type]]), tmp_path / "predictions.json"
    write_predictions(path, job, [good])
    verify_predictions(path, job)
    write_predictions(path, job, [bad])
    with pytest.raises(ValueError, match="uid 'test0'"):
        verify_predictions(path, job)


def test_a_failed_write_leaves_the_earlier_file(tmp_path):
    job, path = make_job(L.NUMBER, [GOOD[L.NUMBER]]), tmp_path / "predictions.json"
    write_predictions(path, job, [1.0])
    with pytest.raises(ValueError, match="JSON"):
        write_predictions(path, job, [float("nan")])
    assert list(tmp_path.iterdir()) == [path]
    assert json.loads(path.read_text()) == [{"uid": "test0", "single_label_regression": 1.0}]
