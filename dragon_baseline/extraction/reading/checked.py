"""Use a few checked rows: as examples, to choose each field's readers, and to estimate how often those are right."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from scipy.special import softmax

from dragon_baseline.extraction.checked_rows import CheckedRow
from dragon_baseline.extraction.reading.cascade import EXAMPLES, Cascade, Plan, next_reader, pool
from dragon_baseline.extraction.reading.passages import split_passages
from dragon_baseline.extraction.reading.query import Query
from dragon_baseline.extraction.reading.retrieval import Opinion, Retrieved, Support, Value
from dragon_baseline.fields.field import Kind
from dragon_baseline.log import logger
from dragon_baseline.metrics.intervals import clopper_pearson

# Another plan must be right in this many more rows than the usual one, because a lead of one is often chance.
SMALLEST_LEAD = 2
COMPARED_HITS = 3
TEMPERATURE = 0.03  # of cosines; an example that is this much less alike counts a third as much


class NearestExamples:
    """A reader that gives the answer of the checked rows whose passages are most alike."""

    def __init__(self) -> None:
        self.known: dict[Query, list[tuple[Retrieved, Value]]] = {}

    def __call__(self, fields: Sequence[Retrieved]) -> list[Opinion]:
        return [self._read(field) for field in fields]

    def _read(self, field: Retrieved) -> Opinion:
        # A checked row never serves as an example for itself, which keeps the estimate honest.
        others = [(own, value) for own, value in self.known.get(field.query, []) if own is not field and own.hits]
        if not others or not field.hits:
            return {}
        shares = softmax(np.array([_vector(own) @ _vector(field) for own, _ in others]) / TEMPERATURE)
        totals: dict[Value, float] = {}
        for (_, value), share in zip(others, shares, strict=True):
            totals[value] = totals.get(value, 0.0) + 0.8 * float(share)
        return {value: Support(total, field.hits[0].passage.quote * bool(value)) for value, total in totals.items()}


def _vector(field: Retrieved) -> np.ndarray:
    total = np.sum([hit.vector / rank for rank, hit in enumerate(field.hits[:COMPARED_HITS], start=1)], axis=0)
    return total / np.linalg.norm(total)


def learn_from_rows(cascade: Cascade, rows: Sequence[CheckedRow]) -> None:
    """Give the cascade a plan for each field that the rows label, and log how often it is right."""
    nearest = cascade.readers[EXAMPLES] = NearestExamples()
    passages = [split_passages(row.report) for row in rows]
    for query in cascade.queries:
        labelled = [index for index, row in enumerate(rows) if query.name in row.values]
        if not labelled:
            continue
        fields = cascade.retrieve((query, passages[index]) for index in labelled)
        truth = [rows[index].values[query.name] for index in labelled]
        usual = cascade.plans[query]
        plans = [usual, *((name,) for name in usual), *((usual[0], name) for name in usual[1:])]
        if query.field.kind is not Kind.NUMBER:
            nearest.known[query] = list(zip(fields, truth, strict=True))
            plans += [(usual[0], EXAMPLES), (usual[0], EXAMPLES, *usual[1:]), (EXAMPLES,)]
        opinions = {name: cascade.readers[name](fields) for name in {name for plan in plans for name in plan}}
        each_row = [{name: own[index] for name, own in opinions.items()} for index in range(len(fields))]
        right = np.array(
            [[_is_right(query, plan, *row) for row in zip(each_row, truth, strict=True)] for plan in plans]
        )
        cascade.plans[query] = plans[_choose(right)]
        _log_estimate(query, cascade.plans[query], right)


def _is_right(query: Query, plan: Plan, opinions: Mapping[str, Opinion], truth: Any) -> bool:
    heard: dict[str, Opinion] = {}
    while name := next_reader(query, plan, heard):
        heard[name] = opinions[name]
    return query.field.agree(truth, pool(query, heard).value)


def _choose(right: np.ndarray) -> int:
    """`right` is shaped [plans, rows], with the usual plan first."""
    counts = right.sum(axis=1)
    return int(counts.argmax()) if counts.max() >= counts[0] + SMALLEST_LEAD else 0


def _log_estimate(query: Query, plan: Plan, right: np.ndarray) -> None:
    """Each row is scored with the plan that the other rows choose, so that choosing does not flatter the estimate."""
    count = right.shape[1]
    successes = int(sum(right[_choose(np.delete(right, row, axis=1)), row] for row in range(count)))
    estimate = clopper_pearson(successes, count)
    logger.info(
        f"{query.name}: right in {successes} of {count} checked rows, so in {estimate.low:.0%} to {estimate.high:.0%} "
        f"of such reports (95% interval). Read by {', then '.join(plan)}."
    )
