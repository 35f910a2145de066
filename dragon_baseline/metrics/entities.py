"""The metrics for tags. An entity counts only if its type, first word and last word are right."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from dragon_baseline.task.spans import Span, find_spans

Tagging = Sequence[Sequence[str]]
MultiTagging = Sequence[Sequence[Sequence[str]]]


def macro_f1(truth: Tagging, predictions: Tagging) -> float:
    """The plain mean over the types on either side."""
    scores = _f1_by_type(entities_in(truth), entities_in(predictions))
    return float(np.mean(list(scores.values()))) if scores else math.nan


def weighted_f1(truth: MultiTagging, predictions: MultiTagging) -> float:
    total = support = 0.0
    for _, true, predicted in entities_by_true_type(truth, predictions):
        scores = _f1_by_type(true, predicted)
        total += sum(scores[span.type] for span in true)
        support += len(true)
    return total / support if support else math.nan


def entities_in(tagging: Tagging) -> set[Span]:
    """Positions count through all cases laid end to end, with a gap of one word after each."""
    return set(find_spans(tag for tags in tagging for tag in [*tags, "O"]))


def entities_by_true_type(truth: MultiTagging, predictions: MultiTagging) -> Iterator[tuple[str, set[Span], set[Span]]]:
    """Each true type keeps, per word, the first tag that holds its name, so `1-x` also picks up `11-x`."""
    types = {tag[2:] for case in truth for tags in case for tag in tags if tag != "O"}
    kept_truth, kept_predictions = (_keep_by_type(side, types) for side in (truth, predictions))
    for name in sorted(types):
        yield name, _spans_at(kept_truth[name]), _spans_at(kept_predictions[name])


def _f1_by_type(true: set[Span], predicted: set[Span]) -> dict[str, float]:
    right = Counter(span.type for span in true & predicted)
    either = Counter(span.type for span in [*true, *predicted])
    return {name: 2 * right[name] / either[name] for name in sorted(either)}


def _keep_by_type(tagging: MultiTagging, types: set[str]) -> dict[str, dict[int, str]]:
    """For each type, the tag that it keeps at each position of all cases laid end to end."""
    kept: dict[str, dict[int, str]] = defaultdict(dict)
    types_in: dict[str, list[str]] = {}
    words: Iterable[Sequence[str]] = (tags for case in tagging for tags in [*case, []])
    for position, tags in enumerate(words):
        for tag in tags:
            if tag not in types_in:
                types_in[tag] = [name for name in types if name in tag]
            for name in types_in[tag]:
                kept[name].setdefault(position, tag)
    return kept


def _spans_at(tags: dict[int, str]) -> set[Span]:
    spans: list[Span] = []
    for position, tag in tags.items():
        if tag.startswith("I-") and spans and (spans[-1].type, spans[-1].stop) == (tag[2:], position):
            spans[-1] = spans[-1]._replace(stop=position + 1)
        elif tag != "O":
            spans.append(Span(tag[2:], position, position + 1))
    return set(spans)
