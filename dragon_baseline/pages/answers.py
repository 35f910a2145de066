"""The page of `predict`, `extract` and Finish: the least certain reports, with their evidence marked."""

from pathlib import Path
from typing import Any

from dragon_baseline.answers.answer import Answered
from dragon_baseline.answers.applying import Applied
from dragon_baseline.answers.table import ResultTable
from dragon_baseline.fields.columns import NOT_STATED
from dragon_baseline.fields.rows import has_things
from dragon_baseline.pages.marking import Mark, mark_up
from dragon_baseline.pages.page import write_page
from dragon_baseline.scoring.summary import Topic

DOUBTFUL = 0.8
MANY_FIELDS = 12  # beyond these, a no is only shown when it is doubtful


def write_answers_page(path: Path, applied: Applied, prevalence: Topic | None = None) -> None:
    write_page(
        path,
        "answers.html",
        cards=[_card(answered, applied.table) for answered in applied.least_certain],
        total=applied.reports,
        prevalence=prevalence,
        warnings=applied.table.source.warnings(),
    )


def _card(answered: Answered, table: ResultTable) -> dict[str, Any]:
    outputs, answers, places = table.source.outputs, [], []
    for (name, field, *_), answer in zip(outputs, answered.answers, strict=True):
        if answer is None:
            continue
        places += [
            (one.place, f"{name if has_things(field) else one.value[2]} {one.confidence:.0%}")
            for one in answer.items
            if one.place
        ]
        if answer.place and not answer.items:
            places.append((answer.place, name * (len(outputs) > 1)))
        if answer.value is not False or len(outputs) <= MANY_FIELDS or (answer.confidence or 1) < DOUBTFUL:
            shown = f"{len(answer.value)} found" if isinstance(answer.value, list) else field.spell(answer.value)
            answers.append((name, NOT_STATED if shown is None else f"{shown} {field.unit}".strip(), answer.confidence))
    texts = [
        (name, mark_up(text, (Mark(place.start, place.end, tag) for place, tag in places if place.column == column)))
        for column, (name, text) in enumerate(zip(table.archive.text_columns, answered.report.cells, strict=True))
    ]
    return {"id": answered.report.id, "answers": answers, "texts": texts}
