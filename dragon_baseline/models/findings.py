"""From a model's predictions to answers. In between they are findings, which a partial result stores."""

from collections.abc import Sequence
from typing import NamedTuple

from dragon_baseline.answers.answer import Answer
from dragon_baseline.fields.field import Kind, Value
from dragon_baseline.labelled.labels import Labels
from dragon_baseline.models.confidence import Prediction
from dragon_baseline.task.labels import Label
from dragon_baseline.task.spans import find_spans
from dragon_baseline.text.entities import Words
from dragon_baseline.text.places import Cells, Place


class Finding(NamedTuple):
    """One answer as a user sees it: for a slot, or one entity."""

    answer: str | float | None
    confidence: float
    evidence: Place | None
    part: int = 0  # of the model


def to_findings(labels: Labels, cells: Cells, predictions: Sequence[Prediction], slot: int) -> list[Finding]:
    if labels.kind is not Kind.ENTITIES:
        return [Finding(labels.slots[slot].spell(predictions[slot].value), predictions[slot].confidence, None)]
    words = Words.of(cells[0])
    spans = [(words.to_characters(one.value), one.confidence) for one in predictions]
    return [Finding(span.type, confidence, Place(0, span.start, span.stop)) for span, confidence in spans]


def to_answer(labels: Labels, slot: int, findings: Sequence[Finding], cells: Cells, threshold: float) -> Answer:
    """A report's entities make one answer, which is as sure as the least sure of them."""
    answers = [
        Answer(
            [*place[1:], spelled] if place and labels.kind is Kind.ENTITIES else labels.to_value(slot, spelled),
            round(confidence, 4),
            place.quote(cells) if place else "",
            needs_review=confidence < threshold,
            place=place,
        )
        for spelled, confidence, place, _ in findings
    ]
    if labels.kind is not Kind.ENTITIES:
        return answers[0]
    return Answer(
        [one.value for one in answers],
        min((one.confidence or 0.0 for one in answers), default=1.0),
        "; ".join(one.evidence for one in answers),
        needs_review=any(one.needs_review for one in answers),
        items=answers,
    )


def entity_places(text: str, tags: Label) -> Value:
    words = Words.of(text)
    return sorted([*span[1:], span.type] for span in map(words.to_characters, find_spans(tags)))
