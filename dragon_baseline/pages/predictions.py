"""The page of `dragon predict`: the least certain reports, with their evidence marked."""

from pathlib import Path
from typing import Any

from dragon_baseline.models.predicting import Answered, Predicted
from dragon_baseline.models.results import ResultLayout
from dragon_baseline.models.summary import prevalence
from dragon_baseline.pages.marking import Mark, mark_up
from dragon_baseline.pages.page import write_page
from dragon_baseline.tables.labels import Kind
from dragon_baseline.tables.schema import NOT_STATED

DOUBTFUL = 0.8  # of a list, an item that does not apply is only shown when it is less sure than this


def write_predictions_page(path: Path, predicted: Predicted) -> None:
    write_page(
        path,
        "predictions.html",
        cards=[_card(answered, predicted.layout) for answered in predicted.least_certain],
        total=predicted.reports,
        prevalence=prevalence(predicted.prevalence, of_patients=predicted.is_per_patient),
        warnings=predicted.warnings,
    )


def _card(answered: Answered, layout: ResultLayout) -> dict[str, Any]:
    description, answers, places = layout.description, [], []
    for at, slot in description.slots:
        labels, findings = description.parts[at].labels, [own for own in answered.findings or [] if own.part == at]
        if labels.kind is Kind.ENTITIES:
            answers.append(
                (labels.columns[0], f"{len(findings)} found", min((f.confidence for f in findings), default=None))
            )
            places += [(one.evidence, f"{one.answer} {one.confidence:.0%}") for one in findings if one.evidence]
            continue
        finding, own = findings[slot], labels.slots[slot]
        if labels.kind is not Kind.LIST or finding.answer == "yes" or finding.confidence < DOUBTFUL:
            answer = NOT_STATED if finding.answer is None else f"{finding.answer} {own.unit}".strip()
            answers.append((own.name, answer, finding.confidence))
        if finding.evidence:
            places.append((finding.evidence, own.name * (len(description.slots) > 1)))
    texts = [
        (name, mark_up(text, (Mark(place.start, place.end, tag) for place, tag in places if place.column == column)))
        for column, (name, text) in enumerate(zip(layout.text_columns, answered.report.cells, strict=True))
    ]
    return {"id": answered.report.id, "answers": answers, "texts": texts}
