import math

import pytest
from suites import command, edit, read, small_suite, write_entry

from dragon_baseline import metrics
from dragon_baseline.benchmark.scoring.scores import official_metrics, score_jobs
from dragon_baseline.files import write_json
from dragon_baseline.metrics.intervals import score_interval
from dragon_baseline.task.labels import LabelType, Metric, Scoring
from dragon_baseline.task.suite import JobName, Suite

KEY = LabelType.MULTI_BINARY.value


def score(folder, *folds):
    suite = Suite(folder)
    write_json(
        suite.truth_file("t"),
        [{"uid": "1", f"{KEY}_target": [True, False]}, {"uid": "2", f"{KEY}_target": [False, True]}],
    )
    for fold, predictions in enumerate(folds):
        records = [{"uid": uid, KEY: value} for uid, value in predictions]
        write_json(folder / f"t-fold{fold}" / "nlp-predictions-dataset.json", records, allow_nan=True)
    return score_jobs(suite, folder, [JobName("t", fold) for fold in range(len(folds))])


def test_folds_give_a_mean_and_a_population_deviation(tmp_path):
    scores = score(tmp_path, [(2, [0, 1]), (1, [1, 0])], [("1", [0.5, 0.5]), ("2", [0.5, 0.5])])
    assert official_metrics(scores)["aggregates"] == {name: {"mean": 0.75, "std": 0.25} for name in ("t", "overall")}


@pytest.mark.parametrize(
    ("predictions", "cause"),
    [
        ([("1", [1, 0])], "uid '2' is missing"),
        ([("1", [1, 0]), ("2", [0, 1]), ("2", [0, 1])], "repeated"),
        ([("1", [1, 0]), ("2", [0, float("nan")])], "finite number"),
        ([("1", [1, 0]), ("2", 0.5)], "a list of 2 values, but found 0.5"),
        ([("1", [1]), ("2", [0, 0, 1])], "2 of 2 cases are wrong"),
    ],
)
def test_bad_predictions_fail_their_job_with_a_reason(tmp_path, predictions, cause):
    bad, good = score(tmp_path, predictions, [("1", [1, 0]), ("2", [0, 1])])
    assert cause in bad.problem
    assert good.score == 1


def test_auc_is_undefined_for_one_class_except_in_the_organisers_score():
    auc, mean_auc = Scoring(Metric.AUC), Scoring(Metric.MEAN_AUC)
    assert math.isnan(metrics.score(auc, [True, True], [0.2, 0.9]))
    assert score_interval(auc, [False, False], [0.2, 0.9]) is None
    assert metrics.score(auc, [True, True], [0.2, 0.9], official=True) == 0
    truth, predictions = [[True, False], [False, False]], [[0.9, 0.1], [0.2, 0.3]]
    assert score_interval(mean_auc, truth, predictions).low == metrics.score(mean_auc, truth, predictions) == 1
    assert metrics.score(mean_auc, truth, predictions, official=True) == 0.5


def test_score_and_compare_say_that_an_auc_is_undefined_and_count_it_as_the_organisers_do(tmp_path):
    suite = small_suite(tmp_path / "suite", ["a", "b"])
    entry = write_entry(suite, tmp_path / "entry", lambda number, job: number % 2)
    edit(suite.truth_file("a"), lambda cases: [case.update({LabelType.BINARY.label_name: 0}) for case in cases])
    scored = command("score", suite.folder, entry, "--output", tmp_path / "metrics.json")
    compared = command("compare", suite.folder, entry, "--html", tmp_path / "board.html")
    for shown in (scored.stdout, compared.stdout):
        assert ["auc", "undefined"] in [line.split()[1:] for line in shown.splitlines()]
        assert "a: AUC is undefined, as the ground truth has only one class" in shown
    assert "undefined<small>counts as 0" in (tmp_path / "board.html").read_text()
    assert read(tmp_path / "metrics.json")["aggregates"]["overall"]["mean"] == 0.5
