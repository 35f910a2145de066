"""The page of `dragon fit`: the card's figures, where the answers went wrong, and the labels to check."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from dragon_baseline.fields.field import Kind
from dragon_baseline.labelled.labels import Slot
from dragon_baseline.models.fitting import Fitted
from dragon_baseline.models.summary import fit_topics
from dragon_baseline.models.suspects import Suspect
from dragon_baseline.models.tested import Check, Tested
from dragon_baseline.pages.marking import Mark, mark_up
from dragon_baseline.pages.page import write_page
from dragon_baseline.task.spans import find_spans
from dragon_baseline.text.entities import Words

MOST_CARDS, MOST_PLOTS, MOST_CLASSES = 30, 24, 25


def write_fit_page(path: Path, fitted: Fitted) -> None:
    description = fitted.description
    plots = [
        (tested.labels.slots[slot], tested.checks[slot])
        for part, slot in description.slots[:MOST_PLOTS]
        if (tested := fitted.tested[part]).labels.slots
    ]
    write_page(
        path,
        "fit.html",
        description=description,
        warnings=fitted.warnings,
        figures=fit_topics(description, len(fitted.suspects)),
        matrices=[_matrix(slot, checks) for slot, checks in plots if slot.spellings],
        scatters=[plot for slot, checks in plots if not slot.spellings and (plot := _scatter(slot, checks))],
        suspects=[_suspect_card(suspect, description.texts.columns) for suspect in fitted.suspects[:MOST_CARDS]],
        missed=[card for tested in fitted.tested if tested.labels.kind is Kind.ENTITIES for card in _missed(tested)],
    )


def _matrix(slot: Slot, checks: Sequence[Check]) -> dict[str, Any]:
    """Of many classes, it shows the commonest."""
    counts = Counter((str(check.truth), str(check.prediction.value)) for check in checks)
    totals = Counter(str(check.truth) for check in checks)
    common = sorted(slot.spellings, key=lambda name: -totals[name])[:MOST_CLASSES]
    names = [name for name in slot.spellings if name in common]
    rows = [(slot.spellings[label], max(totals[label], 1), [counts[label, name] for name in names]) for label in names]
    return {"name": slot.name, "rows": rows, "left_out": len(slot.spellings) - len(names)}


def _scatter(slot: Slot, checks: Sequence[Check]) -> dict[str, Any] | None:
    pairs = [pair for check in checks if None not in (pair := (check.truth, check.prediction.value))]
    if not (values := [value for pair in pairs for value in pair]):
        return None
    low, span = min(0, *values), (max(values) - min(0, *values)) or 1
    ticks = [(step / 4, f"{low + step * span / 4:.3g}") for step in range(5)]
    points = {(round((label - low) / span, 3), round((answer - low) / span, 3)) for label, answer in pairs}
    return {"name": f"{slot.name} ({slot.unit})" if slot.unit else slot.name, "ticks": ticks, "points": sorted(points)}


def _suspect_card(suspect: Suspect, columns: Sequence[str]) -> dict[str, Any]:
    place, cells = suspect.evidence, suspect.record.cells
    marks = {place.column: [Mark(place.start, place.end, "")]} if place else {}
    return {
        "id": suspect.record.id,
        "answers": [(suspect.column, f"{suspect.answer}, but labelled {suspect.label}", suspect.confidence)],
        "texts": [(name, mark_up(cells[at], marks.get(at, []))) for at, name in enumerate(columns)],
    }


def _missed(tested: Tested) -> list[dict[str, Any]]:
    """The reports in which the model missed the most entities."""
    cards = []
    for record, predictions in zip(tested.records, tested.predictions, strict=True):
        if missed := set(find_spans(record.case.label)) - {one.value for one in predictions}:
            cards.append((record, missed))
    cards.sort(key=lambda card: -len(card[1]))
    return [
        {
            "id": record.id,
            "answers": [("missed", len(missed), None)],
            "texts": [("", mark_up(record.cells[0], (Mark(start, stop, name) for name, start, stop in spans)))],
        }
        for record, missed in cards[:MOST_CARDS]
        for spans in [map(Words.of(record.cells[0]).to_characters, sorted(missed))]
    ]
