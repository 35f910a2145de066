import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import binomtest

from dragon_baseline import metrics
from dragon_baseline.benchmark.scoring.leaderboard import gaps_to_first
from dragon_baseline.metrics.intervals import (
    bootstrap,
    clopper_pearson,
    percentile_interval,
    resample_scores,
    score_interval,
)
from dragon_baseline.metrics.resampled import resampled_scorer
from dragon_baseline.task.labels import Metric, Scoring

scores = st.sampled_from([0, 0.25, 0.5, 1.0, -2.0])
classes = st.sampled_from(["0", "1", "2", "3", "10"])
numbers = st.sampled_from([None, 0.0, 1.5, -4.0, 30.0])
tags = st.sampled_from(["O", "B-a", "I-a", "B-b", "I-c"])
tag_lists = st.lists(st.sampled_from(["O", "B-1-x", "I-1-x", "B-11-x", "I-11-x", "B-y"]), min_size=1, max_size=2)


def lists(truth, prediction, count):
    return st.tuples(*(st.lists(side, min_size=count, max_size=count) for side in (truth, prediction)))


CASES = [
    (Metric.AUC, st.tuples(st.booleans(), scores)),
    (Metric.AUC, lists(st.booleans(), scores, 2)),
    (Metric.MEAN_AUC, lists(st.booleans(), scores, 2)),
    (Metric.KAPPA, lists(classes, classes, 2)),
    (Metric.LINEAR_KAPPA, st.tuples(classes, classes)),
    (Metric.RSMAPE, lists(numbers, numbers, 2)),
    (Metric.MACRO_F1, st.integers(0, 4).flatmap(lambda words: lists(tags, tags, words))),
    (Metric.WEIGHTED_F1, st.integers(0, 4).flatmap(lambda words: lists(tag_lists, tag_lists, words))),
]


@pytest.mark.parametrize(("metric", "case"), CASES, ids=[row[0] for row in CASES])
@settings(max_examples=40)
@given(data=st.data())
def test_a_resample_scores_as_the_drawn_cases_do(metric, case, data):
    pairs = data.draw(st.lists(case, min_size=1, max_size=8))
    drawn = data.draw(st.lists(st.integers(0, len(pairs) - 1), min_size=1, max_size=10))
    scoring, everything = Scoring(metric, 4), list(zip(*pairs, strict=True))
    sample = list(zip(*(pairs[index] for index in drawn), strict=True))

    def expected(sample, everything):
        if metric is Metric.MEAN_AUC and isinstance(sample[0][0], list):
            slots = [
                [[[own[slot] for own in side] for side in both] for both in (sample, everything)] for slot in (0, 1)
            ]
            return np.mean([expected(*slot) for slot in slots])
        one_class = "auc" in metric and len(np.unique(sample[0])) == 1
        score = math.nan if one_class else metrics.score(scoring, *sample)
        return metrics.score(scoring, *everything, official=True) if math.isnan(score) else score

    scorer = resampled_scorer(scoring, *everything, official=True)
    (score,) = scorer(np.bincount(drawn, minlength=len(pairs))[None].astype(float))
    assert score == pytest.approx(expected(sample, everything), nan_ok=True)


@pytest.mark.parametrize(("metric", "case"), CASES, ids=[row[0] for row in CASES])
@settings(max_examples=10)
@given(data=st.data())
def test_an_interval_holds_the_score_and_stays_in_the_range_of_the_metric(metric, case, data):
    truth, predictions = zip(*data.draw(st.lists(case, min_size=1, max_size=8)), strict=True)
    estimate = score_interval(Scoring(metric, 4), truth, predictions)
    if estimate is None:
        assert math.isnan(metrics.score(Scoring(metric, 4), truth, predictions))
    else:
        lowest = 0 if metric.endswith(("auc", "f1")) else -1
        assert lowest <= estimate.low <= estimate.value <= estimate.high <= 1


def test_a_large_split_with_many_slots_still_gets_hundreds_of_resamples():
    truth = np.random.default_rng(0).random((1000, 30)) < 0.5
    assert resample_scores(Scoring(Metric.AUC), truth.tolist(), truth.astype(float).tolist()).shape == (1, 200)


def test_copies_of_a_patients_report_do_not_narrow_the_interval():
    truth, scores = [True, False] * 10, np.random.default_rng(0).random(20).tolist()
    once = score_interval(Scoring(Metric.AUC), truth, scores)
    grouped = score_interval(Scoring(Metric.AUC), truth * 4, scores * 4, groups=[*range(20)] * 4)
    ungrouped = score_interval(Scoring(Metric.AUC), truth * 4, scores * 4)
    assert (grouped.low, grouped.high) == pytest.approx((once.low, once.high))
    assert once.low < ungrouped.low < ungrouped.high < once.high


@pytest.mark.parametrize(("successes", "trials"), [(0, 10), (10, 10), (1, 1), (45, 50), (1, 3000)])
def test_the_exact_interval_is_scipys(successes, trials):
    ours = clopper_pearson(successes, trials)
    assert (ours.low, ours.high) == pytest.approx(binomtest(successes, trials).proportion_ci(method="exact"))


def trial(random, advantages, cases=200):
    """Entries whose score is a plain mean. They share which cases are hard."""
    results = (
        random.normal(size=cases) + np.array(advantages)[:, None] + random.normal(0, 0.3, (len(advantages), cases))
    )
    results = results[np.argsort(-results.mean(axis=1))]
    scorers = [lambda draws, own=own: draws @ own / cases for own in results]
    return results.mean(axis=1), bootstrap(scorers, cases, resamples=200, seed=random.integers(2**31))


def test_equal_entries_are_seldom_told_apart_although_the_leader_is_picked_afterwards():
    random = np.random.default_rng(0)
    false_alarms = [any(gap.is_clear for gap in gaps_to_first(*trial(random, [0] * 6))) for _ in range(200)]
    assert 0.01 <= np.mean(false_alarms) <= 0.09


def test_intervals_cover_the_true_score():
    random = np.random.default_rng(0)
    estimates = [
        percentile_interval(values[0], resampled[0]) for values, resampled in (trial(random, [0]) for _ in range(200))
    ]
    assert 0.9 <= np.mean([own.low < 0 < own.high for own in estimates]) <= 0.99


def test_pairing_finds_a_gap_that_overlapping_intervals_hide():
    values, resampled = trial(np.random.default_rng(0), [0.15, 0])
    leader, other = map(percentile_interval, values, resampled)
    (gap,) = gaps_to_first(values, resampled)
    assert other.high > leader.low
    assert gap.is_clear
    assert gap.low < -0.15 < gap.high < 0
