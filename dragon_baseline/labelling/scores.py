"""Score a model against a reader on the test reports, and two readers against each other."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from dragon_baseline.labelling.values import Value, is_empty, same
from dragon_baseline.metrics.intervals import Estimate, bootstrap, percentile_interval, wilson
from dragon_baseline.tables.schema import FieldType


@dataclass(frozen=True)
class FieldScore:
    metric: str
    estimate: Estimate | None  # None while neither side has found anything
    reports: int
    found: int  # reports in which either side found something. Only these count.


@dataclass(frozen=True)
class ReaderAgreement:
    reports: int
    share: Estimate | None
    kappa: Estimate | None  # only for yes/no and choices, and once the readers have used two answers


def score_field(type: FieldType, truth: Sequence[Value], guesses: Sequence[Value]) -> FieldScore:
    """Reports that hold nothing by both accounts are left out, or a rare finding would score well by never being found.

    F1 is 2J / (1 + J), where J is the share of hits among hits, misses and false alarms. Wilson's interval for J stays
    wide when the findings are few, where a bootstrap would call three hits out of three a certain 1.
    """
    pairs = [
        (true, guess) for true, guess in zip(truth, guesses, strict=True) if not (is_empty(true) and is_empty(guess))
    ]
    if type in (FieldType.CHOICE, FieldType.NUMBER):
        return FieldScore("Share right", wilson(sum(same(*pair) for pair in pairs), len(pairs)), len(truth), len(pairs))
    if type is FieldType.PHRASES:
        sets = [(set(map(tuple, true)), set(map(tuple, guess))) for true, guess in pairs]
        share = sum(len(true & guess) for true, guess in sets) / max(sum(len(true | guess) for true, guess in sets), 1)
        # The phrases of one report go right or wrong together, so the interval counts reports.
        overlap = wilson(share * len(pairs), len(pairs))
    else:
        overlap = wilson(sum(true and guess for true, guess in pairs), len(pairs))
    f1 = overlap and Estimate(*(2 * share / (1 + share) for share in (overlap.value, overlap.low, overlap.high)))
    return FieldScore("F1", f1, len(truth), len(pairs))


def measure_agreement(type: FieldType, first: Sequence[Value], second: Sequence[Value]) -> ReaderAgreement:
    agree = np.array([same(*pair) for pair in zip(first, second, strict=True)], dtype=float)
    share = wilson(float(agree.sum()), len(agree))
    classes = list(dict.fromkeys([*first, *second])) if type in (FieldType.YES_NO, FieldType.CHOICE) else []
    if len(classes) < 2:
        return ReaderAgreement(len(agree), share, None)
    one, other = (np.eye(len(classes))[list(map(classes.index, side))] for side in (first, second))

    def kappa(draws: np.ndarray) -> np.ndarray:
        shares = draws / len(agree)
        by_chance = ((shares @ one) * (shares @ other)).sum(axis=1)
        return (shares @ agree - by_chance) / np.maximum(1 - by_chance, 1e-9)

    value = float(kappa(np.ones((1, len(agree))))[0])
    estimate = percentile_interval(value, bootstrap([kappa], len(agree), resamples=500)[0])
    if share and agree.all():  # Every resample agrees too, so the doubt has to come from the share.
        by_chance = float(one.mean(axis=0) @ other.mean(axis=0))
        estimate = Estimate(value, max((share.low - by_chance) / (1 - by_chance), -1.0), 1.0)
    return ReaderAgreement(len(agree), share, estimate)
