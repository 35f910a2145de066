import numpy as np
import pytest
from sklearn.metrics import cohen_kappa_score, f1_score

from dragon_baseline.answers.answer import Answer
from dragon_baseline.fields.choice import Choice
from dragon_baseline.fields.field import is_empty
from dragon_baseline.fields.number import Number
from dragon_baseline.fields.phrases import Phrases
from dragon_baseline.fields.yes_no import YesNo
from dragon_baseline.labelling.sampling import find_priorities, find_strata
from dragon_baseline.labelling.scores import Sample, Scorer, usual_answer
from dragon_baseline.learners.sparse.clauses import Batch
from dragon_baseline.scoring.figures import agreement
from dragon_baseline.scoring.pairs import Pair, by_patient
from dragon_baseline.text.standing import Standing


def sample_of(field, truth, expected, places, chances, patients=None):
    usual, patients = usual_answer(field, truth), patients or [""] * len(places)
    return Sample(field, usual, [truth[at] for at in places], chances, patients, np.array(places), np.array(expected))


def score(field, truth, guesses, patients=None):
    """Of a plain random sample."""
    expected = [float(not is_empty(own)) for own in guesses]
    sample = sample_of(field, truth, expected, range(len(truth)), np.ones(len(truth)), patients)
    return Scorer(sample).score(guesses)


def test_weights_undo_the_drawing_by_strata_and_the_interval_holds_for_a_rare_finding():
    random = np.random.default_rng(0)
    truth = random.random(4_000) < 0.05
    guesses = truth ^ (random.random(len(truth)) < np.where(truth, 0.2, 0.005))
    is_doubted = random.random(len(truth)) < np.where(truth, 0.9, 0.03)
    expected = np.where(guesses, 0.9, np.where(is_doubted, 0.2, 0.001))
    chances = 100 * find_priorities([find_strata(expected)])
    estimates, found = [], []
    for _ in range(40):
        places = np.flatnonzero(random.random(len(truth)) < chances)
        scorer = Scorer(sample_of(YesNo.of("x"), truth.tolist(), expected, places, chances[places]))
        estimates.append(scorer.score(guesses[places].tolist()).estimate)
        found.append(truth[places].mean())
    whole = f1_score(truth, guesses)
    assert np.mean(found) > 0.4
    assert np.mean([one.value for one in estimates]) == pytest.approx(whole, abs=0.03)
    assert sum(one.low <= whole <= one.high for one in estimates) >= 37
    assert np.median([one.high - one.low for one in estimates]) < 0.25


def test_misses_among_the_confident_noes_end_the_trust_in_them():
    truth, guesses = [at < 50 or at % 10 == 0 for at in range(1000)], [at < 50 for at in range(1000)]
    places, chances = [*range(20), *range(50, 90)], np.array([0.4] * 20 + [0.04] * 40)
    sample = sample_of(YesNo.of("x"), truth, np.where(guesses, 0.99, 0.001), places, chances)
    estimate = Scorer(sample).score([guesses[at] for at in places]).estimate
    assert estimate.value == pytest.approx(f1_score(truth, guesses), abs=0.05)


def test_finding_nothing_earns_nothing():
    assert score(YesNo.of("x"), [False] * 9, [False] * 9).estimate is None
    numbers = score(Number.of("x"), [None, 3, 5.0] * 200, [None, 4, 5] * 200)
    phrases = score(Phrases.of("x"), [[], [[0, 2], [4, 6]]] * 200, [[], [[0, 2]]] * 200)
    assert [numbers.estimate.value, phrases.estimate.value] == pytest.approx([1 / 2, 2 / 3], abs=0.01)


def test_a_patients_reports_count_as_one_in_the_interval():
    truth, guesses = [at % 24 < 18 for at in range(120)], [True] * 120
    apart, together = (
        score(YesNo.of("x"), truth, guesses, patients).estimate
        for patients in (None, [str(at // 6) for at in range(120)])
    )
    assert apart.high - apart.low < 0.7 * (together.high - together.low)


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
