"""Finding the names of classes in a report, and learning from them."""

import random

import numpy as np
import pytest
from helpers import answers, make_job, train

from dragon_baseline.learners.sparse.mentions import find_mentions
from dragon_baseline.task.cases import Case, labels_of
from dragon_baseline.task.classes import Classes
from dragon_baseline.task.labels import LabelType as L
from dragon_baseline.task.labels import Metric, Scoring
from dragon_baseline.text.report import Report


@pytest.mark.parametrize(
    ("name", "mentioned", "not_mentioned"),
    [
        ("T3", ["ypT3N1", "pT3a", "pt3", "T 3", "病期はｐＴ３です"], ["at 3 o'clock", "T30", "AST3", "T2"]),
        ("N0", ["T3N0", "pNO (0/12)", "pNo,"], ["NO TUMOUR", "No nodes", "aNormal"]),
        ("4", ["BI-RADS 4.", "(4)"], ["4.5 cm", "14", "1,4"]),
        ("2.5", ["dose 2.5"], ["2 or 5", "215"]),
        ("family_history", ["Family history:", "family-historie"], ["history", "family"]),
        ("no", ["No."], ["normal", "piano"]),
        ("+", ["ER +"], ["ER -"]),
        ("(a*", ["type a"], ["b"]),
    ],
)
def test_what_counts_as_a_mention(name, mentioned, not_mentioned):
    target = Classes.from_cases(L.CLASS, Scoring(Metric.KAPPA), [Case("", [""], name)])
    found = ["at least 1" in find_mentions(target, Report.from_text(text))[0] for text in mentioned + not_mentioned]
    assert found == [True] * len(mentioned) + [False] * len(not_mentioned)


def graded(grades, seed):
    """The grade follows the word `grade`. Another number stands after `block`."""
    draw = random.Random(seed)
    parts = [draw.sample([f"Grade {grade}", f"Block {draw.randrange(10, 26)}"], 2) for grade in grades]
    return [(". ".join(own), str(grade)) for own, grade in zip(parts, grades, strict=True)]


def test_what_a_mention_is_worth_carries_over_to_classes_with_one_case(tmp_path):
    job = make_job(L.CLASS, graded(range(10, 26), 0), graded(range(10, 26, 2), 1), graded(range(10, 26), 2))
    learner, trained = train(job)
    assert answers(learner, trained, job.test) == labels_of(job.test)
    trained.model.save(tmp_path)
    loaded = learner.load(tmp_path, learner.setup.target, learner.setup.layout, learner.setup.settings)
    assert np.allclose(loaded.predict_proba(job.validation), trained.validation_probabilities)


def test_cross_fitting_outvotes_a_small_validation_split_that_misleads():
    job = make_job(
        L.CLASS, graded([*range(10, 26)] * 2, 0), [("Grade 11. Block 12", "12"), ("Grade 13. Block 10", "10")]
    )
    _, trained = train(job)
    _, plain = train(job, recorded={"sparse": {"train_cases": 32}})
    assert (trained.plan["cross_fit"], plain.plan["cross_fit"]) == (True, False)
    assert trained.plan["choices"]["mentions_share"] > 0.8 > plain.plan["choices"]["mentions_share"]
