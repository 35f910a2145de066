import json
import os
import re

import pytest
from suites import KEY, SECRET, command, edit, small_suite, write_entry

from dragon_baseline.benchmark.scoring.predictions import check_predictions, doubts_about, parse_predictions
from dragon_baseline.benchmark.scoring.truth import Truth
from dragon_baseline.benchmark.untrusted import BadOutput
from dragon_baseline.task.labels import LabelType, Scoring
from dragon_baseline.task.predictions import PREDICTIONS_FILE


def nested(depth):
    return [nested(depth - 1)] if depth else []


def replace_with(make):
    return lambda path: (path.unlink(), make(path))


def change(case):
    return lambda path: edit(path, lambda records: records[0].update(case))


FAULTS = {
    "symbolic link": replace_with(lambda path: path.symlink_to(path.parents[1] / "good-fold0" / PREDICTIONS_FILE)),
    "not a regular file": replace_with(os.mkfifo),
    "the file is missing": lambda path: path.unlink(),
    "limit of 64 MiB": lambda path: os.truncate(path, 2**30),
    "nested deeper than the limit of 32": lambda path: path.write_text("[" * 100_000),
    "nested deeper": change({"extra": nested(40)}),
    "too many digits": lambda path: path.write_text("1" * 10_000),
    "broken JSON at line 1": lambda path: path.write_text(SECRET),
    "not UTF-8": lambda path: path.write_bytes(b'["\xff"]'),
    "not one to a line": lambda path: path.write_text('{"uid": "a"}\n{"uid": "b"}\n'),
    "expected a list": lambda path: path.write_text(json.dumps({SECRET: 1})),
    "a finite number": change({KEY: float("nan")}),
    "expected a finite number": change({KEY: SECRET}),
    "the uid of case 1 is not in the test split": change({"uid": SECRET}),
    "'uid' must be a string": change({"uid": [SECRET]}),
    "is repeated": lambda path: edit(path, lambda records: records.append(records[0])),
    "is missing": lambda path: edit(path, list.pop),
}


@pytest.mark.parametrize("cause", FAULTS)
def test_bad_output_fails_its_own_job_and_is_never_quoted(tmp_path, cause):
    suite = small_suite(tmp_path / "suite", ["bad", "good"])
    entry = write_entry(suite, tmp_path / "entry", lambda number, job: number % 2)
    FAULTS[cause](entry / "bad-fold0" / PREDICTIONS_FILE)
    result = command("score", suite.folder, entry, "--output", tmp_path / "metrics.json")
    assert (result.returncode, result.stderr) == (1, "")
    assert [line.split() for line in result.stdout.splitlines()[1:4]] == [
        ["bad-fold0", "auc", "failed"],
        ["good-fold0", "auc", "1.000"],
        [],
    ]
    assert cause in result.stdout
    assert SECRET not in result.stdout
    assert not (tmp_path / "metrics.json").exists()


def form_and_output(label_type, labels, predictions):
    truth = Truth(label_type, Scoring(label_type.metrics[0]), {str(uid): own for uid, own in enumerate(labels)})
    return truth.form, [{"uid": str(uid), label_type.value: own} for uid, own in enumerate(predictions)]


@pytest.mark.parametrize(
    ("label_type", "label", "prediction", "cause"),
    [
        (LabelType.NUMBER, 1.0, float("nan"), "holds NaN"),
        (LabelType.CLASS, "left", 0.5, "a class as a string"),
        (LabelType.CLASS, "1", True, "a class as a string"),
        (LabelType.MULTI_CLASS, ["1"], [1], "a class as a string"),
    ],
)
def test_a_job_that_has_just_run_is_held_to_more_than_the_scorer_asks(label_type, label, prediction, cause):
    form, output = form_and_output(label_type, [label], [prediction])
    check_predictions(output, form)
    with pytest.raises(BadOutput, match=cause):
        parse_predictions(json.dumps(output).encode(), form, strict=True)


@pytest.mark.parametrize(
    ("predictions", "cause"), [(["x" * 201], "longer than 200"), (list(map(str, range(2001))), "more than 2,000")]
)
def test_classes_that_would_exhaust_the_scorers_memory_are_refused(predictions, cause):
    form, output = form_and_output(LabelType.CLASS, ["a"] * len(predictions), predictions)
    with pytest.raises(BadOutput, match=cause):
        check_predictions(output, form)


