import pytest

from dragon_baseline.benchmark.scoring.scores import official_metrics, score_jobs
from dragon_baseline.files import write_json
from dragon_baseline.task.labels import LabelType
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
        ([("1", [1, 0]), ("2", 0.5)], "finite number"),
        ([("1", [1]), ("2", [0, 0, 1])], "1 slots where the task has 2"),
    ],
)
def test_bad_predictions_fail_their_job_with_a_reason(tmp_path, predictions, cause):
    bad, good = score(tmp_path, predictions, [("1", [1, 0]), ("2", [0, 1])])
    assert cause in bad.problem
    assert good.score == 1
