"""The page of `dragon predict`: the least certain reports, with their evidence marked."""

from pathlib import Path
from typing import Any

from dragon_baseline.models.predicting import Answered, Predicted
from dragon_baseline.models.results import ResultLayout
from dragon_baseline.pages.marking import Mark, mark_up
from dragon_baseline.pages.page import write_page
from dragon_baseline.tables.labels import Kind

DOUBTFUL = 0.8  # of a list, an item that does not apply is only shown when it is less sure than this


def write_predictions_page(path: Path, predicted: Predicted) -> None:
    cards = [_card(answered, predicted.layout) for answered in predicted.least_certain]
    write_page(path, "predictions.html", cards=cards, total=predicted.reports)


def _card(answered: Answered, layout: ResultLayout) -> dict[str, Any]:
    labels, findings = layout.labels, answered.findings or []
    if labels.kind is Kind.ENTITIES:
        tags = [f"{finding.answer} {finding.confidence:.0%}" for finding in findings]
        answers = [("entities", str(len(findings)), answered.confidence)]
    else:
        tags = [slot.name * (len(findings) > 1) for slot in labels.slots]
        answers = [
            (
                slot.name,
                "not given" if finding.answer is None else f"{finding.answer} {slot.unit}".strip(),
                finding.confidence,
            )
            for slot, finding in zip(labels.slots, findings, strict=True)
            if labels.kind is not Kind.LIST or finding.answer == "yes" or finding.confidence < DOUBTFUL
        ]
    places = [(finding.evidence, tag) for finding, tag in zip(findings, tags, strict=True) if finding.evidence]
    texts = [
        (name, mark_up(text, (Mark(place.start, place.end, tag) for place, tag in places if place.column == column)))
        for column, (name, text) in enumerate(zip(layout.text_columns, answered.report.cells, strict=True))
    ]
    return {"id": answered.report.id, "answers": answers, "texts": texts}
