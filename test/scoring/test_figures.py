"""The card's figures and their intervals, on predictions whose quality is known."""

import numpy as np
import pytest
from sklearn.metrics import cohen_kappa_score, f1_score, precision_score, recall_score

from dragon_baseline.fields.field import Kind
from dragon_baseline.labelled.labels import Labels, Slot
from dragon_baseline.labelled.records import Record
from dragon_baseline.models.confidence import Calibration, Prediction
from dragon_baseline.models.prevalence import correct
from dragon_baseline.models.tested import Tested, cross_calibrate, cross_fit_thresholds, fit_thresholds
from dragon_baseline.scoring.figures import WANTED_ACCURACY, measure
from dragon_baseline.scoring.scores import proportion
from dragon_baseline.scoring.subgroups import measure_whole_reports
from dragon_baseline.scoring.summary import score_in_words, scores
from dragon_baseline.task.cases import Case
from dragon_baseline.task.labels import LabelType, Metric, Scoring


def yes_or_no(truth, chances):
    """From arrays shaped [reports, labels]."""
    truth, chances = (np.reshape(side, (len(side), -1)) for side in (truth, chances))
    slots = [Slot(name=f"finding {at}", spellings={"False": "no", "True": "yes"}) for at in range(truth.shape[1])]
    labels = Labels(kind=Kind.YES_NO, label_type=LabelType.MULTI_BINARY, columns=[s.name for s in slots], slots=slots)
    records = [Record(Case(str(at), [], own), "", "", []) for at, own in enumerate(truth.astype(bool).tolist())]
    predictions = [[Prediction(p >= 0.5, max(p, 1 - p)) for p in own] for own in chances.tolist()]
    known = np.ones(truth.shape, dtype=bool)
    return Tested(labels, Scoring(Metric.MEAN_AUC), records, predictions, known, np.arange(len(truth)))


def figures_of(tested):
    return measure(tested.compared(0))


def test_the_figures_are_those_of_scikit_learn():
    random = np.random.default_rng(0)
    chances = random.beta(0.3, 0.8, 400)
    truth = random.random(400) < chances
    figures, said = figures_of(yes_or_no(truth, chances)), chances >= 0.5
    (rates,) = figures.classes
    assert [
        own.value for own in (rates.sensitivity, rates.specificity, rates.ppv, rates.npv, rates.f1)
    ] == pytest.approx(
        [
            recall_score(truth, said),
            recall_score(~truth, ~said),
            precision_score(truth, said),
            precision_score(~truth, ~said),
            f1_score(truth, said),
        ]
    )
    assert figures.kappa.value == pytest.approx(cohen_kappa_score(truth, said))


def test_a_flawless_small_test_leaves_room_for_errors():
    truth = np.arange(40) < 8
    figures = figures_of(yes_or_no(truth, np.where(truth, 0.99, 0.01)))
    assert (figures.score.value, figures.score.interval[1]) == (1, 1)
    assert figures.score.interval[0] < 0.9
    assert figures.classes[0].sensitivity.low < 0.8
    assert figures.kappa.low < 0.9
    assert figures.calibration_error.high > 0.05


def test_a_poor_model_has_intervals_in_range():
    (rates,) = figures_of(yes_or_no(np.arange(40) < 9, np.where(np.arange(40) % 20 == 0, 0.9, 0.1))).classes
    assert 0 < rates.f1.low < rates.f1.value < rates.f1.high < 1


def test_an_auc_with_one_class_is_undefined():
    figures = figures_of(yes_or_no(np.zeros(30), np.full(30, 0.1)))
    assert score_in_words(figures.score) == "AUC undefined, as the labels have one class"
    assert figures.classes[0].sensitivity is None


