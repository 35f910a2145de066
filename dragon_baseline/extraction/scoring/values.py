"""Score choices, numbers and rows, in which an empty cell means that the report does not state it."""

import json
import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from dragon_baseline.extraction.scoring.statistics import Agreement, mean
from dragon_baseline.metrics.intervals import Estimate, wilson
from dragon_baseline.tables.schema import FieldType, plain


@dataclass(frozen=True)
class ValueScores:
    """A choice, a number or a whole row is right only if it equals the truth's."""

    same_cell: Estimate | None  # empty cells included
    precision: Estimate | None
    recall: Estimate | None
    kappa: float | None  # of choices
    mean_absolute_error: float | None  # of numbers that both sides give


def score_values(kind: FieldType, cells: Sequence[tuple[Any, Any]]) -> ValueScores:
    bags = [(_bag(truth), _bag(answer)) for truth, answer in cells]
    hits = sum((truth & answer).total() for truth, answer in bags)
    errors = [math.fabs(t - a) for t, a in cells if kind is FieldType.NUMBER and t is not None and a is not None]
    return ValueScores(
        same_cell=wilson(sum(truth == answer for truth, answer in bags), len(bags)),
        precision=wilson(hits, sum(answer.total() for _, answer in bags)),
        recall=wilson(hits, sum(truth.total() for truth, _ in bags)),
        kappa=Agreement.from_pairs(cells).kappa if kind is FieldType.CHOICE else None,
        mean_absolute_error=mean(errors),
    )


def _bag(cell: Any) -> Counter[str]:
    items = cell if isinstance(cell, list) else [] if cell is None else [cell]
    return Counter(json.dumps(_comparable(item)) for item in items)


def _comparable(value: Any) -> Any:
    """A form that ignores case, order, empty columns, and the difference between 12 and 12.0."""
    if isinstance(value, dict):
        return sorted((plain(name), _comparable(own)) for name, own in value.items() if own not in (None, "", []))
    if isinstance(value, list):
        return "; ".join(sorted(str(_comparable(item)) for item in value))
    if isinstance(value, bool):
        return "yes" if value else "no"
    return f"{value:.9g}" if isinstance(value, int | float) else " ".join(str(value).casefold().split())
