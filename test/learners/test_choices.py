"""Each choice on validation goes to the better candidate, wherever that stands, and while the clock runs."""

from itertools import permutations

import numpy as np
import pytest
from helpers import answers, make_job, synthetic_job, train
from language_models import faulty_server
from scipy.special import softmax

from dragon_baseline.learners.prompt.forms import classes as class_form
from dragon_baseline.learners.prompt.learner import PromptLearner
from dragon_baseline.learners.prompt.model import Style
from dragon_baseline.learners.prompt.trials import TrialRecord, choose_trial
from dragon_baseline.learners.sparse.linear import STRENGTHS
from dragon_baseline.metrics.validation import Validator
from dragon_baseline.pipeline.selection import choose_blend
from dragon_baseline.task.classes import Classes
from dragon_baseline.task.labels import LabelType, Metric, Scoring

SECTIONS = {
    **{f"Takes {drug} daily.": "medication" for drug in ("aspirin", "insulin", "iron")},
    **{f"Her {relative} had cancer.": "family" for relative in ("mother", "father", "aunt")},
    **{f"Allergic to {cause}.": "allergy" for cause in ("nuts", "latex", "pollen")},
}
JOB = make_job(LabelType.CLASS, list(SECTIONS.items()))
TARGET = Classes.from_cases(LabelType.CLASS, Scoring(Metric.KAPPA), JOB.train)


def prompt(*, examples_help):
    """Prompt a server that is right only with examples, which are tried first, or only without them."""

    def answer(message):
        is_right = (len(sent[-1]["messages"]) > 2) == examples_help
        return next((label for text, label in SECTIONS.items() if text in message and is_right), "allergy")

    with faulty_server(answer) as (url, sent):
        learner, trained = train(JOB, PromptLearner, llm="any", llm_url=url, llm_concurrency=1, seconds=10_000)
        return trained.plan, answers(learner, trained, JOB.test)


@pytest.mark.slow
@pytest.mark.parametrize("examples_help", [True, False], ids=["better first", "better last"])
def test_the_style_with_the_lowest_loss_answers(examples_help):
    plan, predictions = prompt(examples_help=examples_help)
    assert predictions == list(SECTIONS.values())
    assert [bool(trial["style"]["examples"]) for trial in plan["trials"]] == [True, False]
    assert plan["style"] == plan["trials"][0 if examples_help else 1]["style"]
    assert plan["reasons"][-1].startswith("the lowest loss chose")
    assert all(f"{trial['loss']:.3f}" in plan["reasons"][-1] for trial in plan["trials"])


@pytest.mark.slow
def test_a_better_style_that_cannot_finish_gives_way_and_the_plan_says_so(monkeypatch):
    monkeypatch.setattr(PromptLearner, "_seconds_to_finish", lambda _, trial: 1e6 if trial.model.style.examples else 1)
    plan, _ = prompt(examples_help=True)
    assert plan["style"]["examples"] == 0
    assert plan["reasons"][-1].startswith("time chose")
    assert "needed 1000000 s" in plan["reasons"][-1]


@pytest.mark.parametrize(
    ("seconds_left", "examples", "cause"), [(100, 16, "the lowest loss"), (30, 4, "time"), (1, 0, "time")]
)
def test_time_overrules_a_loss_only_if_that_style_cannot_finish(seconds_left, examples, cause):
    trials = [
        TrialRecord(style=Style(examples=count), loss=loss, cases=8, seconds_to_finish=seconds)
        for count, loss, seconds in [(16, 0.1, 60), (4, 0.3, 20), (0, 0.8, 5)]
    ]
    for ordered in permutations(trials):
        index, reason = choose_trial(ordered, seconds_left)
        assert ordered[index].style.examples == examples
        assert reason.startswith(f"{cause} chose")


@pytest.mark.parametrize("tried", [(4.0, 1e-4), (1e-4, 4.0)])
def test_the_sparse_learner_keeps_the_better_strength(tried, monkeypatch):
    monkeypatch.setitem(STRENGTHS, "cues", tried)  # The weak one leaves no feature any weight.
    assert train(synthetic_job("effusion", cases=80, length=0))[1].plan["choices"]["cues"] == 4.0


@pytest.mark.parametrize("tried", [(1.0, 1e-3), (1e-3, 1.0)])
def test_calibration_keeps_the_better_sharpness(tried, monkeypatch):
    monkeypatch.setattr(class_form, "SHARPNESS", tried)
    right = list(4.0 * np.eye(3)[TARGET.encode(JOB.validation)])
    calibration = class_form.ClassForm(TARGET, ()).calibrate(right, Validator(TARGET, JOB.validation))
    assert calibration["sharpness"] == 1.0


def test_a_blend_does_not_depend_on_the_order_of_its_candidates():
    cases, random = JOB.validation * 30, np.random.default_rng(0)
    truth = np.eye(3)[TARGET.encode(cases)]
    skills = {"good": 2.0, "fair": 1.0, "useless": 0.0}
    models = {name: softmax(skill * truth + random.normal(size=truth.shape), axis=-1) for name, skill in skills.items()}
    validator = Validator(TARGET, cases)
    first, *others = (choose_blend(validator, dict(order)).weights for order in permutations(models.items()))
    assert first["good"] > first["fair"] > first.get("useless", 0)
    assert all(weights == pytest.approx(first, abs=0.01) for weights in others)
