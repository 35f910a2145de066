"""The columns and rows of a result."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from dragon_baseline.models.description import Description
from dragon_baseline.models.passages import Cells
from dragon_baseline.models.saved_model import Finding, by_slot
from dragon_baseline.models.sheet import PREDICTED
from dragon_baseline.models.tested import slot_name
from dragon_baseline.tables.labels import Kind
from dragon_baseline.tables.per_patient import PatientLabel, Rule, unique_names
from dragon_baseline.tables.writing import Value

NO_TEXT, NO_REPLY = "no text", "the language model gave no answer"
ANSWER, ITEMS, REVIEW, NOTE = "answer", "items", "review", "note"
PLACES = ["evidence", "evidence_start", "evidence_end"]

Key = tuple[int, int, str] | str  # a part, a slot and what is said about it, or a column about the whole row


@dataclass(frozen=True)
class ResultLayout:
    """A row for each report. A model of entities alone gives a row for each of them, and an empty one for none."""

    description: Description
    text_columns: Sequence[str]
    evidence: bool = True
    review: bool = False
    beside_labels: bool = False  # the user's own columns are kept, so an answer cannot take its label's name

    def columns(self, own: Sequence[str]) -> list[str]:
        """With the user's `own` columns first, as they are."""
        distinct = list(dict.fromkeys(own))
        return [*own, *unique_names([*distinct, *self.names.values()])[len(distinct) :]]

    @cached_property
    def names(self) -> dict[Key, str]:
        return dict(self._names()) | dict.fromkeys([REVIEW] * self.review, REVIEW) | {NOTE: NOTE}

    def _names(self) -> Iterator[tuple[Key, str]]:
        description, ending = self.description, PREDICTED * self.beside_labels
        kinds = {part.labels.kind for part in description.parts}
        is_alone = len(description.slots) == 1 and kinds != {Kind.LIST} and not self.beside_labels
        places = [*PLACES, *["evidence_column"] * (len(self.text_columns) > 1)]
        for part, slot in description.slots:
            labels = description.parts[part].labels
            if labels.kind is Kind.LIST and slot == 0:
                yield (part, slot, ITEMS), labels.columns[0] + ending
            is_row_each = description.only_finds_entities and not self.beside_labels
            name = "type" if is_row_each else slot_name(labels, slot)
            details = ["confidence", *["probability"] * (kinds == {Kind.YES_NO})]
            details += places if (is_row_each if labels.kind is Kind.ENTITIES else self.evidence) else []
            yield (part, slot, ANSWER), name + ending
            yield from (((part, slot, detail), detail if is_alone else f"{name}_{detail}") for detail in details)

    def rows(self, cells: Cells, findings: Sequence[Finding] | None) -> list[list[Value]]:
        """The cells that follow the user's own."""
        rows: list[dict[Key, Value]]
        if findings is None:
            rows = [{NOTE: NO_REPLY if any(map(str.strip, cells)) else NO_TEXT}]
        elif self.description.only_finds_entities and not self.beside_labels:
            rows = [self._row(cells, [[finding]]) for finding in findings] or [{}]
        else:
            parts = enumerate(self.description.parts)
            rows = [self._row(cells, [by_slot(findings, at, part.labels.kind) for at, part in parts])]
        return [list(map(row.get, self.names)) for row in rows]

    def _row(self, cells: Cells, by_part: Sequence[Sequence[Finding]]) -> dict[Key, Value]:
        row: dict[Key, Value] = {}
        doubtful = []
        for at, (part, findings) in enumerate(zip(self.description.parts, by_part, strict=True)):
            labels = part.labels
            for slot, finding in enumerate(findings):
                yes = labels.slots[slot].spellings.get("True") if labels.slots else None
                row |= {(at, slot, detail): value for detail, value in self._details(finding, cells, yes).items()}
                if self.review and (review := part.figures[slot].review) and finding.confidence < review.threshold:
                    doubtful.append(slot_name(labels, slot))
            if labels.kind is Kind.LIST:
                pairs = zip(labels.slots, findings, strict=True)
                row[at, 0, ITEMS] = "; ".join(slot.name for slot, finding in pairs if finding.answer == "yes")
        return row | {REVIEW: "; ".join(doubtful) or None}

    def _details(self, finding: Finding, cells: Cells, yes: str | None) -> dict[str, Value]:
        confidence = finding.confidence
        details: dict[str, Value] = {
            ANSWER: finding.answer,
            "confidence": round(confidence, 4),
            "probability": round(confidence if finding.answer == yes else 1 - confidence, 4),
        }
        if place := finding.evidence:
            details |= zip(PLACES, [cells[place.column][place.start : place.end], place.start, place.end], strict=True)
            details["evidence_column"] = self.text_columns[place.column]
        return details

    def patient_labels(self) -> list[PatientLabel]:
        """Each label with its usual rule, by its name in `columns([])`. Entities have no answer for a patient."""
        names, chosen = dict(zip(self.names, self.columns([]), strict=True)), []
        for part, slot in self.description.slots:
            labels = self.description.parts[part].labels
            if labels.kind is Kind.ENTITIES:
                continue
            rule = (
                Rule.ANY
                if labels.label_type.is_binary
                else Rule.LATEST
                if labels.kind is Kind.CLASSES
                else Rule.LARGEST
            )
            ranks = [] if labels.kind is Kind.CLASSES else list(labels.slots[slot].spellings.values())
            extras = [names[key] for detail in ("confidence", "evidence") if (key := (part, slot, detail)) in names]
            name, confidence = names[part, slot, ANSWER], names[part, slot, "confidence"]
            chosen.append(PatientLabel(name, rule, ranks, labels.kind is Kind.NUMBER, extras, confidence))
        return chosen
