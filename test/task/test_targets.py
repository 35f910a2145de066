import itertools

import numpy as np
import pytest
from dragon_eval.evaluation import REGRESSION_EPSILON, TASK_TYPE, EvalType
from helpers import make_job
from hypothesis import given
from hypothesis import strategies as st

from dragon_baseline.errors import InputError
from dragon_baseline.task.cases import labels_of
from dragon_baseline.task.kinds import kind_of
from dragon_baseline.task.labels import LabelType as L
from dragon_baseline.task.labels import Metric, Scoring
from dragon_baseline.task.spans import likeliest_spans
from dragon_baseline.task.table import choose_scoring, order_models, task_table


def target_of(label_type, samples, metric=None):
    cases = make_job(label_type, samples).train
    scoring = choose_scoring("unknown", label_type, labels_of(cases), metric=metric)
    return kind_of(label_type).from_cases(label_type, scoring, cases), cases


def test_the_table_agrees_with_the_official_scorer():
    theirs = {
        "auc": EvalType.BINARY_CLASSIFICATION,
        "mean_auc": EvalType.BINARY_CLASSIFICATION_NON_SHARED_TASK,
        "kappa": EvalType.NONORDINAL_MULTI_CLASS_CLASSIFICATION,
        "linear_kappa": EvalType.ORDINAL_MULTI_CLASS_CLASSIFICATION,
        "rsmape": EvalType.REGRESSION,
        "macro_f1": EvalType.SINGLE_LABEL_NER,
        "weighted_f1": EvalType.MULTI_LABEL_NER,
    }
    assert len(task_table()) == 37
    for name, entry in task_table().items():
        assert theirs[entry["metric"]] == TASK_TYPE[name]
        assert np.all(entry.get("epsilon") == np.array(REGRESSION_EPSILON.get(name)))


def test_an_unknown_task_gets_the_usual_metric_and_an_epsilon_to_scale():
    assert choose_scoring("new", L.NUMBER, [0.1, 0.2, 0.3]) == Scoring(Metric.RSMAPE, 0.02)
    assert choose_scoring("new", L.MULTI_NUMBER, [[400.0, None]]) == Scoring(Metric.RSMAPE, 40)
    assert choose_scoring("new", L.CLASS, ["a"]) == Scoring(Metric.KAPPA)
    with pytest.raises(InputError, match="use kappa or linear_kappa"):
        choose_scoring("new", L.CLASS, ["a"], metric=Metric.AUC)


def test_the_table_orders_the_models():
    models = ["x/large-domain-specific", "x/large-mixed-domain"]
    assert order_models("Task025_anonymisation_ner", models) == models[::-1]
    assert order_models("Task001_adhesion_clf", models) == models


def test_linear_kappa_hedges_towards_the_middle_class():
    samples = [("", "2"), ("", "9"), ("", "10")]
    probabilities = np.array([[[0.4, 0.25, 0.35]]])
    for metric, answer in [(Metric.KAPPA, "2"), (Metric.LINEAR_KAPPA, "9")]:
        target, cases = target_of(L.CLASS, samples, metric)
        assert target.decide(probabilities, cases[:1]) == [answer]


def test_a_weak_model_dares_to_name_a_rare_class_for_kappa():
    target, cases = target_of(L.CLASS, [("", "common")] * 9 + [("", "rare")])
    probabilities = np.array([[[0.6, 0.4]]])
    assert target.decide(probabilities, cases[:1], expected_score=1) == ["common"]
    assert target.decide(probabilities, cases[:1], expected_score=0.4) == ["rare"]


def test_the_number_with_the_lowest_expected_error_is_not_always_the_likeliest():
    target, cases = target_of(L.NUMBER, [("", 10.0)])
    weights = target.distribution(np.array([200.0, 10.0, 11.0]), np.array([0.4, 0.35, 0.25]))
    assert target.decide(weights[None, None], cases) in ([10.0], [11.0])


def test_certain_probabilities_about_tags_give_those_tags():
    tags = [["B-1-x", "B-11-x"], ["I-1-x", "I-11-x", "B-drug"], ["B-1-x"], ["O"], ["B-drug"]]
    target, cases = target_of(L.MULTI_TAGS, [(["w"] * 5, tags), ([], [])])
    assert target.decide(target.encode(cases), cases) == [tags, []]
    assert target.loss(target.encode(cases), target.encode(cases)) == 0
    assert (target.bases, target.numbers) == (["#-x", "drug"], [1, 11])


@given(st.integers(0, 10_000), st.integers(1, 5))
def test_decoding_finds_the_likeliest_valid_tagging(seed, words):
    chances = np.random.default_rng(seed).dirichlet(np.ones(5), words)  # B and I of two types, then O

    def likelihood(tags):
        return chances[range(words), tags].prod()

    valid = [
        tags
        for tags in itertools.product(range(5), repeat=words)
        if all(tag % 2 == 0 or before // 2 == tag // 2 for before, tag in itertools.pairwise([4, *tags]))
    ]
    decoded = [4] * words
    for kind, start, stop in likeliest_spans(chances[:, :4].reshape(words, 2, 2)):
        decoded[start:stop] = [2 * kind] + [2 * kind + 1] * (stop - start - 1)
    assert tuple(decoded) in valid
    assert likelihood(decoded) == pytest.approx(max(map(likelihood, valid)), rel=0.01)
