import numpy as np
import pytest
from sklearn.metrics import cohen_kappa_score, f1_score

from dragon_baseline.answers.answer import Answer
from dragon_baseline.fields.choice import Choice
from dragon_baseline.fields.number import Number
from dragon_baseline.fields.phrases import Phrases
from dragon_baseline.fields.yes_no import YesNo
from dragon_baseline.labelling.scores import score_field
from dragon_baseline.learners.sparse.clauses import Batch
from dragon_baseline.scoring.figures import agreement
from dragon_baseline.scoring.pairs import Pair, by_patient
from dragon_baseline.text.standing import Standing


def score(field, truth, guesses):
    return score_field(field, list(map(Pair, truth, map(Answer, guesses)))).estimate


def test_f1_is_the_usual_one_and_its_interval_holds_for_a_rare_finding():
    random = np.random.default_rng(0)
    truth = random.random(10_000) < 0.08
    guesses = truth ^ (random.random(len(truth)) < np.where(truth, 0.15, 0.01))
    whole = score(YesNo.of("x"), truth.tolist(), guesses.tolist()).value
    assert whole == pytest.approx(f1_score(truth, guesses))
    samples = zip(truth.reshape(-1, 50).tolist(), guesses.reshape(-1, 50).tolist(), strict=True)
    estimates = [score(YesNo.of("x"), *sample) for sample in samples]
    assert np.mean([one.low <= whole <= one.high for one in estimates if one]) > 0.95


def test_finding_nothing_earns_nothing():
    assert score(YesNo.of("x"), [False] * 9, [False] * 9) is None
    assert score(Number.of("x"), [None] * 8 + [3, 5.0], [None] * 8 + [4, 5]).value == pytest.approx(0.5)
    assert score(Phrases.of("x"), [[], [[0, 2], [4, 6]]], [[], [[0, 2]]]).value == pytest.approx(2 / 3)


def test_kappa_is_cohens_and_full_agreement_on_a_few_reports_is_not_certain():
    def kappa(first, second):
        return agreement(Choice.of("x", choices=list("abc")), *by_patient(map(Pair, first, map(Answer, second)))).kappa

    first, second = list("aabbccabca"), list("aabcccabba")
    assert kappa(first, second).value == pytest.approx(cohen_kappa_score(first, second))
    assert kappa(first, first).low < 0.7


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
    assert Batch.of([text]).mentions(("edema",))[0, Standing.DENIED] == is_denied
