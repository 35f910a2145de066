from dataclasses import astuple

import numpy as np
import pytest

from dragon_baseline.scoring.rates import rate
from dragon_baseline.studies.case_report.scores import raw_token_set_ratio, score_cell, score_field
from dragon_baseline.studies.stroke_ct.scores import Detection, RaterAgreement, mcnemar, wilson


def close(*values):
    return pytest.approx(values, abs=1e-6)


def detection(pairs):
    return Detection.of(rate("", *np.array(pairs).T, np.arange(len(pairs))))


def test_precision_recall_and_f1_with_their_intervals():
    found = detection([(True, True)] * 45 + [(False, True)] * 5 + [(True, False)] * 2)
    assert astuple(found.precision) == close(0.9, 0.786398, 0.956524)
    assert astuple(found.recall) == close(0.957447, 0.857515, 0.988252)
    assert astuple(found.f1_of_bounds) == close(0.927835, 0.820418, 0.972129)


@pytest.mark.parametrize(("k", "n", "low", "high"), [(0, 10, 0, 0.277533), (10, 10, 0.722467, 1), (1, 1, 0.206549, 1)])
def test_wilson_at_the_edges(k, n, low, high):
    assert astuple(wilson(k, n)) == close(k / n, low, high)


def test_what_has_no_denominator_is_undefined():
    nothing, all_missed = detection([(False, False)]), detection([(True, False)])
    assert (nothing.precision, nothing.recall, nothing.f1_of_bounds) == (None, None, None)
    assert (all_missed.precision, all_missed.f1_of_bounds.value) == (None, 0)
    assert RaterAgreement.of([("no", "no")] * 3).kappa is None


@pytest.mark.parametrize(
    ("table", "expected"),
    [([[20, 5], [10, 65]], (0.85, 0.6, 0.625)), ([[18, 2, 1], [3, 68, 2], [1, 1, 4]], (0.9, 0.5687, 0.768143))],
)
def test_kappa(table, expected):
    pairs = [(i, j) for i, row in enumerate(table) for j, count in enumerate(row) for _ in range(count)]
    assert astuple(RaterAgreement.of(pairs))[1:] == close(*expected)


@pytest.mark.parametrize(
    ("b", "c", "p"), [(11, 1, 0.006348), (8, 4, 0.387695), (30, 12, 0.007916), (5, 5, 1), (0, 0, 1)]
)
def test_exact_mcnemar(b, c, p):
    assert (mcnemar(b, c), mcnemar(c, b)) == close(p, p)


LEGS, LONG = "hypotonia of both legs", " ".join(["ataxia"] * 200)


@pytest.mark.parametrize(
    ("truth", "answer", "raw", "expected"),
    [
        ([], [], None, (100, 1, 1, 1, 0, 1)),
        ([], ["fever"], None, (0, 0, 0, 0, 0, 0)),
        (["mild hepatomegaly"], ["Mild hepatomegaly"], 100, (100, 0.9412, 0, 0.5, 0, 1)),
        (["no seizures"], ["seizures"], 100, (100, 0.7273, 0, 1, 0, 0.6667)),
        (["ataxia"], ["normal hearing"], 30, (100, 0.2143, 0, 0, 0, 0)),
        (["ataxia", "tremor"], ["tremor", "ataxia"], 100, (100, 1, 0, 1, 0, 0.5)),
        (["delayed walking", LEGS], [f"neurological: {LEGS}"], 60, (100, 0.3889, 0, 0.6667, 0.3333, 0.7273)),
        ([LEGS], [LEGS, "ataxia", "tremor"], 100, (100, 1, 0, 0.6667, 0.3333, 0.8)),
        ([LONG], [LONG], 100, (50, 1, 1, 1, 1, 1)),
    ],
)
def test_the_published_metrics_of_a_cell(truth, answer, raw, expected):
    assert tuple(score_cell(truth, answer).values()) == pytest.approx(expected, abs=1e-4)
    assert raw is None or raw_token_set_ratio(truth, answer) == raw


def test_hallucination_and_omission():
    published = score_field([([], ["x"]), ([], []), ([], []), (["a"], [])]).published
    assert (published["hallucination_percent"], published["omission_percent"]) == close(100 / 3, 100)


def test_silence_wins_the_published_figures_and_not_the_sound_ones():
    silent = score_field([([], [])] * 9 + [(["no seizures"], [])])
    assert silent.published["token_set_ratio"] == silent.always_empty["token_set_ratio"] == 90
    assert silent.non_empty["token_set_ratio"] == silent.sound["word_f1"] == 0
    sound = score_field([(["no seizures"], ["Seizures"]), ([], ["very high fever"])]).sound
    assert [sound[name] for name in ("cell_precision", "cell_recall", "word_precision", "word_recall")] == [
        *(0.5, 1, 0.25, 0.5)
    ]
