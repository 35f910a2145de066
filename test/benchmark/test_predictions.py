import json
import os

import pytest
from suites import KEY, SECRET, command, edit, small_suite, write_entry

from dragon_baseline.benchmark.scoring.predictions import check_fresh_output, check_predictions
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


def truth_and_output(label_type, labels, predictions):
    truth = Truth(label_type, Scoring(label_type.metrics[0]), {str(uid): own for uid, own in enumerate(labels)})
    return truth, [{"uid": str(uid), label_type.value: own} for uid, own in enumerate(predictions)]


@pytest.mark.parametrize(
    ("label_type", "label", "prediction", "cause"),
    [
        (LabelType.NUMBER, 1.0, float("nan"), "holds NaN"),
        (LabelType.CLASS, "left", 0.5, "must be a string"),
        (LabelType.CLASS, "1", True, "must be a string"),
        (LabelType.MULTI_CLASS, ["1"], [1], "must be a string"),
    ],
)
def test_a_job_that_has_just_run_is_held_to_more_than_the_scorer_asks(label_type, label, prediction, cause):
    truth, output = truth_and_output(label_type, [label], [prediction])
    check_predictions(output, truth)
    with pytest.raises(BadOutput, match=cause):
        check_fresh_output(json.dumps(output).encode(), truth)


@pytest.mark.parametrize(
    ("predictions", "cause"), [(["x" * 201], "longer than 200"), (list(map(str, range(2001))), "more than 2,000")]
)
def test_classes_that_would_exhaust_the_scorers_memory_are_refused(predictions, cause):
    truth, output = truth_and_output(LabelType.CLASS, ["a"] * len(predictions), predictions)
    with pytest.raises(BadOutput, match=cause):
        check_predictions(output, truth)
