import numpy as np
import pytest
from sklearn.metrics import cohen_kappa_score, f1_score

from dragon_baseline.labelling.scores import measure_agreement, score_field
from dragon_baseline.labelling.words import find_features
from dragon_baseline.tables.schema import FieldType


def test_f1_is_the_usual_one_and_its_interval_holds_for_a_rare_finding():
    random = np.random.default_rng(0)
    truth = random.random(20_000) < 0.08
    guesses = truth ^ (random.random(len(truth)) < np.where(truth, 0.15, 0.01))
    whole = score_field(FieldType.YES_NO, truth.tolist(), guesses.tolist()).estimate.value
    assert whole == pytest.approx(f1_score(truth, guesses))
    samples = zip(truth.reshape(-1, 50).tolist(), guesses.reshape(-1, 50).tolist(), strict=True)
    estimates = [score_field(FieldType.YES_NO, *sample).estimate for sample in samples]
    assert np.mean([one.low <= whole <= one.high for one in estimates if one]) > 0.92


def test_finding_nothing_earns_nothing():
    assert score_field(FieldType.YES_NO, [False] * 9, [False] * 9).estimate is None
    assert score_field(FieldType.NUMBER, [None] * 8 + [0, 5.0], [None] * 9 + [5]).estimate.value == 0.5
    assert score_field(FieldType.PHRASES, [[], [[0, 2], [4, 6]]], [[], [[0, 2]]]).estimate.value == pytest.approx(2 / 3)


def test_kappa_is_cohens_and_full_agreement_on_a_few_reports_is_not_certain():
    first, second = list("aabbccabca"), list("aabcccabba")
    kappa = measure_agreement(FieldType.CHOICE, first, second).kappa
    assert kappa.value == pytest.approx(cohen_kappa_score(first, second))
    assert measure_agreement(FieldType.CHOICE, first, first).kappa.low < 0.7


@pytest.mark.parametrize(
    ("text", "is_denied"),
    [
        ("No mass or edema.", True),
        ("Edema is not seen.", True),
        ("Edema: none", True),
        ("Geen aanwijzingen voor edema", True),
        ("No significant change in the edema", False),
        ("No mass, but edema.", False),
        ("No mass. Edema.", False),
        ("Edema without a mass.", False),
    ],
)
def test_denied_words_are_features_of_their_own(text, is_denied):
    assert {"edema", "-edema"} & set(find_features(text)) == {"-edema" if is_denied else "edema"}