def test_reports_that_go_wrong_together_count_for_less():
    hits = np.repeat(np.arange(20) < 16, 10)
    alone, by_patient = proportion(hits, np.arange(200)), proportion(hits, np.arange(200) // 10)
    assert by_patient.high - by_patient.low > 2.5 * (alone.high - alone.low)


def test_missed_findings_are_not_hidden_by_the_many_right_noes():
    truth = np.zeros((200, 2))
    truth[:21] = 1
    chances = np.where(truth, 0.9, 0.1)
    chances[13:21, 0] = 0.1
    paragraphs = scores([], [measure_whole_reports(list(map(yes_or_no(truth, chances).compared, range(2))))]).paragraphs
    assert "Of the 21 reports with two or more findings, it found all findings in 13" in paragraphs[-1]


def test_the_threshold_marks_just_enough_answers():
    chances = np.linspace(0.6, 0.999, 200)
    truth = ~np.isin(np.arange(200), [0, 5, 19, 50, 90, 120, 150])
    tested = yes_or_no(truth, chances)
    assert chances[19] < fit_thresholds(tested)[0] < chances[20]


def test_a_threshold_is_tested_on_reports_that_did_not_set_it():
    """Its errors are as sure as its right answers, so a threshold that is fitted to them is worth nothing."""
    random, after = np.random.default_rng(0), []
    for _ in range(30):
        tested = cross_fit_thresholds(yes_or_no(random.random(30) < 0.9, random.uniform(0.6, 1, 30)))
        after.append(measure(tested.compared(0)._replace(threshold=0.9)).review.right_after.value)
    assert 0.9 < np.mean(after) < WANTED_ACCURACY


def test_a_model_that_is_too_sure_and_too_shy_of_yes_is_calibrated():
    random = np.random.default_rng(0)
    odds = random.normal(-1, 2.5, 1500)
    raw = yes_or_no(random.random(1500) < 1 / (1 + np.exp(-odds)), 1 / (1 + np.exp(-2.5 * (odds - 1))))
    before, after = figures_of(raw), figures_of(cross_calibrate(raw))
    assert after.calibration_error.value < 0.03 < before.calibration_error.value
    assert after.right_when_sure.value > 0.95 > before.right_when_sure.value
    assert after.score.value == pytest.approx(before.score.value, abs=1e-3)
    assert after.classes[0].sensitivity.value > before.classes[0].sensitivity.value


def test_flawless_answers_do_not_make_a_model_certain():
    sure = [Prediction(1.0, 0.9999)] * 48
    assert 0.97 < Calibration.fit(sure, [True] * 48).apply(sure[0]).confidence < 0.99


def test_prevalence_is_corrected_for_the_errors_of_the_model():
    truth = np.arange(1000) < 200
    said = (np.arange(1000) < 140) | (np.arange(1000) >= 920)  # sensitivity 0.7, specificity 0.9
    (rates,) = figures_of(yes_or_no(truth, np.where(said, 0.9, 0.1))).classes
    estimate = correct(4_000, 10_000, rates)  # what such a model says where half are positive
    assert estimate.value == pytest.approx(0.5)
    assert 0.42 < estimate.low < 0.48 < 0.52 < estimate.high < 0.58
    (useless,) = figures_of(yes_or_no(truth, np.where(np.arange(1000) % 2, 0.9, 0.1))).classes
    assert correct(4_000, 10_000, useless) is None


def test_cross_fitted_intervals_allow_for_the_saved_model_being_another():
    truth = np.arange(300) < 14
    compared = yes_or_no(truth, np.where(np.arange(300) < 7, 0.9, 0.1)).compared(0)
    own, for_another = (measure(compared._replace(folds=folds)) for folds in (0, 5))
    assert own.findings.sensitivity.value == for_another.findings.sensitivity.value == 0.5
    assert (own.findings.sensitivity.low, for_another.findings.sensitivity.low) == pytest.approx(
        (0.23, 0.12), abs=0.005
    )
    assert for_another.score.interval[0] < own.score.interval[0]
    assert for_another.classes[0].f1.high > own.classes[0].f1.high
