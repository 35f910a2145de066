"""The columns and rows of a result."""

from collections.abc import Sequence
from dataclasses import dataclass

from dragon_baseline.models.passages import Cells
from dragon_baseline.models.saved_model import Finding
from dragon_baseline.tables.labels import Kind, Labels
from dragon_baseline.tables.writing import Value

NO_TEXT, NO_REPLY = "no text", "the language model gave no answer"


@dataclass(frozen=True)
class ResultLayout:
    """A row for each report. With entities, a row for each of them, and an empty one for a report that has none."""

    labels: Labels
    text_columns: Sequence[str]
    evidence: bool = True

    def columns(self, id_name: str) -> list[str]:
        labels, parts = self.labels, self._parts
        names = [id_name, *(labels.columns if labels.kind is Kind.LIST else [])]
        if labels.kind is Kind.ENTITIES:
            names += ["type", *parts]
        for slot in labels.slots:
            names += [slot.name, *(f"{slot.name}_{part}" if labels.label_type.has_slots else part for part in parts)]
        unique: list[str] = []
        for name in [*names, "note"]:  # a user's column may have a name that is also one of ours
            while name in unique:
                name += "_"
            unique.append(name)
        return unique

    def rows(self, name: Value, cells: Cells, findings: Sequence[Finding] | None) -> list[list[Value]]:
        if not findings:
            note = None if findings is not None else NO_REPLY if any(map(str.strip, cells)) else NO_TEXT
            return [[name, *[None] * (len(self.columns("")) - 2), note]]
        if self.labels.kind is Kind.ENTITIES:
            return [[name, *self._cells(finding, cells, None), None] for finding in findings]
        row: list[Value] = [name]
        pairs = list(zip(self.labels.slots, findings, strict=True))
        if self.labels.kind is Kind.LIST:
            row.append("; ".join(slot.name for slot, finding in pairs if finding.answer == "yes"))
        for slot, finding in pairs:
            row += self._cells(finding, cells, slot.spellings.get("True"))
        return [[*row, None]]

    @property
    def _parts(self) -> list[str]:
        parts = ["confidence", *["probability"] * (self.labels.kind is Kind.YES_NO)]
        if self.evidence or self.labels.kind is Kind.ENTITIES:
            parts += ["evidence", "evidence_start", "evidence_end", *["evidence_column"] * (len(self.text_columns) > 1)]
        return parts

    def _cells(self, finding: Finding, cells: Cells, positive: str | None) -> list[Value]:
        confidence = finding.confidence
        values: dict[str, Value] = {
            "confidence": round(confidence, 4),
            "probability": round(confidence if finding.answer == positive else 1 - confidence, 4),
        }
        if place := finding.evidence:
            values |= {
                "evidence": cells[place.column][place.start : place.end],
                "evidence_start": place.start,
                "evidence_end": place.end,
                "evidence_column": self.text_columns[place.column],
            }
        return [finding.answer, *map(values.get, self._parts)]
