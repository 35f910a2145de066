"""The page of `dragon fit`: the scores, where the answers went wrong, and the worst errors."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from dragon_baseline.models.confidence import Prediction
from dragon_baseline.models.fitting import Fitted
from dragon_baseline.pages.marking import Mark, mark_up
from dragon_baseline.pages.page import write_page
from dragon_baseline.tables.entities import Words
from dragon_baseline.tables.labelled import Record
from dragon_baseline.tables.labels import Kind, Slot
from dragon_baseline.task.labels import Label
from dragon_baseline.task.numbers import relative_error
from dragon_baseline.task.spans import Span, find_spans

WORST, MOST_PLOTS, MOST_CLASSES = 30, 24, 25

Pairs = list[tuple[Label, Label]]  # (label, answer)
Error = tuple[float, dict[str, Any]]  # how bad it is, and its card


def write_fit_page(path: Path, fitted: Fitted) -> None:
    labels = fitted.description.labels
    plots = [(slot, _pairs(fitted, index)) for index, slot in enumerate(labels.slots[:MOST_PLOTS])]
    errors = sorted(_errors(fitted), key=lambda error: -error[0])
    write_page(
        path,
        "fit.html",
        labels=labels,
        score=fitted.description.score,
        run=fitted.outcome.record(fitted.warnings, 0),
        matrices=[_matrix(slot, pairs) for slot, pairs in plots if slot.spellings],
        scatters=[_scatter(slot, pairs) for slot, pairs in plots if pairs and not slot.spellings],
        types=_by_type(fitted) if labels.kind is Kind.ENTITIES else [],
        errors=len(errors),
        cards=[card for _, card in errors[:WORST]],
    )


def _pairs(fitted: Fitted, slot: int) -> Pairs:
    to_slots = fitted.description.labels.label_type.to_slots
    pairs = [(to_slots(record.case.label)[slot], answers[slot].value) for record, answers in fitted.tested]
    return [pair for pair in pairs if None not in pair]


def _matrix(slot: Slot, pairs: Pairs) -> dict[str, Any]:
    """Of many classes, it shows the commonest."""
    counts = Counter((str(label), str(answer)) for label, answer in pairs)
    totals = Counter(str(label) for label, _ in pairs)
    common = sorted(slot.spellings, key=lambda name: -totals[name])[:MOST_CLASSES]
    names = [name for name in slot.spellings if name in common]
    rows = [(slot.spellings[label], max(totals[label], 1), [counts[label, name] for name in names]) for label in names]
    return {"name": slot.name, "rows": rows, "left_out": len(slot.spellings) - len(names)}


def _scatter(slot: Slot, pairs: Pairs) -> dict[str, Any]:
    values = [value for pair in pairs for value in pair]
    low, span = min(0, *values), (max(values) - min(0, *values)) or 1
    ticks = [(step / 4, f"{low + step * span / 4:.3g}") for step in range(5)]
    points = {(round((label - low) / span, 3), round((answer - low) / span, 3)) for label, answer in pairs}
    return {"name": f"{slot.name} ({slot.unit})" if slot.unit else slot.name, "ticks": ticks, "points": sorted(points)}


def _by_type(fitted: Fitted) -> list[tuple[str, int, int, int]]:
    """Each type of entity, with how many were labelled, found, and found rightly."""
    labelled = Counter(span.type for record, _ in fitted.tested for span in find_spans(record.case.label))
    found = Counter(answer.value.type for _, answers in fitted.tested for answer in answers)
    right = Counter(answer.value.type for _, answers in fitted.tested for answer in answers if answer.is_right)
    return [(name, labelled[name], found[name], right[name]) for name, _ in (labelled + found).most_common()]


def _errors(fitted: Fitted) -> Iterator[Error]:
    is_entities = fitted.description.labels.kind is Kind.ENTITIES
    for record, answers in fitted.tested:
        badness, wrong, marks = (
            _wrong_entities(record, answers) if is_entities else _wrong_slots(fitted, record, answers)
        )
        if wrong:
            columns = zip(fitted.description.texts.columns, record.cells, strict=True)
            yield badness, {"id": record.id, "answers": wrong, "texts": [(n, mark_up(t, marks)) for n, t in columns]}


def _wrong_slots(fitted: Fitted, record: Record, answers: list[Prediction]) -> tuple[float, list[tuple], list[Mark]]:
    """A class is the worse for being sure, and a number for being far off."""
    labels, epsilon = fitted.description.labels, fitted.outcome.plan.scoring.epsilon
    slots = zip(labels.slots, labels.label_type.to_slots(record.case.label), answers, strict=True)
    wrong = [(slot, truth, answer) for slot, truth, answer in slots if answer.is_right is False]
    badness = [_distance(t, a.value, epsilon) if epsilon else a.confidence for _, t, a in wrong]
    lines = [(s.name, f"{_in_words(s, a.value)}, but labelled {_in_words(s, t)}", a.confidence) for s, t, a in wrong]
    return max(badness, default=0), lines, []


def _distance(label: Label, answer: Label, epsilon: float) -> float:
    return 1.0 if label is None or answer is None else float(relative_error(label, answer, epsilon))


def _in_words(slot: Slot, value: Label) -> str:
    return "not given" if value is None else str(slot.spell(value))


def _wrong_entities(record: Record, answers: list[Prediction]) -> tuple[float, list[tuple], list[Mark]]:
    words = Words.of(record.cells[0])
    true, found = set(find_spans(record.case.label)), {answer.value for answer in answers}
    faults: dict[str, set[Span]] = {"missed": true - found, "not labelled": found - true}
    marks = [
        Mark(span.start, span.stop, f"{fault}: {span.type}")
        for fault, spans in faults.items()
        for span in map(words.to_characters, sorted(spans))
    ]
    return len(marks), [(fault, len(spans), None) for fault, spans in faults.items() if spans], marks