@pytest.mark.parametrize(
    ("label_type", "label", "prediction", "message"),
    [
        (LabelType.BINARY, True, "0.9", 'the probability from 0 to 1, but found the string "0.9", in quotes'),
        (LabelType.BINARY, True, "yes", 'found the string "yes"'),
        (LabelType.BINARY, True, None, "but found null"),
        (LabelType.BINARY, True, [0.1, 0.9], "but found a list of 2"),
        (LabelType.MULTI_BINARY, [True, False], [0.5], "expected a list of 2 values, but found a list of 1"),
        (LabelType.MULTI_BINARY, [True, False], [0.5, "90%"], 'found the string "90%"'),
        (LabelType.NUMBER, 12.0, "12,5", 'but found the string "12,5"'),
        (LabelType.CLASS, "left", {"left": 0.9}, "expected a class as a string, but found an object"),
        (LabelType.TAGS, ["O", "B-x"], ["O"], "a list of 2 tags, one for each word, but found a list of 1"),
    ],
)
def test_a_wrong_value_is_counted_and_named_with_what_is_wanted(label_type, label, prediction, message):
    form, output = form_and_output(label_type, [label] * 5, [label, prediction, prediction, label, prediction])
    with pytest.raises(BadOutput) as caught:
        check_predictions(output, form)
    assert str(caught.value).startswith("3 of 5 cases are wrong, such as uid '1': ")
    assert message in str(caught.value)
    assert '"' not in caught.value.cause
    assert "uid" not in caught.value.cause


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda cases: cases[7:], "7 of the 20 test cases are missing, such as uids '0', '1', '2'"),
        (lambda cases: cases + cases[:4], "4 of the 20 test cases are repeated"),
        (
            lambda cases: [{**case, "uid": f"x{case['uid']}"} for case in cases],
            "20 of 20 uids .* another task or split",
        ),
        (lambda cases: [{"uid": case["uid"], f"{KEY}_target": 1} for case in cases], "_target' stands in its place"),
    ],
)
def test_wrong_cases_are_counted(change, message):
    form, output = form_and_output(LabelType.BINARY, [True] * 20, [0.5] * 20)
    with pytest.raises(BadOutput, match=message):
        check_predictions(change(output), form)


@pytest.mark.parametrize(
    ("label_type", "labels", "predictions", "warning"),
    [
        (LabelType.BINARY, [True, False, True], [97, 0.5, 60], "2 of 3 values lie outside 0 to 1.*percentages"),
        (LabelType.BINARY, [True, False], [2.5, -1.0], "logits"),
        (LabelType.CLASS, ["left", "right", "right"], ["Left", "right", "right"], "1 of 3 .* Capitals and spaces"),
        (LabelType.CLASS, ["left", "right"], ["0", "1"], "2 of 2 predicted classes are in no label"),
        (LabelType.TAGS, [["O", "B-size"]], [["O", "B-LABEL_1"]], "1 of 1 predicted tags"),
        (LabelType.NUMBER, [1.0, 2.0], [None, 2.0], "1 of 2 values are null"),
        (LabelType.BINARY, [True, False], [1, 0.0], None),
        (LabelType.MULTI_NUMBER, [[1.0, None]], [[1.0, None]], None),
        (LabelType.CLASS, ["1", "2"], [1.0, 2], None),
        (LabelType.CLASS, ["left", "right", "right"], ["both", "right", "left"], None),
        (LabelType.TAGS, [["O", "B-size"]], [["B-size", "I-size"]], None),
    ],
)
def test_predictions_that_were_probably_not_meant_get_a_warning(label_type, labels, predictions, warning):
    form, output = form_and_output(label_type, labels, predictions)
    doubts = list(doubts_about(check_predictions(output, form), form))
    assert [bool(re.search(warning, doubt)) for doubt in doubts] == ([True] if warning else [])


def test_percentages_are_scored_and_ranked_with_a_warning(tmp_path):
    suite = small_suite(tmp_path / "suite", ["a"], folds=2)
    entry = write_entry(suite, tmp_path / "entry", lambda number, job: 10 + 80 * (number % 2))
    for name in ("score", "compare"):
        result = command(name, suite.folder, entry)
        assert result.returncode == 0
        assert "1.000" in result.stdout
        assert "they run from 10 to 90" in result.stdout
