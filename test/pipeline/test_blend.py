from dataclasses import replace

import numpy as np
import pytest
from helpers import make_job, synthetic_job, train
from scipy.special import softmax

from dragon_baseline.metrics.validation import Validator
from dragon_baseline.pipeline.candidate import Candidate
from dragon_baseline.pipeline.selection import choose_blend, select
from dragon_baseline.task.classes import Classes
from dragon_baseline.task.labels import LabelType, Metric, Scoring
from dragon_baseline.task.tags import Tags


def judge_and_models(cases, skills):
    random = np.random.default_rng(0)
    truth = np.arange(cases) % 3
    job = make_job(LabelType.CLASS, [("", "abc"[index]) for index in truth])
    validator = Validator(Classes.from_cases(LabelType.CLASS, Scoring(Metric.KAPPA), job.train), job.validation)
    return validator, {
        name: softmax(skill * np.eye(3)[truth] + random.normal(size=(cases, 3)), axis=-1)[:, None]
        for name, skill in skills.items()
    }


def test_independent_models_are_blended_and_a_useless_one_is_left_out():
    validator, models = judge_and_models(600, {"first": 1.5, "second": 1.5, "useless": 0})
    blend = choose_blend(validator, models)
    assert set(blend.weights) == {"first", "second"}
    assert blend.validation_score > max(map(validator.score, models.values())) + 0.05


def test_a_small_split_gives_a_wide_interval_and_near_equal_weights():
    small, large = (choose_blend(*judge_and_models(cases, {"better": 1.5, "worse": 0.5})) for cases in (9, 900))
    assert np.ptp(small.validation_interval) > 3 * np.ptp(large.validation_interval)
    assert small.weights["better"] / small.weights["worse"] < large.weights["better"] / large.weights["worse"]


def test_without_candidates_the_prior_answers():
    validator, _ = judge_and_models(10, {})
    assert set(choose_blend(validator, {}).predict(validator.target, {}, validator.cases)) == {"a"}


@pytest.mark.parametrize("task", ["worst_finding", "lesion_sizes", "findings_ner"])
def test_a_candidate_that_ran_out_of_time_answers_the_cases_that_it_finished(task):
    job = synthetic_job(task, cases=100)
    learner, trained = train(job)
    target, test = learner.setup.target, job.test
    sound = target.concatenate([trained.model.predict_proba(test[:12]), target.prior(test[12:])])
    late = Candidate("late", "encoder", "partial", validation_probabilities=trained.validation_probabilities)
    blind = Candidate("blind", "sparse", "finished", validation_probabilities=target.prior(job.validation))
    late.answered, late.test_probabilities = 12, sound
    blind.answered, blind.test_probabilities = len(test), target.prior(test)
    blend, predictions = select(learner.validator, [blind, late], test)
    alone = select(learner.validator, [blind], test)[1]
    assert "late" in blend.weights
    assert predictions[:12] != alone[:12]
    assert predictions[12:] == alone[12:]


def test_a_few_reports_with_many_entities_are_enough_to_tell_a_better_model():
    job = make_job(LabelType.TAGS, [(["cyst", "and"] * 200, ["B-x", "O"] * 200)] * 3)
    target = Tags.from_cases(LabelType.TAGS, Scoring(Metric.MACRO_F1), job.train)
    truth = target.encode(job.validation)
    weights = [
        Validator(own, job.validation).weigh([0.99 * truth, 0.7 * truth])
        for own in (target, replace(target, version=1))
    ]
    assert weights[0][0] > 0.95 > 0.6 > weights[1][0]


@pytest.mark.parametrize(("chance", "version", "tag"), [(0.4, 2, "B-x"), (0.3, 2, "O"), (0.4, 1, "O")])
def test_an_entity_needs_less_than_even_odds_except_in_an_older_model(chance, version, tag):
    job = make_job(LabelType.TAGS, [(["cyst"], ["B-x"])])
    target = replace(Tags.from_cases(LabelType.TAGS, Scoring(Metric.MACRO_F1), job.train), version=version)
    assert target.decide(chance * target.encode(job.train), job.test) == [[tag]]
