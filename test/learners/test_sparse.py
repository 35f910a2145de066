"""How the sparse learner spends its time, and what it records."""

import random
from dataclasses import replace

import numpy as np
import pytest
from helpers import answers, make_job, synthetic_job, train

from dragon_baseline.errors import InputError
from dragon_baseline.learners.sparse import learner as sparse_learner
from dragon_baseline.learners.sparse.learner import SparseLearner
from dragon_baseline.task.cases import labels_of
from dragon_baseline.task.labels import LabelType as L


def guess_pace(monkeypatch, seconds_per_character):
    """Make the first estimate wrong, as a busy machine would."""
    monkeypatch.setattr(SparseLearner, "_splitting_pace", seconds_per_character)


def test_a_timed_trial_corrects_an_estimate_that_is_too_high(monkeypatch, logged_warnings):
    guess_pace(monkeypatch, 0.05)
    job = synthetic_job("effusion", cases=100, length=0.1)
    learner, trained = train(job, seconds=600)
    assert learner.plan(sparse_learner.Clock.starting_now(600))["sparse"]["train_cases"] == 20
    assert trained.plan["train_cases"] == len(job.train) == 60
    assert not any("has room" in warning for warning in logged_warnings())


def test_without_time_a_few_cases_are_taken_and_that_is_reported(logged_warnings):
    _, trained = train(synthetic_job("effusion", cases=100, length=0.1), seconds=0)
    assert trained.plan["train_cases"] == 20
    assert "sparse has room for 20 of 60 training cases." in logged_warnings()


@pytest.mark.parametrize("position", [0, 13, 40])
def test_an_outsized_report_is_the_first_to_be_left_out(monkeypatch, position):
    monkeypatch.setattr(sparse_learner, "MOST_CHARACTERS", 50_000)
    samples = [(f"{finding} of {size} mm", finding) for size in range(20) for finding in ("cyst", "tumour")]
    job = make_job(L.CLASS, [*samples[:position], ("filler " * 20_000, "cyst"), *samples[position:]], samples)
    learner, trained = train(job)
    assert trained.plan["train_cases"] == 40
    assert answers(learner, trained, job.test) == labels_of(job.test)


def test_many_classes_are_fitted_together_when_time_is_short(monkeypatch, tmp_path):
    draw = random.Random(0)
    names = ["".join(draw.choices("abcdefghij", k=8)) for _ in range(60)]
    samples = [(f"Report {draw.randrange(9)} shows {name} on the left", name) for _ in range(4) for name in names]
    job = make_job(L.CLASS, samples[:180], samples[180:])
    guess_pace(monkeypatch, 2e-3)
    learner, trained = train(job, seconds=600)
    assert (trained.plan["quick"], trained.plan["train_cases"]) == (True, 180)
    assert answers(learner, trained, job.test) == labels_of(job.test)
    trained.model.save(tmp_path)
    loaded = learner.load(tmp_path, learner.setup.target, learner.setup.layout, learner.setup.settings)
    assert np.allclose(loaded.predict_proba(job.test), trained.validation_probabilities)
    guess_pace(monkeypatch, 1e-9)
    assert not SparseLearner(learner.setup).plan(sparse_learner.Clock.starting_now(600))["sparse"]["quick"]


@pytest.mark.parametrize(("has_card", "device", "seconds"), [(False, None, 400), (True, "cpu", 400), (True, None, 600)])
def test_beside_an_encoder_on_a_gpu_it_takes_more_of_the_time(monkeypatch, has_card, device, seconds):
    monkeypatch.setattr(sparse_learner, "has_nvidia_card", lambda: has_card)
    learner, _ = train(make_job(L.BINARY, [("cyst", True), ("none", False)]), device=device)
    (reason,) = learner.plan(sparse_learner.Clock.starting_now(1000))["sparse"]["reasons"]
    assert int(reason.split()[0]) == pytest.approx(seconds, rel=0.1)


def test_recorded_choices_are_followed_whatever_validation_says():
    job = synthetic_job("worst_finding", cases=100, length=0.1)
    _, first = train(job)
    labels = labels_of(job.validation)[::-1]
    other = replace(job, validation=[replace(c, label=own) for c, own in zip(job.validation, labels, strict=True)])
    _, followed = train(other, recorded={"sparse": first.plan})
    assert np.array_equal(followed.model.predict_proba(job.test), first.model.predict_proba(job.test))
    assert train(other)[1].plan["choices"] != first.plan["choices"]
    with pytest.raises(InputError, match="choices"):
        train(job, recorded={"sparse": first.plan | {"choices": {"cues": 1.0}}})


def test_the_picker_learns_which_numeral_a_slot_belongs_to():
    draw, samples = random.Random(0), []
    for _ in range(100):
        sizes = dict(zip(draw.sample(["I", "II", "III"], 3), draw.sample(range(3, 60), 3), strict=True))
        text = " ".join(
            f"{numeral}: there is now a round and smooth lesion of {size} mm." for numeral, size in sizes.items()
        )
        samples.append((text, [float(sizes["III"]), float(sizes["I"])]))
    job = make_job(L.MULTI_NUMBER, samples[:80], samples[80:])
    assert answers(*train(job), job.test) == labels_of(job.test)
